// Case import, with a preview of what de-identification removes.

import { createLiveView } from "../console/data-views.js";
import {
  createFilePicker,
  importRecords,
  parseFiles,
  previewImport,
  renderParseOptions,
  renderParseSummary,
} from "../console/file-import.js";
import { postJson } from "../shared/api.js";
import { renderDescriptionList, renderNote, renderPanel } from "../shared/components.js";
import { renderButton, renderField, renderForm, renderInput, showToast } from "../shared/controls.js";
import { flattenChildren, h } from "../shared/dom.js";
import { formatCount, formatNumber, renderDigest } from "../shared/format.js";

const EXCLUDED_CATEGORIES = {
  restricted: "Include records that are labelled restricted",
  test: "Include records that are labelled test data",
};
const CHANGE_LABELS = {
  added: "will be added",
  replaced: "will replace an earlier version",
  removed: "will be removed, as the source withdrew them or their file no longer has them",
  unchanged: "will change nothing",
  erased: "will be left out, as their patients were erased",
  ambiguous: "will be left out, as they fit several patients; add the patients' own records to the upload",
  refused: "will be left out, as they aren't in English",
  erased_by_merge: "will be erased, as the upload shows their patient to be an erased one",
};

export const importView = {
  id: "import",
  title: "Import",
  iconName: "upload",
  description: "Cases are de-identified here, before they are stored, indexed or trained on.",
  render: renderView,
};

function renderView() {
  const body = h("div.stack", { tabindex: -1 });
  const showStep = (...content) => {
    body.replaceChildren(...flattenChildren(content));
    body.focus();
  };
  const showSummary = (summary) =>
    showStep(
      renderNote("good", summary, " ", h("a", { href: "#cases" }, "See the cases")),
      renderUploadStep(showReview),
    );
  const showReview = (parsedUpload, uploadStep) =>
    showStep(renderReviewStep(parsedUpload, () => showStep(uploadStep), showSummary));
  body.append(renderUploadStep(showReview));
  return { body };
}

function renderUploadStep(onParsed) {
  const filePicker = createFilePicker("Tables, JSON, transcripts, FHIR, C-CDA, HL7 v2, or notes as text, PDF or Word");
  const sourceField = renderField(
    "Source (--source)",
    renderInput("source"),
    "The system that the files come from. With it, a corrected table without ids replaces the earlier one of that name.",
  );
  const categoryFields = Object.entries(EXCLUDED_CATEGORIES).map(([category, label]) =>
    h("label.choice", renderInput(category, { type: "checkbox" }), h("span", `${label} (--include ${category})`)),
  );
  const submit = async (options) => {
    const include = Object.keys(EXCLUDED_CATEGORIES).filter((category) => options[category]);
    const parsedUpload = await parseFiles("v1/cases", filePicker.fileInput, { ...options, include });
    const changes = await previewImport("v1/cases", parsedUpload.records, parsedUpload.case_files);
    onParsed({ ...parsedUpload, changes }, element);
  };
  const element = renderPanel(
    { title: "Choose files", description: "You will see a preview before anything is stored." },
    renderForm(
      { submitLabel: "Preview", submit },
      filePicker.element,
      renderParseOptions("question=Complaint", sourceField, categoryFields),
    ),
  );
  return element;
}

function renderReviewStep(parsedUpload, onBack, onImported) {
  const [progressContainer, backButton, { records }] = [h("div"), renderButton("Back", onBack), parsedUpload];
  const submit = async () => {
    const summary = await importRecords("v1/cases", records, progressContainer, parsedUpload.case_files);
    if (progressContainer.isConnected) onImported(summary);
    else showToast(summary);
  };
  const controls = records.length
    ? renderForm({ submitLabel: "Import", secondaryButton: backButton, submit }, progressContainer)
    : h("div.actions", backButton);
  const cases = records.filter((record) => !record.deleted && !record.identity_only);
  return [
    renderPanel(
      { title: "What was read" },
      h("div.stack", renderParseSummary(parsedUpload, "case"), renderChanges(parsedUpload.changes), controls),
    ),
    cases.length > 0 && renderPreview(cases),
  ];
}

/** Render what the import would do to the stored cases, from a `previewImport` result. */
function renderChanges(changes) {
  const counts = Object.entries(CHANGE_LABELS).filter(([outcome]) => changes[outcome]);
  const removedIds = [...new Set(changes.removed_cases)];
  return (
    counts.length > 0 &&
    renderNote(
      changes.replaced || changes.removed || changes.erased_by_merge || changes.ambiguous ? "warning" : "plain",
      h("strong", "What will change"),
      h(
        "ul",
        counts.map(([outcome, label]) => h("li", `${formatNumber(changes[outcome])} ${label}`)),
      ),
      removedIds.length > 0 &&
        h(
          "details",
          h("summary", `The ids of ${formatCount(removedIds.length, "stored case")} whose text goes`),
          h(
            "ul",
            removedIds.map((id) => h("li", renderDigest(id))),
          ),
        ),
    )
  );
}

function renderPreview(cases) {
  let index = 0;
  const positionLabel = h("span.muted", { role: "status" });
  const loadPreview = () => {
    positionLabel.textContent = `Case ${formatNumber(index + 1)} of ${formatNumber(cases.length)}`;
    return postJson("v1/cases/preview", cases[index]);
  };
  const previewView = createLiveView(loadPreview, ({ question, answer, text }) => {
    const removedCount = [...question, ...answer, ...text].filter((span) => span.removed).length;
    return [
      h(
        "div.case",
        renderDescriptionList(
          ["Question", question.map(renderSpan)],
          ["Answer", answer.map(renderSpan)],
          ["Note", text.map(renderSpan)],
        ),
      ),
      h(
        "p.fine-print",
        `${formatCount(removedCount, "identifier")} found. Some may be missed, so stored cases are pseudonymised, not anonymous.`,
      ),
    ];
  });
  const createStepHandler = (step) => () => {
    index = (index + step + cases.length) % cases.length;
    return previewView.refresh();
  };
  const actions = [
    positionLabel,
    cases.length > 1 && [renderButton("Previous", createStepHandler(-1)), renderButton("Next", createStepHandler(1))],
  ];
  return renderPanel(
    {
      title: "What de-identification removes",
      description: "Struck words go, and the label beside them is stored.",
      actions,
    },
    previewView,
  );
}

const renderSpan = ({ text, removed }) => (removed ? [h("del", text), h("ins", `[${removed}]`)] : text);
