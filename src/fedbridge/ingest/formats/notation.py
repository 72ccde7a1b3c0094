"""The plain-text notation that document readers share: headings, superscripts, check boxes and unreadable content.

Readers delimit scripts and fractions with `mark_script` and `mark_fraction`, and call `resolve_scripts` on the joined
text, because the notation depends on the adjacent characters.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, StrEnum

from fedbridge.ingest.parse_results import ParseDiagnostic


class Unreadable(StrEnum):
    """The marker that replaces content which has no faithful text form."""

    CHARACTER = "[unreadable character]"
    EQUATION = "[unreadable equation]"
    IMAGE = "[unreadable image]"
    OBJECT = "[unreadable object]"
    OVERLAP = "[unreadable overlap]"
    TABLE = "[unreadable table]"


class Script(Enum):
    """A vertical position. The value holds its two delimiters, which are Unicode noncharacters."""

    BASELINE = ("", "")
    SUPER = ("\ufdd0", "\ufdd1")
    SUB = ("\ufdd2", "\ufdd3")


@dataclass(frozen=True)
class RunStyle:
    """The formatting that changes the meaning of a run of text."""

    font: str = ""
    script: Script = Script.BASELINE
    is_hidden: bool = False
    is_struck: bool = False
    is_underlined: bool = False


PICTURE = "\ufffc"
"""Stands for a picture until `mark_pictures` is applied."""

_PICTURE_IN_SENTENCE = re.compile(rf"(?<=[^\s{PICTURE}])( ?){PICTURE}+(?= ?[^\s{PICTURE}])")
_MAX_HEADING_LEVEL = 6
_UNDERLINED_SIGNS = {"<": "≤", ">": "≥", "+": "±"}
_DELIMITER = re.compile("[\ufdd0-\ufdd5]")
_INNERMOST_FRACTION = re.compile("\ufdd4([^\ufdd4\ufdd5]*)\ufdd5")
_ADJACENT_DELIMITERS = re.compile("\ufdd1\ufdd0|\ufdd3\ufdd2")
_INNERMOST_SCRIPT = re.compile("([\ufdd0\ufdd2])([^\ufdd0-\ufdd3]*)[\ufdd1\ufdd3]")
_SCRIPT_FRACTION = re.compile(r"\ufdd0(\d+)\ufdd1[/\u2044]\ufdd2(\d+)\ufdd3")
_SIMPLE_SCRIPT = re.compile(r"[-+\u2212\u2013]?[^\W_]+(?:[.,\u2013][^\W_]+)*[-+\u2212]?")
_ORDINAL_SUFFIXES = ("st", "nd", "rd", "th")


def format_heading(text: str, level: int) -> str:
    """Return `text` as a Markdown heading of `level` between blank lines, or "" if it is blank."""
    return f"\n\n{'#' * min(level, _MAX_HEADING_LEVEL)} {' '.join(text.split())}\n\n" if text.strip() else ""


def find_leading_heading(text: str) -> str:
    """Return the heading that `text` starts with, or ""."""
    match = re.match(r"#+ (.*)", text)
    return match[1] if match else ""


def format_check_box(is_checked: bool) -> str:
    """Return the notation of a check box or a radio button."""
    return "[x]" if is_checked else "[ ]"


def format_run(text: str, style: RunStyle) -> str:
    """Return `text` with the meaning that `style` gives it. Hidden and struck text is omitted."""
    if style.is_hidden or style.is_struck:
        return ""
    if style.is_underlined and (sign := text.strip()) in _UNDERLINED_SIGNS:
        text = text.replace(sign, _UNDERLINED_SIGNS[sign])
    return mark_script(text, style.script)


def mark_pictures(text: str) -> str:
    """Mark each `PICTURE` inside a sentence, where it may be a sign or a formula, and omit the others."""
    return _PICTURE_IN_SENTENCE.sub(rf"\1{Unreadable.IMAGE}", text).replace(PICTURE, "")


def mark_script(text: str, script: Script) -> str:
    """Return `text` between the delimiters of `script`."""
    opening, closing = script.value
    return opening + text + closing if text.strip() else text


def mark_fraction(text: str) -> str:
    """Return the fraction `text`, such as "1/2", between delimiters."""
    return f"\ufdd4{text}\ufdd5"


def resolve_scripts(text: str) -> str:
    """Replace the delimiters of scripts and fractions with plain notation, as in 10^9, e^(-kt/2), HbA1c and 1 1/2."""
    text = _SCRIPT_FRACTION.sub(mark_fraction(r"\1/\2"), _ADJACENT_DELIMITERS.sub("", text))
    for pattern, format_match in ((_INNERMOST_FRACTION, _format_fraction), (_INNERMOST_SCRIPT, _format_script)):
        replacement_count = 1
        while replacement_count:
            text, replacement_count = pattern.subn(format_match, text)
    return _DELIMITER.sub("", text)


def report_unreadable(text: str, location: str = "") -> Iterator[ParseDiagnostic]:
    """Yield a warning at `location` for each kind of `Unreadable` marker in `text`."""
    for marker in Unreadable:
        if count := text.count(marker):
            cause = f"content with no text form is marked {marker} ({count:,} in all); retype it as text if it matters"
            yield ParseDiagnostic(cause, location, "warning")


def _format_fraction(match: re.Match[str]) -> str:
    """Keep a fraction apart from its neighbours, so that 1 and 1/2 don't become 11/2."""
    previous, following = match.string[match.start() - 1 : match.start()], match.string[match.end() : match.end() + 1]
    if previous in ("/", "÷") or following.isdigit() or following in ("\ufdd4", "("):
        return f"({match[1]})"
    return " " * previous.isalnum() + match[1] + " " * following.isalpha()


def _format_script(match: re.Match[str]) -> str:
    raw_content, content = match[2], match[2].strip()
    leading, _, trailing = raw_content.partition(content) if content else (raw_content, "", "")
    previous = leading or match.string[match.start() - 1 : match.start()]
    following = trailing or match.string[match.end() : match.end() + 1]
    is_superscript = match[1] == Script.SUPER.value[0]
    if not any(map(str.isalnum, content)) or (content[0], content[-1]) == ("[", "]"):  # Na+, a dagger or a citation.
        return raw_content
    if is_superscript and previous.isdigit() and content in _ORDINAL_SUFFIXES:
        return raw_content
    if (
        not is_superscript and (previous.isalpha() or previous == " ") and not following.isdigit()
    ):  # B12 and CO2 stay searchable.
        return raw_content
    is_parenthesized = re.fullmatch(r"\([^()]*\)", content)
    if not is_parenthesized and (following.isalnum() or not _SIMPLE_SCRIPT.fullmatch(content)):
        content = f"({content})"
    return f"{leading}{'^' if is_superscript else '_'}{content}{trailing}"
