import pytest


@pytest.mark.parametrize(
    ("birth_date", "expected"),
    [
        ("25570", "1970-01-02"),
        ("25570.0", "1970-01-02"),
        ("9133", "1925-01-01"),
        ("19700102", "1970-01-02"),
        ("1970-01-02 00:00:00.000", "1970-01-02"),
        ("2/1/1970", "2/1/1970"),
    ],
)
def test_birth_date_becomes_a_date_identifier(write_file, import_path, birth_date, expected):
    [case] = import_path(write_file("a.csv", f"Patient DOB,text\n{birth_date},Cough.\n")).records

    assert case.identifiers == (expected,)


def test_withdrawal_carries_every_number_and_each_column_has_its_own_system(write_file, import_path):
    table = "note_id,mrn,patient_id,subject_id,ssn,deleted\nA,501,7,8,999-99-9999,yes\n"

    [case] = import_path(write_file("a.csv", table)).records

    assert [(number.kind, number.system, number.value) for number in case.patient_identifiers] == [
        ("record-number", "", "501"),
        ("internal", "", "7"),
        ("internal", "subjectid", "8"),
    ]


def test_patient_table_alone_links_its_key_to_the_record_number(write_file, import_path):
    result = import_path(write_file("patients.csv", "id,mrn\np1,501\n"))

    assert [[number.value for number in case.patient_identifiers] for case in result.records] == [["501", "p1"]]
    assert not result.failed


def test_only_rows_without_a_key_belong_to_their_file(write_file, import_path):
    rows = [{"note_id": 1}, {"id": "N1"}, {"id": 1}, {"encounter_id": "E1"}, {}]

    records = import_path(write_file("a.jsonl", [row | {"text": "Cough."} for row in rows])).records

    assert [bool(case.file) for case in records] == [False, False, True, True, True]


@pytest.mark.parametrize(
    ("column", "label", "normal", "category"),
    [
        ("SENSITIVE_YN", "Y", "N", "restricted"),
        ("confidentiality", "very restricted", "normal", "restricted"),
        ("is_test_patient", "1", "0", "test"),
    ],
)
def test_labelled_row_is_left_out_unless_included(write_file, import_path, column, label, normal, category):
    path = write_file("a.csv", f"note_id,{column},text\nA,{label},Private.\nB,{normal},Cough.\n")

    result = import_path(path)

    assert [case.text for case in result.records if not case.deleted] == ["Cough."]
    assert sum(case.deleted for case in result.records) == (category == "restricted")
    assert f"--include {category}" in result.ignored
    assert import_path(path, include={category}).texts == ["Private.", "Cough."]


def test_patient_key_that_equals_another_patients_record_number_links_no_numbers(write_file, import_path, tmp_path):
    write_file("patients.csv", "patient_id,mrn\n1,2\n2,3\n")
    write_file("notes.csv", "patient_id,text\n2,Cough.\n")

    [case] = [case for case in import_path(tmp_path).records if case.text]

    assert [(number.kind, number.value) for number in case.list_patient_identifiers()] == [
        ("record-number", "3"),
        ("internal", "2"),
    ]


def test_table_of_note_details_supplies_the_patient(write_file, import_path, tmp_path):
    write_file("HNO_INFO.csv", "NOTE_ID,PAT_ID\nA,Z7\n")
    write_file("HNO_NOTE_TEXT.csv", "NOTE_ID,LINE,NOTE_TEXT\nA,1,Cough.\n")

    assert [(case.text, case.patient_id) for case in import_path(tmp_path).records] == [("Cough.", "Z7")]


@pytest.mark.parametrize(
    ("labels", "category"),
    [
        ("NOTE_ID,PAT_ID,SENSITIVE_YN\nA,Z1,Y\nB,Z1,N\n", "restricted"),
        ("PAT_ID,IS_TEST_PAT_YN\nZ2,Y\nZ1,N\n", "test"),
    ],
)
def test_label_in_another_table_excludes_only_the_linked_notes(write_file, import_path, tmp_path, labels, category):
    patient_id = "Z2" if category == "test" else "Z1"
    write_file("labels.csv", labels)
    write_file("notes.csv", f"NOTE_ID,PAT_ID,NOTE_TEXT\nA,{patient_id},Private.\nB,Z1,Cough.\n")

    result = import_path(tmp_path)

    assert [case.text for case in result.records if not case.deleted] == ["Cough."]
    assert (f"--include {category}" in result.ignored, result.failed) == (True, "")
    assert import_path(tmp_path, include={category}).texts == ["Private.", "Cough."]
