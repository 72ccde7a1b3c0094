"""A dense and BM25 index in Qdrant that is derived from a SQLite database, and can always be rebuilt from it.

The database has a view `searchable (id, text, vector)`, whose rows are immutable and whose ids only increase, and a
table `retired (id)` of the rows deleted since the last sync.
"""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import qdrant_edge as qdrant
from pydantic import BaseModel, ValidationError

from fedbridge.retrieval.embedding import Vector, decode_vector
from fedbridge.retrieval.fusion import fuse_rankings
from fedbridge.retrieval.stores import IndexPoint, SparseVector, VectorStore
from fedbridge.runtime.database import Database
from fedbridge.runtime.files import write_atomically

log = logging.getLogger(__name__)

_BATCH_SIZE = 500
_VERIFIED_POINT_COUNT = 1_000  # The size of the evenly spaced sample that is compared with the database on opening.


class _SyncCursor(BaseModel):
    store: str
    last_id: int = 0


class HybridIndex:
    """Keeps a vector store in sync with a database, and searches it. Searches return row ids, best first.

    Args:
        directory: Where the sync cursor is saved. It is emptied if the cursor is missing or belongs to another store.
        database: The source of the rows.
        store_address: Identifies the store, so that a change of store triggers a rebuild.
        open_store: Opens the store, and empties it first if its argument is true.
        bm25_weight: The weight of BM25 in hybrid search, from 0 to 1. Dense search has the remainder.
    """

    def __init__(
        self,
        directory: Path,
        database: Database,
        store_address: str,
        open_store: Callable[[bool], VectorStore],
        bm25_weight: float = 0.5,
    ) -> None:
        self.bm25_weight = bm25_weight
        self._database = database
        self._cursor_path = directory / "bookmark.json"
        self._bm25 = qdrant.Bm25(qdrant.Bm25Config(language="english"))
        if (saved := self._read_cursor()) and saved.store == store_address:
            self._store, self._cursor = open_store(False), saved
            if not self._matches_database():  # For example, a Qdrant server has lost its volume.
                log.warning("the index in %s doesn't match its database, and will be rebuilt", directory)
                self._store.clear_points()
                self._save_cursor(0)
        else:
            shutil.rmtree(directory, ignore_errors=True)
            self._store, self._cursor = open_store(True), _SyncCursor(store=store_address)
            self._save_cursor(0)

    @property
    def last_id(self) -> int:
        """The id of the last row that was synced."""
        return self._cursor.last_id

    @property
    def has_pending_deletions(self) -> bool:
        """Whether rows were deleted from the database since the last sync."""
        return bool(self._database.fetch_row("SELECT 1 FROM retired LIMIT 1"))

    def sync_store(self) -> None:
        """Apply the database's deletions and new rows to the store."""
        while deleted_ids := [
            row["id"] for row in self._database.execute_sql("SELECT id FROM retired LIMIT ?", _BATCH_SIZE)
        ]:
            self._store.delete_points(deleted_ids)
            self._database.execute_sql(
                "DELETE FROM retired WHERE id IN (SELECT value FROM json_each(?))", str(deleted_ids)
            )
        query = "SELECT * FROM searchable WHERE id > ? ORDER BY id LIMIT ?"
        while rows := self._database.execute_sql(query, self._cursor.last_id, _BATCH_SIZE):
            self._store.upsert_points([self._build_point(*row) for row in rows])
            self._save_cursor(rows[-1]["id"])

    def rebuild_store(self) -> None:
        """Rebuild the store in new files, which contain no data of deleted rows."""
        self._cursor_path.unlink()  # After an interruption, the next start also rebuilds.
        self._store.clear_points()
        self._save_cursor(0)
        self.sync_store()

    def search_dense(self, vector: Vector, limit: int) -> list[int]:
        """Return the ids of the `limit` rows with the highest dot product with `vector`."""
        return self._store.search_points(vector, limit)

    def search_bm25(self, text: str, limit: int) -> list[int]:
        """Return the ids of up to `limit` rows with the highest BM25 score for `text`."""
        return self._store.search_points(_convert_sparse(self._bm25.embed_query(text)), limit)

    def search_hybrid(self, text: str, vector: Vector, limit: int) -> list[int]:
        """Return the top `limit` ids of the fused dense ranking for `vector` and BM25 ranking for `text`."""
        dense_ids, bm25_ids = self.search_dense(vector, 2 * limit), self.search_bm25(text, 2 * limit)
        return fuse_rankings([(1 - self.bm25_weight, dense_ids), (self.bm25_weight, bm25_ids)])[:limit]

    def _build_point(self, row_id: int, text: str, vector: bytes) -> IndexPoint:
        return IndexPoint(row_id, decode_vector(vector), _convert_sparse(self._bm25.embed_document(text)))

    def _matches_database(self) -> bool:
        """Return whether the store has a point for each synced row, and the right vectors for a sample of them."""
        ids = [row[0] for row in self._database.execute_sql("SELECT id FROM searchable WHERE id <= ?", self.last_id)]
        if self._store.count_points() < len(ids):
            return False
        sampled_ids = sorted(ids, reverse=True)[:: len(ids) // _VERIFIED_POINT_COUNT + 1]
        stored = {point.id: point for point in self._store.fetch_points(sampled_ids)}
        query = "SELECT * FROM searchable WHERE id IN (SELECT value FROM json_each(?))"
        expected = (self._build_point(*row) for row in self._database.execute_sql(query, str(sampled_ids)))
        return all(point.id in stored and _has_same_vectors(point, stored[point.id]) for point in expected)

    def _read_cursor(self) -> _SyncCursor | None:
        try:
            return _SyncCursor.model_validate_json(self._cursor_path.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            log.warning("%s is damaged, so its index will be rebuilt", self._cursor_path)
            return None

    def _save_cursor(self, last_id: int) -> None:
        self._cursor.last_id = last_id
        write_atomically(self._cursor_path, self._cursor.model_dump_json().encode())


def _has_same_vectors(expected: IndexPoint, stored: IndexPoint) -> bool:
    has_same_terms = set(expected.sparse.indices) == set(stored.sparse.indices)
    return has_same_terms and np.allclose(expected.dense, stored.dense, atol=1e-6)


def _convert_sparse(vector: qdrant.SparseVector) -> SparseVector:
    return SparseVector(vector.indices, vector.values)
