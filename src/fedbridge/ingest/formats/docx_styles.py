"""Resolve the styles and list numbering of a Word file."""

import re
from collections.abc import Iterator
from string import ascii_lowercase

from fedbridge.ingest.formats.equations import Element, get_local_name
from fedbridge.ingest.formats.notation import RunStyle, Script

type Properties = dict[str, Element]
"""Formatting elements, such as `w:strike`, by local name."""

_SCRIPTS_BY_ALIGNMENT = {"superscript": Script.SUPER, "subscript": Script.SUB}
_MIN_SCRIPT_OFFSET = 4  # In half-points.
_LIST_LEVEL_COUNT = 9
_ROMAN_NUMERALS = {100: "c", 90: "xc", 50: "l", 40: "xl", 10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}


def get_attribute(element: Element | None, name: str = "val", default: str = "") -> str:
    """Return the attribute `name` in the namespace of `element`, which is different in a strict file."""
    return default if element is None else str(element.get(element.tag.rpartition("}")[0] + "}" + name, default))


def is_enabled(toggle: Element | None) -> bool:
    """Return whether the on/off element `toggle` is present and on."""
    return toggle is not None and get_attribute(toggle) not in ("0", "false", "off", "none")


class StyleSheet:
    """The styles of a document, with inheritance resolved."""

    def __init__(self, styles: Element) -> None:
        self._styles = {get_attribute(style, "styleId"): style for style in styles.iterfind("{*}style")}
        self._properties: dict[tuple[str, str], Properties] = {}

    def resolve_paragraph(self, paragraph: Element) -> Properties:
        """Return the paragraph properties of `paragraph`: its style's, overridden by its own."""
        own = _index_children(paragraph.find("{*}pPr"))
        return self._resolve_style(get_attribute(own.get("pStyle")), "pPr") | own

    def resolve_run(self, run: Element, paragraph_properties: Properties) -> RunStyle:
        """Return the style of `run`, from its paragraph's style, its character style and its own properties."""
        own = _index_children(run.find("{*}rPr"))
        layers = [
            self._resolve_style(get_attribute(paragraph_properties.get("pStyle")), "rPr"),
            self._resolve_style(get_attribute(own.get("rStyle")), "rPr"),
            own,
        ]
        if not (properties := layers[0] | layers[1] | own):
            return RunStyle()
        fonts = (_get_font(layer["rFonts"]) for layer in reversed(layers) if "rFonts" in layer)
        return RunStyle(
            font=next(filter(None, fonts), ""),
            script=_get_script(properties),
            is_hidden=is_enabled(properties.get("vanish")),
            is_struck=is_enabled(properties.get("strike")) or is_enabled(properties.get("dstrike")),
            is_underlined=is_enabled(properties.get("u")),
        )

    def get_heading_level(self, properties: Properties) -> int:
        """Return the heading level of a paragraph with `properties`, or 0 for body text."""
        style_id = get_attribute(properties.get("pStyle"))
        name = get_attribute(self._styles[style_id].find("{*}name")) if style_id in self._styles else style_id
        if match := re.fullmatch(r"heading ?([1-9])|title", name, re.IGNORECASE):
            return int(match[1] or 1)
        return (int(get_attribute(properties.get("outlineLvl"), default="9")) + 1) % 10  # 9 is body text.

    def _resolve_style(self, style_id: str, tag: str) -> Properties:
        if (style_id, tag) not in self._properties:
            self._properties[style_id, tag] = {}  # Ends a cycle of basedOn references.
            if (style := self._styles.get(style_id)) is not None:
                inherited = self._resolve_style(get_attribute(style.find("{*}basedOn")), tag)
                self._properties[style_id, tag] = inherited | _index_children(style.find(f"{{*}}{tag}"))
        return self._properties[style_id, tag]


class ListNumbering:
    """Counts the items of a document's lists, so that "Day 3" or "step 4" keeps the number that Word displays."""

    def __init__(self, numbering: Element) -> None:
        self._lists = {get_attribute(item, "numId"): item for item in numbering.iterfind("{*}num")}
        self._definitions = {
            get_attribute(item, "abstractNumId"): item for item in numbering.iterfind("{*}abstractNum")
        }
        self._counters: dict[str, dict[int, int]] = {}
        self._started_levels: set[tuple[str, int]] = set()

    def generate_label(self, properties: Properties) -> str:
        """Count the paragraph with `properties`, and return its label, or "" if it isn't a list item."""
        settings = _index_children(properties.get("numPr"))
        list_id, depth = get_attribute(settings.get("numId")), int(get_attribute(settings.get("ilvl"), default="0"))
        if (instance := self._lists.get(list_id)) is None:
            return ""
        definition_id = get_attribute(instance.find("{*}abstractNumId"))
        levels = dict(self._iter_levels(instance, definition_id))
        level = levels.get(depth, {})
        if get_attribute(level.get("numFmt"), default="decimal") == "bullet" or not level:
            return "-"
        counters = self._counters.setdefault(definition_id, {})
        if "startOverride" in level and (list_id, depth) not in self._started_levels:
            counters.pop(depth, None)
        self._started_levels.add((list_id, depth))
        counters[depth] = counters.get(depth, _get_start(level) - 1) + 1
        for deeper in range(depth + 1, _LIST_LEVEL_COUNT):
            counters.pop(deeper, None)

        def format_placeholder(match: re.Match[str]) -> str:
            referenced = levels.get(index := int(match[1]) - 1, {})
            return _format_number(counters.get(index, _get_start(referenced)), get_attribute(referenced.get("numFmt")))

        return re.sub(r"%(\d)", format_placeholder, get_attribute(level.get("lvlText")))

    def _iter_levels(self, instance: Element, definition_id: str) -> Iterator[tuple[int, Properties]]:
        overrides = {get_attribute(item, "ilvl"): item for item in instance.iterfind("{*}lvlOverride")}
        definition = self._definitions.get(definition_id)
        for level in () if definition is None else definition.iterfind("{*}lvl"):
            override = _index_children(overrides.get(depth := get_attribute(level, "ilvl")))
            yield int(depth), _index_children(override.get("lvl", level)) | override


def _index_children(element: Element | None) -> Properties:
    return {} if element is None else {get_local_name(child): child for child in element}


def _get_font(fonts: Element) -> str:
    return get_attribute(fonts, "asciiTheme") or get_attribute(fonts, "ascii") or get_attribute(fonts, "hAnsi")


def _get_script(properties: Properties) -> Script:
    if script := _SCRIPTS_BY_ALIGNMENT.get(get_attribute(properties.get("vertAlign"))):
        return script
    position = get_attribute(properties.get("position"), default="0")
    offset = float(position.removesuffix("pt")) * (2 if position.endswith("pt") else 1)
    return Script.BASELINE if abs(offset) < _MIN_SCRIPT_OFFSET else Script.SUPER if offset > 0 else Script.SUB


def _get_start(level: Properties) -> int:
    return int(get_attribute(level.get("startOverride", level.get("start")), default="0"))


def _format_number(number: int, number_format: str) -> str:
    if not (0 < number < 400 and number_format.endswith(("Letter", "Roman"))):
        return str(number)
    if number_format.endswith("Letter"):
        text = ascii_lowercase[(number - 1) % 26] * ((number + 25) // 26)
    else:
        text = ""
        for value, numeral in _ROMAN_NUMERALS.items():
            count, number = divmod(number, value)
            text += numeral * count
    return text.upper() if number_format.startswith("upper") else text
