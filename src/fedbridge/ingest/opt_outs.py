"""Read an opt-out list: one record number per line, or a column of a table in any supported format."""

import re
from collections.abc import Iterator
from pathlib import Path

from fedbridge.errors import InputError
from fedbridge.ingest import formats
from fedbridge.ingest.files import InputFile
from fedbridge.ingest.options import ImportOptions
from fedbridge.ingest.parse_results import ParseDiagnostic, ParseError, ParseResult, TableRow
from fedbridge.ingest.report import raise_if_failed
from fedbridge.ingest.tables.cells import RowCells
from fedbridge.ingest.tables.columns import CASE_ALIASES, ColumnMapping
from fedbridge.ingest.walker import FileWalker

_RECORD_NUMBER = re.compile(r"[\w./+-]*\d[\w./+-]*", re.ASCII)
_FORMAT_HINT = "give one record number per line, or a table with an 'mrn' column"


def read_record_numbers(path: Path) -> list[str]:
    """Return the record numbers listed under `path`.

    Raises:
        InputError: The list is empty, or any entry is invalid. One bad entry rejects the whole list, because a
            misread number would leave that patient's cases stored.
    """
    record_numbers = []
    for file in FileWalker(ImportOptions(), raise_if_failed).iter_files(path):
        for result in _parse_file(file):
            if isinstance(result, ParseDiagnostic):
                raise_if_failed(file.name, result)
                continue
            try:
                record_numbers.append(_get_record_number(result))
            except ParseError as error:
                raise_if_failed(file.name, ParseDiagnostic(str(error), getattr(result, "location", "")))
    if not record_numbers:
        raise InputError(f"{path} has no record numbers; {_FORMAT_HINT}")
    return record_numbers


def _parse_file(file: InputFile) -> Iterator[ParseResult]:
    encoding = file.encoding  # Reading the byte order mark moves the stream, so it precedes the rewind.
    text = file.get_bounded_stream().read().decode(encoding, errors="replace")
    lines = [line.strip() for line in text.splitlines()]
    if not all(_RECORD_NUMBER.fullmatch(line) for line in lines if line):
        return formats.read_file(file)
    return (TableRow({"mrn": line}, f"line {number}") for number, line in enumerate(lines, start=1) if line)


def _get_record_number(result: ParseResult) -> str:
    values = result.cells if isinstance(result, TableRow) and isinstance(result.cells, dict) else {}
    if not (record_number := RowCells(values, ColumnMapping(list(values), CASE_ALIASES, {})).get_key("patient_id")):
        raise ParseError(f"the entry has no record number; {_FORMAT_HINT}")
    return record_number
