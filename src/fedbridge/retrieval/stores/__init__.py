"""Vector stores for an index: Qdrant Edge in this process, or a Qdrant server. Neither receives any text."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from fedbridge.retrieval.embedding import Vector

DENSE, BM25 = "dense", "bm25"
OVERFETCH_FACTOR = 2
"""A store fetches this many times `limit` points, so that `select_top_ids` can break ties at the cutoff."""


class SparseVector(NamedTuple):
    """BM25 term weights, before the store applies IDF."""

    indices: list[int]
    values: list[float]


class IndexPoint(NamedTuple):
    """The two vectors of one database row."""

    id: int
    dense: Vector
    sparse: SparseVector


class VectorStore(Protocol):
    """A thread-safe collection of points."""

    def count_points(self) -> int:
        """Return the exact number of points."""

    def fetch_points(self, ids: Sequence[int]) -> list[IndexPoint]:
        """Return the stored points that have one of `ids` and both vectors, in any order."""

    def upsert_points(self, points: Sequence[IndexPoint]) -> None:
        """Insert or replace `points`, and return once the change is durable."""

    def delete_points(self, ids: Sequence[int]) -> None:
        """Delete the points with `ids`, and return once the change is durable. Their bytes may remain on disk."""

    def clear_points(self) -> None:
        """Delete every point, and the files that stored them."""

    def search_points(self, query: Vector | SparseVector, limit: int) -> list[int]:
        """Return the ids of up to `limit` points with the highest score for `query`, best first."""


def convert_records(records: Iterable[Any]) -> list[IndexPoint]:
    """Return the points of the `records` that have both vectors. Qdrant's two clients give them the same attributes."""
    return [
        IndexPoint(
            int(record.id), np.array(record.vector[DENSE], np.float32), SparseVector(sparse.indices, sparse.values)
        )
        for record in records
        if DENSE in (record.vector or {}) and (sparse := record.vector.get(BM25)) is not None
    ]


def select_top_ids(scored_ids: Iterable[tuple[float, int]], limit: int) -> list[int]:
    """Return the top `limit` ids of the (score, id) pairs `scored_ids`, with ties broken by id.

    Qdrant's order of equal scores is nondeterministic, so one question could otherwise get two answers.
    """
    return [point_id for _, point_id in sorted(scored_ids, key=lambda pair: (-round(pair[0], 5), pair[1]))[:limit]]
