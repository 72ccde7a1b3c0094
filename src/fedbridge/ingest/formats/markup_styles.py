"""Read the formatting that changes the meaning of an HTML, C-CDA or JATS element, from its tag and attributes."""

import re

from fedbridge.ingest.formats.equations import Element
from fedbridge.ingest.formats.notation import RunStyle, Script

_SCRIPTS_BY_TAG = {"sup": Script.SUPER, "sub": Script.SUB}
_STRUCK_TAGS = {"del", "s", "strike"}
_CSS_DECLARATION = re.compile(r"(?:^|;)\s*([\w-]+)\s*:([^;!]*)")
_HIDING_DECLARATIONS = {("display", "none"), ("visibility", "hidden"), ("visibility", "collapse"), ("mso-hide", "all")}
# On these, vertical-align positions a box, not a superscript.
_BOX_TAGS = {"td", "th", "tr", "table", "div", "p", "li", "img", "input", "math"}


def read_style(element: Element, tag: str, inherited_font: str) -> RunStyle:
    """Return the style of `element`, whose local name is `tag`. Only the font is inherited."""
    css = {name: value.strip() for name, value in _CSS_DECLARATION.findall(element.get("style", "").lower())}
    decoration = css.get("text-decoration", "") + css.get("text-decoration-line", "")
    font_families = css.get("font-family") or element.get("face") or inherited_font
    return RunStyle(
        font=font_families.partition(",")[0],
        script=_SCRIPTS_BY_TAG.get(tag) or (Script.BASELINE if tag in _BOX_TAGS else _read_script(css)),
        is_hidden=element.get("hidden") not in (None, "until-found")
        or not _HIDING_DECLARATIONS.isdisjoint(css.items()),
        is_struck=tag in _STRUCK_TAGS or "line-through" in decoration or element.get("revised") == "delete",
        is_underlined=tag in ("u", "underline") or (tag != "a" and "underline" in decoration),
    )


def parse_integer(attribute: str | None, default: int) -> int:
    """Return the number that `attribute` starts with, or `default`."""
    match = re.match(r"\s*(\d{1,9})", attribute) if attribute else None
    return int(match[1]) if match else default


def _read_script(css: dict[str, str]) -> Script:
    position = css.get("vertical-align") or css.get("font-variant-position") or ""
    if position == "super" or re.fullmatch(r"[1-9]\d%", position):
        return Script.SUPER
    return Script.SUB if position == "sub" or re.fullmatch(r"-[1-9]\d%", position) else Script.BASELINE
