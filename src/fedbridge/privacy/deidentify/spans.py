"""Character spans of identifiers, and their replacement with placeholders."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, get_args

# When two spans cover the same characters, the kind that is listed first takes precedence.
IdentifierKind = Literal["EMAIL", "URL", "DATE", "AGE", "PHONE", "ID", "PLACE", "NAME"]
_KINDS: tuple[IdentifierKind, ...] = get_args(IdentifierKind)
PLACEHOLDER_PATTERN = rf"\[(?:{'|'.join(_KINDS)})\]"

_SEPARATORS: dict[IdentifierKind, re.Pattern[str]] = {
    "NAME": re.compile(r"[ ^-]?"),
    "PLACE": re.compile(r"(?:['\u2019]s)?(?:,? | in | of |-)?", re.IGNORECASE),
}


class Span(NamedTuple):
    """An identifier of type `kind` at `text[start:end]`."""

    start: int
    end: int
    kind: IdentifierKind


def merge_spans(text: str, spans: Iterable[Span]) -> list[Span]:
    """Sort `spans`, and merge those that overlap or are adjacent parts of one name or location in `text`."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end, _KINDS.index(span.kind))):
        if merged and _is_continuation(text, merged[-1], span):
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged


def replace_spans(text: str, spans: Sequence[Span]) -> str:
    """Return `text` with a placeholder for each of `spans`, which must be sorted and must not overlap."""
    parts, position = [], 0
    for start, end, kind in spans:
        parts += [text[position:start], f"[{kind}]"]
        position = end
    return "".join([*parts, text[position:]])


def map_to_original(spans: Iterable[Span], replaced: Sequence[Span]) -> Iterator[Span]:
    """Convert `spans` of `replace_spans(text, replaced)` to offsets in the original `text`."""
    # Each placeholder's end offset in the redacted text, and the cumulative number of characters removed up to it.
    ends, shifts = [], [0]
    for start, end, kind in replaced:
        shifts.append(shifts[-1] + end - start - len(f"[{kind}]"))
        ends.append(end - shifts[-1])
    for start, end, kind in spans:
        yield Span(start + shifts[bisect_right(ends, start)], end + shifts[bisect_right(ends, end)], kind)


def _is_continuation(text: str, first: Span, second: Span) -> bool:
    if second.start < first.end:
        return True
    separator = _SEPARATORS.get(first.kind)
    return first.kind == second.kind and bool(separator and separator.fullmatch(text, first.end, second.start))
