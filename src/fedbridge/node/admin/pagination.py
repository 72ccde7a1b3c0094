"""Pagination of numbered entries."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Annotated

from fastapi import Query

from fedbridge.protocol.node_admin import NumberedEntry

EntryNumber = Annotated[int, Query(ge=0, lt=2**63)]
"""A query parameter that fits a SQLite integer."""

MAX_ENTRY_NUMBER = 2**62
_PAGE_SIZE = 50


def list_entries_before[E: NumberedEntry](list_entries: Callable[[int, int], list[E]], before: int) -> list[E]:
    """Return a page of the entries whose number is below `before`, newest first.

    `list_entries(after, limit)` reads a log whose entries are numbered consecutively. It reads only forwards, so the
    last entry is found by binary search.
    """
    last_number = bisect_left(range(max(0, before - 1)), True, key=lambda number: not list_entries(number, 1))
    entries = list_entries(max(0, last_number - _PAGE_SIZE), _PAGE_SIZE)
    return [entry for entry in reversed(entries) if entry.number < before]
