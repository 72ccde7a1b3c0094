"""Locate the table in a grid of cells, below any title rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from fedbridge.ingest.options import ImportOptions
from fedbridge.ingest.parse_results import ParseDiagnostic, TableRow
from fedbridge.ingest.tables.columns import is_known_column, normalize_name

HEADER_SEARCH_ROWS = 30

_NO_HEADER_CAUSE = "no row has known column names; add a header, or map the columns, as in --column text=NAME"
_FOOTER = re.compile(r"(?:grand )?(?:total|sum)s?:?[\d\s.,]*|\(\d+ rows?(?: affected)?\)|```", re.IGNORECASE)


class GridRow(NamedTuple):
    location: str
    cells: Sequence[str]


class HeaderScore(NamedTuple):
    """How closely a row resembles a header. A greater score is a better match."""

    known_column_count: int
    is_multi_column: bool
    """Whether the row has a known name and several cells. A title such as "Notes" has one cell."""


def find_header(rows: Sequence[GridRow | ParseDiagnostic], options: ImportOptions) -> tuple[int, HeaderScore]:
    """Return the index and the score of the first of `rows` that has the greatest header score."""

    def score_row(row: GridRow | ParseDiagnostic) -> HeaderScore:
        cells = set() if isinstance(row, ParseDiagnostic) else set(filter(str.strip, row.cells))
        known_count = sum(is_known_column(cell, options.columns) for cell in cells)
        return HeaderScore(known_count, known_count > 0 and len(cells) > 1)

    scores = [score_row(row) for row in rows] or [HeaderScore(0, False)]
    best_score = max(scores)
    return scores.index(best_score), best_score


def parse_grid(
    grid: Iterable[GridRow | ParseDiagnostic], options: ImportOptions, sheet: str = ""
) -> Iterator[TableRow | ParseDiagnostic]:
    """Yield each row below the header, keyed by column name, and a diagnostic for any other non-blank row.

    Args:
        grid: The rows of cells. Diagnostics below the header are passed through.
        options: Supplies the column overrides, which count as known names.
        sheet: The worksheet's title. Empty for delimited text, where each row must be as wide as the header.
    """
    rows = (row for row in grid if isinstance(row, ParseDiagnostic) or any(cell.strip() for cell in row.cells))
    if not (first_rows := list(islice(rows, HEADER_SEARCH_ROWS))):
        return
    header_index, score = find_header(first_rows, options)
    header = first_rows[header_index]
    if not score.known_column_count or isinstance(header, ParseDiagnostic):
        yield ParseDiagnostic(_NO_HEADER_CAUSE, sheet and f"sheet {sheet}")
        return
    names = [cell.strip() for cell in header.cells]
    known_names = [normalize_name(name) for name in names if is_known_column(name, options.columns)]
    if duplicate := next((name for name in names if known_names.count(normalize_name(name)) > 1), None):
        cause = f'the columns are ambiguous, since two are named "{duplicate}"; rename one'
        yield ParseDiagnostic(cause, header.location)
        return
    for row in first_rows[:header_index]:
        if isinstance(row, GridRow) and not row.cells[0].startswith(("sep=", "```")):
            yield ParseDiagnostic("the row is above the header", row.location, "ignored")
    yield from _parse_body(chain(first_rows[header_index + 1 :], rows), header, sheet)


def _parse_body(
    rows: Iterable[GridRow | ParseDiagnostic], header: GridRow, sheet: str
) -> Iterator[TableRow | ParseDiagnostic]:
    width = max(number for number, cell in enumerate(header.cells, start=1) if cell.strip())
    keys = [cell.strip() or f"column {number}" for number, cell in enumerate(header.cells, start=1)]
    for row in rows:
        if isinstance(row, ParseDiagnostic):
            yield row
            continue
        location, cells = row
        if cells == header.cells or _FOOTER.fullmatch(" ".join(cells).strip()):
            yield ParseDiagnostic("a row of totals or of column names", location, "ignored")
        elif not sheet and (len(cells) < width or any(cell.strip() for cell in cells[len(keys) :])):
            cause = f"the row doesn't have the header's {width} cells; quote any text with a separator or a line break"
            yield ParseDiagnostic(cause, location)
        else:
            extra_keys = [f"column {index + 1}" for index in range(len(keys), len(cells))]
            padded_cells = [*cells, *[""] * (len(keys) - len(cells))]
            yield TableRow(dict(zip(keys + extra_keys, padded_cells, strict=True)), location, sheet)
