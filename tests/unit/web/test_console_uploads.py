"""Files that are uploaded in a console, and parsed as the import commands would parse them."""

import io
import json
import zipfile

import pytest

from fedbridge.errors import FedBridgeError
from fedbridge.ingest.import_session import read_path
from fedbridge.protocol.uploads import UploadedFile, UploadRequest
from fedbridge.records import Case, Document
from fedbridge.web import uploads

TABLE = "mrn;Grund;Rat\r\n007;Caf\u00e9 gives me palpitations.;Drink less.\r\n8;No answer;\r\n".encode("cp1252")
COLUMNS = ["question=Grund", "answer=Rat"]


def upload_files(files, record_type=Case, **options):
    uploaded = [UploadedFile(name=name, content=content) for name, content in files.items()]
    return uploads.parse_upload(UploadRequest(files=uploaded, **options), record_type)


def create_zip(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def test_upload_applies_import_options_and_locates_a_bad_row_by_file_name():
    parsed = upload_files({"a.csv": TABLE}, columns=COLUMNS, encoding="cp1252")

    assert [(case.patient_id, case.question) for case in parsed.records] == [
        ("007", "Caf\u00e9 gives me palpitations.")
    ]
    assert [remark.text.partition(":")[0] for remark in parsed.remarks] == ["a.csv, line 3"]


def test_upload_with_a_source_assigns_the_same_ids_as_the_command(tmp_path):
    files = {"gout.md": b"# Gout\n\nIt hurts.", "flu.txt": b"Rest."}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)

    with read_path(tmp_path, Document, uploads.parse_import_options(Document, [], "utf-8", "NHS")) as session:
        assert upload_files(files, Document, source="NHS").records == list(session.records)


def test_upload_without_a_source_derives_ids_from_content():
    first_id, repeated_id, other_id = (
        upload_files({"note.txt": text}).records[0].id for text in (b"A cough.", b"A cough.", b"A rash.")
    )

    assert first_id == repeated_id != other_id


def test_archive_is_parsed_and_an_empty_file_is_reported():
    parsed = upload_files({"export.zip": create_zip({"../up/a.txt": "A cough."}), "b.txt": b""})

    assert [case.text for case in parsed.records] == ["A cough."]
    assert [remark.text for remark in parsed.remarks] == ["b.txt: the file is empty, and holds no records"]


def test_patient_records_are_rejected_as_documents():
    parsed = upload_files({"a.jsonl": json.dumps({"mrn": "7", "text": "A cough."}).encode()}, Document)

    assert not parsed.records
    assert "must stay at the hospital" in parsed.remarks[0].text


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [({"encoding": "klingon"}, "is unknown"), ({"columns": ["colour=Red"]}, "FIELD is one of")],
)
def test_invalid_option_is_rejected(options, expected_message):
    with pytest.raises(FedBridgeError, match=expected_message):
        upload_files({"a.csv": TABLE}, **options)


def test_upload_above_the_character_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(uploads, "_MAX_RECORD_CHARACTERS", 1_000)

    with pytest.raises(FedBridgeError, match="import them with the command"):
        upload_files({"a.txt": b"A cough. " * 200})
