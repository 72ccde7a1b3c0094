"""Render the fields of Word and RTF files whose instruction, rather than a stored result, defines their text."""

import re

from fedbridge.ingest.formats.notation import Unreadable
from fedbridge.ingest.formats.symbol_fonts import PRIVATE_USE_OFFSET, decode_symbols, is_symbol_font

_SYMBOL_FIELD = re.compile(r'SYMBOL\s+(0x[\da-f]{1,4}|\d{1,5})(?:.*?\\f\s*(?:"([^"]*)"|(\S+)))?', re.IGNORECASE)


def render_field(instruction: str, font: str) -> str | None:
    """Return the text of a field in `font` with `instruction`, or None if its stored result is its text."""
    instruction = instruction.strip()
    if match := _SYMBOL_FIELD.match(instruction):
        return decode_symbol_code(int(match[1], 16 if "x" in match[1].lower() else 10), match[2] or match[3] or font)
    return Unreadable.EQUATION if re.match(r"EQ\b", instruction, re.IGNORECASE) else None


def decode_symbol_code(code: int, font: str) -> str:
    """Return the character that `font` has at `code`."""
    return decode_symbols(chr(code | PRIVATE_USE_OFFSET if code < 0x100 and is_symbol_font(font) else code), font)
