"""Render MathML and Office Math (OMML) on one line, as in (140-age)/72. TeX is kept as written."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

from fedbridge.ingest.formats.notation import Script, Unreadable, mark_fraction, mark_script
from fedbridge.ingest.formats.symbol_fonts import decode_symbols

type Element = Any
"""An lxml element. The library has no type information."""

_OPERAND = re.compile(r"(?:\d+(?:[.,]\d+)*|[^\W\d]+)(?:\ufdd0[^\ufdd1]*\ufdd1|\ufdd2[^\ufdd3]*\ufdd3)?|\([^()]*\)")
_MATH_ALPHANUMERIC = re.compile("[\U0001d400-\U0001d7ff]")
_INVISIBLE_OPERATORS = str.maketrans({"\u2061": " ", "\u2062": " ", "\u2063": ",", "\u2064": " "})
_MATHML_TOKENS = {"mi", "mn", "mo", "mtext", "ms"}
_MATHML_ROWS = {"math", "mrow", "mstyle", "mpadded", "mtd", "menclose"}
_MATHML_BLANKS = {"mphantom", "none", "maligngroup", "malignmark"}


def get_local_name(element: Element) -> str:
    """Return the tag of `element` without its namespace or prefix."""
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def render_tex(source: str) -> str:
    """Return the formula in the TeX `source` between dollar signs, without the preamble that journals add."""
    body = source.rpartition(r"\begin{document}")[2].partition(r"\end{document}")[0]
    formula = " ".join(re.sub(r"(?<!\\)%.*\n", " ", body).strip().strip("$").split())
    return f"${formula}$" if formula else Unreadable.EQUATION


def render_mathml(math: Element, read_token: Callable[[Element], str]) -> str:
    """Return the presentation MathML `math`. `read_token` returns the text of a token element, such as `mn`."""
    return _finish_equation(_render_mathml_element(math, read_token)) or render_tex(math.get("alttext", ""))


def render_omml(math: Element) -> str:
    """Return the OMML element `math`, with tracked changes accepted."""
    return _finish_equation(_render_omml_element(math))


def _render_mathml_element(element: Element, read_token: Callable[[Element], str]) -> str:
    tag = get_local_name(element)
    if tag in _MATHML_TOKENS:
        return read_token(element)
    if tag in _MATHML_BLANKS or "strike" in element.get("notation", ""):
        return ""
    parts = [_render_mathml_element(child, read_token) for child in element if isinstance(child.tag, str)]
    match tag, parts:
        case "mspace", _:
            return " " + "".join(parts)
        case "semantics" | "maction", [presentation, *_]:
            return presentation
        case "mfrac", [top, bottom] if re.fullmatch(r"0[a-z]*", element.get("linethickness", "")):
            return f"{top}; {bottom}"
        case "mfrac", [numerator, denominator]:
            return _format_fraction(numerator, denominator)
        case "msup" | "mover", [base, superscript]:
            return _format_scripts(base, "", superscript)
        case "msub" | "munder", [base, subscript]:
            return _format_scripts(base, subscript, "")
        case "msubsup" | "munderover", [base, subscript, superscript]:
            return _format_scripts(base, subscript, superscript)
        case "mroot", [radicand, degree]:
            return _format_root(radicand, degree)
        case "msqrt", _:
            return _format_root("".join(parts), "")
        case "mfenced", _:
            separator = element.get("separators", ",").strip()[:1]
            return str(element.get("open", "(") + separator.join(parts) + element.get("close", ")"))
        case "mtable", _:
            return "; ".join(parts)
        case "mtr" | "mlabeledtr", _:
            return " ".join(parts)
    return "".join(parts) if tag in _MATHML_ROWS else Unreadable.EQUATION


def _render_omml_element(element: Element) -> str:
    tag = get_local_name(element)
    if tag.endswith("Pr") or tag in ("del", "moveFrom") or _is_omml_removed(element):
        return ""
    if tag == "t":
        return str(element.text or "")
    if tag == "sym":
        attributes = {name.rpartition("}")[2]: value for name, value in element.items()}
        return decode_symbols(chr(int(attributes["char"], 16)), attributes.get("font", ""))
    children = [(get_local_name(child), _render_omml_element(child)) for child in element]

    def get_part(name: str, separator: str = "") -> str:
        return separator.join(text for child_name, text in children if child_name == name)

    def get_property(name: str, default: str) -> str:
        setting = element.find(f"{{*}}{tag}Pr/{{*}}{name}")
        return default if setting is None else str(next(iter(setting.values()), ""))

    base = get_part("e")
    match tag:
        case "f" if get_property("type", "") == "noBar":
            return f"{get_part('num')}; {get_part('den')}"
        case "f":
            return _format_fraction(get_part("num"), get_part("den"))
        case "sSup" | "sSub" | "sSubSup":
            return _format_scripts(base, get_part("sub"), get_part("sup"))
        case "sPre":
            return " " + _format_scripts("", get_part("sub"), get_part("sup")) + base
        case "limLow":
            return _format_scripts(base, get_part("lim"), "")
        case "limUpp":
            return _format_scripts(base, "", get_part("lim"))
        case "rad":
            return _format_root(base, get_part("deg"))
        case "d":
            return (
                get_property("begChr", "(") + get_part("e", get_property("sepChr", "|")) + get_property("endChr", ")")
            )
        case "nary":
            return f"{_format_scripts(get_property('chr', '∫'), get_part('sub'), get_part('sup'))} {base}"
        case "func":
            return f"{get_part('fName')} {_format_operand(base)}"
        case "acc":
            return _format_operand(base) + get_property("chr", "\u0302")
        case "bar":
            return _format_operand(base) + ("\u0305" if get_property("pos", "") == "top" else "\u0332")
        case "phant" if get_property("show", "1") in ("0", "off", "false"):
            return ""
        case "eqArr" | "m" | "oMathPara":
            return "; ".join(text for _, text in children if text)
        case "mr":
            return get_part("e", " ")
    return "".join(text for _, text in children)


def _is_omml_removed(element: Element) -> bool:
    """Return whether `element` is a struck, hidden or deleted run, or a deleted structure."""
    settings = [*element.iterfind("{*}rPr/*"), *element.iterfind("*/{*}ctrlPr/{*}del")]
    return any(
        get_local_name(setting) == "del"
        or (get_local_name(setting) in ("strike", "dstrike", "vanish") and not {"0", "false"} & {*setting.values()})
        for setting in settings
    ) and get_local_name(element) not in ("oMath", "oMathPara", "e", "num", "den", "sub", "sup")


def _format_operand(text: str) -> str:
    text = text.strip()
    return text if len(text) < 2 or _OPERAND.fullmatch(text) else f"({text})"


def _format_fraction(numerator: str, denominator: str) -> str:
    return mark_fraction(f"{_format_operand(numerator)}/{_format_operand(denominator)}")


def _format_scripts(base: str, subscript: str, superscript: str) -> str:
    return _format_operand(base) + mark_script(subscript, Script.SUB) + mark_script(superscript, Script.SUPER)


def _format_root(radicand: str, degree: str) -> str:
    return _format_scripts(f"({radicand})", "", f"1/{_format_operand(degree)}") if degree else f"√({radicand})"


def _finish_equation(text: str) -> str:
    text = _MATH_ALPHANUMERIC.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return " ".join(text.translate(_INVISIBLE_OPERATORS).split())
