// Member hospitals and pending invitations.

import { createLiveView } from "../console/data-views.js";
import { deleteResource, getJson, postJson } from "../shared/api.js";
import { renderBadge, renderEmptyState, renderPanel, renderTable } from "../shared/components.js";
import { renderButton, renderField, renderInput, renderSecret, renderSelect, showToast } from "../shared/controls.js";
import { openConfirmDialog, openFormDialog } from "../shared/dialogs.js";
import { h } from "../shared/dom.js";
import { capitalizeText, formatNumber, formatSentence, renderRelativeTime } from "../shared/format.js";

const INVITATION_LIFETIMES = [
  ["24", "A day"],
  ["168", "A week"],
  ["720", "30 days"],
];
const REVOCATION_WARNING =
  "It is cut off from training, sync and questions at once, and any round that it is in starts again. To come back, it needs a new invitation.";

export const hospitalsView = {
  id: "hospitals",
  title: "Hospitals",
  iconName: "hospital",
  description: "Who belongs to the consortium, and who has been asked.",
  render: renderView,
};

function renderView() {
  const createRevokeColumn = (consequence) => [
    "Actions",
    ({ name }) => renderButton("Revoke", () => openRevokeDialog(name, consequence, body), { label: `Revoke ${name}` }),
    "action",
  ];
  const memberColumns = [
    [
      "Hospital",
      (hospital) => [
        h("strong", hospital.name),
        hospital.online && h("p.fine-print", capitalizeText(hospital.specialty ?? "general")),
      ],
    ],
    ["State", renderStateBadge],
    ["Version", (hospital) => hospital.version],
    ["Last contact", (hospital) => (hospital.online ? "Now" : renderRelativeTime(hospital.last_contact))],
    ["Training", (hospital) => hospital.online && (hospital.excuse ? formatSentence(hospital.excuse) : "Available")],
    ["Questions", (hospital) => hospital.online && (hospital.answers ? "Answers" : "Doesn't answer")],
    ["Training cases", (hospital) => hospital.online && formatNumber(hospital.training_cases), "number"],
    ["Rank", (hospital) => hospital.rank, "number"],
    createRevokeColumn(REVOCATION_WARNING),
  ];
  const invitationColumns = [
    ["Hospital", (invitation) => h("strong", invitation.name)],
    ["Expires", (invitation) => renderRelativeTime(invitation.expires)],
    createRevokeColumn("Its invitation stops working."),
  ];
  const renderTables = ([status, { invitations }]) => [
    renderPanel(
      { title: "Members" },
      status.hospitals.length
        ? renderTable(memberColumns, status.hospitals)
        : renderEmptyState("hospital", "No hospital has joined", "Invite one. It joins with a single command."),
    ),
    invitations.length > 0 && renderPanel({ title: "Open invitations" }, renderTable(invitationColumns, invitations)),
  ];
  const body = createLiveView(() => Promise.all([getJson("v1/status"), getJson("v1/invitations")]), renderTables, 3);
  return {
    actions: renderButton("Invite a hospital", () => openInviteDialog(body), { kind: "primary", iconName: "plus" }),
    body,
  };
}

function renderStateBadge({ needs_upgrade, online, ready, indexing }) {
  if (needs_upgrade) return renderBadge("warning", "Needs an upgrade");
  if (!online) return renderBadge("bad", "Offline");
  if (!ready) return renderBadge("busy", "Starting");
  return indexing ? renderBadge("busy", "Indexing") : renderBadge("good", "Ready");
}

function openInviteDialog(view) {
  const submit = async (request) => {
    const { invitation } = await postJson("v1/invitations", request);
    view.refresh();
    const instructions = h(
      "p",
      "Send it to the hospital's IT staff by a private channel. It works once, with ",
      h("code", "fedbridge node join"),
      ".",
    );
    return [instructions, renderSecret(`The invitation for ${request.name}`, invitation)];
  };
  openFormDialog(
    { title: "Invite a hospital", submitLabel: "Invite", submit },
    renderField(
      "Name",
      renderInput("name", { required: true, pattern: "[a-z0-9][a-z0-9\\-]{0,62}" }),
      "Small letters, digits and dashes, such as st-marys.",
    ),
    renderField("Valid for", renderSelect({ name: "hours" }, INVITATION_LIFETIMES, "168")),
  );
}

function openRevokeDialog(name, consequence, view) {
  const submit = async () => {
    await deleteResource("v1/hospitals", { name });
    showToast(`Revoked ${name}.`);
    view.refresh();
  };
  openConfirmDialog({ title: `Revoke ${name}?`, submitLabel: "Revoke", submit }, consequence);
}
