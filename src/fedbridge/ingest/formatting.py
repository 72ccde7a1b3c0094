"""Normalize and assemble text, so that every input format yields the same representation."""

import re
import unicodedata

_LINE_BREAK = re.compile(r"\r\n?|[\v\f]")
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\xad\u200b\ufeff\ud800-\udfff]")
_TRAILING_SPACE = re.compile(r"(?<![ \t])[ \t]+$", re.MULTILINE)


def normalize_text(text: str) -> str:
    """Return `text` stripped and in NFC, with LF line breaks, no non-breaking spaces and no invisible characters."""
    text = _INVISIBLE.sub("", _LINE_BREAK.sub("\n", text)).replace("\xa0", " ").replace("\u202f", " ")
    return unicodedata.normalize("NFC", text).strip()


def normalize_paragraphs(text: str) -> str:
    """Return `normalize_text(text)` without trailing spaces or consecutive blank lines."""
    return re.sub(r"\n{3,}", "\n\n", _TRAILING_SPACE.sub("", normalize_text(text)))


def escape_unprintable(text: str) -> str:
    """Return `text` as one line that is safe in a terminal, with unprintable characters in Python's notation."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def join_nonempty(*parts: str, separator: str = "\n\n") -> str:
    """Join the non-empty `parts` with `separator`."""
    return separator.join(part for part in parts if part)


def format_section(heading: str, body: str) -> str:
    """Return `body` under an optional Markdown `heading`, or "" if `body` is empty."""
    return join_nonempty(heading and f"# {heading}", body) if body else ""


def format_iso_date(timestamp: str) -> str:
    """Return the date of a `timestamp` such as 19721201083000 as 1972-12-01, or "" if it has no full date."""
    match = re.match(r"(\d{4})(\d\d)(\d\d)", timestamp)
    return "-".join(match.groups()) if match else ""
