// The checks of `fedbridge node doctor`. They start a trainer process, so they run only on request.

import { postJson } from "../shared/api.js";
import {
  renderBadge,
  renderEmptyState,
  renderErrorState,
  renderLoadingState,
  renderPanel,
  renderTable,
} from "../shared/components.js";
import { renderButton } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { capitalizeText } from "../shared/format.js";

const COLUMNS = [
  ["Check", ({ check }) => h("strong", capitalizeText(check))],
  ["Result", ({ ok }) => (ok ? renderBadge("good", "Passed") : renderBadge("bad", "Needs a fix"))],
  ["Finding", ({ detail }) => detail],
];

export function renderDiagnostics() {
  const results = h(
    "div",
    { "aria-live": "polite" },
    renderEmptyState("shield", "Not run yet", "They take a few seconds, and change nothing."),
  );
  const runChecks = async () => {
    results.replaceChildren(renderLoadingState("Checking…"));
    results.replaceChildren(
      await postJson("v1/checks").then(
        (report) => renderTable(COLUMNS, report.checks),
        (error) => renderErrorState(error, runChecks),
      ),
    );
  };
  return renderPanel(
    {
      title: "Doctor",
      description: "The network, clock, model, disk, memory and GPU, each with its fix.",
      actions: renderButton("Run the checks", runChecks),
    },
    results,
  );
}
