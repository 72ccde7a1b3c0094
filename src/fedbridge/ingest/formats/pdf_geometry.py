"""The positioned content of a PDF page."""

from dataclasses import dataclass, field
from typing import NamedTuple

import pypdfium2

DEFAULT_FONT_SIZE = 10.0


class Box(NamedTuple):
    """A rectangle. Coordinates are in points, from the top left corner of the page with its text upright."""

    left: float
    top: float
    right: float
    bottom: float


@dataclass(slots=True)
class Glyph:
    """A character, or a sequence of characters with one baseline and one size.

    Attributes:
        paint_index: The position of its text object in the page's painting order.
        is_sideways: Whether it is at a right angle to most of the page's text.
        is_unpainted: Whether it is invisible, like the OCR layer of a scan.
    """

    text: str
    left: float
    right: float
    baseline: float
    size: float
    paint_index: int = 0
    is_sideways: bool = False
    is_unpainted: bool = False
    is_white: bool = False


@dataclass
class PageContent:
    """The content of a page.

    Attributes:
        rules: The horizontal and vertical lines, as boxes without height or without width.
        backgrounds: The images and the areas of colour.
        masks: The opaque rectangles, each with its paint index.
        strike_outs: The areas of strike-out annotations.
    """

    width: float
    height: float
    glyphs: list[Glyph] = field(default_factory=list)
    rules: list[Box] = field(default_factory=list)
    backgrounds: list[Box] = field(default_factory=list)
    masks: list[tuple[Box, int]] = field(default_factory=list)
    strike_outs: list[Box] = field(default_factory=list)
    image_area: float = 0


def transform_box(matrix: pypdfium2.PdfMatrix, bounds: tuple[float, float, float, float]) -> Box:
    """Return the box that `matrix` maps `bounds` to. `bounds` are left, bottom, right and top."""
    (x1, y1), (x2, y2) = matrix.on_point(*bounds[:2]), matrix.on_point(*bounds[2:])
    return Box(min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2))
