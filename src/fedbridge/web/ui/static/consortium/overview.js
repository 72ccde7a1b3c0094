// Training overview: the run, the latest round, and the models' losses.

import { createLiveView } from "../console/data-views.js";
import { getJson } from "../shared/api.js";
import { renderStat } from "../shared/components.js";
import { h, patchChildren } from "../shared/dom.js";
import { formatBytes, formatCount, formatNumber, renderDigest, renderModelName, sumValues } from "../shared/format.js";
import { renderComparison, renderLossCurves, renderTraffic } from "./results.js";
import { renderLatestRound } from "./round.js";
import { renderRunButton, renderRunNotice } from "./run.js";

export const overviewView = {
  id: "overview",
  title: "Overview",
  iconName: "overview",
  description: "Training across the consortium, as it happens.",
  render: renderView,
};

function renderView() {
  const actions = h("div");
  let selectedHospital = ""; // The hospital whose loss curves are plotted, or "" for the mean over all.
  const selectHospital = (hospital) => {
    selectedHospital = hospital;
    body.rerender();
  };
  const renderStatus = (status) => {
    const finishedRounds = status.rounds.slice(0, status.round);
    patchChildren(actions, renderRunButton(status, body.refresh));
    return [
      renderStats(status),
      renderRunNotice(status),
      renderLatestRound(status),
      h(
        "div.two-columns",
        renderLossCurves(finishedRounds, selectedHospital, selectHospital),
        renderTraffic(finishedRounds),
      ),
      renderComparison(status),
    ];
  };
  const body = createLiveView(() => getJson("v1/status"), renderStatus, 2);
  return { actions, body };
}

function renderStats({ hospitals, round, rounds, run, release, base_model }) {
  const onlineHospitals = hospitals.filter((hospital) => hospital.online);
  const participants = rounds.flatMap((roundStatus) => Object.values(roundStatus.parts));
  const [bytesUp, bytesDown] = ["bytes_up", "bytes_down"].map((direction) =>
    sumValues(participants.map((participant) => participant[direction])),
  );
  const runSummary = run && `Run to round ${formatNumber(run.after_round + run.plan.rounds)}: ${run.state}`;
  return h(
    "div.stats",
    renderStat(
      "Hospitals online",
      `${onlineHospitals.length} of ${hospitals.length}`,
      formatCount(sumValues(onlineHospitals.map((hospital) => hospital.training_cases)), "training case"),
    ),
    renderStat("Rounds finished", formatNumber(round), runSummary ?? "No run yet"),
    renderStat("Serving release", renderDigest(release), renderModelName(base_model)),
    renderStat(
      "Traffic",
      formatBytes(bytesUp + bytesDown),
      `${formatBytes(bytesUp)} up, ${formatBytes(bytesDown)} down`,
    ),
  );
}
