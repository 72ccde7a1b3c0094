import base64
import csv
import io
import json
import tempfile
from pathlib import Path
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedbridge.ingest.import_session import read_path
from fedbridge.records import Case

SECRET = "Quillfeather"
words = st.sampled_from(
    ["cough", "naïve", "5 µg", '"dry"', "a,b", "a;b", "a|b", "x^2", "R&D", "~", "<3", "\\", "{}", "咳"]
)
notes = st.lists(words, max_size=12).map(lambda sampled_words: " ".join([SECRET, *sampled_words, "today."]))


def format_csv(note, delimiter=","):
    csv.writer(buffer := io.StringIO(), delimiter=delimiter).writerows([("patient_id", "text"), ("7", note)])
    return buffer.getvalue()


def format_hl7(note):
    escaped = note.translate(
        str.maketrans({"\\": r"\E" + "\\", "|": "\\F\\", "^": "\\S\\", "&": "\\T\\", "~": "\\R\\"})
    )
    header = "MSH|^~\\&|ward|site|||20240101||MDM^T02|1|P|2.5\rPID|1||7^^^site^MR\rTXA|1|PN||||||||||note-1"
    return f"{header}\rOBX|1|TX|||{escaped}||||||F\r"


def format_fhir(note):
    attachment = {"contentType": "text/plain", "data": base64.b64encode(note.encode()).decode()}
    document = {
        "resourceType": "DocumentReference",
        "id": "1",
        "status": "current",
        "content": [{"attachment": attachment}],
    }
    return json.dumps(document | {"subject": {"reference": "Patient/7"}})


def format_ccda(note):
    return (
        '<ClinicalDocument xmlns="urn:hl7-org:v3"><id root="1.2" extension="1"/>'
        '<recordTarget><patientRole><id root="1.3" extension="7"/></patientRole></recordTarget>'
        f"<component><structuredBody><component><section><title>Plan</title><text>{escape(note)}</text></section>"
        "</component></structuredBody></component></ClinicalDocument>"
    )


FORMATTERS = {
    "notes.csv": format_csv,
    "semicolons.csv": lambda note: format_csv(note, ";"),
    "notes.tsv": lambda note: format_csv(note, "\t"),
    "notes.jsonl": lambda note: json.dumps({"patient_id": 7, "text": note}),
    "note.hl7": format_hl7,
    "note.json": format_fhir,
    "note.xml": format_ccda,
}


def import_bytes(name, content):
    with tempfile.TemporaryDirectory() as directory:
        (path := Path(directory, name)).write_bytes(content)
        with read_path(path, Case) as session:
            diagnostics = [
                str(entry) for level in ("failed", "ignored", "warning") for entry in session.report.list_entries(level)
            ]
            return list(session.records), diagnostics


@pytest.mark.parametrize("name", FORMATTERS)
@given(note=notes, encoding=st.sampled_from(["utf-8", "utf-8-sig"]))
def test_note_round_trips_through_each_format(name, note, encoding):
    (case,), _ = import_bytes(name, FORMATTERS[name](note).encode(encoding))

    assert case.text.endswith(note) and case.patient_id.endswith("7")


@pytest.mark.parametrize("name", FORMATTERS)
@given(
    note=notes,
    relative_offset=st.floats(0, 1),
    deleted_count=st.sampled_from([0, 1, 9, 9_999]),
    inserted_bytes=st.binary(max_size=3),
)
def test_corrupt_file_yields_a_record_or_a_diagnostic_that_does_not_quote_it(
    name, note, relative_offset, deleted_count, inserted_bytes
):
    content = FORMATTERS[name](note).encode()
    start = int(relative_offset * len(content))

    records, diagnostics = import_bytes(name, content[:start] + inserted_bytes + content[start + deleted_count :])

    assert records or diagnostics
    assert not any(SECRET in diagnostic for diagnostic in diagnostics)
