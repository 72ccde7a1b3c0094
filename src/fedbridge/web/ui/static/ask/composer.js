// The question input. Its button sends the question, or aborts the answer in progress.

import { h } from "../shared/dom.js";
import { renderIcon } from "../shared/icons.js";

export function createComposer(onSend, onStop) {
  // No maxlength: it silently truncates a pasted question. No spellcheck: some browsers send the text to a server.
  const textarea = h("textarea", {
    rows: 1,
    placeholder: "Ask a health question",
    "aria-label": "Your question",
    spellcheck: "false",
  });
  const actionButton = h("button.primary");
  const element = h("form.composer", textarea, actionButton);
  let isBusy;

  function setBusy(busy) {
    isBusy = busy;
    actionButton.title = actionButton.ariaLabel = busy ? "Stop" : "Send";
    actionButton.replaceChildren(renderIcon(busy ? "stop" : "send"));
  }

  function resizeTextarea() {
    textarea.style.height = "auto";
    textarea.style.height = `${textarea.scrollHeight}px`;
  }

  function submitQuestion() {
    const question = textarea.value.trim();
    if (!question) return;
    textarea.value = "";
    resizeTextarea();
    onSend(question);
  }

  textarea.oninput = resizeTextarea;
  textarea.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submitQuestion();
  };
  element.onsubmit = (event) => {
    event.preventDefault();
    if (isBusy) onStop();
    else submitQuestion();
  };
  setBusy(false);
  return { element, setBusy, focus: () => textarea.focus() };
}
