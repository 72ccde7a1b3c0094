"""Filing, erasure and blocking through the patient index."""

import pytest

from fedbridge.client.case_store import CaseStore
from fedbridge.client.erasure_planner import ErasurePlanner
from fedbridge.errors import ConflictError, InvalidRequestError
from fedbridge.protocol.node_admin import ErasureRequest
from fedbridge.records import Case, PatientIdentifier


def create_number(value, system="", kind="record-number"):
    return PatientIdentifier(value=value, system=system, kind=kind)


NORTH, SOUTH = create_number("7700123", "urn:oid:1.2.3"), create_number("7700123", "urn:oid:1.2.4")
PLAIN, OTHER_PLAIN = create_number("7700123"), create_number("7700999")
RESOURCE, TABLE_KEY = create_number("p1", "fhir", "internal"), create_number("17", kind="internal")
EPIC = [create_number(value, system, "other") for value, system in (("E55", "EPIC"), ("7700123", "EPI"))]


def create_note(text, *identifiers, **fields):
    return Case(**{"id": text, "text": text, "patient_identifiers": identifiers, **fields})


def create_merge(survivor, merged):
    return Case(identity_only=True, patient_identifiers=[survivor], merged_identifiers=[merged])


def erase_patients(cases, *numbers, **fields):
    plan = ErasurePlanner(cases).plan_erasure(ErasureRequest(patients=numbers, **fields))
    cases.record_erasures(plan.unknown_keys, plan.patients)
    cases.delete_patients(cases.find_erased_patients())
    return plan


def get_pseudonyms(cases):
    return {case.note: case.patient for case in cases.list_cases(0, 999)}


@pytest.fixture
def cases(tmp_path):
    return CaseStore(tmp_path, b"secret", None)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        pytest.param([NORTH, RESOURCE], [RESOURCE], id="incremental FHIR export"),
        pytest.param([PLAIN, TABLE_KEY], [TABLE_KEY], id="notes without their patients table"),
        pytest.param(EPIC, EPIC[:1], id="record number is not the first"),
        pytest.param([NORTH], [create_number("007700123", "1.2.3")], id="one OID in two formats"),
        pytest.param([NORTH], [PLAIN], id="no system"),
        pytest.param([NORTH], [create_number("7700123", kind="internal")], id="record number as a table's key"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_records_of_one_patient_are_filed_erased_and_blocked_together(tmp_path, cases, first, second, order):
    for note in [create_note("first", *first), create_note("second", *second)][::order]:
        cases.add_cases([note, create_note("other", OTHER_PLAIN)])
    assert get_pseudonyms(cases)["first"] == get_pseudonyms(cases)["second"]

    erase_patients(cases, "7700123")
    cases.database.close()
    for path in tmp_path.glob("cases.sqlite*"):  # The blocklist alone must suffice, as after a restore.
        path.unlink()
    cases = CaseStore(tmp_path, b"secret", None)

    assert cases.add_cases([create_note("new", *second), create_note("other", OTHER_PLAIN)]).erased == 1
    assert get_pseudonyms(cases).keys() == {"other"}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        pytest.param([NORTH], [SOUTH], id="equal numbers of two systems"),
        pytest.param([NORTH, RESOURCE], [create_number("5", "1.2.4"), RESOURCE], id="equal ids of two FHIR servers"),
        pytest.param([PLAIN, TABLE_KEY], [OTHER_PLAIN, TABLE_KEY], id="equal keys of two tables"),
        pytest.param([PLAIN, TABLE_KEY], [create_number("17")], id="key equals a record number"),
        *(
            pytest.param([NORTH, shared], [create_number("5", system), shared], id=name)
            for name, system, shared in (
                ("placeholder", "1.2.4", create_number("999-99-9999", "ssn", "other")),
                ("relatives' shared number", "1.2.3", create_number("A81724", "insurer", "other")),
            )
        ),
    ],
)
def test_different_patients_stay_separate_through_an_erasure(cases, first, second):
    cases.add_cases([create_note("first", *first, id="a"), create_note("second", *second, id="a")])

    erase_patients(cases, "7700123", pseudonyms=[get_pseudonyms(cases)["first"]])
    cases.add_cases([create_note("blocked", *first), create_note("new", *second, id="first")])

    assert get_pseudonyms(cases).keys() == {"second", "new"}


def test_erased_id_blocks_only_cases_that_name_no_patient(cases):
    cases.add_cases([create_note("first", PLAIN, id="a")])
    erase_patients(cases, "7700123")

    counts = cases.add_cases([create_note("first", id="a"), create_note("second", OTHER_PLAIN, id="a")])

    assert (counts.erased, list(get_pseudonyms(cases))) == (1, ["second"])


@pytest.mark.parametrize("is_known", [True, False])
def test_erased_number_is_blocked_under_another_name_of_its_system(cases, is_known):
    cases.add_cases([create_note("first", NORTH)] * is_known)
    erase_patients(cases, "7700123")

    cases.add_cases([create_note("second", create_number("7700123", "NORTH"), RESOURCE)])
    cases.add_cases([create_note("third", RESOURCE)])

    assert not get_pseudonyms(cases)


def test_merge_with_an_erased_patient_erases_the_other_record(cases):
    cases.add_cases([create_note("first", NORTH), create_note("second", OTHER_PLAIN)])
    erase_patients(cases, "7700123")

    assert cases.add_cases([create_merge(OTHER_PLAIN, NORTH)]).erased_by_merge == 1
    assert cases.find_erased_patients() == {get_pseudonyms(cases)["second"]}
    assert cases.add_cases([create_note("third", OTHER_PLAIN)]).erased == 1


def test_merge_never_moves_a_training_patient_to_a_held_out_split(cases):
    cases.add_cases([create_note(str(number), create_number(str(number))) for number in range(1, 17)])
    by_split = {case.split: case for case in cases.list_cases(0, 99)}
    merged = [by_split["test"], by_split["train"]]

    cases.add_cases([create_merge(*(create_number(case.note) for case in merged))])

    first, second = (case for case in cases.list_cases(0, 99) if case.id in {case.id for case in merged})
    assert (first.patient, first.split) == (second.patient, second.split) == (first.patient, "train")
    assert cases.patients.list_pseudonyms([first.patient]) == {case.patient for case in merged}


def test_note_with_an_ambiguous_key_is_skipped_unless_its_source_selects_a_patient(cases):
    cases.add_cases(
        [create_note("a", PLAIN, TABLE_KEY, source="a"), create_note("b", OTHER_PLAIN, TABLE_KEY, source="b")]
    )

    assert cases.add_cases([create_note("new", TABLE_KEY)]).ambiguous == 1
    cases.add_cases([create_note("new", TABLE_KEY, source="b")])
    assert get_pseudonyms(cases)["new"] == get_pseudonyms(cases)["b"]


def test_ambiguous_number_lists_its_candidates_and_erases_no_one_even_when_repeated(cases):
    cases.add_cases([create_note("north", NORTH), create_note("south", SOUTH)])

    (match,) = ErasurePlanner(cases).describe_matches(ErasureRequest(patients=["7700123"]), True, with_text=True)

    candidates = {(*candidate.systems, candidate.excerpt) for candidate in match.candidates}
    assert candidates == {("1.2.3", "north"), ("1.2.4", "south")}
    north = get_pseudonyms(cases)["north"]
    for _ in range(2):
        with pytest.raises(ConflictError, match=north):
            erase_patients(cases, "7700123")
        erase_patients(cases, "7700123", pseudonyms=[north])
    assert get_pseudonyms(cases).keys() == {"south"}


def test_number_that_is_only_a_database_key_needs_a_choice(cases):
    cases.add_cases([create_note("first", PLAIN, TABLE_KEY)])

    with pytest.raises(ConflictError):
        erase_patients(cases, "17")
    assert erase_patients(cases, "17", record_numbers_only=True).unmatched == ["17"]

    cases.add_cases([create_note("second", TABLE_KEY), create_note("blocked", create_number("17"))])
    assert get_pseudonyms(cases).keys() == {"first", "second"}


@pytest.mark.parametrize("entry", ["7700123 7700999", "7700123 42", "41,42", "5500123 5500999", " "])
def test_entry_with_several_numbers_or_none_is_rejected(cases, entry):
    cases.add_cases([create_note("first", PLAIN)])

    with pytest.raises(InvalidRequestError):
        erase_patients(cases, "7700123", entry)
    assert erase_patients(cases, "943 476 5919").unmatched == ["943 476 5919"]
    assert get_pseudonyms(cases).keys() == {"first"}


def test_no_file_holds_a_patients_number(tmp_path, cases):
    cases.add_cases([create_note("first", NORTH, *EPIC), create_note("second", OTHER_PLAIN)])
    erase_patients(cases, "7700123")

    content = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert not [number for number in (b"7700123", b"7700999") if number in content]
