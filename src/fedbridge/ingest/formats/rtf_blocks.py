"""Assemble RTF's flat sequence of text and control words into paragraphs, headings and tables."""

from dataclasses import replace

from fedbridge.ingest.formats.notation import format_heading
from fedbridge.ingest.formats.rtf_syntax import Control
from fedbridge.ingest.formats.text_tables import TableCell, format_table

_EDGE_TOLERANCE = 100  # In twips. Cell edges of different rows that are closer than this are the same edge.


class BlockWriter:
    """Accumulates text. A row's cell definitions may come before or after its content."""

    def __init__(self) -> None:
        self._blocks: list[str] = []
        self._runs: list[str] = []
        self._heading_level = 0
        self._cell_paragraphs: list[str] = []
        self._cell_texts: list[str] = []
        self._rows: list[list[TableCell]] = []
        self._left_edge = 0
        self._definitions: list[tuple[int, set[str]]] = []  # Each cell's right edge and merge flags.
        self._merge_flags: set[str] = set()
        self._edges: dict[int, int] = {}  # By multiple of the tolerance.

    def add_text(self, text: str, heading_level: int) -> None:
        """Append `text` to the current paragraph, which is a heading if `heading_level` isn't 0."""
        if text:
            self._runs.append(text)
            self._heading_level = heading_level

    def end_paragraph(self, is_in_table: bool) -> None:
        """End the current paragraph. One that is outside a table also ends the table before it."""
        text = "".join(self._runs)
        text = format_heading(text, self._heading_level) if self._heading_level else text + "\n"
        self._runs, self._heading_level = [], 0
        if is_in_table or self._cell_texts:
            self._cell_paragraphs.append(text)
            return
        if self._rows:
            self._blocks.append(format_table(self._rows))
        self._blocks += [*self._cell_paragraphs, text]
        self._rows, self._cell_paragraphs, self._edges = [], [], {}

    def apply_table_control(self, control: Control) -> None:
        """Apply `control` if it defines or ends a cell or a row."""
        match control.name:
            case "trowd":
                self._definitions, self._merge_flags, self._left_edge = [], set(), 0
            case "trleft":
                self._left_edge = control.value or 0
            case "clmrg" | "clvmrg":
                self._merge_flags.add(control.name)
            case "cellx":
                self._definitions.append((control.value or 0, self._merge_flags))
                self._merge_flags = set()
            case "cell":
                self.end_paragraph(is_in_table=True)
                self._cell_texts.append("".join(self._cell_paragraphs).strip())
                self._cell_paragraphs = []
            case "row":
                self._end_row()

    def finish_text(self) -> str:
        """Return all the text."""
        self._end_row()
        self.end_paragraph(is_in_table=False)
        return "".join(self._blocks).removesuffix("\n")

    def _end_row(self) -> None:
        cells: list[TableCell] = []
        left = self._snap_edge(self._left_edge)
        for index, text in enumerate(self._cell_texts):
            edge, flags = self._definitions[index] if index < len(self._definitions) else (left, set())
            right = max(self._snap_edge(edge), left + 1)
            if cells and not text and "clmrg" in flags:
                cells[-1] = replace(cells[-1], right=right)
            else:
                cells.append(TableCell(None if "clvmrg" in flags and not text else text, left, right))
            left = right
        if cells:
            self._rows.append(cells)
        self._cell_texts = []

    def _snap_edge(self, edge: int) -> int:
        bucket = edge // _EDGE_TOLERANCE
        nearby = (self._edges.get(bucket + offset) for offset in (0, -1, 1))
        known = next((other for other in nearby if other is not None and abs(other - edge) < _EDGE_TOLERANCE), None)
        return self._edges.setdefault(bucket, edge) if known is None else known
