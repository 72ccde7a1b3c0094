"""Small files that would exhaust a parser are rejected, and the files beside them still import."""

import base64
import io
import json
import zipfile
import zlib

import openpyxl
import pytest

from fedbridge.ingest import limits, parser_process
from fedbridge.records import Document


def build_pdf(content_stream):
    compressed = zlib.compress(content_stream)
    return (
        b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R"
        b"/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj\n"
        b"4 0 obj<</Length %d/Filter/FlateDecode>>stream\n%b\nendstream endobj\ntrailer<</Root 1 0 R>>\n%%%%EOF"
    ) % (len(compressed), compressed)


def build_office_file(part_name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as package:
        package.writestr(part_name, content)
    return buffer.getvalue()


@pytest.fixture
def set_budget(monkeypatch):
    """Return a function that overrides fields of every file's `ParserBudget`."""

    def override_fields(**fields):
        fields = {"memory_bytes": limits.GB, "cpu_seconds": 60, "output_bytes": limits.GB} | fields
        monkeypatch.setattr(limits.ParserBudget, "from_file_size", lambda *_: limits.ParserBudget(**fields))

    return override_fields


def test_parser_over_the_memory_limit_fails_only_its_file(write_file, import_path, set_budget):
    set_budget(memory_bytes=150 * limits.MB)
    write_file("a.pdf", build_pdf(b" " * 200 * limits.MB))

    result = import_path(write_file("b.pdf", build_pdf(b"BT /F 12 Tf 50 700 Td (Rest helps.) Tj ET")).parent, Document)

    assert result.texts == ["Rest helps."]
    assert "a.pdf: reading the file exceeds the limit on memory" in result.failed


def test_attachment_over_the_time_limit_fails_only_its_record(write_file, import_path, set_budget):
    set_budget(cpu_seconds=0.05)
    attachments = [("application/pdf", build_pdf(b"q Q " * 10_000_000)), ("text/plain", b"Cough.")]
    resources = [
        {
            "resourceType": "DocumentReference",
            "id": f"note-{index}",
            "content": [{"attachment": {"contentType": media_type, "data": base64.b64encode(content).decode()}}],
        }
        for index, (media_type, content) in enumerate(attachments)
    ]

    result = import_path(write_file("notes.ndjson", resources))

    assert result.texts == ["Cough."]
    assert "exceeds the limit on time" in result.failed


def test_workbook_over_the_output_limit_is_rejected(tmp_path, import_path, set_budget):
    set_budget(output_bytes=10_000)
    workbook = openpyxl.Workbook()
    for row in [["id", "text"], *([f"row-{index}", "Rest helps. " * 1_000] for index in range(3))]:
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")

    assert "limit on extracted text" in import_path(tmp_path, Document).failed


@pytest.mark.parametrize(
    ("name", "part_name"), [("a.docx", "word/document.xml"), ("a.xlsx", "xl/worksheets/sheet1.xml")]
)
def test_office_file_of_empty_elements_is_rejected_before_parsing(write_file, import_path, name, part_name):
    path = write_file(name, build_office_file(part_name, b"<a>" + b"<p/>" * 600_000 + b"</a>"))

    assert "limit of 500,000 XML elements" in import_path(path).failed


def test_one_worker_reads_many_files_and_a_dead_one_is_replaced(write_file, import_path, tmp_path):
    for index in range(3):
        write_file(f"{index}.html", f"<p>Page {index}.</p>")
    import_path(tmp_path, Document)
    worker = parser_process._idle_processes[-1]

    import_path(tmp_path, Document)
    assert parser_process._idle_processes[-1] is worker
    worker._child.kill()
    worker._child.wait()

    assert import_path(tmp_path, Document).texts == ["Page 0.", "Page 1.", "Page 2."]


def test_large_streamed_file_is_read_whole_through_a_worker(write_file, import_path):
    rows = [{"id": f"row-{index}", "text": f"Rest {index} days. " * 200} for index in range(400)]

    result = import_path(write_file("rows.json", json.dumps(rows)), Document)

    assert result.texts == [row["text"].strip() for row in rows]
