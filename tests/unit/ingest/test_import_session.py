"""Declared encodings, languages, file replacement and terminal safety, which apply to every format."""

import codecs

import pytest
from typer.testing import CliRunner

from fedbridge.cli import app
from fedbridge.errors import InputError
from fedbridge.ingest.import_session import open_import_session, read_path, read_records_strictly
from fedbridge.ingest.options import ImportOptions
from fedbridge.ingest.parse_results import PatientIdentity, RawRecord
from fedbridge.records import Case, Document

DOSE = "Give 50 µg at 37 °C."
GERMAN_NOTE = "Die Patientin stellte sich gestern mit starken Kopfschmerzen vor und wurde von ihrer Tochter begleitet."


def list_case_files(path, source):
    with read_path(path, Case, ImportOptions(source=source)) as session:
        return [(file.file, len(file.ids)) for file in session.files.list_case_files()]


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_byte_order_mark_overrides_the_encoding_option(write_file, import_path, tmp_path, codec):
    contents = {
        "a.txt": DOSE,
        "b.csv": f"id,text\nb,{DOSE}\n",
        "c.json": f'[{{"id": "c", "text": "{DOSE}"}}]',
        "d.md": DOSE,
    }
    for name, content in contents.items():
        write_file(name, f"\ufeff{content}".encode(codec))
    write_file("e.txt", DOSE.encode("cp1252"))

    assert import_path(tmp_path, Document, encoding="cp1252").texts == [DOSE] * 5


def test_file_that_contradicts_its_byte_order_mark_is_rejected(write_file, import_path):
    result = import_path(write_file("a.txt", codecs.BOM_UTF8 + DOSE.encode("cp1252")), Document, encoding="cp1252")

    assert "not UTF-8 text; export it again" in result.failed


def test_case_in_another_language_fails_with_the_reason_but_a_document_imports(write_file, import_path):
    path = write_file("notes.csv", f"text\n{GERMAN_NOTE}\nCough for a week.\n")

    result = import_path(path)

    assert result.texts == ["Cough for a week."]
    assert "line 2: the text isn't in English (detected: de)" in result.failed
    assert len(import_path(path, Document).records) == 2


def test_only_a_fully_read_file_of_a_named_source_replaces_its_earlier_version(write_file, tmp_path):
    write_file("whole.csv", "id,mrn,text\n1,501,Cough.\n2,502,Rash.\n")
    write_file("partial.csv", f"id,mrn,text\n1,501,Fever.\n2,502,{GERMAN_NOTE}\n")
    write_file("keyed.csv", "note_id,mrn,text\nN1,501,Gout.\n")

    assert list_case_files(tmp_path, "ward") == [("ward/whole.csv", 2)]
    assert list_case_files(tmp_path, "") == []


def test_unreadable_content_is_reported(write_file, import_path):
    result = import_path(write_file("a.txt", "Give [unreadable equation] daily."), Document)

    assert "a.txt: content with no text form is marked [unreadable equation]" in result.warning


def test_escape_codes_in_a_header_or_file_name_never_reach_the_terminal(write_file, tmp_path):
    write_file("in/good.txt", "Rest.")
    write_file("in/\x1b]0;title\x07\n.png", b"\x89PNG")
    path = write_file("in/table.jsonl", [{"\x1b[2J\x9b31m": "1"}])

    result = CliRunner().invoke(app, ["knowledge", "import", str(path.parent), "--dry-run", "--home", str(tmp_path)])
    with pytest.raises(InputError) as error:
        read_records_strictly(path.parent, Document)

    assert r"\x1b]0;title\x07\n.png" in result.stderr
    assert all(line.isprintable() for line in [*result.stderr.split("\n"), str(error.value)])


def test_label_in_a_linked_table_drops_test_data_and_withdraws_restricted_cases():
    with open_import_session(Case) as session:
        for key, category in (("1", "test"), ("1", "restricted"), ("2", "restricted"), ("3", "")):
            session.records.add_identity(PatientIdentity(f"patient:{key}", (), "", (), category))
        for key in "123":
            fields = {"id": f"N{key}", "patient_id": key, "text": "Cough."}
            session.records.add_record("notes.csv", RawRecord(Case, fields, link_keys=[f"patient:{key}"]))

        session.records.apply_linked_exclusions()

        assert [(case.id, case.text, case.deleted) for case in session.records] == [
            ("N2", "", True),
            ("N3", "Cough.", False),
        ]
        assert session.report.count_diagnostics("ignored") == 2
