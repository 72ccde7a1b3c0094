"""Parse RTF into a tree of groups, and decode its text by the code page of each font."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fedbridge.ingest.formats.symbol_fonts import PRIVATE_USE_OFFSET, is_symbol_font
from fedbridge.ingest.parse_results import ParseError


class Control(NamedTuple):
    """A control word such as \\fs24, or a control symbol such as \\~."""

    name: str
    value: int | None = None


type Group = list[Control | bytes | Group]

_TOKEN = re.compile(
    rb"\\(?P<word>[a-zA-Z]+)(?P<value>-?\d{1,10})? ?|\\'(?P<hex>[0-9a-fA-F]{2})|\\(?P<literal>[\\{}])"
    rb"|\\(?P<symbol>.)|(?P<brace>[{}])|(?P<text>[^\\{}\r\n]+)|[\r\n]+",
    re.DOTALL,
)
_MAX_DEPTH = 200
_SYMBOL_CHARSET = 2
_ENCODINGS_BY_CHARSET = {
    **{77: "mac_roman", 128: "cp932", 129: "cp949", 130: "johab", 134: "gbk", 136: "cp950", 161: "cp1253"},
    **{162: "cp1254", 163: "cp1258", 177: "cp1255", 178: "cp1256", 186: "cp1257", 204: "cp1251", 222: "cp874"},
    **{238: "cp1250", 254: "cp437", 255: "cp850"},
}
_ENCODINGS_BY_CHARACTER_SET = {"mac": "mac_roman", "pc": "cp437", "pca": "cp850"}


@dataclass(frozen=True)
class Font:
    """An entry of the font table. `encoding` is None for a symbol font."""

    name: str
    encoding: str | None

    def decode_bytes(self, content: bytes) -> str:
        """Return `content` as text. A symbol font's codes become private-use characters."""
        if self.encoding is None:
            return "".join(chr(code if code <= 0x20 else PRIVATE_USE_OFFSET + code) for code in content)
        return content.decode(self.encoding, "replace")


def parse_groups(content: bytes, literal_encoding: str) -> Group:
    """Return the outermost group of `content`.

    Unescaped bytes above 127 are in the declared code page, unless they are valid in `literal_encoding`, as when a
    database has stored the RTF as text.

    Raises:
        ParseError: The groups are unbalanced or nested too deeply.
    """
    stack: list[Group] = [[]]
    offset = 0
    while match := _TOKEN.match(content, offset):
        offset, group = match.end(), stack[-1]
        if match["brace"] == b"{":
            stack.append([])
            group.append(stack[-1])
            if len(stack) > _MAX_DEPTH:
                raise ParseError(f"the RTF nests more than {_MAX_DEPTH} groups; export it again")
        elif match["brace"]:
            # Some exports close the outermost group early, or concatenate several documents.
            stack[max(1, len(stack) - 1) :] = []
        elif match["word"] == b"bin":
            offset += max(0, int(match["value"] or 0))
        elif name := match["word"] or match["symbol"]:
            group.append(Control(name.decode("latin-1"), int(match["value"]) if match["value"] else None))
        elif match["text"] and not match["text"].isascii():
            group.extend(_escape_text(match["text"], literal_encoding))
        elif match.lastgroup:
            group.append(bytes.fromhex(match["hex"].decode()) if match["hex"] else match[match.lastgroup])
    if len(stack) > 1:
        raise ParseError("the RTF is corrupt or truncated; copy or export it again")
    return stack[0]


def get_destination(group: Group) -> str:
    """Return the first control word of `group`, after an optional \\*."""
    return next((item.name for item in group[:2] if isinstance(item, Control) and item.name != "*"), "")


def iter_items(group: Group) -> Iterator[Control | bytes | Group]:
    """Yield every descendant of `group`, in document order."""
    for item in group:
        yield item
        if isinstance(item, list):
            yield from iter_items(item)


def find_groups(group: Group, destination: str) -> list[Group]:
    """Return the descendants of `group` that start with the control word `destination`."""
    return [item for item in iter_items(group) if isinstance(item, list) and get_destination(item) == destination]


def index_controls(group: Group) -> dict[str, int | None]:
    """Return the values of the control words that are children of `group`, by name."""
    return dict(item for item in group if isinstance(item, Control))


def join_text(group: Group) -> str:
    """Return the text that is a child of `group`, such as the name of a font or a style."""
    return b"".join(item for item in group if isinstance(item, bytes)).decode("cp1252", "replace")


def read_fonts(document: Group) -> dict[int | None, Font]:
    """Return the fonts of the group `document` by number. The font None has the document's code page."""
    header = index_controls(document)
    encoding = next((name for word, name in _ENCODINGS_BY_CHARACTER_SET.items() if word in header), "cp1252")
    if code_page := header.get("ansicpg"):
        encoding = "mac_roman" if code_page == 10_000 else codecs.lookup(f"cp{code_page}").name
    fonts: dict[int | None, Font] = {None: Font("", encoding)}
    for table in (item for item in document if isinstance(item, list) and get_destination(item) == "fonttbl"):
        for entry in _split_font_entries(table):
            controls, name = index_controls(entry), join_text(entry).partition(";")[0].strip()
            charset = controls.get("fcharset")
            # Writers put charset 0 on every font, whatever the document's code page.
            font_encoding = _ENCODINGS_BY_CHARSET.get(charset, encoding) if charset else encoding
            is_symbolic = is_symbol_font(name) or charset == _SYMBOL_CHARSET
            fonts[controls.get("f")] = Font(name, None if is_symbolic else font_encoding)
    return fonts


def _split_font_entries(table: Group) -> list[Group]:
    """Return the entries of a font table, each of which is either a group or a sequence that starts with \\f."""
    entries: list[Group] = []
    for item in table:
        if isinstance(item, list) and "f" in index_controls(item):
            entries.extend(_split_font_entries(item))
        elif isinstance(item, Control) and item.name == "f":
            entries.append([item])
        elif entries:
            entries[-1].append(item)
    return entries


def _escape_text(content: bytes, encoding: str) -> Group:
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        return [content]
    return [[Control("uc", 0), *(Control("u", ord(character)) for character in text)]]
