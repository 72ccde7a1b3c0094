// The two audit logs: the ledger of outbound data, and the case access log.

import { createPagedView } from "../console/data-views.js";
import { getJson } from "../shared/api.js";
import { renderBadge, renderDescriptionList, renderEmptyState, renderNote, renderTable } from "../shared/components.js";
import { renderButton, renderField, renderInput } from "../shared/controls.js";
import { openFormDialog } from "../shared/dialogs.js";
import { h } from "../shared/dom.js";
import { capitalizeText, formatBytes, formatNumber, renderDigest, renderTime } from "../shared/format.js";

const VERIFY_TIMEOUT_MS = 600_000; // Verification reads every entry.

export const ledgerView = {
  id: "ledger",
  title: "Ledger",
  iconName: "ledger",
  description: "Everything that has left this hospital, listed before it was sent.",
  render: () => ({
    actions: [
      renderExportButton("ledger"),
      renderButton("Verify", openVerifyDialog, { kind: "primary", iconName: "shield" }),
    ],
    body: createLogView(
      "ledger",
      () => renderEmptyState("ledger", "Nothing has left", "The first entry will be this node's enrolment."),
      [
        ["Time", (entry) => renderTime(entry.time)],
        ["Kind", (entry) => renderBadge("plain", capitalizeText(entry.kind))],
        ["Size", (entry) => formatBytes(entry.size), "number"],
        ["Digest", (entry) => renderDigest(entry.digest)],
        ["Recipient", (entry) => entry.recipient],
        ["Entry", (entry) => formatNumber(entry.number), "number"],
      ],
    ),
  }),
};

export const accessLogView = {
  id: "reads",
  title: "Who read what",
  iconName: "eye",
  description: "Each case that was shown to someone, recorded before they saw it.",
  render: () => ({
    actions: renderExportButton("reads"),
    body: createLogView(
      "reads",
      () =>
        renderEmptyState(
          "eye",
          "Nobody has read a case",
          "Answers, searches and reports that show one are listed here.",
        ),
      [
        ["Time", (entry) => renderTime(entry.time)],
        ["Reader", (entry) => h("strong", entry.reader)],
        ["Shown in", (entry) => renderBadge("plain", capitalizeText(entry.how))],
        ["Case", (entry) => h("code", entry.case_id)],
      ],
    ),
  }),
};

/** List the log `logName`, newest entry first. Entries are numbered from 1. */
function createLogView(logName, renderEmptyLog, columns) {
  const loadPage = async (loadedEntries) => {
    const { entries } = await getJson(`v1/${logName}/latest`, { before: loadedEntries.at(-1)?.number });
    return { entries, hasMore: entries.at(-1)?.number > 1 };
  };
  return createPagedView(loadPage, (entries) =>
    h("div.panel", entries.length ? renderTable(columns, entries) : renderEmptyLog()),
  );
}

/** The export is JSON Lines rather than CSV, so that a spreadsheet cannot run a reader's name as a formula. */
function renderExportButton(logName) {
  const downloadLog = async () => {
    const chunks = [];
    for (let after = 0; ;) {
      const { entries } = await getJson(`v1/${logName}`, { after });
      if (!entries.length) break;
      after = entries.at(-1).number;
      chunks.push(entries.map((entry) => `${JSON.stringify(entry)}\n`).join(""));
    }
    const href = URL.createObjectURL(new Blob(chunks, { type: "application/jsonl" }));
    h("a", { href, download: `${logName}.jsonl` }).click();
    URL.revokeObjectURL(href);
  };
  return renderButton("Export", downloadLog, { iconName: "download" });
}

function openVerifyDialog() {
  const submit = async ({ anchor }) => {
    const { entries: entryCount, link } = await getJson(
      "v1/ledger/verified",
      { anchor: anchor.trim() },
      VERIFY_TIMEOUT_MS,
    );
    return [
      renderNote("good", `The ledger's ${formatNumber(entryCount)} entries are intact.`),
      renderDescriptionList(["Last link", h("code", link)]),
      h("p.muted", "Keep this link somewhere else. It will prove later that nothing up to it was cut or rewritten."),
    ];
  };
  openFormDialog(
    { title: "Verify the ledger", submitLabel: "Verify", submit },
    renderField(
      "A link that you noted earlier",
      renderInput("anchor", { pattern: "\\s*[0-9a-f]{64}\\s*" }),
      "Optional. Without one, a ledger that was cut short or rewritten whole would pass.",
    ),
  );
}
