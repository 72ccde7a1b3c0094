"""Read Rich Text Format, in which many record systems store notes, with tracked changes accepted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

from lxml import etree

from fedbridge.ingest.files import InputFile
from fedbridge.ingest.formats.equations import Element, render_omml
from fedbridge.ingest.formats.notation import (
    PICTURE,
    RunStyle,
    Script,
    Unreadable,
    find_leading_heading,
    format_check_box,
    format_run,
    mark_pictures,
    resolve_scripts,
)
from fedbridge.ingest.formats.rtf_blocks import BlockWriter
from fedbridge.ingest.formats.rtf_syntax import (
    Control,
    Group,
    find_groups,
    get_destination,
    index_controls,
    join_text,
    parse_groups,
    read_fonts,
)
from fedbridge.ingest.formats.symbol_fonts import decode_symbols
from fedbridge.ingest.formats.word_fields import render_field
from fedbridge.ingest.formatting import normalize_paragraphs
from fedbridge.ingest.parse_results import ExtractedText

_CHARACTERS_BY_CONTROL = {
    **{"line": "\n", "tab": "\t", "~": " ", "_": "-", "emspace": " ", "enspace": " ", "qmspace": " ", "bullet": "•"},
    **{"emdash": "\u2014", "endash": "\u2013", "lquote": "\u2018", "rquote": "\u2019", "nestcell": " | "},
    **{"ldblquote": "\u201c", "rdblquote": "\u201d", "page": "\n", "column": "\n"},
}
_SKIPPED_DESTINATIONS = {
    *("fonttbl", "colortbl", "stylesheet", "info", "listtable", "listoverridetable", "revtbl", "nonshppict"),
    *("nonesttables", "xe", "tc", "pn", "ftnsep", "ftnsepc", "aftnsep", "aftnsepc", "sp", "shprslt", "fldinst"),
}
_OPTIONAL_DESTINATIONS_WITH_TEXT = {"shpinst", "shppict", "ud", "do"}
_MIN_SCRIPT_OFFSET, _DEFAULT_SCRIPT_OFFSET = 4, 6  # In half-points.
_UNDEFINED_FORM_RESULT = 25


def read_file(file: InputFile) -> Iterator[ExtractedText]:
    """Yield the text of `file`, with its headers and footers as margin text."""
    if file.declared_encoding:
        root = parse_groups(file.read_text().encode(), "utf-8")
    else:
        root = parse_groups(file.get_bounded_stream().read(), file.encoding)
    renderer = _DocumentRenderer()
    text = _finish_text("\n\n".join([renderer.render_group(root, _State()), *renderer.notes]))
    margin_text = _finish_text("\n".join(renderer.margins).replace("\t", "\n"))
    yield ExtractedText(text, title=find_leading_heading(text), margin_text=margin_text)


def _finish_text(text: str) -> str:
    # RTF encodes a code point above U+FFFF as a surrogate pair, which this round trip combines.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return normalize_paragraphs(resolve_scripts(mark_pictures(text)))


@dataclass
class _State:
    """The formatting that a group inherits from its parent."""

    style: RunStyle = field(default_factory=RunStyle)
    font_number: int | None = None
    is_deleted: bool = False
    fallback_length: int = 1
    """The number of bytes after a \\u character that stand for it in readers without Unicode."""
    heading_level: int = 0
    is_in_table: bool = False


class _DocumentRenderer:
    """Renders the groups of one file, and collects its `margins` and `notes`."""

    def __init__(self) -> None:
        self.margins: list[str] = []
        self.notes: list[str] = []
        self._fonts = read_fonts([])
        self._default_font_number: int | None = None
        self._heading_levels: dict[int | None, int] = {}

    def render_group(self, group: Group, state: _State) -> str:
        """Return the text of the items in `group`, apart from the text around it."""
        writer = BlockWriter()
        self._write_items(group, replace(state, is_in_table=False, heading_level=0), writer)
        return writer.finish_text()

    def _write_items(self, group: Group, state: _State, writer: BlockWriter) -> None:
        skip_count = 0
        for is_text, items in groupby(group, lambda item: isinstance(item, bytes)):
            if is_text:  # Joined, because a multi-byte character may be split across escapes.
                content = b"".join(item for item in items if isinstance(item, bytes))[skip_count:]
                font = self._fonts.get(state.font_number, self._fonts[None])
                self._write_text(decode_symbols(font.decode_bytes(content), font.name), state, writer)
                continue
            for item in items:
                skip_count = 0
                if isinstance(item, list):
                    self._write_group(item, replace(state), writer)
                elif isinstance(item, Control):
                    self._apply_control(item, state, writer)
                    skip_count = state.fallback_length if item.name == "u" else 0

    def _write_text(self, text: str, state: _State, writer: BlockWriter) -> None:
        if not state.is_deleted:
            writer.add_text(format_run(text, state.style), state.heading_level)

    def _write_group(self, group: Group, state: _State, writer: BlockWriter) -> None:
        match destination := get_destination(group):
            case "rtf":
                self._read_header(group)
                self._write_items(group, replace(state, font_number=self._default_font_number), writer)
            case "footnote" | "annotation" if not (state.is_deleted or state.style.is_hidden):
                label = f"[{'note' if destination == 'footnote' else 'comment'} {len(self.notes) + 1}]"
                self.notes.append(f"{label} {self.render_group(group, replace(state, style=RunStyle())).strip()}")
                self._write_text(label, state, writer)
            case "field" if (text := self._render_field(group, state)) is not None:
                self._write_text(text, state, writer)
            case "mmath":
                equations = find_groups(group, "moMath")
                text = "; ".join(render_omml(self._convert_math(equation, state)) for equation in equations)
                self._write_text(text or Unreadable.EQUATION, state, writer)
            case "object":
                is_equation = any("equation" in join_text(name).lower() for name in find_groups(group, "objclass"))
                self._write_text(Unreadable.EQUATION if is_equation else Unreadable.OBJECT, state, writer)
            case "pict":
                self._write_text(PICTURE, state, writer)
            case "shptxt" | "dptxbxtext":
                self._write_text(f"\n{self.render_group(group, state)}\n", state, writer)
            case "listtext" | "pntext":
                label = self.render_group(group, state).strip()
                is_bullet = (len(label) == 1 and not label.isdigit()) or label == Unreadable.CHARACTER
                self._write_text(f"{'-' if is_bullet else label} ", state, writer)
            case "upr":  # The same content twice, without and with Unicode.
                self._write_items([*find_groups(group, "ud")], state, writer)
            case "nesttableprops":
                self._write_text("\n", state, writer)
            case _ if re.fullmatch("(?:header|footer)[lrf]?", destination):
                self.margins.append(self.render_group(group, state))
            case _ if destination in _SKIPPED_DESTINATIONS:
                pass
            case _ if group[:1] != [Control("*")] or destination in _OPTIONAL_DESTINATIONS_WITH_TEXT:
                self._write_items(group, state, writer)

    def _apply_control(self, control: Control, state: _State, writer: BlockWriter) -> None:
        name, value = control
        match name:
            case "u":
                font = self._fonts.get(state.font_number, self._fonts[None])
                code = value or 0
                self._write_text(decode_symbols(chr(code + 0x10000 if code < 0 else code), font.name), state, writer)
            case "uc":
                state.fallback_length = max(0, value or 0)
            case "f":
                state.font_number = value
            case "plain":
                state.style, state.font_number, state.is_deleted = RunStyle(), self._default_font_number, False
            case "deleted":
                state.is_deleted = value != 0
            case "pard":
                state.heading_level, state.is_in_table = 0, False
            case "intbl":
                state.is_in_table = True
            case "s":
                state.heading_level = self._heading_levels.get(value, 0)
            case "outlinelevel":
                state.heading_level = ((value or 0) + 1) % 10  # 9 is body text.
            case "par" | "sect" | "\n" | "\r":
                if not (state.is_deleted or state.style.is_hidden):
                    writer.end_paragraph(state.is_in_table)
            case _ if name in _CHARACTERS_BY_CONTROL:
                self._write_text(_CHARACTERS_BY_CONTROL[name], state, writer)
            case _:
                state.style = _apply_formatting(control, state.style)
                writer.apply_table_control(control)

    def _read_header(self, document: Group) -> None:
        self._fonts = read_fonts(document)
        self._default_font_number = index_controls(document).get("deff")
        for sheet in (item for item in document if isinstance(item, list) and get_destination(item) == "stylesheet"):
            for style in (item for item in sheet if isinstance(item, list)):
                if match := re.match(r"\s*(?:heading ([1-9])|title);", join_text(style), re.IGNORECASE):
                    self._heading_levels[index_controls(style).get("s")] = int(match[1] or 1)

    def _render_field(self, group: Group, state: _State) -> str | None:
        """Return the text of a field, or None if it is the field's stored result."""
        for form in find_groups(group, "formfield"):
            settings = index_controls(form)
            for child in form:
                settings |= index_controls(child) if isinstance(child, list) else {}
            result = settings.get("ffres", _UNDEFINED_FORM_RESULT)
            index = (settings.get("ffdefres") if result == _UNDEFINED_FORM_RESULT else result) or 0
            if settings.get("fftype") == 1:
                return format_check_box(bool(index))
            if entries := find_groups(form, "ffl"):
                return self.render_group(entries[index], state)
        instruction = "".join(self.render_group(part, _State()) for part in find_groups(group, "fldinst")[:1])
        return render_field(instruction, self._fonts.get(state.font_number, self._fonts[None]).name)

    def _convert_math(self, group: Group, state: _State) -> Element:
        """Return the OMML element for `group`. RTF's math groups have OMML's names, with the prefix "m"."""
        name = next((word[1:] for word in index_controls(group) if word.startswith("m")), "")
        if name == "r" or (not name and join_text(group)):
            element = etree.Element("t")
            element.text = self.render_group(group, state)
            return element
        element = etree.Element(name or "formatting")
        element.set("val", self.render_group([item for item in group if not isinstance(item, list)], state).strip())
        element.extend(self._convert_math(child, state) for child in group if isinstance(child, list))
        etree.strip_tags(element, "formatting")
        return element


def _apply_formatting(control: Control, style: RunStyle) -> RunStyle:
    is_on = control.value != 0
    match control.name:
        case "strike" | "striked":
            return replace(style, is_struck=is_on)
        case "v":
            return replace(style, is_hidden=is_on)
        case "ul" | "ulnone":
            return replace(style, is_underlined=is_on and control.name == "ul")
        case "super" | "sub" | "nosupersub":
            script = {"super": Script.SUPER, "sub": Script.SUB}.get(control.name) if is_on else None
            return replace(style, script=script or Script.BASELINE)
        case "up" | "dn":
            offset = _DEFAULT_SCRIPT_OFFSET if control.value is None else control.value
            script = Script.SUPER if (control.name == "up") == (offset > 0) else Script.SUB
            return replace(style, script=script if abs(offset) >= _MIN_SCRIPT_OFFSET else Script.BASELINE)
    return style
