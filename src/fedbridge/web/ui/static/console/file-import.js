// File import, in the same steps as the CLI: parse the files, list the diagnostics, and send the records in batches.

import { ApiError, postJson } from "../shared/api.js";
import { renderNote, renderProgress } from "../shared/components.js";
import { renderField, renderInput } from "../shared/controls.js";
import { h, patchChildren } from "../shared/dom.js";
import { formatBytes, formatCount, formatNumber, sumValues } from "../shared/format.js";

const MAX_UPLOAD_BYTES = 40e6; // After base64 encoding, this fits the request size limit.
const BATCH_CHARACTERS = 100_000;
const MAX_VISIBLE_ITEMS = 20;
const OUTCOME_LABELS = {
  added: "added",
  replaced: "replaced",
  unchanged: "unchanged",
  removed: "removed",
  erased: "left out as their patients were erased",
  linked: "linking a patient's numbers",
  ambiguous: "left out as they match several stored records",
  refused: "left out as they aren't in English",
  erased_by_merge: "deleted as their patients were merged with erased ones",
};

export function createFilePicker(formats) {
  const fileInput = renderInput("files", { type: "file", multiple: true, required: true });
  return {
    fileInput,
    element: renderField(
      "Files",
      fileInput,
      `${formats}, or a zip archive of them. Up to ${formatBytes(MAX_UPLOAD_BYTES)} at a time.`,
    ),
  };
}

export const renderParseOptions = (example, ...extraFields) =>
  h(
    "details",
    h("summary", "Reading options"),
    h(
      "div.stack",
      renderField(
        "Columns (--column)",
        h("textarea", { name: "columns", rows: 2, spellcheck: "false" }),
        `For a table with unusual headings, one to a line, such as ${example}.`,
      ),
      renderField(
        "Encoding (--encoding)",
        renderInput("encoding", { value: "utf-8", required: true }),
        "Of text files that declare none, such as cp1252 or utf-16.",
      ),
      h(
        "label.choice",
        renderInput("keep_missing", { type: "checkbox" }),
        h("span", "Keep the rows that only an earlier version of a file had (--keep-missing)"),
      ),
      extraFields,
    ),
  );

/** Parse the files of `fileInput` on the service, and return { records, remarks }. Nothing is stored. */
export async function parseFiles(path, fileInput, options) {
  const selectedFiles = [...fileInput.files];
  const totalBytes = sumValues(selectedFiles.map((file) => file.size));
  if (totalBytes > MAX_UPLOAD_BYTES)
    throw new ApiError(
      413,
      `that is ${formatBytes(totalBytes)}, and the limit here is ${formatBytes(MAX_UPLOAD_BYTES)}; use the import command`,
    );
  const files = await Promise.all(
    selectedFiles.map(async (file) => ({ name: file.name, content: await readBase64(file) })),
  );
  const columns = options.columns.split("\n").filter((line) => line.trim());
  return postJson(`${path}/read`, { ...options, files, columns });
}

function readBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} can't be read. Choose it again.`));
    reader.readAsDataURL(file);
  });
}

/** Render a note that lists `texts` under `heading`, or nothing if there are none. A long list is collapsed. */
export function renderListNote(tone, heading, texts) {
  const items = texts.map((text) => h("li", text));
  const overflowItems = items.splice(MAX_VISIBLE_ITEMS);
  const overflowDetails =
    overflowItems.length > 0 &&
    h("details", h("summary", `${formatNumber(overflowItems.length)} more`), h("ul", overflowItems));
  return items.length > 0 && renderNote(tone, h("strong", heading), h("ul", items), overflowDetails);
}

/** Render the record counts and the diagnostics of a `parseFiles` result. */
export function renderParseSummary({ records, remarks: diagnostics, untrainable = {} }, noun) {
  const deletedCount = records.filter((record) => record.deleted).length;
  const contentCount = records.filter((record) => !record.deleted && !record.identity_only).length;
  const summary = `${formatCount(contentCount, noun)} to import${deletedCount ? `, and ${formatNumber(deletedCount)} to remove` : ""}.`;
  const listTexts = (level) => diagnostics.filter((diagnostic) => diagnostic.level === level).map(({ text }) => text);
  return [
    h("p", h("strong", records.length ? summary : "There is nothing to import."), " Nothing has been stored yet."),
    renderListNote("bad", "Couldn't be read", listTexts("failed")),
    renderListNote("warning", "Left out", listTexts("ignored")),
    renderListNote("warning", "Imported with a warning", listTexts("warning")),
    Object.entries(untrainable).map(([reason, count]) =>
      h("p.fine-print", `${formatNumber(count)} searchable, but not trainable: ${reason}.`),
    ),
  ];
}

/** Return what importing `records` and `files` would change. Nothing is stored. */
export async function previewImport(path, records, files = []) {
  const totals = {};
  for (const request of iterateRequests(records, files))
    mergeResponse(totals, await postJson(`${path}/changes`, request));
  return totals;
}

/**
 * Store `records`, then replace the earlier versions of `files`. Display the progress in `progressContainer`, and
 * return a summary. Storing a record is idempotent, so a failed import can be repeated.
 */
export async function importRecords(path, records, progressContainer, files = []) {
  const totals = {};
  const preventUnload = (event) => event.preventDefault();
  let sentCount = 0;
  addEventListener("beforeunload", preventUnload);
  try {
    for (const request of iterateRequests(records, files)) {
      patchChildren(
        progressContainer,
        renderProgress("Importing", sentCount, records.length),
        h("p.fine-print", `${formatNumber(sentCount)} of ${formatNumber(records.length)}`),
      );
      mergeResponse(totals, await postJson(path, request));
      sentCount += request.records.length;
    }
  } catch (error) {
    throw new Error(
      `${error.message} ${formatNumber(sentCount)} of ${formatNumber(records.length)} were stored. It is safe to import again.`,
    );
  } finally {
    removeEventListener("beforeunload", preventUnload);
    progressContainer.replaceChildren();
  }
  const counts = Object.entries(OUTCOME_LABELS).filter(([outcome]) => totals[outcome]);
  return `Imported: ${counts.map(([outcome, label]) => `${formatNumber(totals[outcome])} ${label}`).join(", ")}.`;
}

/** Add the counts of `response` to `totals`, and append its lists. */
function mergeResponse(totals, { protocol, ...response }) {
  for (const [name, value] of Object.entries(response))
    totals[name] = Array.isArray(value) ? (totals[name] ?? []).concat(value) : (totals[name] ?? 0) + value;
}

function* iterateRequests(records, files) {
  for (const batch of iterateBatches(records)) yield { records: batch };
  if (files.length) yield { records: [], files };
}

function* iterateBatches(records) {
  let [batch, characterCount] = [[], 0];
  for (const record of records) {
    batch.push(record);
    characterCount += JSON.stringify(record).length;
    if (characterCount < BATCH_CHARACTERS) continue;
    yield batch;
    [batch, characterCount] = [[], 0];
  }
  if (batch.length) yield batch;
}
