import pytest

HEADER = "PAT_MRN_ID,NOTE_ID,LINE,NOTE_TEXT\n"


def test_interleaved_rows_are_joined_by_note_and_patient_in_line_order(write_file, import_path):
    rows = [f"501,A,{line},Line {line}.\n502,B,{line},Other {line}." for line in range(11, 0, -1)]

    result = import_path(write_file("notes.csv", HEADER + "\n".join(rows + rows[:1])))

    assert result.texts == ["\n".join(f"{word} {line}." for line in range(1, 12)) for word in ("Line", "Other")]
    assert not result.failed


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (["Take doxycycline 10", "0 mg."], "Take doxycycline 100 mg."),
        (["Take on day 1", " 20 mg."], "Take on day 1 20 mg."),
        (["Take ", "doxy", "cycline daily."], "Take doxycycline daily."),
        (["Take doxy", "cycline d", "aily."], "Take doxycycline daily."),
        (["Take", "doxycycline daily."], "Take\ndoxycycline daily."),
        (["She has had a cough.", "Plan: Rest."], "She has had a cough.\nPlan: Rest."),
        (["Cough", "NULL", "Rest"], "Cough\nRest"),
    ],
)
def test_line_boundary_neither_splits_nor_joins_words(write_file, import_path, parts, expected):
    rows = [f"501,A,{line},{part}" for line, part in enumerate(parts, start=1)]

    assert import_path(write_file("notes.csv", HEADER + "\n".join(rows))).texts == [expected]


@pytest.mark.parametrize("lines", [(1, 3), (2,), (1, 1), (1, "x")])
def test_note_with_missing_or_conflicting_lines_is_rejected(write_file, import_path, lines):
    rows = [f"501,A,{line},Part {index}." for index, line in enumerate(lines)]

    result = import_path(write_file("notes.csv", HEADER + "\n".join([*rows, "501,B,1,Cough."])))

    assert result.texts == ["Cough."]
    assert "LINE" in result.failed


def test_latest_contact_of_an_edited_note_is_kept(write_file, import_path):
    table = "NOTE_ID,CONTACT_DATE_REAL,LINE,NOTE_TEXT\nA,10.01,1,New.\nA,9,1,Old.\nA,9,2,Older.\n"

    assert import_path(write_file("notes.csv", table)).texts == ["New."]


def test_line_column_of_whole_notes_is_ignored(write_file, import_path):
    assert import_path(write_file("notes.csv", "id,line,text\na,2,Cough.\nb,3,Rash.\n")).texts == ["Cough.", "Rash."]
