// Charts of the finished rounds. Each hospital measures its losses on its own held-out cases.

import { renderBarChart, renderDotChart, renderLineChart } from "../console/charts.js";
import { renderEmptyState, renderPanel } from "../shared/components.js";
import { renderSelect } from "../shared/controls.js";
import { formatBytes, formatLoss, sumValues } from "../shared/format.js";

const MODELS = [
  { name: "Base", kind: "base" },
  { name: "Global", kind: "global" },
  { name: "Personal", kind: "personal" },
];

const renderEmptyChart = () =>
  renderEmptyState("trend", "Nothing to chart yet", "It appears when a round has finished.");

function computeMean(values) {
  const definedValues = values.filter((value) => value != null);
  return definedValues.length ? sumValues(definedValues) / definedValues.length : null;
}

export function renderLossCurves(rounds, selectedHospital, onSelect) {
  const names = [...new Set(rounds.flatMap((round) => Object.keys(round.parts)))].sort();
  const getParticipants = (round) => (selectedHospital ? [round.parts[selectedHospital]] : Object.values(round.parts));
  const series = MODELS.slice(1).map((model) => ({
    ...model,
    values: rounds.map((round) =>
      computeMean(getParticipants(round).map((participant) => participant?.scores?.validation?.[model.kind])),
    ),
  }));
  const options = [["", "Mean of all hospitals"], ...names.map((name) => [name, name])];
  const actions =
    names.length > 0 &&
    renderSelect(
      { "aria-label": "Hospital", onchange: ({ target }) => onSelect(target.value) },
      options,
      selectedHospital,
    );
  const hasValues = series[0].values.some((value) => value != null);
  return renderPanel(
    { title: "Validation loss", description: "By round. Lower is better.", actions },
    hasValues
      ? renderLineChart({ heading: "Round", labels: rounds.map((round) => round.number), series, format: formatLoss })
      : renderEmptyChart(),
  );
}

export function renderTraffic(rounds) {
  const sumByRound = (direction) =>
    rounds.map((round) => sumValues(Object.values(round.parts).map((participant) => participant[direction])));
  const series = [
    { name: "From hospitals", kind: "up", values: sumByRound("bytes_up") },
    { name: "To hospitals", kind: "down", values: sumByRound("bytes_down") },
  ];
  return renderPanel(
    { title: "Traffic", description: "Adapters sent, by round." },
    rounds.length
      ? renderBarChart({ heading: "Round", labels: rounds.map((round) => round.number), series, format: formatBytes })
      : renderEmptyChart(),
  );
}

export function renderComparison({ rounds, release }) {
  const participants = Object.entries(rounds.find((round) => round.release === release)?.parts ?? {}).filter(
    ([, participant]) => participant.scores?.test,
  );
  const series = MODELS.map((model) => ({
    ...model,
    values: participants.map(([, participant]) => participant.scores.test[model.kind]),
  }));
  return renderPanel(
    {
      title: "Global against personal",
      description: "Test loss of the serving release, on each hospital's own cases. Lower is better.",
    },
    participants.length
      ? renderDotChart({ heading: "Hospital", labels: participants.map(([name]) => name), series, format: formatLoss })
      : renderEmptyState("trend", "Nothing to compare yet", "It appears while a trained release is serving."),
  );
}
