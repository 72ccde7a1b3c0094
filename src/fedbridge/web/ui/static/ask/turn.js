// One question and its answer.

import { CONNECTION_ERROR_STATUS } from "../shared/api.js";
import { renderNote } from "../shared/components.js";
import { addReconnectListener } from "../shared/connection.js";
import { renderButton } from "../shared/controls.js";
import { flattenChildren, h } from "../shared/dom.js";
import { renderIcon } from "../shared/icons.js";
import { openFeedbackDialog } from "./feedback.js";
import { showProvenance } from "./provenance.js";
import { renderSourceLists, showSource } from "./sources.js";
import { streamChunks } from "./stream.js";

const LIST_ITEM_PREFIX = "\n- ";

export class Turn {
  #questions;
  #context;
  #retry;
  #emergency = h("div", { role: "alert" });
  #text = h("div.text", { "aria-live": "polite" });
  #footer = h("div.answer-footer");
  #status = h("div", { role: "status" });
  #citations = [];
  #isDisconnected = false;

  /** The last of `questions` belongs to this turn. `retry(turn)` requests its answer again. */
  constructor(questions, context, retry) {
    this.#questions = questions;
    this.#context = context;
    this.#retry = () => retry(this);
    const answer = h("div.answer", this.#emergency, this.#text, this.#status, this.#footer);
    this.element = h("article.turn", h("h2.question", questions.at(-1)), answer);
    // Only the last turn retries automatically: an earlier one would abort the answer to a later question.
    addReconnectListener(this.element, () => this.#isDisconnected && !this.element.nextSibling && this.#retry());
  }

  async streamAnswer(signal) {
    for (const container of [this.#text, this.#footer]) container.replaceChildren();
    this.#status.replaceChildren(h("p.waiting", h("span.spinner"), "Reading the sources…"));
    this.#isDisconnected = false;
    try {
      let answerText = "";
      for await (const { choices, emergency, fedbridge } of streamChunks(this.#questions, signal)) {
        const delta = choices[0].delta.content;
        if (fedbridge) {
          this.#finishAnswer(fedbridge, answerText); // The last chunk's text is only a source list for generic clients.
        } else if (emergency) {
          this.#emergency.replaceChildren(
            h("div.emergency", renderIcon("alert"), h("strong", "Get help now"), h("p", delta)),
          );
          this.#emergency.scrollIntoView({ block: "nearest" }); // A long question would push it off screen.
        } else {
          this.#appendText(delta);
        }
        answerText += delta;
      }
    } catch (error) {
      this.#showError(error);
    }
  }

  #appendText(delta) {
    if (delta.startsWith(LIST_ITEM_PREFIX))
      this.#text.append(h("p.item", this.#renderCitedText(delta.slice(LIST_ITEM_PREFIX.length))));
    else this.#text.append(...this.#renderCitedText(this.#text.firstChild ? delta : delta.trimStart()));
  }

  /** A delta has one source, whose marker ends it. Any other bracketed number is part of a quotation. */
  #renderCitedText(delta) {
    const [marker, citationNumber] = delta.match(/ \[(\d+)\]$/) ?? [];
    if (!marker) return flattenChildren(delta);
    const onclick = () => this.#citations[citationNumber - 1] && showSource(this.#citations[citationNumber - 1]);
    const renderCitationButton = () =>
      h("button.cite", { "aria-label": `Source ${citationNumber}`, disabled: true, onclick }, citationNumber);
    return delta
      .split(marker)
      .slice(0, -1)
      .flatMap((text) => [text, renderCitationButton()]);
  }

  #finishAnswer(details, answerText) {
    const isClinician = this.#context.person.role === "clinician";
    this.#citations = details.citations;
    for (const citationButton of this.#text.querySelectorAll(".cite")) citationButton.disabled = false;
    this.#status.replaceChildren(h("span.visually-hidden", "The answer is complete."));
    this.#footer.append(
      ...renderSourceLists(details.citations),
      h(
        "div.answer-actions",
        renderButton("How this was answered", () => showProvenance(details, isClinician), {
          kind: "quiet",
          iconName: "info",
        }),
        isClinician &&
          renderButton("Report a wrong answer", () => openFeedbackDialog(this.#questions.at(-1), answerText, details), {
            kind: "quiet",
            iconName: "flag",
          }),
      ),
    );
  }

  #showError(error) {
    const incompleteWarning = this.#text.textContent && " This answer is unfinished, so don't rely on it.";
    this.#isDisconnected = error.status === CONNECTION_ERROR_STATUS;
    const urgentHelp = this.#isDisconnected ? ` ${this.#context.urgent_help}` : ""; // Server errors already include it.
    const isAborted = error.name === "AbortError";
    this.#status.replaceChildren(
      renderNote(
        isAborted ? "plain" : "warning",
        isAborted ? "Stopped." : error.message,
        incompleteWarning,
        urgentHelp,
      ),
    );
    if (![400, 413].includes(error.status)) this.#footer.append(h("div", renderButton("Try again", this.#retry)));
  }
}
