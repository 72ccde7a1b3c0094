// A clinician's feedback on a wrong answer, which is sent only to their own hospital's console.

import { postJson } from "../shared/api.js";
import { renderField, showToast } from "../shared/controls.js";
import { openFormDialog } from "../shared/dialogs.js";
import { h } from "../shared/dom.js";

export function openFeedbackDialog(question, answer, { route, release, citations }) {
  const getCitedIds = (kind) =>
    citations.filter((citation) => citation.kind === kind).map((citation) => citation.document_id);
  const metadata = {
    model: route.model,
    release: release ?? "",
    documents: getCitedIds("knowledge"),
    cases: getCitedIds("case"),
  };
  const submit = async ({ comment }) => {
    await postJson("v1/reports", { question, answer, comment, ...metadata });
    showToast("Reported to this hospital's administrators.");
  };
  openFormDialog(
    { title: "Report a wrong answer", submitLabel: "Report", submit },
    renderField(
      "What is wrong?",
      h("textarea", { name: "comment", rows: 4, required: true, spellcheck: "false" }),
      "Your name, the question and the answer go with it. It is de-identified, and stays at this hospital.",
    ),
  );
}
