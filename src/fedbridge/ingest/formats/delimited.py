"""Read CSV and TSV. The delimiter is the candidate that yields the header with the most known column names."""

import csv
from collections.abc import Iterable, Iterator
from itertools import islice

from fedbridge.ingest import limits
from fedbridge.ingest.files import InputFile
from fedbridge.ingest.options import ImportOptions
from fedbridge.ingest.parse_results import ParseDiagnostic, TableRow
from fedbridge.ingest.tables.columns import LINE_COLUMNS, is_known_column, is_text_column, normalize_name
from fedbridge.ingest.tables.grid import HEADER_SEARCH_ROWS, GridRow, HeaderScore, find_header, parse_grid

_DELIMITERS = ",;\t|"

csv.field_size_limit(limits.MAX_IN_MEMORY_BYTES)


def read_file(file: InputFile) -> Iterator[TableRow | ParseDiagnostic]:
    """Yield the rows of `file`, and a diagnostic for each malformed one."""
    first_lines = list(islice(file.iter_lines(), HEADER_SEARCH_ROWS))
    delimiter = _detect_delimiter(first_lines, file)
    keep_spaces = _has_split_notes(first_lines, delimiter, file.options)
    yield from parse_grid(_parse_lines(file.iter_lines(), delimiter, keep_spaces), file.options)


def has_table_header(text: str, options: ImportOptions) -> bool:
    """Return whether `text` starts with a table header, as when a spreadsheet exports .txt, and so isn't a note."""
    first_line = text.partition("\n")[0]
    if ":" in first_line:
        return False
    for names in (first_line.split(delimiter) for delimiter in _DELIMITERS if delimiter in first_line):
        known_count = sum(is_known_column(name, options.columns) for name in names)
        if known_count > 1 and any(is_text_column(name, options.columns) for name in names):
            return True
    return False


def _detect_delimiter(first_lines: list[str], file: InputFile) -> str:
    def score_delimiter(delimiter: str) -> HeaderScore:
        _, score = find_header(list(_parse_lines(first_lines, delimiter)), file.options)
        return score

    # The first candidate wins a tie.
    return max(("\t" if file.suffix == ".tsv" else "") + _DELIMITERS, key=score_delimiter)


def _has_split_notes(first_lines: list[str], delimiter: str, options: ImportOptions) -> bool:
    """Return whether a cell's leading space is content: the header has a line number column, and isn't padded."""
    rows = list(_parse_lines(first_lines, delimiter, keep_spaces=True))
    header = rows[find_header(rows, options)[0]] if rows else None
    names = header.cells if isinstance(header, GridRow) else ()
    return any(normalize_name(name) in LINE_COLUMNS.split() for name in names) and not any(
        name[:1] == " " for name in names
    )


def _parse_lines(
    lines: Iterable[str], delimiter: str, keep_spaces: bool = False
) -> Iterator[GridRow | ParseDiagnostic]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=not keep_spaces, strict=True)
    while True:
        start_line = reader.line_num + 1
        try:
            yield GridRow(f"line {start_line}", next(reader))
        except StopIteration:
            return
        except csv.Error:
            end_line = reader.line_num
            location = f"line {start_line}" if end_line == start_line else f"lines {start_line} to {end_line}"
            yield ParseDiagnostic("a quotation mark is unclosed, or isn't doubled inside a quoted cell", location)
