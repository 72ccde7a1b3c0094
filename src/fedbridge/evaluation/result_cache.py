"""A persistent cache, keyed by the digest of each result's inputs, so that a run resumes and tables share results."""

import json
from collections.abc import Callable, Iterable, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from fedbridge.protocol.wire import compute_digest
from fedbridge.runtime.database import Database

type ProgressCallback = Callable[[str, int, int], None]
"""Receives a step's description, its completed count and its total count."""

_SCHEMA = "CREATE TABLE results (key TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID"


def compute_cache_key(*parts: object) -> str:
    """Return the digest of `parts` as JSON. The field names of a dataclass or model are part of it."""
    return compute_digest(to_json(parts))


class ResultCache:
    def __init__(self, path: Path, on_progress: ProgressCallback) -> None:
        self._database = Database(path, [_SCHEMA])
        self._on_progress = on_progress

    def map_items[T](
        self,
        compute_batch: Callable[[list[T]], Iterable[Any]],
        items: Sequence[T],
        *,
        namespace: object,
        label: str = "",
        batch_size: int = 1,
    ) -> list[Any]:
        """Return the result for each of `items` as decoded JSON, computing only those that aren't cached.

        Args:
            compute_batch: Returns one JSON-serializable result for each item. None is a failure, and isn't cached.
            items: The inputs, which must be JSON-serializable.
            namespace: Everything besides the item that a result depends on.
            label: The description for progress reports. Empty for a nested step, which reports none.
            batch_size: The maximum number of items in one call of `compute_batch`.
        """
        keys = [compute_cache_key(namespace, item) for item in items]
        results = {key: self._read_result(key) for key in keys}
        pending = {key: item for key, item in zip(keys, items, strict=True) if results[key] is None}
        for index, batch in enumerate(batched(pending, batch_size, strict=False)):
            if label:
                self._on_progress(label, index * batch_size, len(pending))
            for key, result in zip(batch, compute_batch([pending[key] for key in batch]), strict=True):
                encoded = to_json(result).decode()
                results[key] = json.loads(encoded)
                if result is not None:
                    self._database.execute_sql("REPLACE INTO results VALUES (?, ?)", key, encoded)
        if pending and label:
            self._on_progress(label, len(pending), len(pending))
        return [results[key] for key in keys]

    def get_or_compute(self, compute: Callable[[], object], item: object, *, namespace: object, label: str = "") -> Any:
        """Return the cached result for the single `item`, or else call `compute`. See `map_items`."""
        (result,) = self.map_items(lambda _: [compute()], [item], namespace=namespace, label=label)
        return result

    def _read_result(self, key: str) -> Any:
        row = self._database.fetch_row("SELECT json FROM results WHERE key = ?", key)
        return json.loads(row["json"]) if row else None
