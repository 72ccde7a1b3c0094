"""Read Excel workbooks: every visible sheet, with the cached value of each formula."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from fedbridge.ingest.files import InputFile
from fedbridge.ingest.parse_results import ParseDiagnostic, TableRow
from fedbridge.ingest.tables.cells import format_value
from fedbridge.ingest.tables.grid import HEADER_SEARCH_ROWS, GridRow, find_header, parse_grid


def read_file(file: InputFile) -> Iterator[TableRow | ParseDiagnostic]:
    """Yield the rows of `file`. If any sheet has a table, short sheets without one are ignored."""
    workbook = openpyxl.load_workbook(file.get_bounded_stream(), read_only=True, data_only=True, keep_links=False)
    with closing(workbook):
        first_rows = {sheet: list(islice(_iter_rows(sheet), HEADER_SEARCH_ROWS)) for sheet in workbook.worksheets}
        table_sheets = [
            sheet for sheet, rows in first_rows.items() if find_header(rows, file.options)[1].is_multi_column
        ]
        for sheet, rows in first_rows.items():
            location = f"sheet {sheet.title}"
            if sheet.sheet_state != "visible":
                yield ParseDiagnostic("the sheet is hidden", location, "ignored")
            elif table_sheets and sheet not in table_sheets and 0 < len(rows) < HEADER_SEARCH_ROWS:
                yield ParseDiagnostic("the sheet has few rows and no known columns", location, "ignored")
            else:
                yield from parse_grid(_iter_rows(sheet), file.options, sheet.title)


def _iter_rows(sheet: Any) -> Iterator[GridRow]:
    sheet.reset_dimensions()  # Some programs write wrong dimensions, which would truncate the table.
    for number, row in enumerate(sheet.iter_rows(), start=1):
        if any(cell.value is not None for cell in row):
            yield GridRow(f"sheet {sheet.title} row {number}", [_format_cell(cell) for cell in row])


def _format_cell(cell: Any) -> str:
    text: str = unescape(cell.value if isinstance(cell.value, str) else format_value(cell.value))
    if text.isdigit() and set(cell.number_format) == {"0"}:
        return text.zfill(len(cell.number_format))  # Restore a record number's leading zeros.
    return text
