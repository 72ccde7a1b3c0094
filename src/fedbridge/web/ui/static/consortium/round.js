// The status of each hospital in the latest round.

import { renderBadge, renderEmptyState, renderPanel, renderTable } from "../shared/components.js";
import { h } from "../shared/dom.js";
import { capitalizeText, formatBytes, formatLoss, formatNumber, formatSentence } from "../shared/format.js";

const OUTCOME_TONES = { running: "busy", released: "good", held: "warning", void: "bad" };
// For each stage: [tone, completed steps out of 4].
const STAGES = {
  absent: ["plain", 0],
  resting: ["plain", 0],
  waiting: ["plain", 0],
  training: ["busy", 1],
  trained: ["plain", 2],
  evaluating: ["busy", 3],
  done: ["good", 4],
  dropped: ["bad", 0],
};

const COLUMNS = [
  [
    "Hospital",
    (participant) => [
      h("strong", participant.name),
      participant.reason && h("p.fine-print", formatSentence(participant.reason)),
    ],
  ],
  [
    "Stage",
    (participant) =>
      h(
        "div.stage",
        renderSteps(...STAGES[participant.stage]),
        renderBadge(STAGES[participant.stage][0], capitalizeText(participant.stage)),
      ),
  ],
  ["Examples", (participant) => participant.examples > 0 && formatNumber(participant.examples), "number"],
  ["Weight", (participant) => participant.weight > 0 && `${Math.round(100 * participant.weight)}%`, "number"],
  ["Sent", (participant) => participant.bytes_up > 0 && formatBytes(participant.bytes_up), "number"],
  ["Validation loss", (participant) => formatLoss(participant.scores?.validation?.global), "number"],
];

const renderSteps = (tone, completedSteps) =>
  h(
    `span.steps.${tone}`,
    [1, 2, 3, 4].map((step) => h(step <= completedSteps ? "i.reached" : "i")),
  );

export function renderLatestRound({ rounds }) {
  const round = rounds.at(-1);
  if (!round)
    return renderPanel(
      { title: "Latest round" },
      renderEmptyState("play", "No round yet", "Once hospitals have joined and approved training, start a run."),
    );
  return renderPanel(
    {
      title: `Round ${round.number}`,
      description: round.detail && formatSentence(round.detail),
      actions: renderBadge(OUTCOME_TONES[round.outcome], capitalizeText(round.outcome)),
    },
    renderTable(
      COLUMNS,
      Object.entries(round.parts).map(([name, participant]) => ({ name, ...participant })),
    ),
  );
}
