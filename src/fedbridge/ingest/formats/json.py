"""Read JSON Lines, one array, or one object. The layout is detected from the content, as suffixes are unreliable."""

import json
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import ijson

from fedbridge.ingest.files import InputFile
from fedbridge.ingest.parse_results import ParseDiagnostic, TableRow

_INVALID_JSON_CAUSE = "not valid JSON; write one complete object per line, or one array"
_WRAPPER_KEYS = ("data", "rows", "records", "items", "results", "cases", "notes", "consultations", "documents", "train")


def read_file(file: InputFile) -> Iterator[TableRow | ParseDiagnostic]:
    """Yield the values in `file` as rows, and a diagnostic for each syntax error."""
    if file.head.decode(file.encoding, errors="ignore").lstrip().startswith("["):
        return _stream_array(file)
    first_line = next((line.strip() for line in file.iter_lines() if line.strip()), "")
    is_json_lines = first_line.endswith("}") or (file.suffix != ".json" and not first_line.endswith(("{", "[", ",")))
    return _stream_lines(file) if is_json_lines else _parse_value(file.read_text(), 1)


def _stream_array(file: InputFile) -> Iterator[TableRow | ParseDiagnostic]:
    number = 0
    try:
        with file.open_text() as text_stream:
            utf8_stream = SimpleNamespace(read=lambda size: text_stream.read(size).encode())
            for number, item in enumerate(ijson.items(utf8_stream, "item", multiple_values=True), start=1):
                yield TableRow(item, f"item {number}")
    except ijson.JSONError:
        yield ParseDiagnostic(f"{_INVALID_JSON_CAUSE}; the rest of the file was not read", f"item {number + 1}")


def _stream_lines(file: InputFile) -> Iterator[TableRow | ParseDiagnostic]:
    for line_number, line in enumerate(file.iter_lines(), start=1):
        if line.strip():
            yield from _parse_value(line.strip().removeprefix("\ufeff"), line_number)


def _parse_value(text: str, start_line: int) -> Iterator[TableRow | ParseDiagnostic]:
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        yield ParseDiagnostic(_INVALID_JSON_CAUSE, f"line {start_line + getattr(error, 'lineno', 1) - 1}")
        return
    if items := _unwrap_rows(value):
        yield from (TableRow(item, f"line {start_line} item {number}") for number, item in enumerate(items, start=1))
    else:
        yield TableRow(value, f"line {start_line}")


def _unwrap_rows(value: Any) -> list[Any]:
    """Return the rows of a wrapper such as {"data": [...]}, each with the wrapper's patient fields, or else []."""
    if isinstance(value, dict) and not value.keys() & {"resourceType", "text", "question"}:
        for items in map(value.get, _WRAPPER_KEYS):
            if items and isinstance(items, list) and all(isinstance(item, dict) for item in items):
                patient_fields = {key: value[key] for key in value if key.lower().startswith(("patient", "mrn"))}
                return [patient_fields | item for item in items]
    return []
