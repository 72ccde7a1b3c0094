// Answers that this hospital's clinicians have reported as wrong.

import { createPagedView } from "../console/data-views.js";
import { deleteResource, getJson } from "../shared/api.js";
import { renderDescriptionList, renderEmptyState } from "../shared/components.js";
import { renderButton, showToast } from "../shared/controls.js";
import { openConfirmDialog } from "../shared/dialogs.js";
import { h } from "../shared/dom.js";
import { renderDigest, renderTime } from "../shared/format.js";

const PAGE_SIZE = 20; // Must equal the page size of GET /v1/reports.

export const feedbackView = {
  id: "reports",
  title: "Reported answers",
  iconName: "flag",
  description: "What clinicians here found wrong. None of it leaves the hospital.",
  render: renderView,
};

function renderView() {
  const loadPage = async (loadedEntries) => {
    const { entries } = await getJson("v1/reports", { before: loadedEntries.at(-1)?.number });
    return { entries, hasMore: entries.length === PAGE_SIZE };
  };
  const renderNoReports = () =>
    h(
      "div.panel",
      renderEmptyState("flag", "No reports", "A clinician can report any answer from the page where they ask."),
    );
  const body = createPagedView(loadPage, (entries) =>
    entries.length ? entries.map((report) => renderFeedbackCard(report, body)) : renderNoReports(),
  );
  return { body };
}

function renderFeedbackCard({ number, time: reportedAt, reporter, complaint: feedback }, feedbackList) {
  const submit = async () => {
    await deleteResource("v1/reports", { number });
    showToast("The report is deleted.");
    feedbackList.refresh();
  };
  const openDeleteDialog = () =>
    openConfirmDialog(
      { title: "Delete this report?", submitLabel: "Delete", submit },
      "Do this once it has been dealt with. It can't be undone.",
    );
  return h(
    "article.panel.case",
    h(
      "header",
      h("div.metadata", h("strong", reporter), renderTime(reportedAt)),
      renderButton("Delete", openDeleteDialog, { label: `Delete report ${number}` }),
    ),
    renderDescriptionList(
      ["What is wrong", h("strong", feedback.comment)],
      ["Question", feedback.question],
      ["Answer", feedback.answer || "Removed, as a case that it quoted has changed since."],
      ["Documents cited", feedback.documents.join(", ")],
      ["Cases cited", feedback.cases.join(", ")],
      ["Model", [feedback.model, feedback.release && [", release ", renderDigest(feedback.release)]]],
    ),
  );
}
