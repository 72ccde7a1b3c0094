// The shared knowledge base: search, upload and withdraw documents.

import { createPagedView } from "../console/data-views.js";
import {
  createFilePicker,
  importRecords,
  parseFiles,
  previewImport,
  renderListNote,
  renderParseOptions,
  renderParseSummary,
} from "../console/file-import.js";
import { deleteResource, postJson } from "../shared/api.js";
import { renderEmptyState, renderNote, renderPanel, renderTable } from "../shared/components.js";
import { renderButton, renderField, renderForm, renderInput, renderSearchBox, showToast } from "../shared/controls.js";
import { openConfirmDialog, openDialog } from "../shared/dialogs.js";
import { h } from "../shared/dom.js";
import { formatCount, renderWebLink } from "../shared/format.js";

// The tone and the heading of each outcome's list, in the order of display.
const PREVIEW_SECTIONS = {
  removed: ["warning", "Will be removed"],
  replaced: ["warning", "Will be replaced"],
  ambiguous: ["bad", "Won't be removed, as several sources use the id"],
  added: ["good", "Will be added"],
};

export const knowledgeView = {
  id: "knowledge",
  title: "Knowledge",
  iconName: "book",
  description: "The documents that answers may cite. Every hospital mirrors them.",
  render: renderView,
};

const getDocumentTitle = (document) => document.title || document.id;

function renderView() {
  let text = "";
  const columns = [
    [
      "Document",
      (document) => [
        h("strong", renderWebLink(document.url, getDocumentTitle(document)) || getDocumentTitle(document)),
        h("p.fine-print", document.id),
      ],
    ],
    ["Source", (document) => document.source],
    ["Date", (document) => document.date],
    ["Version", (document) => document.version],
    ["Passages", (document) => document.passages, "number"],
    [
      "Actions",
      (document) =>
        renderButton("Withdraw", () => openWithdrawDialog(document, documentList), {
          label: `Withdraw ${getDocumentTitle(document)}`,
        }),
      "action",
    ],
  ];
  const loadPage = async (loadedEntries) => {
    const { documents, total } = await postJson("v1/documents/search", { text, after: loadedEntries.at(-1)?.id });
    return {
      entries: documents,
      total,
      hasMore: documents.length > 0 && loadedEntries.length + documents.length < total,
    };
  };
  const renderNoResults = () =>
    text
      ? renderEmptyState("search", "No document has all of those words", "Try fewer.")
      : renderEmptyState("book", "There are no documents yet", "Without sources, no question can be answered.");
  const documentList = createPagedView(loadPage, (documents, total) =>
    renderPanel({ title: formatCount(total, "document") }, total ? renderTable(columns, documents) : renderNoResults()),
  );
  const searchBox = renderSearchBox("Title, source or text", (query) => {
    text = query;
    documentList.refresh();
  });
  return {
    actions: renderButton("Upload", () => openUploadDialog(documentList), { kind: "primary", iconName: "upload" }),
    body: [searchBox, documentList],
  };
}

function openUploadDialog(documentList) {
  const filePicker = createFilePicker("PDF, JATS, PubMed, MedQuAD, HTML, Markdown, Word, text, tables or JSON");
  const showReview = async (options) => {
    const parsedUpload = await parseFiles("v1/documents", filePicker.fileInput, options);
    const [progressContainer, { records, document_files: files }] = [h("div"), parsedUpload];
    const preview = await previewImport("v1/documents", records, files);
    const submit = async () => {
      dialog.setContent(renderNote("good", await importRecords("v1/documents", records, progressContainer, files)));
      documentList.refresh();
    };
    const backButton = renderButton("Back", () => dialog.setContent(uploadForm));
    dialog.setContent(
      renderParseSummary(parsedUpload, "document"),
      records.length
        ? renderForm(
            { submitLabel: "Import", secondaryButton: backButton, submit },
            renderPreview(preview),
            progressContainer,
          )
        : h("div.actions", backButton),
    );
  };
  const uploadForm = renderForm(
    { submitLabel: "Read the files", submit: showReview },
    filePicker.element,
    renderField(
      "Source",
      renderInput("source", { required: true }),
      "The publisher, as citations will name it. A file with the same name and source replaces the earlier one.",
    ),
    h(
      "div.fields",
      renderField("Date", renderInput("date"), "Unless a row or an article states its own."),
      renderField("Version", renderInput("version")),
    ),
    renderParseOptions("text=Body"),
  );
  const dialog = openDialog({ title: "Upload documents" }, uploadForm);
}

function renderPreview({ documents, unchanged }) {
  const describeDocument = (document) =>
    `${getDocumentTitle(document)}${document.source && ` (${document.source})`}${document.previous_title && `, formerly ${document.previous_title}`}`;
  return [
    Object.entries(PREVIEW_SECTIONS).map(([outcome, [tone, heading]]) => {
      const texts = documents.filter((document) => document.outcome === outcome).map(describeDocument);
      return renderListNote(tone, `${heading}: ${formatCount(texts.length, "document")}`, texts);
    }),
    unchanged > 0 && h("p.fine-print", `${formatCount(unchanged, "document")} unchanged.`),
  ];
}

function openWithdrawDialog(document, documentList) {
  const submit = async () => {
    await deleteResource("v1/documents", { document_id: document.id, source: document.source });
    showToast("The document is withdrawn.");
    documentList.refresh();
  };
  openConfirmDialog(
    { title: "Withdraw this document?", submitLabel: "Withdraw", submit },
    h("strong", getDocumentTitle(document)),
    "Each hospital stops citing it as soon as it hears.",
  );
}
