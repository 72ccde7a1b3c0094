"""Read the text layer and the form values of a PDF.

The file's dates aren't read, because they tell when it was saved, not when its content was published.
"""

import threading
from collections.abc import Iterator
from contextlib import closing

import pypdfium2
import pypdfium2.raw as pdfium

from fedbridge.ingest import limits
from fedbridge.ingest.files import InputFile
from fedbridge.ingest.formats.notation import Unreadable
from fedbridge.ingest.formats.pdf_content import extract_content
from fedbridge.ingest.formats.pdf_geometry import PageContent
from fedbridge.ingest.formats.pdf_layers import deactivate_hidden_layers
from fedbridge.ingest.formats.pdf_layout import PdfPage, assemble_text, find_running_headers
from fedbridge.ingest.formats.pdf_lines import PdfLine, build_lines, merge_fractions
from fedbridge.ingest.formats.pdf_tables import extract_grids
from fedbridge.ingest.formats.pdf_visibility import merge_rules, remove_overprints, select_visible
from fedbridge.ingest.parse_results import ExtractedText, ParseDiagnostic, ParseError

_MAX_STAMP_CHARACTERS = 100  # The text that a scanner or a fax machine may add to a page.
_TRAILER_BYTES = 4096
_PDFIUM_LOCK = threading.Lock()  # PDFium isn't thread-safe, even across documents.


def read_file(file: InputFile) -> Iterator[ExtractedText | ParseDiagnostic]:
    """Yield a diagnostic for each page of `file` that is scanned or has text left out, and then its text.

    Raises:
        ParseError: The PDF is truncated, encrypted or too long, or has no usable text layer.
    """
    pages, diagnostics = [], []
    with _PDFIUM_LOCK, closing(_open_document(file)) as document:
        metadata_title = document.get_metadata_value("Title")
        for index in range(len(document)):
            location = f"page {index + 1}"
            with closing(document[index]) as page:
                if deactivate_hidden_layers(page):
                    diagnostics.append(ParseDiagnostic("a hidden layer was left out", location, "warning"))
                content = extract_content(page)
            lines, page_diagnostics = _read_page(content, location)
            file.on_text_extracted(sum(len(line.text) for line in lines))
            pages.append(PdfPage(lines, content.height))
            diagnostics += page_diagnostics
    text, page_offsets = assemble_text(pages)
    if not text:
        raise ParseError("the PDF has no text layer, as when it is scanned; run OCR on it first")
    if text.count(Unreadable.CHARACTER) > len(text.replace(Unreadable.CHARACTER, "?")) / 5:
        raise ParseError("the PDF's fonts have no Unicode mapping; run OCR on it first")
    yield from diagnostics
    yield ExtractedText(
        text=text,
        title=_select_title(metadata_title, text, pages),
        page_offsets=page_offsets,
        margin_text="\n".join(sorted({line.text for line in find_running_headers(pages)}, reverse=True)),
    )


def _open_document(file: InputFile) -> pypdfium2.PdfDocument:
    content = file.get_bounded_stream().read()
    if b"%%EOF" not in content[-_TRAILER_BYTES:]:  # PDFium would return the remaining pages without an error.
        raise ParseError("the PDF is corrupt or truncated; copy or export it again")
    try:
        document = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise ParseError("the PDF is encrypted; save a copy that needs no password") from None
        raise ParseError("the PDF is corrupt or truncated; copy or export it again") from None
    if len(document) > limits.MAX_PDF_PAGES:
        document.close()
        raise ParseError(f"the PDF exceeds the limit of {limits.MAX_PDF_PAGES:,} pages; split it")
    if document.get_formtype() == pdfium.FORMTYPE_XFA_FULL:
        document.close()
        raise ParseError("the PDF is a dynamic XFA form, whose pages don't hold its content; print it to a new PDF")
    document.init_forms()
    return document


def _read_page(content: PageContent, location: str) -> tuple[list[PdfLine], list[ParseDiagnostic]]:
    character_count = sum(len(glyph.text) for glyph in content.glyphs)
    image_fraction = content.image_area / (content.width * content.height)
    if character_count < _MAX_STAMP_CHARACTERS and image_fraction > (0.5 if character_count else 0):
        return [], [ParseDiagnostic("the page is scanned, or only an image; run OCR on it", location)]
    visible_glyphs = select_visible(content)
    horizontal_rules, vertical_rules = merge_rules(content.rules), merge_rules(content.rules, is_horizontal=False)
    glyphs = merge_fractions(remove_overprints(visible_glyphs), horizontal_rules)
    table_rows, glyphs = extract_grids(glyphs, horizontal_rules, vertical_rules)
    upright_glyphs = [glyph for glyph in glyphs if not glyph.is_sideways]
    omission_counts = {
        "struck-out, covered or invisible": character_count - sum(len(glyph.text) for glyph in visible_glyphs),
        "sideways": len(glyphs) - len(upright_glyphs),  # A stamp along the margin, or a chart's axis label.
    }
    return table_rows + build_lines(upright_glyphs), [
        ParseDiagnostic(f"{kind} text was left out ({count:,} characters)", location, "warning")
        for kind, count in omission_counts.items()
        if count
    ]


def _select_title(metadata_title: str, text: str, pages: list[PdfPage]) -> str:
    """Return `metadata_title` if it occurs in `text`, or else the first page's lines in the largest font.

    The metadata title is often only a file name.
    """
    metadata_title = " ".join(metadata_title.split())
    if len(metadata_title) > 3 and metadata_title.lower() in " ".join(text[:5_000].split()).lower():
        return metadata_title
    lines = sorted(next(page.lines for page in pages if page.lines), key=lambda line: line.bottom)
    max_font_size = max(line.font_size for line in lines)
    title_lines = [line for line in lines if line.font_size > max_font_size - 0.5]
    return " ".join(line.text for line in title_lines) if len(title_lines) < min(5, len(lines)) else ""
