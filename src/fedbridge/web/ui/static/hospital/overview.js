// The node's status, the administrator's approvals, and the site policy.

import { createLiveView } from "../console/data-views.js";
import { getJson, postJson } from "../shared/api.js";
import { renderDescriptionList, renderNote, renderPanel, renderStat } from "../shared/components.js";
import { renderButton, showToast } from "../shared/controls.js";
import { openConfirmDialog } from "../shared/dialogs.js";
import { h, patchChildren } from "../shared/dom.js";
import { formatCount, formatNumber, formatSentence, renderDigest } from "../shared/format.js";
import { renderDiagnostics } from "./diagnostics.js";

const APPROVALS = [
  [
    "training",
    "Train with the consortium",
    "Adapter updates and mean losses leave the hospital. Case text never does.",
  ],
  [
    "questions",
    "Answer the gateway's questions",
    "Answers made of public sources leave, with a coarse profile of what this hospital treats.",
  ],
];
const PERSONAL_MODEL_LABELS = {
  none: "No personal model yet",
  better: "Its personal model beats the global one",
  "no-better": "The global model does as well",
};

export const overviewView = {
  id: "overview",
  title: "Overview",
  iconName: "overview",
  description: "This hospital's node, and what it may do.",
  render: renderView,
};

function renderView() {
  const actions = h("div");
  const updateApprovals = async (approvals, successMessage) => {
    await postJson("v1/switches", approvals);
    await liveView.refresh();
    showToast(successMessage);
  };
  const renderOverview = (node) => {
    patchChildren(actions, renderPauseButton(node.switches, updateApprovals));
    return [
      renderStats(node),
      renderNotices(node, updateApprovals),
      h("div.two-columns", renderApprovals(node, updateApprovals), renderPolicy(node)),
    ];
  };
  const liveView = createLiveView(() => getJson("v1/overview"), renderOverview, 3);
  return { actions, body: [liveView, renderDiagnostics()] };
}

const renderPauseButton = ({ paused }, updateApprovals) =>
  paused
    ? renderButton("Resume", () => updateApprovals({ paused: false }, "Resumed."), {
        kind: "primary",
        iconName: "play",
      })
    : renderButton("Pause", () => updateApprovals({ paused: true }, "Paused."), { iconName: "pause" });

const renderStats = (node) =>
  h(
    "div.stats",
    renderStat("Consortium", node.connected ? "Connected" : "Not connected", node.server),
    renderStat(
      "Cases",
      formatNumber(node.cases),
      node.indexing && node.cases ? "Being indexed…" : `${formatNumber(node.training_cases)} to train on`,
    ),
    renderStat(
      "Serving release",
      node.ready ? renderDigest(node.release) : "Starting…",
      node.ready ? PERSONAL_MODEL_LABELS[node.personal] : "Loading the model and the knowledge",
    ),
    renderStat(
      "Reported answers",
      formatNumber(node.reports),
      node.reports ? h("a", { href: "#reports" }, `Read ${formatCount(node.reports, "report")}`) : "None to read",
    ),
  );

function renderNotices({ switches: approvals, connected }, updateApprovals) {
  const openRestoreDialog = () =>
    openConfirmDialog(
      {
        title: "Use the restored cases?",
        submitLabel: "Use them",
        submit: () => updateApprovals({ restored: false }, "The restored cases are in use."),
      },
      "The erasures that the server has a copy of are repeated for you. Any other patient who was erased after the backup will be searched and trained on.",
    );
  return h(
    "div.stack",
    approvals.paused &&
      renderNote(
        "warning",
        "Paused: this node neither trains nor answers the gateway. Its own clinicians still get answers.",
      ),
    !connected &&
      renderNote("warning", "The server can't be reached. Clinicians still get answers. The checks below may say why."),
    approvals.restored &&
      renderNote(
        "warning",
        h(
          "p",
          "The cases come from a backup and are withheld, as patients may have been erased since. Erase the same patients again under Cases.",
        ),
        renderButton("Use the restored cases", openRestoreDialog),
      ),
  );
}

function renderApprovals({ switches: approvals, excuse: declineReason }, updateApprovals) {
  const renderApproval = ([name, label, disclosure]) => {
    const toggleApproval = () =>
      updateApprovals({ [name]: !approvals[name] }, approvals[name] ? "Approval withdrawn." : "Approved.");
    const toggle = Object.assign(renderButton("", toggleApproval, { kind: "switch", label }), {
      role: "switch",
      ariaChecked: approvals[name],
    });
    return h("div.setting", h("div", h("strong", label), h("p.muted", disclosure)), toggle);
  };
  const description = declineReason
    ? formatSentence(`it wouldn't train now, as ${declineReason}`)
    : "It would train if a round began now.";
  return renderPanel({ title: "Approvals", description }, APPROVALS.map(renderApproval));
}

const renderPolicy = ({ policy: policy, rank, training_hours }) =>
  renderPanel(
    { title: "Site policy", description: "From this node's settings. The server can't override it." },
    renderDescriptionList(
      ["Base models", policy.allowed_models.join(", ") || "Any"],
      ["Strategies", policy.allowed_strategies.join(", ") || "None"],
      ["Rank", `${rank}, and at most ${policy.max_rank}`],
      ["Training hours", training_hours || "Any"],
      ["An update needs", formatCount(policy.min_cases, "patient")],
      ["A release needs", formatCount(policy.min_quorum, "hospital")],
    ),
  );
