"""Extract what a PDF page displays, with PDFium: glyphs, straight lines, form values and typed annotations."""

import ctypes
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from fedbridge.ingest.formats.pdf_annotations import add_annotations
from fedbridge.ingest.formats.pdf_geometry import DEFAULT_FONT_SIZE, Box, Glyph, PageContent, transform_box
from fedbridge.ingest.formats.pdf_layers import is_object_active
from fedbridge.ingest.formats.symbol_fonts import decode_symbols

_LIGATURES = str.maketrans({"\ufb00": "ff", "\ufb01": "fi", "\ufb02": "fl", "\ufb03": "ffi", "\ufb04": "ffl"})
_HYPHEN_CODES = {0x02, 0xAD, 0xFFFE}  # PDFium reports a hyphen that ends a line as 0x02 or 0xFFFE.
_MAX_RULE_THICKNESS = 2.5  # In points.
_MAX_PATH_SEGMENTS = 5_000  # A longer path is a drawing.
_MAX_SKEW_DEGREES = 15
_LAYER_SPACING, _LAYER_COUNT = 1_000, 13


class _TextStyle(NamedTuple):
    font: str
    size: float
    angle: int
    """In degrees, counterclockwise."""
    is_unpainted: bool
    is_white: bool


def extract_content(page: pypdfium2.PdfPage) -> PageContent:
    """Return the content of `page`. A page whose text is mostly rotated, such as a wide table, is turned upright."""
    page.set_rotation(0)
    offsets = _separate_layers(page)
    text_page = page.get_textpage()
    characters = list(_iter_characters(text_page.raw))
    [(angle, _)] = Counter(style.angle for _, _, style in characters).most_common(1) or [(0, 0)]
    angle = round(angle / 90) * 90
    cosine, sine = round(math.cos(math.radians(angle))), round(math.sin(math.radians(angle)))
    upright = pypdfium2.PdfMatrix(cosine, sine, sine, -cosine)
    frame = transform_box(upright, page.get_bbox())
    upright = upright.translate(-frame.left, -frame.top)
    content = PageContent(frame.right - frame.left, frame.bottom - frame.top)
    paint_indexes = _add_graphics(page, upright, content)
    rectangle, x, y = pdfium.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    for index, address, style in characters:
        skew = abs((style.angle - angle + 180) % 360 - 180)
        if _MAX_SKEW_DEGREES < skew % 90 < 90 - _MAX_SKEW_DEGREES:  # A diagonal watermark.
            continue
        pdfium.FPDFText_GetLooseCharBox(text_page.raw, index, rectangle)
        pdfium.FPDFText_GetCharOrigin(text_page.raw, index, x, y)
        dx, dy = offsets.get(address, (0, 0))
        bounds = (rectangle.left - dx, rectangle.bottom - dy, rectangle.right - dx, rectangle.top - dy)
        box = transform_box(upright, bounds)
        left, baseline = upright.on_point(x.value - dx, y.value - dy)
        if box.right > 0 and box.left < content.width and box.bottom > 0 and box.top < content.height:
            text = _decode_character(text_page.raw, index, style.font)
            flags = (skew > _MAX_SKEW_DEGREES, style.is_unpainted, style.is_white)
            paint_index = paint_indexes.get(address, len(paint_indexes))
            glyph = Glyph(text, left, max(left, box.right), baseline, style.size, paint_index, *flags)
            # A glyph's box includes its overhang, which may hide the gap after an "f". PDFium's own spaces don't.
            previous = content.glyphs[-1] if content.glyphs else glyph
            is_next = abs(previous.baseline - baseline) < 0.1 and previous.left + 0.2 * style.size < left
            if is_next and pdfium.FPDFText_IsGenerated(text_page.raw, index - 1):
                content.glyphs.append(replace(previous, text=" ", left=previous.right))
            content.glyphs.append(glyph)
    add_annotations(page, upright, content, len(paint_indexes))
    return content


def _iter_objects(page: pypdfium2.PdfPage, matrix: pypdfium2.PdfMatrix) -> Iterator[tuple[Any, pypdfium2.PdfMatrix]]:
    """Yield the objects of `page` in painting order, each with the matrix of its enclosing forms times `matrix`."""
    matrices = [matrix]  # By nesting level.
    for item in page.get_objects():
        if item.type == pdfium.FPDF_PAGEOBJ_FORM:
            matrices[item.level + 1 :] = [item.get_matrix().multiply(matrices[item.level])]
        elif is_object_active(item.raw):
            yield item, matrices[item.level]


def _separate_layers(page: pypdfium2.PdfPage) -> dict[int, tuple[float, float]]:
    """Move apart the text objects that differ in visibility or have a shape painted between them.

    PDFium drops a character that repeats an earlier one in place, even if that one is invisible or covered: "80",
    retyped as "40", would lose its 0. Return each text object's offset by its address.
    """
    offsets = {}
    kinds = groupby(
        _iter_objects(page, pypdfium2.PdfMatrix()),
        lambda pair: _get_visibility(pair[0].raw) if pair[0].type == pdfium.FPDF_PAGEOBJ_TEXT else None,
    )
    for layer_index, objects in enumerate(objects for visibility, objects in kinds if visibility):
        shift = _LAYER_SPACING * (layer_index % _LAYER_COUNT)
        for item, matrix in objects if shift else ():
            pdfium.FPDFPageObj_Transform(item.raw, 1, 0, 0, 1, 0, shift)
            offsets[ctypes.addressof(item.raw.contents)] = (matrix.c * shift, matrix.d * shift)
    return offsets


def _get_visibility(text_object: Any) -> tuple[bool, bool]:
    """Return whether `text_object` is unpainted, and whether it is white."""
    mode = pdfium.FPDFTextObj_GetTextRenderMode(text_object)
    *colour, alpha = _get_fill_colour(text_object)
    is_filled_only = mode == pdfium.FPDF_TEXTRENDERMODE_FILL
    is_unpainted = mode == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE or (is_filled_only and alpha == 0)
    return is_unpainted, is_filled_only and min(colour) == 255


def _iter_characters(text_page: Any) -> Iterator[tuple[int, int, _TextStyle]]:
    """Yield the index, text object address and style of each character, except the spaces that PDFium infers."""
    styles: dict[int, _TextStyle] = {}
    for index in range(pdfium.FPDFText_CountChars(text_page)):
        if pdfium.FPDFText_IsGenerated(text_page, index) or not (
            text_object := pdfium.FPDFText_GetTextObject(text_page, index)
        ):
            continue
        if (address := ctypes.addressof(text_object.contents)) not in styles:
            styles[address] = _read_style(text_page, index, text_object)
        yield index, address, styles[address]


def _read_style(text_page: Any, index: int, text_object: Any) -> _TextStyle:
    matrix, font_name = pdfium.FS_MATRIX(), ctypes.create_string_buffer(256)
    pdfium.FPDFText_GetMatrix(text_page, index, matrix)
    pdfium.FPDFText_GetFontInfo(text_page, index, font_name, len(font_name), None)
    font_size = pdfium.FPDFText_GetFontSize(text_page, index)
    scale = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (math.hypot(matrix.a, matrix.b) or 1)
    is_unpainted, is_white = _get_visibility(text_object)
    return _TextStyle(
        font=font_name.value.decode("latin-1"),
        size=abs(font_size) * scale or DEFAULT_FONT_SIZE,
        angle=round(math.degrees(math.atan2(matrix.b * font_size, matrix.a * font_size))) % 360,
        is_unpainted=is_unpainted,
        is_white=is_white,
    )


def _decode_character(text_page: Any, index: int, font: str) -> str:
    code = pdfium.FPDFText_GetUnicode(text_page, index)
    if pdfium.FPDFText_HasUnicodeMapError(text_page, index) and code != 0x20:
        code = 0xFFFD  # PDFium would substitute the font's own character code.
    elif code in _HYPHEN_CODES:
        return "-"
    elif code < 0x20 and not chr(code).isspace():
        code = 0xFFFD
    return decode_symbols(chr(code), font).translate(_LIGATURES)


def _add_graphics(page: pypdfium2.PdfPage, upright: pypdfium2.PdfMatrix, content: PageContent) -> dict[int, int]:
    """Add the paths and images of `page` to `content`, and return the paint index of every object by its address."""
    paint_indexes: dict[int, int] = {}
    for item, parent_matrix in _iter_objects(page, upright):
        paint_index = paint_indexes[ctypes.addressof(item.raw.contents)] = len(paint_indexes)
        if item.type == pdfium.FPDF_PAGEOBJ_TEXT:
            continue
        box = transform_box(parent_matrix, item.get_bounds())
        if item.type == pdfium.FPDF_PAGEOBJ_PATH:
            _add_path(item.raw, item.get_matrix().multiply(parent_matrix), box, paint_index, content)
        else:
            content.backgrounds.append(box)
            if item.type == pdfium.FPDF_PAGEOBJ_IMAGE:
                content.image_area += (box.right - box.left) * (box.bottom - box.top)
    return paint_indexes


def _add_path(path: Any, matrix: pypdfium2.PdfMatrix, box: Box, paint_index: int, content: PageContent) -> None:
    fill_mode, is_stroked, x, y = ctypes.c_int(), ctypes.c_int(), ctypes.c_float(), ctypes.c_float()
    pdfium.FPDFPath_GetDrawMode(path, fill_mode, is_stroked)
    if fill_mode.value and min(_get_fill_colour(path)[:3]) < 255:
        content.backgrounds.append(box)
    if (segment_count := pdfium.FPDFPath_CountSegments(path)) > _MAX_PATH_SEGMENTS:
        return
    subpaths: list[list[tuple[float, float]]] = [[]]
    for index in range(segment_count):
        segment = pdfium.FPDFPath_GetPathSegment(path, index)
        pdfium.FPDFPathSegment_GetPoint(segment, x, y)
        if pdfium.FPDFPathSegment_GetType(segment) != pdfium.FPDF_SEGMENT_LINETO:
            subpaths.append([])
        subpaths[-1].append(matrix.on_point(x.value, y.value))
    for points in (points for points in subpaths if len(points) > 1):
        for corners in pairwise(points) if is_stroked.value else [points]:
            xs, ys = zip(*corners, strict=True)
            width, height = max(xs) - min(xs), max(ys) - min(ys)
            if height <= _MAX_RULE_THICKNESS < width:
                content.rules.append(Box(min(xs), middle := min(ys) + height / 2, max(xs), middle))
            elif width <= _MAX_RULE_THICKNESS < height:
                content.rules.append(Box(middle := min(xs) + width / 2, min(ys), middle, max(ys)))
    is_rectangle = len(subpaths) == 2 and len(set(subpaths[1])) == 4
    if fill_mode.value and is_rectangle and not pdfium.FPDFPageObj_HasTransparency(path):
        content.masks.append((box, paint_index))


def _get_fill_colour(page_object: Any) -> list[int]:
    """Return red, green, blue and alpha, from 0 to 255. A pattern counts as opaque black."""
    channels = [ctypes.c_uint(value) for value in (0, 0, 0, 255)]
    pdfium.FPDFPageObj_GetFillColor(page_object, *channels)
    return [channel.value for channel in channels]
