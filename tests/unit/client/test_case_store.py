from collections import Counter

import pytest
from support.hospital_data import create_consultations

from fedbridge.client.case_store import CaseStore
from fedbridge.privacy.deidentify import Deidentifier
from fedbridge.protocol.case_import import CaseFile
from fedbridge.records import Case


def create_case(case_id, patient="1", answer="Rest.", **fields):
    return Case(id=case_id, patient_id=patient, question="Why does it hurt?", answer=answer, **fields)


def list_answers(cases):
    return sorted(case.answer for case in cases.list_cases(0, 99))


def test_patients_keep_their_split_across_imports(tmp_path):
    cases = CaseStore(tmp_path, b"secret", None)

    def get_assignments():
        held_out = {
            (example.prompt, split) for split in ("validation", "test") for example in cases.list_examples(split, 9_999)
        }
        return held_out | {(case.question, "train") for case in cases.sample_training_cases(9_999, seed=0)}

    cases.add_cases(create_consultations(range(40)))
    first_assignments = get_assignments()
    counts = cases.add_cases(create_consultations(range(400)))

    assert (counts.added, counts.unchanged) == (720, 80)
    assert first_assignments < get_assignments()
    assert Counter(split for _, split in get_assignments()) == {"train": 640, "validation": 80, "test": 80}


def test_pseudonym_depends_on_the_hospital_secret(tmp_path):
    pseudonyms = set()
    for secret in (b"one", b"two"):
        cases = CaseStore(tmp_path / secret.decode(), secret, None)
        cases.add_cases(create_consultations([1]))
        pseudonyms |= {row["patient"] for row in cases.database.execute_sql("SELECT patient FROM cases")}

    assert len(pseudonyms) == 2


@pytest.mark.parametrize(
    ("reimported", "expected_outcome", "expected_answers"),
    [
        pytest.param(create_case("a"), "unchanged", ["Rest."], id="identical"),
        pytest.param(create_case("moved/a"), "unchanged", ["Rest."], id="different path"),
        pytest.param(create_case("moved/a", patient="001"), "unchanged", ["Rest."], id="leading zeros"),
        pytest.param(create_case("a", answer="Ice."), "replaced", ["Ice."], id="amended"),
        pytest.param(create_case("a", patient="2"), "replaced", ["Rest."], id="patient corrected"),
        pytest.param(create_case("a", patient="2", answer="Ice."), "added", ["Rest.", "Ice."], id="id collision"),
        pytest.param(Case(id="a", deleted=True), "removed", [], id="withdrawn"),
        pytest.param(Case(id="a", patient_id="2", deleted=True), "unchanged", ["Rest."], id="other patient withdrawn"),
        pytest.param(Case(id="a", source="lab", deleted=True), "unchanged", ["Rest."], id="other source withdrawn"),
        pytest.param(create_case("a", answer="Ice.", source="lab"), "added", ["Rest.", "Ice."], id="other source"),
        pytest.param(create_case("b", answer="Ice.", alias_ids=["a"]), "replaced", ["Ice."], id="alias id"),
        pytest.param(Case(id="b", deleted=True), "unchanged", ["Rest."], id="unknown id withdrawn"),
    ],
)
def test_reimport_has_the_expected_outcome_and_is_idempotent(tmp_path, reimported, expected_outcome, expected_answers):
    cases = CaseStore(tmp_path, b"secret", None)
    cases.add_cases([create_case("a")])

    assert getattr(cases.add_cases([reimported]), expected_outcome) == 1
    assert cases.add_cases([reimported]).unchanged == 1
    assert [case.answer for case in cases.list_cases(0, 9)] == expected_answers
    assert cases.training_count == CaseStore(tmp_path, b"secret", None).training_count == len(expected_answers)


def test_repeated_withdrawal_of_a_colliding_id_removes_only_that_patients_case(tmp_path):
    cases = CaseStore(tmp_path, b"secret", None)
    cases.add_cases([create_case("a"), create_case("a", patient="2", answer="Ice.")])

    assert [cases.add_cases([Case(id="a", patient_id="2", deleted=True)]).removed for _ in range(2)] == [1, 0]
    assert [case.answer for case in cases.list_cases(0, 9)] == ["Rest."]


@pytest.mark.parametrize("fields", [("text",), ("question", "answer")])
def test_identifiers_from_successive_imports_are_removed_cumulatively(tmp_path, fields):
    cases, text = CaseStore(tmp_path, b"secret", Deidentifier()), "cough for a week, as zibberty and quomble both say"

    def import_with_identifiers(*identifiers):
        """Return the count of replaced cases, and the names that remain in the stored case."""
        counts = cases.add_cases([Case(id="a", patient_id="1", identifiers=identifiers, **dict.fromkeys(fields, text))])
        (stored,) = cases.list_cases(0, 9)
        return counts.replaced, [name for name in ("zibberty", "quomble") if name in stored.model_dump_json()]

    assert import_with_identifiers() == (0, ["zibberty", "quomble"])
    assert import_with_identifiers("Zibberty") == (1, ["quomble"])
    assert import_with_identifiers("Quomble") == (1, [])
    assert import_with_identifiers("Zibberty") == import_with_identifiers() == (0, [])


def test_withdrawal_that_names_no_patient_never_selects_among_several(tmp_path):
    cases = CaseStore(tmp_path, b"secret", None)
    cases.add_cases([create_case("a"), create_case("a", patient="2", answer="Ice.")])

    assert cases.add_cases([Case(id="a", deleted=True)]).ambiguous == 1
    cases.add_cases([Case(id="a", patient_id="1", deleted=True), Case(id="a", deleted=True)])
    assert list_answers(cases) == ["Ice."]


@pytest.mark.parametrize("patient", ["1", ""])
@pytest.mark.parametrize("first_id", ["a", "b"])
def test_shared_text_stays_until_its_last_record_is_withdrawn(tmp_path, patient, first_id):
    cases = CaseStore(tmp_path, b"secret", None)
    cases.add_cases([create_case("a", patient), create_case("b", patient)])

    cases.add_cases([Case(id=first_id, patient_id=patient, deleted=True)])
    assert list_answers(cases) == ["Rest."]
    cases.add_cases([Case(id=case_id, patient_id=patient, deleted=True) for case_id in "ab"])
    assert list_answers(cases) == []


def test_corrected_file_replaces_only_its_own_cases_as_the_preview_says(tmp_path):
    def create_file(source, name, *answers):
        records = [create_case("", answer=answer, source=source, file=name) for answer in answers]
        return {"cases": records, "files": [CaseFile(source=source, file=name, ids=[case.id for case in records])]}

    cases = CaseStore(tmp_path, b"secret", None)
    cases.add_cases(**create_file("ward", "a.csv", "400 mg", "Rest.", "Shared."))
    cases.add_cases(**create_file("ward", "b.csv", "Ice.", "Shared."))
    cases.add_cases(**create_file("lab", "a.csv", "Heat."))
    stored, corrected = cases.list_cases(0, 99), create_file("ward", "a.csv", "100 mg", "Rest.")

    preview = cases.preview_import(**corrected)
    assert (preview.outcomes, preview.removed_cases) == (["added", "unchanged"], [stored[0].id])
    assert cases.list_cases(0, 99) == stored
    counts = cases.add_cases(**corrected)
    assert (counts.added, counts.removed) == (preview.added, preview.removed) == (1, 1)
    assert list_answers(cases) == ["100 mg", "Heat.", "Ice.", "Rest.", "Shared."]


def test_amendment_in_another_language_is_refused_and_keeps_the_stored_version(tmp_path):
    cases = CaseStore(tmp_path, b"secret", Deidentifier())
    cases.add_cases([create_case("a")])
    german = "Die Patientin klagt seit drei Tagen über starke Schmerzen und wurde heute in die Klinik aufgenommen."

    assert cases.add_cases([create_case("a", answer=german)]).refused == 1
    assert list_answers(cases) == ["Rest."]


def test_sample_covers_every_patient_first_and_ignores_ids_and_sources(tmp_path):
    samples = []
    for source in ("", "ward"):
        cases = CaseStore(tmp_path / f"home-{source}", b"secret", None)
        patients = ["1"] * 20 + ["2", "3"]
        records = [create_case(f"{source}{n}", patient, str(n), source=source) for n, patient in enumerate(patients)]
        cases.add_cases(records, hold_out=False)
        samples.append(cases.sample_training_cases(4, seed=1))

    assert samples[0] == samples[1]
    assert len({case.patient_id for case in samples[0][:3]}) == cases.training_patient_count == 3
