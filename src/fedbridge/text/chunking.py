"""Split text into statements and passages.

A statement is a sentence together with the sentences that depend on it, such as list items or one that starts with
"However". It is the smallest unit that can be quoted without changing its meaning, so no passage ends inside one.
"""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate, groupby

from fedbridge.text.sentences import DOCUMENT_BOUNDARY

PASSAGE_CHARACTERS = 1_000
TRUNCATION_MARKER = "[\u2026]"
"""Marks where a statement that is too long for any passage was split."""

_MAX_NEIGHBOUR_CHARACTERS = 150
_MAX_STATEMENT_CHARACTERS = 2 * PASSAGE_CHARACTERS
# A chunk ends at a sentence or line if possible, else at a word. A general-purpose splitter takes minutes on
# megabytes of text without punctuation.
_CHUNK = re.compile(r".{500,1000}(?:[.!?]\s|\n)|.{1,1000}(?:\s|$)|.{1000}", re.DOTALL)
_DEPENDENT_SENTENCE = re.compile(
    r"[-•*(]|(?:However|But|Yet|Except|Unless|Only|Otherwise|Instead|Even so|Nevertheless|Then|If so|If not|Not|Or|"
    r"As a result|Therefore|Thus|For example|For instance|In contrast|The (?:latter|former)|"
    r"\w+(?: of)? (?:these|those|such|them|th(?:is|at)(?! (?:condition|disease|disorder|syndrome)))|"
    r"It|Its|They|Their|These|Those|Such|That|Others|Both|He|She|"
    r"This(?! (?:condition|disease|disorder|syndrome)))\b"
)


def split_statements(text: str) -> list[str]:
    """Return the statements of `text`, with whitespace collapsed."""
    return [" ".join(statement.split()) for statement in _split_raw_statements(text)]


def split_passages(text: str) -> list[str]:
    """Pack the statements of `text` into passages of about `PASSAGE_CHARACTERS`, and at most twice that."""
    return _pack_passages(_split_raw_statements(text))


def split_paged_passages(text: str, page_offsets: Sequence[int]) -> Iterator[tuple[int | None, str]]:
    """Yield (page number, passage) for `text`. All statements of a passage start on that page.

    Page n starts at the character `page_offsets[n - 1]`. The page number is None if `page_offsets` is empty.
    """
    raw_statements = _split_raw_statements(text)
    with_offsets = zip(accumulate(map(len, raw_statements), initial=0), raw_statements, strict=False)
    for page, group in groupby(with_offsets, lambda pair: bisect_right(page_offsets, pair[0])):
        offsets, page_statements = zip(*group, strict=True)
        position = offsets[0]
        for passage in _pack_passages(page_statements):
            # The chunks of a long statement may be on later pages.
            chunk = passage.removeprefix(TRUNCATION_MARKER).removesuffix(TRUNCATION_MARKER).strip()
            position = max(position, text.find(chunk, position))
            yield max(page, bisect_right(page_offsets, position)) or None, passage
            position += len(chunk)


def extract_excerpt(text: str, selected: Collection[str]) -> str:
    """Return the span of `text` that contains the `selected` statements, plus a short neighbour on each side."""
    raw_statements = _split_raw_statements(text)
    indexes = [index for index, statement in enumerate(split_statements(text)) if statement in selected]
    before, after = raw_statements[: indexes[0]][-1:], raw_statements[indexes[-1] + 1 :][:1]
    before, after = ([part for part in side if len(part) <= _MAX_NEIGHBOUR_CHARACTERS] for side in (before, after))
    return "".join([*before, *raw_statements[indexes[0] : indexes[-1] + 1], *after]).strip()


def _pack_passages(raw_statements: Iterable[str]) -> list[str]:
    packed = [""]
    for statement in raw_statements:
        if len(statement) > _MAX_STATEMENT_CHARACTERS:
            packed += [*_split_long_statement(statement), ""]
        elif len(packed[-1]) + len(statement.rstrip()) > PASSAGE_CHARACTERS:
            packed.append(statement)
        else:
            packed[-1] += statement
    return [passage.strip() for passage in packed if passage.strip()]


def _split_long_statement(statement: str) -> list[str]:
    """Split `statement` into marked chunks. The first needs no marker if the next starts with a list item."""
    first, *rest = [chunk.strip() for chunk in _CHUNK.findall(statement) if chunk.strip()]
    is_self_contained = not rest or rest[0].startswith(("- ", "• ", "* "))
    return [
        first if is_self_contained else f"{first} {TRUNCATION_MARKER}",
        *(f"{TRUNCATION_MARKER} {chunk}" for chunk in rest),
    ]


def _split_raw_statements(text: str) -> list[str]:
    starts = [
        0,
        *(end.end() for end in DOCUMENT_BOUNDARY.finditer(text) if not _DEPENDENT_SENTENCE.match(text, end.end())),
    ]
    statements = (text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=True))
    return [statement for statement in statements if statement.strip()]
