"""Convert the rows of any format to raw cases or documents."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from typing import TypeGuard

from fedbridge.ingest.options import ImportOptions
from fedbridge.ingest.parse_results import ParseDiagnostic, ParseError, ParseResult, RawRecord, TableRow
from fedbridge.ingest.tables.cases import CaseRowConverter
from fedbridge.ingest.tables.cells import RowCells, flatten_values, make_unmapped_column_warning
from fedbridge.ingest.tables.columns import (
    CASE_ALIASES,
    DOCUMENT_ALIASES,
    PATIENT_KEY_ALIASES,
    ColumnMapping,
    normalize_name,
)
from fedbridge.ingest.tables.note_lines import join_note_lines
from fedbridge.records import Case, Document, Record

_SAMPLE_ROWS = 200
_PATIENT_COLUMNS = PATIENT_KEY_ALIASES - {"recordnumber", "subjectid"}


def convert_rows(
    results: Iterable[ParseResult], record_type: type[Record], origin: str, options: ImportOptions
) -> Iterator[ParseResult]:
    """Convert the table rows among `results`, and pass through all other results, including FHIR resources.

    Args:
        results: The parse results of one file.
        record_type: The type of record that the rows should hold.
        origin: The file's origin, which scopes row numbers and visit ids.
        options: Supplies the column overrides and the categories to include.
    """

    @lru_cache(maxsize=256)
    def map_columns(names: tuple[str, ...]) -> ColumnMapping:
        return ColumnMapping(names, CASE_ALIASES if record_type is Case else DOCUMENT_ALIASES, options.columns)

    def build_cells(row: TableRow) -> RowCells:
        values = flatten_values(row.cells)
        return RowCells(values, map_columns(tuple(values)))

    remaining = iter(results)
    if record_type is Case:
        remaining = join_note_lines(remaining, lambda result: build_cells(result) if _is_tabular(result) else None)
    buffered = list(islice(remaining, 1))
    if buffered and _is_tabular(buffered[0]):
        buffered += islice(remaining, _SAMPLE_ROWS)
    sample = [build_cells(result) for result in buffered if _is_tabular(result)]
    if sample and (missing := set.intersection(*(set(cells.columns.missing) for cells in sample))):
        yield ParseDiagnostic(
            f'the table has no column "{min(missing)}", which --column names; it has: {sample[0].format_column_names()}'
        )
        return
    convert_row = (
        CaseRowConverter(origin, sample, options.include).convert_row if record_type is Case else _convert_document_row
    )
    for result in chain(buffered, remaining):
        if _is_tabular(result):
            try:
                for row in _expand_instances(result):
                    yield from convert_row(build_cells(row), row)
            except ParseError as error:
                yield ParseDiagnostic(str(error), result.location)
            except UnicodeError, RecursionError:
                yield ParseDiagnostic("a value isn't text", result.location)
        elif isinstance(result, TableRow) and not isinstance(result.cells, dict):
            yield ParseDiagnostic("expected an object in braces", result.location)
        else:
            yield result


def _is_tabular(result: ParseResult) -> TypeGuard[TableRow]:
    """Return whether `result` is a row of named cells other than a FHIR resource."""
    return isinstance(result, TableRow) and isinstance(result.cells, dict) and "resourceType" not in result.cells


def _expand_instances(row: TableRow) -> list[TableRow]:
    """Return one row per instance if `row` is an Alpaca seed task, which nests them under one instruction."""
    instances = row.cells.get("instances")
    if not (instances and isinstance(instances, list) and all(isinstance(instance, dict) for instance in instances)):
        return [row]
    task = {"instruction": row.cells.get("instruction")}
    return [replace(row, cells=task | instance) for instance in instances]


def _convert_document_row(cells: RowCells, row: TableRow) -> Iterator[ParseResult]:
    if any(normalize_name(name) in _PATIENT_COLUMNS for name in cells.values):
        yield RawRecord(Case, {})  # The session rejects a file that yields a case in a document import.
    elif cells.is_deleted():
        yield RawRecord(
            Document, {"id": cells.get_key("id"), "source": cells.get_text("source"), "deleted": True}, row.location
        )
    elif not cells.columns.by_field["text"]:
        raise ParseError(
            f"no column is known to hold the text; use --column text=NAME with one of: {cells.format_column_names()}"
        )
    else:
        yield from map(make_unmapped_column_warning, cells.filter_free_text(cells.columns.unmapped))
        fields = {field: cells.get_text(field) for field in ("title", "text", "source", "url", "version")}
        yield RawRecord(Document, {"id": cells.get_key("id"), "date": cells.get_date(), **fields}, row.location)
