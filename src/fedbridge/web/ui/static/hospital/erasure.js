// Patient erasure. The administrator sees whom each number matches, and chooses where it is ambiguous, before it runs.

import { renderListNote } from "../console/file-import.js";
import { postJson } from "../shared/api.js";
import { renderNote } from "../shared/components.js";
import { renderButton, renderField, renderForm, renderInput } from "../shared/controls.js";
import { openDialog } from "../shared/dialogs.js";
import { flattenChildren, h } from "../shared/dom.js";
import { formatCount, renderDigest } from "../shared/format.js";

const ERASURE_WARNING =
  "All of their cases go, and no later import stores them. If they were trained on, this hospital's personal model starts again. It can't be undone.";

/** Ask to erase the patient of the case `caseId`, and call `onErased` afterwards. */
export async function openEraseByCaseDialog(caseId, onErased) {
  const request = { cases: [caseId] };
  const { matches } = await postJson("v1/erasures/preview", request);
  if (!matches[0].candidates.length) throw new Error("That case has been removed since. Search again.");
  const cancelButton = renderButton("Cancel", () => dialog.close());
  const showReport = (report) => dialog.setContent(report);
  const dialog = openDialog(
    { title: "Erase this patient?" },
    renderReviewForm(request, matches, cancelButton, onErased, showReport),
  );
}

/** Ask for record numbers, then for confirmation of their patients, and call `onErased` after the erasure. */
export function openEraseByNumberDialog(onErased) {
  const submit = async ({ numbers, recordNumbersOnly }) => {
    const patients = numbers
      .split(/[\n,;\t]/)
      .map((number) => number.trim())
      .filter(Boolean);
    if (!patients.length) throw new Error("Give at least one record number.");
    const request = { patients, record_numbers_only: Boolean(recordNumbersOnly) };
    const { matches } = await postJson("v1/erasures/preview", request);
    const backButton = renderButton("Back", () => dialog.setContent(numberForm));
    dialog.setContent(renderReviewForm(request, matches, backButton, onErased, dialog.setContent));
  };
  const numberForm = renderForm(
    { submitLabel: "Find the patients", secondaryButton: renderButton("Cancel", () => dialog.close()), submit },
    renderField(
      "Record numbers",
      h("textarea", { name: "numbers", rows: 4, required: true, spellcheck: "false" }),
      "One to a line. Leading zeros and capitals don't matter. Nothing is erased until you confirm.",
    ),
    renderCheckbox("recordNumbersOnly", "Ignore patients who have a number only as a database key"),
  );
  const dialog = openDialog({ title: "Erase patients" }, numberForm);
}

function renderReviewForm(request, matches, secondaryButton, onErased, showReport) {
  const unknownNumbers = matches.filter(({ candidates }) => !candidates.length).map(({ value }) => value);
  const submit = async (values) => {
    const pseudonyms = matches.flatMap(({ value, candidates, is_ambiguous }) => {
      const chosen = candidates.map(({ pseudonym }) => pseudonym).filter((name) => !is_ambiguous || values[name]);
      if (is_ambiguous && !chosen.length) throw new Error(`Choose whom ${value} means, or go back and remove it.`);
      return chosen;
    });
    const report = await postJson("v1/erasures", { ...request, pseudonyms });
    onErased();
    showReport(renderReport(report));
  };
  return renderForm(
    { submitLabel: "Erase", kind: "danger", secondaryButton, submit },
    matches.filter(({ candidates }) => candidates.length).map((match) => renderMatch(match, Boolean(request.patients))),
    renderListNote("warning", "No patient here has these numbers, and they will be blocked for good:", unknownNumbers),
    h("p", ERASURE_WARNING),
  );
}

function renderMatch({ value, candidates, is_ambiguous }, isNumber) {
  const name = isNumber ? `Number ${value}` : ["Case ", renderDigest(value)];
  return is_ambiguous
    ? h(
        "div.stack",
        { role: "group", "aria-label": `The candidates for ${value}` },
        h("p", h("strong", name), " is ambiguous. Choose whom to erase."),
        candidates.map((candidate) => renderCheckbox(candidate.pseudonym, describeCandidate(candidate))),
      )
    : candidates.map((candidate) => h("p", h("strong", name, ": "), describeCandidate(candidate)));
}

function describeCandidate({ pseudonym, systems, is_internal_key, cases, is_erased, excerpt }) {
  const namedSystems = systems.filter(Boolean);
  return [
    "Patient ",
    renderDigest(pseudonym),
    namedSystems.length > 0 && `, in ${namedSystems.join(", ")}`,
    is_internal_key && ", who has this number only as a database key",
    is_erased ? ", already erased." : `, with ${formatCount(cases, "case")}.`,
    excerpt && [" The latest begins: ", h("q", excerpt)],
  ];
}

const renderCheckbox = (name, label) => h("label.choice", renderInput(name, { type: "checkbox" }), h("span", label));

function renderReport({ patients: patientCount, cases: caseCount, unmatched, rounds, releases }) {
  const affectedReleases = releases.map(({ release, round }) => h("li", renderDigest(release), `, of round ${round}`));
  return flattenChildren(
    renderNote(
      patientCount ? "good" : "plain",
      `Erased ${formatCount(patientCount, "patient")}, with ${formatCount(caseCount, "case")}.`,
    ),
    renderListNote("warning", "These matched no case here. No later import will store them:", unmatched),
    rounds.length > 0 &&
      h("p", `This hospital trained on them in rounds ${rounds.join(", ")}, so its personal model starts again.`),
    affectedReleases.length > 0 && [
      h("p", "These global releases may have learned from them:"),
      h("ul", affectedReleases),
    ],
    rounds.length > 0 && h("p", "So may later releases, until the operator starts a run from the base model."),
  );
}
