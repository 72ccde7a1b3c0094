"""Recover the rows of a PDF's tables: from their borders where they have a grid, and otherwise from alignment."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median

from fedbridge.ingest.formats.pdf_geometry import Box, Glyph
from fedbridge.ingest.formats.pdf_lines import PdfLine, build_lines
from fedbridge.ingest.formats.text_tables import join_cells

_TOLERANCE = 3  # In points.
_MAX_GRID_RULES = 400  # Per orientation. More are a drawing.
_MAX_CELL_LINES = 25  # A box with more lines frames a page or a column.
_MIN_CELL_GAP = 2  # In font sizes.
_MAX_ROW_SPACING = 3  # In font sizes.

type _Position = tuple[int, int]
"""A row index and a column index."""


def extract_grids(
    glyphs: list[Glyph], horizontal_rules: list[Box], vertical_rules: list[Box]
) -> tuple[list[PdfLine], list[Glyph]]:
    """Return the rows of the tables that the rules enclose, and the `glyphs` outside those tables."""
    rows: list[PdfLine] = []
    if max(len(horizontal_rules), len(vertical_rules)) <= _MAX_GRID_RULES:
        for horizontals, verticals in _group_crossing_rules(horizontal_rules, vertical_rules):
            table_rows, glyphs = _extract_grid(glyphs, horizontals, verticals)
            rows += table_rows
    return rows, glyphs


def group_rows(lines: Iterable[PdfLine], tolerance: float = 0.5) -> Iterator[list[PdfLine]]:
    """Yield the groups of `lines` that share a baseline, within `tolerance` font sizes, from top to bottom."""
    row: list[PdfLine] = []
    for line in sorted(lines, key=lambda line: line.bottom):
        if row and line.bottom - row[0].bottom > tolerance * min(line.font_size, row[0].font_size):
            yield row
            row = []
        row.append(line)
    if row:
        yield row


def merge_rows(lines: Iterable[PdfLine]) -> list[PdfLine]:
    """Return one line per baseline, so that a drug and its dose stay together. An empty cell keeps its column."""
    blocks: list[list[list[PdfLine]]] = []
    first_column_end = 0.0
    for cells in map(_merge_words, group_rows(lines)):
        above = blocks[-1][-1] if blocks else []
        is_adjacent = above and cells[0].bottom - above[0].bottom < _MAX_ROW_SPACING * cells[0].font_size
        if not (is_adjacent and len(blocks[-1][0]) > 1 and (len(cells) > 1 or cells[0].left > first_column_end)):
            blocks.append([])
        if len(cells) > 1:
            first_column_end = cells[0].right
        blocks[-1].append(cells)
    return [line for block in blocks for line in _align_block(block)]


def _merge_words(row: list[PdfLine]) -> list[PdfLine]:
    """Return the cells of `row`, from left to right. A bullet or a number isn't a cell."""
    cells: list[list[PdfLine]] = []
    for line in sorted(row, key=lambda line: line.left):
        previous = cells[-1][-1] if cells else None
        is_marker = previous is not None and len(cells) == len(cells[0]) == len(previous.text) == 1
        if previous is None or (
            line.left - previous.right > _MIN_CELL_GAP * line.font_size and (not is_marker or previous.text.isalnum())
        ):
            cells.append([])
        cells[-1].append(line)
    return [
        replace(
            max(cell, key=lambda line: len(line.text)),
            text=" ".join(line.text for line in cell),
            left=cell[0].left,
            right=cell[-1].right,
        )
        for cell in cells
    ]


def _find_columns(block: list[list[PdfLine]]) -> list[tuple[float, float]]:
    """Return the left and right edge of each column of the rows in `block`."""
    fullest_length = max(map(len, block))
    columns = zip(*(cells for cells in block if len(cells) == fullest_length), strict=True)
    edges = [(min(cell.left for cell in column), max(cell.right for cell in column)) for column in columns]
    # A merged cell that is centred between rows has a line of its own, so it may be that no row has every column.
    clusters: list[tuple[float, float]] = []
    for cell in sorted((cell for cells in block for cell in cells), key=lambda cell: cell.left):
        if clusters and cell.left <= clusters[-1][1]:
            clusters[-1] = (clusters[-1][0], max(cell.right, clusters[-1][1]))
        else:
            clusters.append((cell.left, cell.right))
    return clusters if min(map(len, block)) == 1 and len(clusters) > len(edges) else edges


def _align_block(block: list[list[PdfLine]]) -> Iterator[PdfLine]:
    columns = _find_columns(block)
    boundaries = [(end + start) / 2 for (_, end), (start, _) in pairwise(columns)]
    for cells in block:
        texts = [cell.text for cell in cells]
        indexes = [bisect_right(boundaries, min(cell.left + cell.font_size, cell.right)) for cell in cells]
        if len(cells) < len(columns) and len(set(indexes)) == len(cells):
            texts_by_index = dict(zip(indexes, texts, strict=True))
            texts = [texts_by_index.get(index, "") for index in range(max(indexes) + 1)]
        if len(texts) > 1:
            yield replace(cells[0], text=join_cells(texts), right=cells[-1].right, is_table_row=True)
        else:
            yield cells[0]


def _group_crossing_rules(horizontals: list[Box], verticals: list[Box]) -> list[tuple[set[Box], set[Box]]]:
    groups: list[tuple[set[Box], set[Box]]] = []
    for vertical in verticals:
        crossed = {
            rule
            for rule in horizontals
            if rule.left - _TOLERANCE <= vertical.left <= rule.right + _TOLERANCE
            and vertical.top - _TOLERANCE <= rule.top <= vertical.bottom + _TOLERANCE
        }
        connected = [group for group in groups if group[0] & crossed]
        groups = [group for group in groups if not group[0] & crossed]
        groups.append(
            (crossed.union(*(group[0] for group in connected)), {vertical}.union(*(group[1] for group in connected)))
        )
    return [group for group in groups if len(group[0]) > 1]


def _extract_grid(glyphs: list[Glyph], horizontals: set[Box], verticals: set[Box]) -> tuple[list[PdfLine], list[Glyph]]:
    """Return the rows of one grid and the `glyphs` outside it, or no rows and all `glyphs` if it isn't a table."""
    rules = horizontals | verticals
    xs = _snap_edges([*(rule.left for rule in verticals), min(r.left for r in rules), max(r.right for r in rules)])
    ys = _snap_edges([*(rule.top for rule in horizontals), min(r.top for r in rules), max(r.bottom for r in rules)])
    if len(xs) < 3 or len(ys) < 3:
        return [], glyphs
    origins = _find_cell_origins(xs, ys, horizontals, verticals)
    glyphs_by_cell: dict[_Position | None, list[Glyph]] = defaultdict(list)
    for glyph in glyphs:
        row = bisect_right(ys, glyph.baseline - (0 if glyph.is_sideways else 0.3 * glyph.size)) - 1
        glyphs_by_cell[origins.get((row, bisect_right(xs, (glyph.left + glyph.right) / 2) - 1))].append(glyph)
    outside = glyphs_by_cell.pop(None, [])
    cells = {origin: lines for origin, members in glyphs_by_cell.items() if origin and (lines := _read_cell(members))}
    row_indexes, column_indexes = ({origin[axis] for origin in cells} for axis in (0, 1))
    if min(len(row_indexes), len(column_indexes)) < 2 or max(map(len, cells.values())) > _MAX_CELL_LINES:
        return [], glyphs
    font_size = median(line.font_size for lines in cells.values() for line in lines)
    rows = []
    for row in sorted(row_indexes):
        row_cells = [cells.get(origins[row, column], []) for column in sorted(column_indexes)]
        for index, text in enumerate(texts := list(_format_grid_row(row_cells)), start=1):
            bottom = ys[row] + (ys[row + 1] - ys[row]) * index / len(texts) - _TOLERANCE
            rows.append(PdfLine(text, xs[0], xs[-1], bottom, font_size, is_table_row=True))
    return rows, outside


def _snap_edges(coordinates: list[float]) -> list[float]:
    edges: list[float] = []
    for coordinate in sorted(coordinates):
        if not edges or coordinate - edges[-1] > _TOLERANCE:
            edges.append(coordinate)
    return edges


def _find_cell_origins(
    xs: list[float], ys: list[float], horizontals: set[Box], verticals: set[Box]
) -> dict[_Position, _Position]:
    """Return, for each position in the grid, the top left position of the cell that covers it."""
    x_middles, y_middles = ([(start + end) / 2 for start, end in pairwise(edges)] for edges in (xs, ys))
    top_borders = {
        (bisect_right(ys, rule.top) - 1, column)
        for rule in horizontals
        for column in range(bisect_left(x_middles, rule.left), bisect_right(x_middles, rule.right))
    }
    left_borders = {
        (row, bisect_right(xs, rule.left) - 1)
        for rule in verticals
        for row in range(bisect_left(y_middles, rule.top), bisect_right(y_middles, rule.bottom))
    }
    origins: dict[_Position, _Position] = {}
    for row in range(len(y_middles)):
        for column in range(len(x_middles)):
            if column and (row, column) not in left_borders:
                origins[row, column] = origins[row, column - 1]
            elif row and (row, column) not in top_borders:
                origins[row, column] = origins[row - 1, column]
            else:
                origins[row, column] = (row, column)
    return origins


def _read_cell(glyphs: list[Glyph]) -> list[PdfLine]:
    lines = merge_rows(build_lines(glyph for glyph in glyphs if not glyph.is_sideways))
    if text := "".join(glyph.text for glyph in glyphs if glyph.is_sideways).strip():
        lines.append(PdfLine(text, glyphs[0].left, glyphs[0].right, glyphs[0].baseline, glyphs[0].size))
    return lines


def _format_grid_row(cells: Sequence[list[PdfLine]]) -> Iterator[str]:
    """Yield the text of a row between two borders, or of several rows if its lines are entries, not wrapped text."""
    filled = [lines for lines in cells if lines]
    if all(lines is cells[0] for lines in cells):  # A caption or a group label that spans the table.
        yield from (line.text for line in cells[0])
    elif all(len(lines) > 1 and not any(line.text[0].islower() for line in lines[1:]) for lines in filled[:2]):
        for row in group_rows(line for lines in filled for line in lines):
            yield join_cells([" ".join(line.text for line in lines if line in row) for lines in cells])
    else:
        yield join_cells([_join_wrapped_lines(lines) for lines in cells])


def _join_wrapped_lines(lines: list[PdfLine]) -> str:
    return "".join(line.text + ("" if line.text[1:].endswith(("-", "\u2013")) else " ") for line in lines)
