"""Read Markdown."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

from fedbridge.ingest import limits
from fedbridge.ingest.files import InputFile
from fedbridge.ingest.formats.html import parse_html
from fedbridge.ingest.formatting import normalize_text
from fedbridge.ingest.parse_results import ExtractedText

_FRONT_MATTER = re.compile(r"---[ \t]*\n((?:(?:\w[\w-]*:|[ -] ).*\n)+)---[ \t]*\n")
_METADATA_FIELD = re.compile(r"^(title|date|url): *[\"']?(.*?)[\"']?[ \t]*$", re.MULTILINE)
# Markdown would drop the backslashes of a TeX formula, and read the asterisks in 10*3/uL or 15*weight*2 as emphasis.
_LITERAL = re.compile(r"\$\$[^$]+\$\$|\$(?!\s)[^$\n]+(?<!\s)\$(?!\d)|(?<=[^\W_]|\))\*(?=[^\W_]|\()|(?<=\d)\*\*(?=\d)")


def read_file(file: InputFile) -> Iterator[ExtractedText]:
    """Yield the text of `file`, with the title, date and URL in its front matter."""
    text = normalize_text(file.read_text(limits.MAX_TEXT_FILE_BYTES))
    front_matter = _FRONT_MATTER.match(text)
    body = text[front_matter.end() :] if front_matter else text
    parser = MarkdownIt("commonmark", {"breaks": True}).enable(["table", "strikethrough"])
    parser.inline.ruler.before("escape", "literal", _parse_literal)
    html = parser.render(body)
    metadata: dict[str, Any] = dict(_METADATA_FIELD.findall(front_matter[1] if front_matter else ""))
    yield replace(parse_html(html), **metadata)


def _parse_literal(state: StateInline, silent: bool) -> bool:
    """Consume a match of `_LITERAL` as text. This is an inline rule of markdown-it."""
    if not (match := _LITERAL.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += match[0]
    state.pos = match.end()
    return True
