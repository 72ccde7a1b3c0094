"""Render a table as one line per row, with " | " between cells. A merged cell repeats in every position it spans."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from fedbridge.ingest.parse_results import ParseError

CELL_SEPARATOR = " | "

_HEADING_MARKER = re.compile(r"^#{1,6} ", re.MULTILINE)
# The rendered table may have this many characters, plus this multiple of the characters in its cells.
_EXEMPT_CHARACTERS, _MAX_EXPANSION_RATIO = 200_000, 50


@dataclass(frozen=True)
class TableCell:
    """A cell that spans from `left` up to `right`, in column indexes or any other unit.

    Attributes:
        text: The content, or None if the cell is merged with the one above it.
    """

    text: str | None
    left: float
    right: float


def format_table(rows: Sequence[Sequence[TableCell]]) -> str:
    """Return `rows` between blank lines. A row that only lays out sections of a page becomes paragraphs.

    Raises:
        ParseError: Repeating the merged cells would multiply the size of the text.
    """
    column_edges = sorted({cell.left for row in rows for cell in row})
    source_length = sum(len(cell.text or "") + 1 for row in rows for cell in row)
    remaining_length = _EXEMPT_CHARACTERS + _MAX_EXPANSION_RATIO * source_length
    lines: list[str] = []
    columns = [""] * len(column_edges)
    for row in rows:
        columns_above, columns = columns, [""] * len(column_edges)
        for cell in row:
            start, end = bisect_left(column_edges, cell.left), bisect_left(column_edges, cell.right)
            columns[start:end] = [columns_above[start] if cell.text is None else _flatten_cell(cell.text)] * (
                end - start
            )
        remaining_length -= sum(map(len, columns)) + len(columns)
        if remaining_length < 0:
            raise ParseError(
                f"a table's merged cells expand to over {_MAX_EXPANSION_RATIO} times its text; unmerge or split it"
            )
        if len(column_edges) == 1 or _is_layout_row(row):
            lines.extend(f"\n{cell.text}\n" for cell in row if cell.text)
        elif len(row) == 1 and all(columns):  # A caption or a group label that spans the table.
            lines.append((row[0].text or "").strip())
        elif any(columns):
            lines.append(join_cells(columns))
    return "\n\n" + "\n".join(filter(None, lines)) + "\n\n"


def join_cells(texts: Sequence[str]) -> str:
    """Return a row of `texts`. An empty cell keeps its position, unless it is at the end."""
    return " ".join(CELL_SEPARATOR.join(texts).split()).rstrip(" |")


def _flatten_cell(text: str) -> str:
    return " ".join(_HEADING_MARKER.sub("", text).replace("|", "\u00a6").split())


def _is_layout_row(row: Sequence[TableCell]) -> bool:
    """Return whether `row` holds both headings and other text. A header row may consist of headings alone."""
    lines = [line for cell in row for line in (cell.text or "").splitlines() if line.strip()]
    return 0 < sum(bool(_HEADING_MARKER.match(line)) for line in lines) < len(lines)
