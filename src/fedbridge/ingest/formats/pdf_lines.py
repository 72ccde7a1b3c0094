"""Group a PDF page's glyphs into lines by position, keeping superscripts, subscripts and stacked fractions."""

import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from fedbridge.ingest.formats.notation import Script, Unreadable, mark_fraction, mark_script, resolve_scripts
from fedbridge.ingest.formats.pdf_geometry import Box, Glyph
from fedbridge.ingest.formats.pdf_visibility import GlyphIndex
from fedbridge.ingest.formatting import normalize_text

# Distances are in font sizes.
_MIN_WORD_GAP = 0.11
_MAX_WORD_GAP = 1.0
_MAX_MARKER_GAP = 2.0
_BASELINE_TOLERANCE = 0.15
_MAX_SCRIPT_SIZE = 0.86
_MAX_SCRIPT_CHARACTERS = 30
_NEIGHBOUR_ROW_COUNT = 4
_LIST_MARKER = re.compile(r"(?:\d{1,3}[.)]|•) *")


@dataclass(frozen=True)
class PdfLine:
    """A line of text. Coordinates are in points, from the top left corner of the page."""

    text: str
    left: float
    right: float
    bottom: float
    font_size: float
    is_table_row: bool = False


def build_lines(glyphs: Iterable[Glyph]) -> list[PdfLine]:
    """Return the lines of `glyphs`, which are in painting order. A wide gap, as between columns, ends a line."""
    rows: list[list[Glyph]] = []
    for run in sorted(_join_runs(glyphs), key=lambda run: run.baseline):
        if not rows or run.baseline - rows[-1][0].baseline > _BASELINE_TOLERANCE * rows[-1][0].size:
            rows.append([])
        rows[-1].append(run)
    segments_by_row = [list(_split_row(row)) for row in rows]
    extents_by_row = [list(map(_measure_segment, segments)) for segments in segments_by_row]
    rows = [[] for _ in rows]
    for row_index, segments in enumerate(segments_by_row):
        for segment, extent in zip(segments, extents_by_row[row_index], strict=True):
            rows[_find_host_row(extent, row_index, extents_by_row)].extend(segment)
    lines = (_render_segment(segment) for row in rows for segment in _split_row(row))
    return [line for line in lines if line.text]


def merge_fractions(glyphs: list[Glyph], rules: Sequence[Box]) -> list[Glyph]:
    """Return `glyphs`, with each numerator and denominator around one of the horizontal `rules` replaced by "a/b"."""
    index, merged_ids, fractions = GlyphIndex(glyphs), set[int](), []
    for rule in rules:
        nearby = index.find_between(rule.top - 15, rule.top + 20)
        # Unlike an underline or a table's border, a fraction bar is at the mid-height of adjacent text.
        neighbours = [
            glyph
            for glyph in nearby
            if 0.12 < (glyph.baseline - rule.top) / glyph.size < 0.45
            and -0.1 < max(rule.left - glyph.right, glyph.left - rule.right) / glyph.size < 1
        ]
        if not neighbours:
            continue
        stacked = [glyph for glyph in nearby if glyph.right > rule.left + 0.5 and glyph.left < rule.right - 0.5]
        above = [glyph for glyph in stacked if 0 < (rule.top - glyph.baseline) / glyph.size < 0.9]
        below = [glyph for glyph in stacked if 0.5 < (glyph.baseline - rule.top) / glyph.size < 1.4]
        if _is_centred(above, rule) and _is_centred(below, rule) and _is_spanning(above + below, rule):
            parts = (
                " ".join(line.text for line in build_lines(sorted(part, key=_get_left))) for part in (above, below)
            )
            text = "/".join(part if re.fullmatch(r"[\d.]+|[^\W\d]+", part) else f"({part})" for part in parts)
            fractions.append(replace(neighbours[0], text=mark_fraction(text), left=rule.left, right=rule.right))
            merged_ids.update(map(id, above + below))
    return [glyph for glyph in glyphs if id(glyph) not in merged_ids] + fractions


def _is_centred(glyphs: list[Glyph], rule: Box) -> bool:
    if not glyphs:
        return False
    left_margin = min(glyph.left for glyph in glyphs) - rule.left
    right_margin = rule.right - max(glyph.right for glyph in glyphs)
    return min(left_margin, right_margin) > -1.5 and abs(left_margin - right_margin) < 0.4 * glyphs[0].size


def _is_spanning(glyphs: list[Glyph], rule: Box) -> bool:
    return min(glyph.left for glyph in glyphs) - rule.left < 0.35 * glyphs[0].size


def _join_runs(glyphs: Iterable[Glyph]) -> Iterator[Glyph]:
    """Join consecutive glyphs that touch. A run keeps its spaces, but they aren't part of its extent."""
    run: Glyph | None = None
    for glyph in glyphs:
        is_aligned = run is not None and abs(glyph.baseline - run.baseline) + abs(glyph.size - run.size) < 0.3
        if glyph.text.isspace():
            if run and is_aligned and abs(glyph.left - run.right) < 0.3 * run.size:
                run.text += " "
        elif (
            run
            and is_aligned
            and bool(run.text) == bool(glyph.text)
            and not run.text.endswith(" ")
            and max(run.left, run.right - 0.7 * run.size) <= glyph.left < run.right + _MIN_WORD_GAP * run.size
        ):
            run.text += glyph.text
            run.right = max(run.right, glyph.right)
        else:
            if run:
                yield run
            run = replace(glyph)
    if run:
        yield run


def _split_row(row: list[Glyph]) -> Iterator[list[Glyph]]:
    segment: list[Glyph] = []
    right = 0.0
    for run in sorted(row, key=_get_left):
        max_gap = _MAX_MARKER_GAP if len(segment) == 1 and _LIST_MARKER.fullmatch(segment[0].text) else _MAX_WORD_GAP
        if segment and run.left - right > max_gap * max(run.size, segment[-1].size):
            yield segment
            segment = []
        right = max(right, run.right) if segment else run.right
        segment.append(run)
    if segment:
        yield segment


def _measure_segment(segment: list[Glyph]) -> Glyph:
    """Return `segment` as one run, with the baseline and size of its main text."""
    max_size = max(run.size for run in segment)
    is_drop_cap = len(segment) > 1 and segment[0].size > 1.8 * segment[1].size
    candidates = segment[1:] if is_drop_cap else [run for run in segment if run.size > _MAX_SCRIPT_SIZE * max_size]
    character_counts: Counter[float] = Counter()
    for run in candidates:
        character_counts[run.size] += len(run.text)
    main = max(candidates, key=lambda run: (character_counts[run.size], sum(map(str.isalnum, run.text))))
    text = "".join(run.text for run in segment)
    return Glyph(text, segment[0].left, max(run.right for run in segment), main.baseline, main.size)


def _find_host_row(extent: Glyph, row_index: int, extents_by_row: list[list[Glyph]]) -> int:
    """Return the index of the row in which the segment `extent` is a superscript or subscript, or else `row_index`."""
    if len(extent.text) > _MAX_SCRIPT_CHARACTERS:
        return row_index
    indexes = range(max(0, row_index - _NEIGHBOUR_ROW_COUNT), row_index + _NEIGHBOUR_ROW_COUNT + 1)
    for index in sorted(indexes, key=lambda index: abs(index - row_index))[1:]:
        hosts = extents_by_row[index] if index < len(extents_by_row) else []
        position = bisect_right(hosts, extent.left, key=_get_left)
        for host in hosts[max(0, position - 1) : position + 1]:
            gap = max(extent.left - host.right, host.left - extent.right) / host.size
            rise, ratio = (host.baseline - extent.baseline) / host.size, extent.size / host.size
            is_smaller = 0.4 < ratio <= _MAX_SCRIPT_SIZE and gap < 0.4 and -0.45 < rise < 0.7
            max_gap = _MIN_WORD_GAP if _has_word(extent) else 0.5
            is_shifted = ratio < 1.05 and len(extent.text) < 4 and gap < max_gap and abs(rise) < 0.55
            if is_smaller or (is_shifted and host.left < extent.left):
                return index
    return row_index


def _render_segment(segment: list[Glyph]) -> PdfLine:
    extent = _measure_segment(segment)
    parts: list[str] = []
    previous, previous_script = None, Script.BASELINE
    for run in segment:
        rise, is_smaller = (extent.baseline - run.baseline) / extent.size, run.size <= _MAX_SCRIPT_SIZE * extent.size
        script = Script.SUPER if rise > 0.2 else Script.SUB if rise < -0.08 and is_smaller else Script.BASELINE
        gap = (run.left - previous.right) / extent.size if previous else 0
        if previous and gap < -0.4 and script is previous_script and _has_word(previous) and _has_word(run):
            parts.append(f" {Unreadable.OVERLAP} ")
        elif parts and script is not Script.BASELINE and gap < 2 * _MIN_WORD_GAP:
            parts[-1] = parts[-1].rstrip()
        elif gap >= _MIN_WORD_GAP:
            parts.append(" ")
        parts.append(mark_script(run.text, script))
        previous, previous_script = run, script
    # PDFium reports a code point above U+FFFF as a surrogate pair, which this round trip combines.
    text = resolve_scripts("".join(parts)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = re.sub("[\U0001d400-\U0001d7ff]", lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return PdfLine(" ".join(normalize_text(text).split()), extent.left, extent.right, extent.baseline, extent.size)


def _has_word(run: Glyph) -> bool:
    """Return whether `run` has letters or digits, and isn't the blank of a form, such as "Dose:____"."""
    return not any(blank in run.text for blank in ("__", "...", Unreadable.CHARACTER)) and any(
        map(str.isalnum, run.text)
    )


def _get_left(glyph: Glyph) -> float:
    return glyph.left
