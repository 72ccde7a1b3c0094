// API key management, on the server or a node.

import { deleteResource, getJson, postJson } from "../shared/api.js";
import { renderTable } from "../shared/components.js";
import { renderButton, renderField, renderInput, renderSecret, renderSelect, showToast } from "../shared/controls.js";
import { openConfirmDialog, openFormDialog } from "../shared/dialogs.js";
import { h } from "../shared/dom.js";
import { capitalizeText, formatNumber, renderTime } from "../shared/format.js";
import { createLiveView } from "./data-views.js";

/** `roles` lists the roles that a new key may have, with the default first. */
export function createKeysView(roles, description) {
  function renderView() {
    const columns = [
      ["Name", (key) => h("strong", key.name)],
      ["Role", (key) => capitalizeText(key.role)],
      [
        "Questions a minute",
        (key) => key.role === roles[0] && (key.per_minute ? formatNumber(key.per_minute) : "Any"),
        "number",
      ],
      ["Created", (key) => renderTime(key.created)],
      [
        "Actions",
        (key) => renderButton("Revoke", () => openRevokeDialog(key, keyList), { label: `Revoke ${key.name}` }),
        "action",
      ],
    ];
    const keyList = createLiveView(
      () => getJson("v1/keys"),
      ({ keys }) => h("div.panel", renderTable(columns, keys)),
    );
    return {
      actions: renderButton("New key", () => openCreateDialog(roles, keyList), { kind: "primary", iconName: "plus" }),
      body: keyList,
    };
  }
  return { id: "keys", title: "Keys", iconName: "key", description, render: renderView };
}

function openCreateDialog(roles, keyList) {
  const submit = async (request) => {
    const { key } = await postJson("v1/keys", request);
    keyList.refresh();
    return renderSecret(`The key of ${request.name}`, key);
  };
  openFormDialog(
    { title: "New key", submitLabel: "Create", submit },
    renderField(
      "Name",
      renderInput("name", { required: true, pattern: "[\\p{L}\\p{N}_.@\\-]{1,100}" }),
      "Letters, digits and . _ @ -, without spaces.",
    ),
    renderField(
      "Role",
      renderSelect(
        { name: "role" },
        roles.map((role) => [role, capitalizeText(role)]),
      ),
    ),
    renderField(
      "Questions a minute",
      renderInput("per_minute", { type: "number", required: true, min: 1, max: 1_000_000, value: 60 }),
    ),
  );
}

function openRevokeDialog({ name, per_minute }, keyList) {
  const submit = async () => {
    await deleteResource("v1/keys", { name });
    showToast(`Revoked ${name}.`);
    keyList.refresh();
  };
  openConfirmDialog(
    { title: `Revoke ${name}?`, submitLabel: "Revoke", submit },
    "The key stops working at once, and so do the links and sessions that it opened.",
    ...(per_minute
      ? []
      : ["The service made this key for its own commands or connections. They will fail until it restarts."]),
  );
}
