// Which model answered, and why. It is in a dialog, so that an answer does not read as one hospital's advice.

import { renderDescriptionList, renderNote } from "../shared/components.js";
import { openDialog } from "../shared/dialogs.js";
import { h } from "../shared/dom.js";
import { formatSentence, renderDigest } from "../shared/format.js";

const OUTCOME_DESCRIPTIONS = {
  answered:
    "A language model chose its sentences from the sources, and each was checked against the passage that it cites.",
  quoted: "The sources are quoted word for word.",
  abstained: "No source covers the question, so nothing was said about it.",
};

export function showProvenance({ outcome, route, release }, isClinician) {
  const model = route.model === "global" ? "The consortium's global model" : `The personal model of ${route.model}`;
  const disclaimer = isClinician ? "It is not this hospital's guidance." : "It is not advice from any hospital.";
  openDialog(
    { title: "How this was answered", kind: "sheet" },
    h("p", route.hospital ? OUTCOME_DESCRIPTIONS[outcome] : formatSentence(route.reason)),
    route.hospital &&
      renderDescriptionList(
        ["Model", model],
        ["Run at", route.hospital],
        ["Why", `${route.reason}.`],
        ["Release", renderDigest(release)],
      ),
    renderNote("plain", `No clinician has seen this answer. ${disclaimer}`),
  );
}
