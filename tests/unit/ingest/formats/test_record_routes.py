"""Each reader of structured records gives the same case from a path, a zip archive and a console upload."""

import io
import json
import zipfile

import pyarrow
import pyarrow.parquet
import pytest

from fedbridge.protocol.uploads import UploadedFile, UploadRequest
from fedbridge.records import Case
from fedbridge.web.uploads import parse_upload

DOSE = "Take 50 µg daily."
NOTE_LINES = [
    {"mrn": "501", "note_id": "A", "line": line, "text": text} for line, text in [(1, DOSE[:5]), (2, DOSE[5:])]
]


def build_parquet(rows):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), buffer := io.BytesIO())
    return buffer.getvalue()


CONTENT_BY_NAME = {
    "a.hl7": "MSH|^~\\&|||||||ORU^R01|1|P|2.5||||||8859/1\rPID|1||501\rOBX|1|TX|||Take 5\rADD|0 µg daily.".encode(
        "latin-1"
    ),
    "a.ndjson": json.dumps(
        {"resourceType": "DocumentReference", "subject": {"reference": "Patient/501"}, "description": DOSE}
    ).encode(),
    "a.xml": (
        '<ClinicalDocument xmlns="urn:hl7-org:v3"><recordTarget><patientRole><id root="1.2" extension="501"/>'
        "</patientRole></recordTarget><component><structuredBody><component>"
        f"<section><text>{DOSE}</text></section></component></structuredBody></component></ClinicalDocument>"
    ).encode(),
    "a.csv": f"mrn,note_id,line,text\n501,A,1,Take 50 \n501,A,2,{DOSE[8:]}\n".encode("utf-16"),
    "a.json": json.dumps(NOTE_LINES).encode("utf-16"),
    "a.parquet": build_parquet(NOTE_LINES),
    "a.jsonl": json.dumps(
        {"mrn": "501", "messages": [{"role": "user", "content": "How much?"}, {"role": "assistant", "content": DOSE}]}
    ).encode(),
}


@pytest.mark.parametrize("name", CONTENT_BY_NAME)
@pytest.mark.parametrize("route", ["path", "zip", "upload"])
def test_reader_keeps_the_dose_and_the_patient(write_file, import_path, tmp_path, name, route):
    content = CONTENT_BY_NAME[name]
    if route == "path":
        records = import_path(write_file(name, content)).records
    elif route == "zip":
        with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
            archive.writestr(name, content)
        records = import_path(tmp_path / "export.zip").records
    else:
        records = parse_upload(UploadRequest(files=[UploadedFile(name=name, content=content)]), Case).records

    assert [(case.answer or case.text, case.patient_identifiers[0].value) for case in records] == [(DOSE, "501")]
