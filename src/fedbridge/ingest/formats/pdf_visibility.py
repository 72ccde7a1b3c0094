"""Select the glyphs that a reader of a PDF page sees once, and that aren't struck out."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

from fedbridge.ingest.formats.pdf_geometry import Box, Glyph, PageContent

MAX_RULES = 3_000
"""A page with more lines or rectangles than this is a drawing, and they aren't interpreted."""

_OVERPRINT_DISTANCE = 0.12  # In font sizes. The narrowest letters advance by about 0.2.
_MAX_MASK_HEIGHT = 40  # In points. A taller rectangle may be clipped to another shape.


class GlyphIndex:
    """Finds glyphs by the position of their baseline."""

    def __init__(self, glyphs: Iterable[Glyph]) -> None:
        self._glyphs = sorted((glyph for glyph in glyphs if glyph.text.strip()), key=lambda glyph: glyph.baseline)

    def find_between(self, top: float, bottom: float) -> list[Glyph]:
        """Return the non-blank glyphs whose baseline is from `top` to `bottom`."""
        start = bisect_left(self._glyphs, top, key=lambda glyph: glyph.baseline)
        return self._glyphs[start : bisect_right(self._glyphs, bottom, key=lambda glyph: glyph.baseline)]


def remove_overprints(glyphs: Iterable[Glyph]) -> list[Glyph]:
    """Return `glyphs` without those that repeat a character at almost the same position, to imitate bold type."""
    kept, positions = [], dict[tuple[str, int, int], Glyph]()
    for glyph in glyphs:
        distance = _OVERPRINT_DISTANCE * glyph.size
        column, row = int(glyph.left // distance), int(glyph.baseline // distance)
        neighbours = (
            positions.get((glyph.text, *cell))
            for cell in product(range(column - 1, column + 2), range(row - 1, row + 2))
        )
        # The letters of a ligature, such as "ff", share a position within one text object.
        if not any(
            other
            and other.paint_index != glyph.paint_index
            and max(abs(other.left - glyph.left), abs(other.baseline - glyph.baseline)) < distance
            for other in neighbours
        ):
            positions[glyph.text, column, row] = glyph
            kept.append(glyph)
    return kept


def select_visible(content: PageContent) -> list[Glyph]:
    """Return the glyphs of `content` that aren't hidden or covered, with no text if struck out. OCR text is kept."""
    index = GlyphIndex(content.glyphs)
    struck_ids = {id(glyph) for box in content.strike_outs for glyph in _find_inside(index, box)}
    struck_ids.update(id(glyph) for rule in merge_rules(content.rules) for glyph in _find_struck(index, rule))
    removed: list[Glyph] = []
    for box, paint_index in content.masks if len(content.masks) <= MAX_RULES else ():
        if 5 < box.bottom - box.top < _MAX_MASK_HEIGHT:
            removed.extend(glyph for glyph in _find_inside(index, box) if glyph.paint_index < paint_index)
    if len(content.backgrounds) <= MAX_RULES and not all(glyph.is_unpainted for glyph in content.glyphs):
        blank_glyphs = [glyph for glyph in content.glyphs if glyph.is_white or glyph.is_unpainted]
        blank_index = GlyphIndex(blank_glyphs)
        backed_ids = {id(glyph) for box in content.backgrounds for glyph in _find_inside(blank_index, box)}
        removed.extend(glyph for glyph in blank_glyphs if id(glyph) not in backed_ids and glyph.text.strip())
    removed_ids = set(map(id, removed))
    # A struck glyph keeps its extent, or the gap would look like one between table cells.
    return [
        replace(glyph, text="") if id(glyph) in struck_ids else glyph
        for glyph in content.glyphs
        if id(glyph) not in removed_ids
    ]


def merge_rules(rules: list[Box], is_horizontal: bool = True) -> list[Box]:
    """Return the `rules` of one orientation, with those that continue each other joined."""
    selected = [rule for rule in rules if (rule.top == rule.bottom) == is_horizontal]
    spans = sorted(
        (round(rule.top), rule.left, rule.right) if is_horizontal else (round(rule.left), rule.top, rule.bottom)
        for rule in selected
    )
    merged: list[tuple[int, float, float]] = []
    for position, start, end in spans:
        if merged and merged[-1][0] == position and start <= merged[-1][2] + 1.5:
            merged[-1] = (position, merged[-1][1], max(end, merged[-1][2]))
        else:
            merged.append((position, start, end))
    if len(merged) > MAX_RULES:
        return []
    return [Box(start, at, end, at) if is_horizontal else Box(at, start, at, end) for at, start, end in merged]


def _find_inside(index: GlyphIndex, box: Box) -> Iterator[Glyph]:
    for glyph in index.find_between(box.top, box.bottom + 5):
        is_in_row = box.top < glyph.baseline - 0.3 * glyph.size < box.bottom
        if is_in_row and box.left < (glyph.left + glyph.right) / 2 < box.right:
            yield glyph


def _find_struck(index: GlyphIndex, rule: Box) -> list[Glyph]:
    """Return the glyphs that `rule` crosses at mid-height, if it starts and ends with them, unlike a chart's grid."""
    crossed = [
        glyph
        for glyph in index.find_between(rule.top, rule.top + 15)
        if 0.16 < (glyph.baseline - rule.top) / glyph.size < 0.5
        and rule.left < (glyph.left + glyph.right) / 2 < rule.right
    ]
    if not crossed:
        return []
    overhang = max(min(glyph.left for glyph in crossed) - rule.left, rule.right - max(glyph.right for glyph in crossed))
    return crossed if overhang < 0.8 * crossed[0].size else []
