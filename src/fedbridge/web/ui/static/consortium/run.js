// Starting and stopping a run.

import { deleteResource, postJson } from "../shared/api.js";
import { renderNote } from "../shared/components.js";
import { renderButton, renderField, renderInput, showToast } from "../shared/controls.js";
import { openConfirmDialog, openFormDialog } from "../shared/dialogs.js";
import { h } from "../shared/dom.js";
import { formatSentence } from "../shared/format.js";

// The plan's integer fields: [name, label, hint, nullLabel].
// An empty field is sent as null if it has a nullLabel, and otherwise takes the server's default.
const BASIC_FIELDS = [
  ["examples", "Examples a round", "Shared among the hospitals by size."],
  ["quorum", "Quorum", "The fewest updates in a release."],
  ["per_round", "Hospitals drawn", "How many train in each round.", "All"],
];
const ADVANCED_FIELDS = [
  ["at_once", "Hospitals at once", "How many work at the same time."],
  ["deadline_seconds", "Deadline, in seconds", "For one hospital's task."],
  ["rank", "Rank", "One for every hospital.", "Each its own"],
];

export function renderRunButton({ run }, refresh) {
  return run?.state === "running"
    ? renderButton("Stop the run", () => openStopDialog(refresh), { iconName: "stop" })
    : renderButton("Start a run", () => openStartDialog(run?.plan ?? {}, refresh), {
        kind: "primary",
        iconName: "play",
      });
}

export function renderRunNotice({ run, head, release }) {
  const restartNotice =
    head !== release &&
    renderNote("plain", "A new model is in training, and will serve once it is as good as this one.");
  const detail =
    run?.detail &&
    (run.state === "failed"
      ? renderNote("bad", `The run failed in ${run.detail}.`)
      : renderNote("warning", formatSentence(run.detail)));
  return h("div.stack", { role: "status" }, detail, restartNotice);
}

/** Open the form for a new run. Fields that the user does not change keep their values from `lastPlan`. */
function openStartDialog(lastPlan, refresh) {
  const renderIntegerField = ([name, label, hint, nullLabel]) =>
    renderField(
      label,
      renderInput(name, { type: "number", min: 1, value: lastPlan[name], placeholder: nullLabel ?? "Default" }),
      hint,
    );
  const submit = async (values) => {
    const plan = { ...lastPlan, rounds: values.rounds, strategy: values.strategy };
    for (const [name, , , nullLabel] of [...BASIC_FIELDS, ...ADVANCED_FIELDS])
      plan[name] = values[name] || (nullLabel ? null : undefined);
    if (values.examples !== String(lastPlan.examples ?? "")) plan.examples_each = null;
    else plan.examples = lastPlan.examples;
    plan.recipe = { ...lastPlan.recipe, learning_rate: values.learning_rate || undefined };
    const run = await postJson("v1/run", { plan, from_base: Boolean(values.from_base) });
    showToast(`Training until round ${run.after_round + run.plan.rounds}.`);
    refresh();
  };
  const learningRateInput = renderInput("learning_rate", {
    type: "number",
    min: 0,
    max: 1,
    step: "any",
    value: lastPlan.recipe?.learning_rate,
    placeholder: "Default",
  });
  openFormDialog(
    { title: "Start a run", submitLabel: "Start", submit },
    h(
      "div.fields",
      renderField(
        "Rounds",
        renderInput("rounds", { type: "number", required: true, min: 1, value: 1 }),
        "How many more.",
      ),
      BASIC_FIELDS.map(renderIntegerField),
    ),
    h(
      "details",
      h("summary", "More options"),
      h(
        "div.stack",
        h(
          "div.fields",
          ADVANCED_FIELDS.map(renderIntegerField),
          renderField("Learning rate", learningRateInput),
          renderField(
            "Strategy",
            renderInput("strategy", { required: true, value: lastPlan.strategy ?? "ff-lora" }),
            "ff-lora, fedit, or one that is installed.",
          ),
        ),
        h(
          "label.choice",
          renderInput("from_base", { type: "checkbox" }),
          "Start again from the base model, while this release serves",
        ),
      ),
    ),
  );
}

function openStopDialog(refresh) {
  const submit = async () => {
    await deleteResource("v1/run");
    showToast("The run has stopped.");
    refresh();
  };
  openConfirmDialog(
    { title: "Stop the run?", submitLabel: "Stop", submit },
    "The round under way is abandoned. The last release keeps serving.",
  );
}
