"""Join the rows of a table that splits each note by line number, as Epic Clarity does with NOTE_ID and LINE."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, starmap

from fedbridge.ingest.parse_results import ParseDiagnostic, ParseError, ParseResult, TableRow
from fedbridge.ingest.tables.cells import RowCells, format_value
from fedbridge.ingest.tables.columns import GENERIC_ID_COLUMNS, LINE_COLUMNS, normalize_name
from fedbridge.ingest.tables.patients import classify_row

_FALLBACK_KEY_COLUMNS = "notecsnid orderprocid"
_VERSION_COLUMNS = "contactdatereal contactnum noteversion version notecsnid"

_MIN_COLUMN_WIDTH = 250  # A shorter maximum that only one row reaches may be a coincidence.

_SCHEMA = """
CREATE TABLE lines (note_key TEXT, json TEXT);
CREATE INDEX lines_by_note_key ON lines (note_key);
"""
_SELECT_BY_NOTE = """
SELECT note_key, json FROM lines
JOIN (SELECT note_key, min(rowid) AS first_rowid FROM lines GROUP BY note_key) USING (note_key)
ORDER BY first_rowid, lines.rowid
"""

type _Line = tuple[TableRow, RowCells]


@dataclass
class _SplitStyle:
    """How a table splits its notes, inferred from all of its rows."""

    max_width: int = 0
    max_width_count: int = 0
    has_edge_spaces: bool = False
    """Whether any part starts or ends with a space, which shows that the export doesn't trim them."""

    def add_part(self, part: str) -> None:
        if len(part) > self.max_width:
            self.max_width, self.max_width_count = len(part), 0
        self.max_width_count += len(part) == self.max_width
        self.has_edge_spaces |= part != part.strip(" ")

    def join_parts(self, parts: list[str]) -> str:
        """Join the non-empty `parts` of a note with line breaks, except where a split may be inside a word."""
        has_fixed_width = self.max_width_count > 1 or self.max_width >= _MIN_COLUMN_WIDTH
        has_trailing_space = any(part.endswith(" ") for part in parts[:-1])
        pieces = parts[:1]
        for previous, following in pairwise(parts):
            is_spaced = previous[-1].isspace() or following[0].isspace()
            is_new_sentence = previous[-1] in ".!?:" and following[0].isupper()
            is_cut = len(previous) == self.max_width and (has_fixed_width or _is_split_number(previous, following))
            if not is_spaced and (is_new_sentence or not (is_cut or has_trailing_space)):
                pieces.append("\n")
            pieces.append(following)
        return "".join(pieces)


def join_note_lines(
    results: Iterable[ParseResult], build_cells: Callable[[ParseResult], RowCells | None]
) -> Iterator[ParseResult]:
    """Pass through `results`, but replace the rows of each split note by one row, after all other results.

    `build_cells` returns None for a result that isn't a table row. The rows wait in a temporary database, because a
    note's rows may be anywhere in the table.
    """
    style = _SplitStyle()
    with closing(sqlite3.connect("")) as database:
        database.executescript(_SCHEMA)
        for result in results:
            cells = build_cells(result)
            if not (isinstance(result, TableRow) and cells and (note_key := _derive_note_key(result, cells))):
                yield result
                continue
            style.add_part(_get_part(cells))
            row_json = json.dumps([cells.values, result.location, result.sheet], default=format_value)
            database.execute("INSERT INTO lines VALUES (?, ?)", (note_key, row_json))
        (has_split_note,) = database.execute("SELECT count(*) > count(DISTINCT note_key) FROM lines").fetchone()
        for _, group in groupby(database.execute(_SELECT_BY_NOTE), key=lambda stored: stored[0]):
            rows = [TableRow(*json.loads(row_json)) for _, row_json in group]
            lines = [(row, cells) for row in rows if (cells := build_cells(row))]
            try:
                yield from _join_note(_select_latest_version(lines), style, has_split_note)
            except ParseError as error:
                yield ParseDiagnostic(str(error), rows[0].location)


def _derive_note_key(row: TableRow, cells: RowCells) -> str:
    """Return the key that the rows of one note share, or "" if `row` has no line number column or no note id."""
    columns = cells.columns
    if not columns.find_columns(LINE_COLUMNS) or len(columns.by_field["text"]) != 1:
        return ""
    key_columns = [*columns.by_field["id"], *columns.find_columns(_FALLBACK_KEY_COLUMNS)]
    note_id = next(filter(None, (format_value(cells.values[name]) for name in key_columns)), "")
    patient_id = format_value(cells.values.get(cells.find_column("patient_id")))
    return note_id and json.dumps([row.sheet, patient_id, note_id])


def _get_part(cells: RowCells) -> str:
    """Return the row's text, with any spaces at its ends."""
    value = cells.values[cells.columns.by_field["text"][0]]
    text = format_value(value)
    return value if isinstance(value, str) and text == value.strip() else text


def _select_latest_version(lines: list[_Line]) -> list[_Line]:
    def get_version(line: _Line) -> float:
        _, cells = line
        values = (format_value(cells.values[name]) for name in cells.columns.find_columns(_VERSION_COLUMNS))
        return next((float(value) for value in values if re.fullmatch(r"\d+(?:\.\d+)?", value)), 0)

    latest_version = max(map(get_version, lines))
    return [line for line in lines if get_version(line) == latest_version]


def _join_note(lines: list[_Line], style: _SplitStyle, has_split_note: bool) -> Iterator[TableRow | ParseDiagnostic]:
    """Yield one row for the note in `lines`. A deletion or a security label on any line applies to all of it.

    Raises:
        ParseError: A line is missing, or has two texts.
    """
    row, cells = max(lines, key=lambda line: (line[1].is_deleted(), len(classify_row(line[1]))))
    line_column = cells.columns.find_columns(LINE_COLUMNS)[0]
    has_line_number = cells.get_column_key(line_column).isdecimal()
    has_generic_id = normalize_name(cells.find_column("id")) in GENERIC_ID_COLUMNS
    if cells.is_deleted() or (len(lines) == 1 and (not has_line_number or (has_generic_id and not has_split_note))):
        yield row
        return
    parts = _sort_parts(lines, line_column)
    if not style.has_edge_spaces and any(starmap(_is_split_number, pairwise(parts))):
        cause = f"{line_column} splits the note between digits, where the export may have trimmed a space; check it"
        yield ParseDiagnostic(cause, row.location, "warning")
    yield replace(row, cells={**cells.values, cells.columns.by_field["text"][0]: style.join_parts(parts)})


def _is_split_number(previous: str, following: str) -> bool:
    return bool(re.search(r"\d[.,]?\0\d|\d\0[.,]\d", f"{previous[-2:]}\0{following[:2]}"))


def _sort_parts(lines: list[_Line], line_column: str) -> list[str]:
    """Return the non-empty texts of `lines` by line number. A repeated row, as a join produces, counts once."""
    parts_by_number: dict[int, str] = {}
    for _, cells in lines:
        number, part = cells.get_column_key(line_column), _get_part(cells)
        if not re.fullmatch(r"\d{1,9}", number) or parts_by_number.setdefault(int(number), part) != part:
            raise ParseError(f"the note's rows don't each have their own whole number in {line_column}")
    numbers = sorted(parts_by_number)
    if numbers[0] > 1 or numbers[-1] - numbers[0] >= len(numbers):
        raise ParseError(f"the note lacks a row, since {line_column} skips a number; export all its rows in one file")
    return [parts_by_number[number] for number in numbers if parts_by_number[number]]
