"""Render an HTML, C-CDA or JATS element as text, preserving headings, lists, tables, formulas and form values.

In intermediate text, a NUL character is a soft line break: it becomes a line break unless it is next to one.
"""

import re
from html.entities import html5

from fedbridge.ingest.formats.equations import Element, get_local_name, render_mathml, render_tex
from fedbridge.ingest.formats.markup_styles import parse_integer, read_style
from fedbridge.ingest.formats.markup_tables import render_table
from fedbridge.ingest.formats.notation import (
    Script,
    Unreadable,
    format_check_box,
    format_heading,
    format_run,
    mark_script,
    resolve_scripts,
)
from fedbridge.ingest.formats.symbol_fonts import decode_symbols
from fedbridge.ingest.formatting import normalize_paragraphs
from fedbridge.ingest.parse_results import ParseError

__all__ = ["Element", "get_local_name", "render_line", "render_text"]

_BLOCK_TAGS = {
    *("p", "div", "section", "article", "blockquote", "ul", "ol", "dl", "figure", "header", "footer", "hr", "fieldset"),
    *("paragraph", "list", "caption", "sec", "title", "abstract", "fig", "table-wrap", "boxed-text", "def-item", "fn"),
}
_LINE_TAGS = {"dt", "dd", "figcaption", "address", "legend", "summary", "disp-formula", "tr", "td", "th"}
_SKIPPED_TAGS = {"style", "head", "template", "svg", "object-id", "ref-list", "datalist"}
_GRAPHIC_TAGS = {"img", "graphic", "inline-graphic"}
_PREFERRED_FORMS = ("table", "math", "tex-math", "textual-form", "*")
_NON_DATA_INPUT_TYPES = {"hidden", "password", "submit", "reset", "button", "image", "file", "search"}


def render_text(element: Element | None) -> str:
    """Return the content of `element`, or "" for None. A heading becomes a line that starts with a "#" per level.

    Raises:
        ParseError: The content uses a custom XML entity, or has a table that expands out of proportion.
    """
    if element is None:
        return ""
    return normalize_paragraphs(resolve_scripts(_resolve_line_breaks(_render_content(element, ""))))


def render_line(element: Element | None) -> str:
    """Return `render_text(element)` on a single line."""
    return " ".join(render_text(element).split())


def _resolve_line_breaks(text: str) -> str:
    def replace_whitespace(match: re.Match[str]) -> str:
        return "\n" * (match[0].count("\n") or "\0" in match[0]) or " "

    return re.sub(r"[ \0\n]{2,}|\0", replace_whitespace, text)


def _render_content(element: Element, font: str) -> str:
    parts = [_render_characters(element.text, font)]
    item_number = parse_integer(element.get("start"), 1)
    for child in element:
        text = _render_element(child, font)
        if text and get_local_name(child) in ("li", "item", "list-item"):
            item_number = parse_integer(child.get("value"), item_number)
            is_numbered = get_local_name(element) == "ol" or element.get("list-type") == "order"
            marker = f"{item_number}." if is_numbered and child.find("{*}label") is None else "-"
            text = f"\0{marker} " + text.strip(" \n\0") + "\0"
            item_number += 1
        parts += [text, _render_characters(child.tail, font)]
    return "".join(parts)


def _render_element(element: Element, font: str) -> str:
    if not isinstance(element.tag, str):  # An entity reference, or a comment, which has no name.
        return _resolve_entity(element.name) if hasattr(element, "name") else ""
    tag = get_local_name(element)
    style = read_style(element, tag, font)
    if tag in _SKIPPED_TAGS or style.is_hidden or style.is_struck:
        return ""
    text = _render_special_element(element, tag, style.font)
    if text is None:
        text = _render_content(element, style.font)
    text = format_run(text, style)
    if level := _get_heading_level(element, tag):
        return format_heading(text.replace("\0", " "), level)
    if tag == "label":
        return f"{text} "
    if tag in _BLOCK_TAGS:
        return f"\n\n{text}\n\n"
    return f"\0{text}\0" if tag in _LINE_TAGS else text


def _render_special_element(element: Element, tag: str, font: str) -> str | None:
    """Return the text of `element`, or None if it is simply that of its content."""
    match tag:
        case "br" | "break":
            return "\n"
        case "pre":
            return f"\n\n{_render_preformatted(element, font)}\n\n"
        case "table" | "array":
            content = render_table(element, lambda part: _resolve_line_breaks(_render_element(part, font)))
            return f"\n\n{_render_characters(element.text, font)}{content}"
        case "math":
            return render_mathml(element, lambda token: _render_content(token, ""))
        case "tex-math":
            return render_tex("".join(element.itertext()))
        case "script":
            return render_tex(element.text or "") if element.get("type", "").startswith("math/tex") else ""
        case "alternatives":  # The same content in several forms.
            forms = [form for name in _PREFERRED_FORMS for form in element.iterchildren(f"{{*}}{name}")]
            return _render_element(forms[0], font) if forms else None
        case "xref" if element.get("ref-type") in ("bibr", "fn", "table-fn") and _is_after_word(element):
            return mark_script(_render_content(element, font), Script.SUPER) if not len(element) else None
        case "input" | "select" | "textarea":
            return f" {_read_form_value(element, tag)} "
    return _render_graphic(element) if tag in _GRAPHIC_TAGS else None


def _render_preformatted(element: Element, font: str) -> str:
    parts = [decode_symbols(element.text or "", font)]
    for child in element:
        if isinstance(child.tag, str):
            style = read_style(child, tag := get_local_name(child), font)
            parts.append("\n" if tag == "br" else format_run(_render_preformatted(child, style.font), style))
        parts.append(decode_symbols(child.tail or "", font))
    return "".join(parts)


def _render_graphic(graphic: Element) -> str:
    """Return a marker for a picture of a formula or a table, or for one inside a sentence. Figures are omitted."""
    description = graphic.get("alt") or render_line(graphic.find("{*}alt-text"))
    if next(graphic.iterancestors("{*}inline-formula", "{*}disp-formula"), None) is not None:
        return Unreadable.EQUATION
    container = next((parent for parent in graphic.iterancestors() if get_local_name(parent) != "alternatives"), None)
    if container is not None and get_local_name(container) == "table-wrap":
        return Unreadable.TABLE if container.find(".//{*}table") is None else ""
    is_in_sentence = _get_preceding_text(graphic).strip() and (graphic.tail or "").strip()
    if is_in_sentence or get_local_name(graphic) == "inline-graphic":
        return f"[image: {description}]" if description else Unreadable.IMAGE
    return ""


def _read_form_value(control: Element, tag: str) -> str:
    if tag == "select":
        return ", ".join(map(render_line, control.iterfind(".//{*}option[@selected]")))
    if tag == "textarea":
        return str(control.text or "")
    input_type = control.get("type", "").lower()
    if input_type in ("checkbox", "radio"):
        return format_check_box(control.get("checked") is not None)
    return "" if input_type in _NON_DATA_INPUT_TYPES else str(control.get("value", ""))


def _get_heading_level(element: Element, tag: str) -> int:
    if re.fullmatch("h[1-6]", tag):
        return int(tag[1])
    if tag == "title" and get_local_name(element.getparent()) in ("sec", "app"):
        return sum(1 for _ in element.iterancestors("{*}sec", "{*}app"))
    return 0


def _is_after_word(element: Element) -> bool:
    """Return whether `element` directly follows a word, a number or a full stop, as a superscript citation does."""
    is_in_superscript = get_local_name(element.getparent()) == "sup"
    return not is_in_superscript and bool(re.fullmatch(r"[\w.%]", _get_preceding_text(element)[-1:]))


def _get_preceding_text(element: Element) -> str:
    previous = element.getprevious()
    return str((element.getparent().text if previous is None else previous.tail) or "")


def _render_characters(text: str | None, font: str) -> str:
    return decode_symbols(re.sub(r"\s+", " ", text), font) if text else ""


def _resolve_entity(name: str) -> str:
    """Resolve `name` as an HTML entity. No DTD is loaded, but journal DTDs define only the entities of HTML."""
    if f"{name};" not in html5:
        raise ParseError("the file uses a custom XML entity, and those are never expanded; export it without entities")
    return html5[f"{name};"]
