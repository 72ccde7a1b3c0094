"""Assemble a PDF's lines in reading order: by column, without running headers, and with hyphenation removed."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import median

from fedbridge.ingest.formats.notation import format_heading
from fedbridge.ingest.formats.pdf_lines import PdfLine
from fedbridge.ingest.formats.pdf_tables import group_rows, merge_rows

_MARGIN_FRACTION = 0.1  # Of the page height.
_FONT_SIZE_TOLERANCE = 0.7  # In points. Sizes that differ by more are different fonts.
_MAX_HEADER_CHARACTERS = 300
_MAX_INDENT = 20  # In points.
_MIN_PROSE_WORDS = 4  # Per line. A table cell has fewer.
_SENTENCE_ENDINGS = (".", "?", "!")
# Not a sentence, a labelled value such as "Patient: Ann Lee", or a table row.
_HEADING_TEXT = re.compile(r"(?=.*[^\W\d_]{2})(?!.{0,25}: )[^|]{2,200}(?<![.,;!])")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")


@dataclass(frozen=True)
class PdfPage:
    lines: Sequence[PdfLine]
    height: float


def assemble_text(pages: Sequence[PdfPage]) -> tuple[str, tuple[int, ...]]:
    """Return the text of `pages`, and the offset in it at which each page starts."""
    headers = find_running_headers(pages)
    ordered_pages = [
        _move_footnotes(_sort_lines([line for line in page.lines if line not in headers])) for page in pages
    ]
    ordered_pages = _mark_headings(ordered_pages)
    vocabulary = _collect_vocabulary(ordered_pages)
    chunks: list[str] = []
    page_offsets, length, previous = [], 0, None
    for lines in ordered_pages:
        page_offsets.append(length)
        for line in lines:
            separator = _choose_separator(previous, line) if previous else ""
            if previous and not separator and _is_hyphenated_word(previous.text, line.text, vocabulary):
                chunks[-1] = chunks[-1][:-1]
                length -= 1
            chunks.append(separator + line.text)
            length += len(chunks[-1])
            previous = line
    return "".join(chunks), tuple(page_offsets)


def find_running_headers(pages: Sequence[PdfPage]) -> set[PdfLine]:
    """Return the lines in the top or bottom margin that repeat across `pages`, apart from a page number."""
    templates_by_page = [
        {line: _derive_header_templates(line, page, page_index) for line in page.lines}
        for page_index, page in enumerate(pages)
    ]
    page_counts = Counter(template for page in templates_by_page for template in set().union(*page.values()))
    min_page_count = 2 if len(pages) < 6 else 3
    return {
        line
        for page in templates_by_page
        for line, templates in page.items()
        if any(page_counts[template] >= min_page_count for template in templates)
    }


def _derive_header_templates(line: PdfLine, page: PdfPage, page_index: int) -> set[str]:
    """Return the text of a line in the margin, and for each number in it a variant relative to `page_index`."""
    is_in_body = _MARGIN_FRACTION * page.height < line.bottom < (1 - _MARGIN_FRACTION) * page.height
    if is_in_body or len(line.text) > _MAX_HEADER_CHARACTERS:
        return set()
    variants = (
        f"{line.text[: number.start()]}<{int(number[0]) - page_index}>{line.text[number.end() :]}"
        for number in re.finditer(r"\d{1,6}", line.text)
    )
    return {line.text, *variants}


def _mark_headings(pages: list[list[PdfLine]]) -> list[list[PdfLine]]:
    """Turn each short paragraph in a larger font than the body's into a heading. Larger fonts are higher levels."""
    character_counts: Counter[int] = Counter()
    for line in (line for lines in pages for line in lines):
        character_counts[round(line.font_size)] += len(line.text)
    # Tables and references in small type may outweigh the body.
    body_size = max(
        (size for size, count in character_counts.items() if count >= character_counts.total() / 4),
        default=max(character_counts, key=character_counts.__getitem__, default=0),
    )
    heading_sizes = sorted((size for size in character_counts if size > body_size), reverse=True)
    marked_pages: list[list[PdfLine]] = []
    for lines in pages:
        marked_pages.append([])
        for size, group in groupby(lines, lambda line: round(line.font_size)):
            run = list(group)
            text = " ".join(line.text for line in run)
            if size > body_size and _HEADING_TEXT.fullmatch(text) and not run[0].is_table_row:
                run = [replace(run[-1], text=format_heading(text, heading_sizes.index(size) + 1).strip())]
            marked_pages[-1] += run
    return marked_pages


def _collect_vocabulary(pages: list[list[PdfLine]]) -> set[str]:
    """Return the lowercase words of `pages`, excluding those split across lines, whose halves may not be words."""
    text = re.sub(r"(?<!\S)\S+-\n\S+", " ", "\n".join(line.text for lines in pages for line in lines))
    return {word.lower() for word in _WORD.findall(text)}


def _sort_lines(lines: Sequence[PdfLine]) -> list[PdfLine]:
    """Return `lines` in reading order, by splitting them recursively into horizontal bands and columns."""
    rows = list(group_rows(lines))
    gutter = _find_gutter(lines)
    if gutter is None:
        return merge_rows(lines)
    bands = [
        (crosses_gutter, [line for row in band for line in row])
        for crosses_gutter, band in groupby(rows, lambda row: any(line.left < gutter < line.right for line in row))
    ]
    if len(bands) > 1:  # A title or a wide table separates the columns above it from those below.
        return [
            line
            for crosses_gutter, band in bands
            for line in (merge_rows(band) if crosses_gutter else _sort_lines(band))
        ]
    [(crosses_gutter, _)] = bands
    if crosses_gutter:
        return merge_rows(lines)
    left_column = [line for line in lines if line.left < gutter]
    right_column = [line for line in lines if line.left >= gutter]
    return _sort_lines(left_column) + _sort_lines(right_column)


def _move_footnotes(lines: list[PdfLine]) -> list[PdfLine]:
    """Move each footnote or caption that interrupts a sentence to the page's last sentence boundary."""
    body_font_size = median(line.font_size for line in lines for _ in line.text) if lines else 0
    runs = [
        (is_small, list(run))
        for is_small, run in groupby(lines, lambda line: line.font_size < body_font_size - _FONT_SIZE_TOLERANCE)
    ]
    body: list[PdfLine] = []
    footnotes: list[PdfLine] = []
    for index, (is_small, run) in enumerate(runs):
        if index + 1 < len(runs):
            _, next_run = runs[index + 1]
            is_mid_sentence = next_run[0].text[0].islower()
        else:
            last_text = body[-1].text if body else ""
            is_mid_sentence = last_text.count(" ") > _MIN_PROSE_WORDS and not last_text.endswith(
                (*_SENTENCE_ENDINGS, ":")
            )
        (footnotes if is_small and is_mid_sentence else body).extend(run)
    for index in reversed(range(1, len(body))):
        if body[index - 1].text.endswith(_SENTENCE_ENDINGS) and body[index].text[0].isupper():
            return [*body[:index], *footnotes, *body[index:]]
    return lines


def _find_gutter(lines: Sequence[PdfLine]) -> float | None:
    """Return the x coordinate between two columns, or None if there is one column.

    It is just left of where the most prose lines start that have another prose line to their left.
    """
    prose_lines = [line for line in lines if len(line.text.split()) >= _MIN_PROSE_WORDS and not line.is_table_row]
    left_edges: list[float] = []
    for row in group_rows(prose_lines, tolerance=1):
        leftmost_end = min(line.right for line in row)
        left_edges += [line.left for line in row if leftmost_end < line.left]
    left_edges.sort()
    cluster_sizes = {
        edge: bisect_left(left_edges, edge + _MAX_INDENT) - bisect_left(left_edges, edge) for edge in left_edges
    }
    edge = max(cluster_sizes, key=cluster_sizes.__getitem__, default=None)
    return edge - 1 if edge is not None and cluster_sizes[edge] > 1 else None


def _choose_separator(previous: PdfLine, line: PdfLine) -> str:
    """Return the whitespace between two consecutive lines: none, a space, a line break or a paragraph break."""
    if previous.is_table_row and line.is_table_row:
        return "\n"
    if abs(line.font_size - previous.font_size) > _FONT_SIZE_TOLERANCE or "#" in (previous.text[0], line.text[0]):
        return "\n\n"
    is_beside_table = previous.is_table_row or line.is_table_row
    if re.search(r"\w[-\u2013]$", previous.text) and not is_beside_table:
        return ""
    if line.text[0].islower() and not is_beside_table:
        return " "
    line_spacing = line.bottom - previous.bottom
    is_column_end = line_spacing < 0 and previous.text.endswith(_SENTENCE_ENDINGS)
    return "\n\n" if is_column_end or line_spacing > 1.7 * line.font_size else "\n"


def _is_hyphenated_word(line_text: str, next_text: str, vocabulary: set[str]) -> bool:
    """Return whether the hyphen that ends `line_text` splits a word: "be-tween", but not "long-term" or "5-10"."""
    prefix_match, suffix_match = re.search(r"(?<![^\W\d_])([^\W\d_]+)-$", line_text), re.match(r"[^\W\d_]+", next_text)
    if not (prefix_match and suffix_match and suffix_match[0].islower()):
        return False
    prefix, suffix = prefix_match[1].lower(), suffix_match[0]
    if prefix + suffix in vocabulary:
        return True
    is_compound = prefix in vocabulary and suffix in vocabulary and len(prefix) > 2
    return f"{prefix}-{suffix}" not in vocabulary and not is_compound
