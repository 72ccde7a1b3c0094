// The list of releases, with rollback.

import { createLiveView } from "../console/data-views.js";
import { getJson, postJson } from "../shared/api.js";
import { renderBadge, renderTable } from "../shared/components.js";
import { renderButton, showToast } from "../shared/controls.js";
import { openConfirmDialog } from "../shared/dialogs.js";
import { h } from "../shared/dom.js";
import { capitalizeText, formatLoss, renderDigest, renderModelName, renderTime } from "../shared/format.js";

export const releasesView = {
  id: "releases",
  title: "Releases",
  iconName: "releases",
  description: "Each is a global model. The latest few are kept, to go back to.",
  render: renderView,
};

function renderView() {
  const renderRollbackButton = (release) =>
    renderButton("Roll back", () => openRollbackDialog(release, body), {
      label: `Roll back to ${release.id.slice(0, 12)}`,
    });
  const columns = [
    ["Release", (release) => renderDigest(release.id)],
    ["State", ({ state }) => renderBadge(state === "serving" ? "good" : "plain", capitalizeText(state))],
    ["Round", (release) => release.round, "number"],
    ["Validation loss", (release) => formatLoss(release.validation_loss), "number"],
    ["Model", (release) => [renderModelName(release.base_model), h("p.fine-print", release.strategy)]],
    ["Released", (release) => renderTime(release.time)],
    ["Actions", (release) => release.state === "kept" && renderRollbackButton(release), "action"],
  ];
  const body = createLiveView(
    () => getJson("v1/releases"),
    (response) => h("div.panel", renderTable(columns, response.releases)),
    5,
  );
  return { body };
}

function openRollbackDialog({ id, round }, releaseList) {
  const submit = async () => {
    await postJson("v1/rollback", { release: id });
    showToast(`The release of round ${round} is serving.`);
    releaseList.refresh();
  };
  openConfirmDialog(
    { title: `Roll back to round ${round}?`, submitLabel: "Roll back", submit },
    "Any run stops. Every hospital switches to this release, with the personal model that it had then, and training goes on from there.",
  );
}
