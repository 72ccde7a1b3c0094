"""Record ids are stable when a record is edited, and distinct between records."""


def list_ids(result):
    return [record.id for record in result.records]


def test_edited_note_keeps_its_id_and_same_name_in_other_directory_has_another(write_file, import_path, tmp_path):
    before = import_path(write_file("ward-1/note.txt", "Cough."))
    write_file("ward-1/note.txt", "Cough and fever.")

    assert (
        list_ids(before)
        == list_ids(import_path(tmp_path / "ward-1"))
        != list_ids(import_path(write_file("ward-2/note.txt", "Rash.")))
    )


def test_file_name_reused_for_another_patient_is_another_case(write_file, import_path):
    first, second = (
        import_path(write_file("note.txt", f"Patient name: Ann Lee\nMRN: {mrn}\nCough.")).records[0]
        for mrn in (501, 502)
    )

    assert first.id != second.id
    assert (first.patient_id, first.identifiers) == ("501", ("Ann Lee",))  # 501 could be a dose.


def test_source_option_keeps_ids_across_directories_and_separates_systems(write_file, import_path):
    monday, tuesday = (write_file(f"{day}/note.txt", day).parent for day in ("monday", "tuesday"))
    keyed_table = write_file("notes.csv", "note_id,text\nN1,Cough.\n")

    assert list_ids(import_path(monday, source="ward")) == list_ids(import_path(tuesday, source="ward"))
    assert list_ids(import_path(keyed_table, source="ward")) != list_ids(import_path(keyed_table, source="lab"))


def test_row_numbers_are_scoped_to_their_table_unless_mapped_as_id(write_file, import_path):
    first, second = (write_file(f"{name}.csv", f"ID,text\n0,{name}\n") for name in ("first", "second"))
    before = import_path(first)
    write_file("first.csv", "ID,text\n0,edited\n")

    assert list_ids(before) == list_ids(import_path(first)) != list_ids(import_path(second))
    assert list_ids(import_path(first, columns={"id": ["ID"]})) == list_ids(import_path(second, columns={"id": ["ID"]}))


def test_two_notes_of_one_visit_are_two_cases(write_file, import_path):
    assert import_path(write_file("notes.csv", "encounter_id,note\nE1,Admitted.\nE1,Discharged.\n")).texts == [
        "Admitted.",
        "Discharged.",
    ]


def test_only_latest_revision_of_each_record_in_a_directory_is_kept(write_file, import_path, tmp_path):
    write_file("night-9.csv", "note_id,text\nA,Cough.\nB,Rash.\n")
    write_file("night-10.csv", "note_id,text,deleted\nA,Cough and fever.,no\nB,,yes\n")

    result = import_path(tmp_path)

    assert [(case.id, case.text, case.deleted) for case in result.records] == [
        ("A", "Cough and fever.", False),
        ("B", "", True),
    ]
    assert "night-9.csv, line 2, line 3: a later record" in result.ignored


def test_same_id_for_two_patients_is_two_cases_and_a_withdrawal_takes_only_its_own(write_file, import_path, tmp_path):
    write_file("a.csv", "note_id,mrn,text\nA,501,Cough.\nA,502,Rash.\n")
    write_file("b.csv", "note_id,mrn,text,deleted\nA,502,,yes\n")

    result = import_path(tmp_path)

    assert [(case.patient_id, case.text, case.deleted) for case in result.records] == [
        ("501", "Cough.", False),
        ("502", "", True),
    ]
