// The ask page: questions and follow-ups. The conversation exists only in this tab's memory.

import { renderAccount } from "../shared/account.js";
import { renderBrand } from "../shared/components.js";
import { renderButton } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { renderIcon } from "../shared/icons.js";
import { signOutWhenIdle } from "../shared/session.js";
import { createComposer } from "./composer.js";
import { Turn } from "./turn.js";

const EXAMPLES = ["What are the symptoms of asthma?", "How is gout treated?", "What causes migraine?"];
const MAX_HISTORY_TURNS = 10;

export function mountPage(root, context) {
  const isClinician = context.person.role === "clinician";
  const conversation = h("div.conversation");
  const composer = createComposer(askQuestion, () => activeController?.abort());
  let [questions, activeController] = [[], null];

  function askQuestion(question) {
    if (!questions.length) conversation.replaceChildren(h("h1.visually-hidden", "Your questions"));
    questions.push(question);
    const turn = new Turn(questions.slice(-MAX_HISTORY_TURNS), context, answerTurn);
    conversation.append(turn.element);
    turn.element.scrollIntoView({ block: "start" });
    answerTurn(turn);
  }

  /** Stream the answer to `turn`, aborting any answer in progress. */
  async function answerTurn(turn) {
    activeController?.abort();
    const controller = (activeController = new AbortController());
    composer.setBusy(true);
    await turn.streamAnswer(controller.signal);
    if (activeController === controller) composer.setBusy(false);
  }

  function resetConversation() {
    activeController?.abort();
    questions = [];
    conversation.replaceChildren(renderWelcome(isClinician, askQuestion));
    composer.focus();
  }

  const resetButton = renderButton("New conversation", resetConversation, {
    kind: "quiet",
    iconName: "plus",
    label: "New conversation",
  });
  const disclaimer = isClinician
    ? "Check each source before you act on it."
    : "This is general information, not medical advice.";
  document.title = "Ask · FedBridge";
  root.replaceChildren(
    h(
      "div.ask",
      h("header", renderBrand(context.place), resetButton, renderAccount(context.person)),
      h("main", conversation),
      h("footer", composer.element, h("p.fine-print", `${disclaimer} ${context.urgent_help}`)),
    ),
  );
  if (isClinician) signOutWhenIdle(root);
  resetConversation();
}

function renderWelcome(isClinician, onAsk) {
  const introduction = isClinician
    ? "Answers cite the consortium's sources and this hospital's similar cases. Your questions stay in the hospital."
    : "Every statement comes from a source that you can open. Leave out names and other personal details.";
  return h(
    "div.welcome",
    h("h1", "What would you like to know?"),
    h("p.muted", introduction),
    h(
      "div.examples",
      EXAMPLES.map((example) => h("button", { onclick: () => onAsk(example) }, renderIcon("ask"), example)),
    ),
  );
}
