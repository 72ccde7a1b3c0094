"""Deactivate the content of a PDF page's hidden layers (optional content groups).

PDFium applies a layer's visibility when it renders, but not when it extracts text, and doesn't expose that state.
"""

import ctypes
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

_RENDER_SIZE = 300  # In pixels. Anti-aliasing leaves a trace of even the smallest text.
_MAX_NAME_LENGTH = 256


def deactivate_hidden_layers(page: pypdfium2.PdfPage) -> bool:
    """Deactivate each layer of `page` whose text and paths render as nothing. Return whether there was one."""
    objects_by_layer = _group_by_layer(page)
    if not any(objects_by_layer):
        return False
    for objects in objects_by_layer.values():
        _set_active(objects, is_active=False)
    hidden_layers = {layer for layer, objects in objects_by_layer.items() if layer and _is_hidden(page, objects)}
    for layer, objects in objects_by_layer.items():
        _set_active(objects, is_active=layer not in hidden_layers)
    return bool(hidden_layers)


def is_object_active(page_object: Any) -> bool:
    pdfium.FPDFPageObj_GetIsActive(page_object, is_active := ctypes.c_int())
    return bool(is_active.value)


def _group_by_layer(page: pypdfium2.PdfPage) -> dict[tuple[bytes, ...], list[Any]]:
    """Return the objects of `page`, except forms, by the names of the layers that enclose them."""
    objects_by_layer = defaultdict(list)
    layers: list[tuple[bytes, ...]] = [()]  # By nesting level.
    for item in page.get_objects():
        layer = (*layers[item.level], *_iter_layer_names(item.raw))
        if item.type == pdfium.FPDF_PAGEOBJ_FORM:
            layers[item.level + 1 :] = [layer]
        else:
            objects_by_layer[layer].append(item)
    return objects_by_layer


def _iter_layer_names(page_object: Any) -> Iterator[bytes]:
    for index in range(pdfium.FPDFPageObj_CountMarks(page_object)):
        mark = pdfium.FPDFPageObj_GetMark(page_object, index)
        if _read_mark_string(pdfium.FPDFPageObjMark_GetName, mark) == "OC\0".encode("utf-16-le"):
            yield _read_mark_string(pdfium.FPDFPageObjMark_GetParamStringValue, mark, b"Name")


def _read_mark_string(getter: Any, *arguments: Any) -> bytes:
    buffer, byte_count = (pdfium.FPDF_WCHAR * _MAX_NAME_LENGTH)(), ctypes.c_ulong()
    getter(*arguments, buffer, ctypes.sizeof(buffer), byte_count)
    return bytes(buffer)[: byte_count.value]


def _is_hidden(page: pypdfium2.PdfPage, objects: list[Any]) -> bool:
    """Render the text and paths among `objects` alone. Every object of `page` must be inactive."""
    painted_objects = [item for item in objects if _is_painted_vector(item)]
    if not painted_objects:  # Such as OCR text, which is invisible even in a visible layer.
        return False
    _set_active(painted_objects, is_active=True)
    scale = _RENDER_SIZE / max(page.get_size())
    with closing(page.render(scale, fill_color=(0, 0, 0, 0), draw_annots=False, may_draw_forms=False)) as bitmap:
        is_blank = not bytes(bitmap.buffer).strip(b"\0")
    _set_active(painted_objects, is_active=False)
    return is_blank


def _is_painted_vector(item: Any) -> bool:
    if item.type == pdfium.FPDF_PAGEOBJ_TEXT:
        return bool(pdfium.FPDFTextObj_GetTextRenderMode(item.raw) != pdfium.FPDF_TEXTRENDERMODE_INVISIBLE)
    return bool(item.type == pdfium.FPDF_PAGEOBJ_PATH)


def _set_active(objects: Iterable[Any], *, is_active: bool) -> None:
    for item in objects:
        pdfium.FPDFPageObj_SetIsActive(item.raw, is_active)
