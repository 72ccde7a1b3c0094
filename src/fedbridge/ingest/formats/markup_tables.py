"""Position the cells of an HTML table, or of the OASIS table that some journals use, in rows and columns."""

from collections.abc import Callable, Iterator
from itertools import groupby

from fedbridge.ingest.formats.equations import Element, get_local_name
from fedbridge.ingest.formats.markup_styles import parse_integer, read_style
from fedbridge.ingest.formats.text_tables import TableCell, format_table

_ROW_TAGS = ("tr", "row")
_CELL_TAGS = ("td", "th", "entry")
_WRAPPER_TAGS = ("thead", "tbody", "tfoot", "tgroup", "form", "font", "div", "span", "center")


def render_table(table: Element, render_element: Callable[[Element], str]) -> str:
    """Return the caption and the rows of `table`. `render_element` returns the text of a cell or a caption."""
    children = list(_iter_unwrapped(table, _ROW_TAGS))
    column_names = [child.get("colname") for child in children if get_local_name(child) == "colspec"]
    column_indexes = {name: index for index, name in enumerate(column_names) if name}
    row_elements = [child for child in children if get_local_name(child) in _ROW_TAGS]
    row_elements.sort(key=lambda row: get_local_name(row.getparent()) == "tfoot")
    rows = [
        row
        for _, group in groupby(row_elements, lambda row: row.getparent())
        for row in _iter_rows(list(group), column_indexes, render_element)
    ]
    captions = (render_element(child) for child in children if get_local_name(child) not in _ROW_TAGS)
    return "".join(captions) + format_table(rows)


def _iter_rows(
    row_group: list[Element], column_indexes: dict[str, int], render_element: Callable[[Element], str]
) -> Iterator[list[TableCell]]:
    spans: dict[int, tuple[int, int]] = {}  # By its left column: a cell's right column and last row.
    for row_index, row in enumerate(row_group):
        spans = {left: (right, last_row) for left, (right, last_row) in spans.items() if last_row >= row_index}
        cells, left = [TableCell(None, start, end) for start, (end, _) in spans.items()], 0
        style = read_style(row, "tr", "")
        for cell in () if style.is_hidden or style.is_struck else _iter_unwrapped(row, _CELL_TAGS):
            while left in spans:
                left, _ = spans[left]
            left = column_indexes.get(cell.get("namest") or cell.get("colname"), left)
            last_column = column_indexes.get(cell.get("nameend"), left + parse_integer(cell.get("colspan"), 1) - 1)
            right = max(left, last_column) + 1
            cells.append(TableCell(render_element(cell).strip(), left, right))
            # A rowspan of 0 extends to the end of the group.
            row_count = parse_integer(cell.get("rowspan"), parse_integer(cell.get("morerows"), 0) + 1) or len(row_group)
            spans[left] = (right, row_index + row_count - 1)
            left = right
        yield cells


def _iter_unwrapped(parent: Element, tags: tuple[str, ...]) -> Iterator[Element]:
    """Yield the child elements of `parent`, and in place of one that wraps elements with `tags`, its children."""
    for child in parent.iterchildren("{*}*"):
        if get_local_name(child) in _WRAPPER_TAGS and any(child.find(f".//{{*}}{tag}") is not None for tag in tags):
            yield from _iter_unwrapped(child, tags)
        else:
            yield child
