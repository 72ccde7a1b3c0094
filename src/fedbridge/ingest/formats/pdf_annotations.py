"""Extract the form values, typed annotations and strike-outs of a PDF page, with PDFium."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from fedbridge.ingest.formats.notation import format_check_box
from fedbridge.ingest.formats.pdf_geometry import DEFAULT_FONT_SIZE, Box, Glyph, PageContent, transform_box

_HIDDEN_ANNOTATION_FLAGS = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW


def add_annotations(
    page: pypdfium2.PdfPage, upright: pypdfium2.PdfMatrix, content: PageContent, paint_index: int
) -> None:
    """Add the visible annotations of `page` to `content`, transformed by `upright`, with text at `paint_index`."""
    for index in range(pdfium.FPDFPage_GetAnnotCount(page.raw)):
        annotation, rectangle = pdfium.FPDFPage_GetAnnot(page.raw, index), pdfium.FS_RECTF()
        pdfium.FPDFAnnot_GetRect(annotation, rectangle)
        box = transform_box(upright, (rectangle.left, rectangle.bottom, rectangle.right, rectangle.top))
        if pdfium.FPDFAnnot_GetFlags(annotation) & _HIDDEN_ANNOTATION_FLAGS:
            pass
        elif pdfium.FPDFAnnot_GetSubtype(annotation) == pdfium.FPDF_ANNOT_STRIKEOUT:
            content.strike_outs.extend(list(_iter_marked_boxes(annotation, upright)) or [box])
        elif text := " ".join(_read_annotation_text(annotation, page.pdf.formenv).split()):
            # Placed on its first line, at the size of the page's text, so that it joins the label beside it.
            size = content.glyphs[len(content.glyphs) // 2].size if content.glyphs else DEFAULT_FONT_SIZE
            baseline = min((box.top + box.bottom + 0.7 * size) / 2, box.top + 1.3 * size)
            right = min(box.right, box.left + 0.5 * size * len(text))
            content.glyphs.append(Glyph(f" {text} ", box.left, right, baseline, size, paint_index))
        pdfium.FPDFPage_CloseAnnot(annotation)


def _iter_marked_boxes(annotation: Any, upright: pypdfium2.PdfMatrix) -> Iterator[Box]:
    points = pdfium.FS_QUADPOINTSF()
    for index in range(pdfium.FPDFAnnot_CountAttachmentPoints(annotation)):
        pdfium.FPDFAnnot_GetAttachmentPoints(annotation, index, points)
        xs, ys = (points.x1, points.x2, points.x3, points.x4), (points.y1, points.y2, points.y3, points.y4)
        yield transform_box(upright, (min(xs), min(ys), max(xs), max(ys)))


def _read_annotation_text(annotation: Any, form: Any) -> str:
    """Return the value of a form field, or the text of a typed or inserted annotation."""
    subtype = pdfium.FPDFAnnot_GetSubtype(annotation)
    if subtype in (pdfium.FPDF_ANNOT_FREETEXT, pdfium.FPDF_ANNOT_CARET):
        return _read_string(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if subtype != pdfium.FPDF_ANNOT_WIDGET:
        return ""
    match pdfium.FPDFAnnot_GetFormFieldType(form, annotation) if form else -1:
        case pdfium.FPDF_FORMFIELD_CHECKBOX | pdfium.FPDF_FORMFIELD_RADIOBUTTON:
            return format_check_box(pdfium.FPDFAnnot_IsChecked(form, annotation))
        case pdfium.FPDF_FORMFIELD_COMBOBOX | pdfium.FPDF_FORMFIELD_LISTBOX if labels := [
            _read_string(pdfium.FPDFAnnot_GetOptionLabel, form, annotation, index)
            for index in range(pdfium.FPDFAnnot_GetOptionCount(form, annotation))
            if pdfium.FPDFAnnot_IsOptionSelected(form, annotation, index)
        ]:
            return ", ".join(labels)
        case -1:  # The catalog doesn't list the field, as after merging files.
            if state := _read_string(pdfium.FPDFAnnot_GetStringValue, annotation, b"AS"):
                return format_check_box(state != "Off")
            return _read_string(pdfium.FPDFAnnot_GetStringValue, annotation, b"V")
    return _read_string(pdfium.FPDFAnnot_GetFormFieldValue, form, annotation)


def _read_string(getter: Callable[..., int], *arguments: object) -> str:
    """Return the UTF-16 string of a PDFium `getter`, whose last parameters are a buffer and its size."""
    buffer = ctypes.create_string_buffer(getter(*arguments, None, 0))
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(pdfium.FPDF_WCHAR)), len(buffer))
    return buffer.raw[:-2].decode("utf-16-le", "replace")
