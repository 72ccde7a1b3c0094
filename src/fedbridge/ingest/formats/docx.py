"""Read Word files, with their tables, text boxes, equations, forms, notes and comments, accepting tracked changes."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lxml import etree

from fedbridge.ingest.files import InputFile
from fedbridge.ingest.formats.docx_styles import ListNumbering, Properties, StyleSheet, get_attribute, is_enabled
from fedbridge.ingest.formats.equations import Element, get_local_name, render_omml
from fedbridge.ingest.formats.notation import (
    PICTURE,
    RunStyle,
    Unreadable,
    find_leading_heading,
    format_check_box,
    format_heading,
    format_run,
    mark_pictures,
    resolve_scripts,
)
from fedbridge.ingest.formats.symbol_fonts import decode_symbols
from fedbridge.ingest.formats.text_tables import TableCell, format_table
from fedbridge.ingest.formats.word_fields import decode_symbol_code, render_field
from fedbridge.ingest.formatting import normalize_paragraphs
from fedbridge.ingest.parse_results import ExtractedText, ParseError

_MAIN_PART = re.compile(r"word/document\d*\.xml")
_HEADER_OR_FOOTER_PART = re.compile(r"word/(?:header|footer)\d*\.xml")
_CHARACTERS_BY_TAG = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTE_KINDS = ("footnote", "endnote", "comment")


def read_file(file: InputFile) -> Iterator[ExtractedText]:
    """Yield the text of `file`, with its headers and footers as margin text."""
    with zipfile.ZipFile(file.get_bounded_stream()) as package:
        names = sorted(package.namelist())
        if not (main_part := next(filter(_MAIN_PART.fullmatch, names), None)):
            raise ParseError("the Word file has no document part; export it again")
        renderer = _DocumentRenderer(package)
        body = renderer.render_body(_parse_part(package, main_part))
        margins = [
            renderer.render_children(_parse_part(package, name), {})
            for name in filter(_HEADER_OR_FOOTER_PART.fullmatch, names)
        ]
    text = _finish_text(re.sub(r"[ \t]+", " ", body))
    yield ExtractedText(
        text, title=find_leading_heading(text), margin_text=_finish_text("".join(margins).replace("\t", "\n"))
    )


def _parse_part(package: zipfile.ZipFile, name: str) -> Element:
    """Return the root element of the part `name`, or an empty element if `package` lacks it."""
    if name not in package.namelist():
        return etree.Element("absent")
    with package.open(name) as part:
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, no_network=True)
        tree = etree.parse(part, parser)
    if tree.docinfo.doctype:
        raise ParseError("the Word file declares XML entities, and those are never expanded; export it again")
    return tree.getroot()


def _finish_text(text: str) -> str:
    """Resolve the scripts, and the NUL characters that separate list items by a line break."""
    return normalize_paragraphs(resolve_scripts(text.replace("\0\0", "\n").replace("\0", "\n\n")))


@dataclass
class _Field:
    """A field that has begun and not yet ended. Its content is omitted until its stored result starts."""

    form_value: str | None
    instruction: str = ""
    is_in_result: bool = False


class _DocumentRenderer:
    """Renders the parts of one Word file. Lists, notes and fields carry state from one paragraph to the next."""

    def __init__(self, package: zipfile.ZipFile) -> None:
        self._styles = StyleSheet(_parse_part(package, "word/styles.xml"))
        self._numbering = ListNumbering(_parse_part(package, "word/numbering.xml"))
        self._notes = {
            (kind, get_attribute(note, "id")): note
            for kind in _NOTE_KINDS
            for note in _parse_part(package, f"word/{kind}s.xml")
        }
        self._cited_notes: list[tuple[str, Element]] = []
        self._fields: list[_Field] = []

    def render_children(self, parent: Element, properties: Properties) -> str:
        """Return the content of `parent`, which is inside a paragraph with `properties`, if any."""
        # An element without children or attributes is empty. Skipping it here keeps empty paragraphs cheap.
        return "".join([self._render_element(child, properties) for child in parent if len(child) or child.keys()])

    def render_body(self, document: Element) -> str:
        """Return the text of `document`, followed by the footnotes, endnotes and comments that it cites."""
        text = self.render_children(document, {})
        if not all(field.is_in_result for field in self._fields):
            raise ParseError("the Word file has a field that never ends; open it in Word and save it again")
        notes = [f"{label} {self.render_children(note, {}).strip()}" for label, note in self._cited_notes]
        return "\n\n".join([text, *notes])

    def _render_element(self, element: Element, properties: Properties) -> str:
        match tag := get_local_name(element):
            case "p":
                return self._render_paragraph(element) if len(element) else ""
            case "r":
                style = self._styles.resolve_run(element, properties)
                return "".join([self._render_run_child(child, style) for child in element])
            case "tbl":
                return format_table([self._render_row(row) for row in _iter_rows(element)])
            case "oMath" | "oMathPara":
                return render_omml(element)
            case "del" | "moveFrom":
                return ""
            case "sdt" if is_enabled(element.find("{*}sdtPr/{*}showingPlcHdr")):  # The prompt of an empty control.
                return ""
            case "sdt" if (box := element.find("{*}sdtPr/{*}checkbox")) is not None:
                return format_check_box(is_enabled(box.find("{*}checked")))
            case "fldSimple" if (text := render_field(get_attribute(element, "instr"), "")) is not None:
                return text
            case "AlternateContent":
                return self.render_children(element[-1], properties)
            case "altChunk":  # An embedded file in another format.
                return f"\n\n{Unreadable.OBJECT}\n\n"
        return "" if tag.endswith("Pr") else self.render_children(element, properties)

    def _render_paragraph(self, paragraph: Element) -> str:
        properties = self._styles.resolve_paragraph(paragraph)
        text = mark_pictures(self.render_children(paragraph, properties))
        if any(paragraph.find(f"{{*}}pPr/{{*}}rPr/{{*}}{tag}") is not None for tag in ("del", "moveFrom")):
            return text  # The paragraph mark is deleted, so the next paragraph continues this one.
        label = self._numbering.generate_label(properties)
        if not text.strip():
            return "\n\n" if text else ""
        if level := self._styles.get_heading_level(properties):
            return format_heading(f"{label.removeprefix('-')} {text}", level)
        return f"\0{label} {text.strip()}\0" if label else f"{text.strip(' ')}\n\n"

    def _render_row(self, row: Element) -> list[TableCell]:
        cells: list[TableCell] = []
        column = int(get_attribute(row.find("{*}trPr/{*}gridBefore"), default="0"))
        for cell in _iter_unwrapped(row, "tc"):
            right = column + max(1, int(get_attribute(cell.find("{*}tcPr/{*}gridSpan"), default="1")))
            text = self.render_children(cell, {}).replace("\0", "\n").strip()
            if cells and not text and _is_merge_continuation(cell, "hMerge"):
                cells[-1] = replace(cells[-1], right=right)
            else:
                cells.append(TableCell(None if _is_merge_continuation(cell, "vMerge") else text, column, right))
            column = right
        return cells

    def _render_run_child(self, child: Element, style: RunStyle) -> str:
        tag = get_local_name(child)
        if tag in ("fldChar", "instrText"):
            return format_run(self._update_field(child, style.font), style)
        if style.is_hidden or style.is_struck or not all(field.is_in_result for field in self._fields):
            return ""
        match tag:
            case "t":
                return format_run(decode_symbols(child.text or "", style.font), style)
            case "sym":
                code = int(get_attribute(child, "char"), 16)
                return format_run(decode_symbol_code(code, get_attribute(child, "font")), style)
            case "footnoteReference" | "endnoteReference" | "commentReference":
                return self._register_note(tag.removesuffix("Reference"), get_attribute(child, "id"))
            case "object":
                is_equation = any(
                    "equation" in value.lower() for value in child.xpath(".//@ProgID | .//@*[local-name()='progId']")
                )
                return Unreadable.EQUATION if is_equation else Unreadable.OBJECT
            case "drawing" | "pict" | "AlternateContent":
                return self._render_drawing(child[-1] if tag == "AlternateContent" else child, style)
            case "ruby":
                return self.render_children(child.find("{*}rubyBase"), {})
        return _CHARACTERS_BY_TAG.get(tag, "")

    def _render_drawing(self, drawing: Element, style: RunStyle) -> str:
        if (text := drawing.find("{*}t")) is not None:  # The fallback of a character that old versions lack.
            return self._render_run_child(text, style)
        if box_text := "".join(self.render_children(box, {}) for box in _iter_unwrapped(drawing, "txbxContent")):
            return f"\n\n{box_text}"
        if any(drawing.find(f".//{{*}}{tag}") is not None for tag in ("chart", "relIds")):  # A chart or SmartArt.
            return Unreadable.OBJECT
        return PICTURE if drawing.find(".//{*}anchor") is None else ""

    def _register_note(self, kind: str, note_id: str) -> str:
        if (note := self._notes.pop((kind, note_id), None)) is None:
            return ""
        label = f"[{'comment' if kind == 'comment' else 'note'} {len(self._cited_notes) + 1}]"
        self._cited_notes.append((label, note))
        return label

    def _update_field(self, element: Element, font: str) -> str:
        """Apply a field's delimiter or instruction, and return the text that replaces the field's stored result."""
        delimiter = get_attribute(element, "fldCharType")
        if delimiter == "begin":
            self._fields.append(_Field(_read_form_value(element)))
        if delimiter == "begin" or not self._fields:
            return ""
        field = self._fields[-1]
        field.instruction += "" if delimiter else element.text or ""
        if not delimiter:
            return ""
        text = render_field(field.instruction, font) if field.form_value is None else field.form_value
        if delimiter == "separate":
            field.is_in_result = text is None
            return ""
        self._fields.pop()
        return text or ""


def _iter_unwrapped(parent: Element, tag: str) -> Iterator[Element]:
    """Yield the outermost descendants of `parent` with `tag`. Content controls may wrap rows and cells."""
    for child in parent:
        if get_local_name(child) == tag:
            yield child
        else:
            yield from _iter_unwrapped(child, tag)


def _iter_rows(table: Element) -> Iterator[Element]:
    return (row for row in _iter_unwrapped(table, "tr") if row.find("{*}trPr/{*}del") is None)


def _is_merge_continuation(cell: Element, tag: str) -> bool:
    merge = cell.find(f"{{*}}tcPr/{{*}}{tag}")
    return merge is not None and get_attribute(merge) != "restart"


def _read_form_value(field_start: Element) -> str | None:
    """Return the value of a legacy check box or drop-down list, or None for any other field."""
    if (box := field_start.find("{*}ffData/{*}checkBox")) is not None:
        state = box.find("{*}checked")
        return format_check_box(is_enabled(box.find("{*}default") if state is None else state))
    if entries := field_start.findall("{*}ffData/{*}ddList/{*}listEntry"):
        default_index = get_attribute(field_start.find(".//{*}default"), default="0")
        return get_attribute(entries[int(get_attribute(field_start.find(".//{*}result"), default=default_index))])
    return None
