"""A vector store on Qdrant Edge: a shard in a directory, opened by one process."""

import logging
import shutil
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import qdrant_edge as qdrant
from pydantic import TypeAdapter, ValidationError

from fedbridge.retrieval.embedding import Vector
from fedbridge.retrieval.stores import (
    BM25,
    DENSE,
    OVERFETCH_FACTOR,
    IndexPoint,
    SparseVector,
    convert_records,
    select_top_ids,
)
from fedbridge.runtime.files import write_atomically

log = logging.getLogger(__name__)

_SIZES_FILE = "sizes.json"
_SIZES_ADAPTER = TypeAdapter(dict[str, int])


def find_truncated_files(directory: Path) -> list[Path]:
    """Return the files of the shard in `directory` that are missing, or smaller than after its last update.

    Qdrant maps them into memory without checking, so reading one could give wrong vectors, or kill the process.
    """
    try:
        recorded_sizes = _SIZES_ADAPTER.validate_json((directory / _SIZES_FILE).read_bytes())
    except FileNotFoundError:
        return []
    except ValidationError:
        return [directory / _SIZES_FILE]
    sizes = _measure_files(directory)
    return [directory / name for name, size in recorded_sizes.items() if sizes.get(name, -1) < size]


class EdgeStore:
    """A `VectorStore` of `dimensions`-dimensional vectors in `directory`. It is emptied if `fresh`, or if damaged."""

    def __init__(self, directory: Path, dimensions: int, fresh: bool) -> None:
        self._lock, self._directory, self._dimensions = threading.Lock(), directory, dimensions
        if fresh or not self._load_shard():
            self._create_shard()

    def clear_points(self) -> None:
        with self._lock:
            self._shard.close()
            self._create_shard()

    def count_points(self) -> int:
        with self._lock:
            return self._shard.count(qdrant.CountRequest(exact=True))

    def fetch_points(self, ids: Sequence[int]) -> list[IndexPoint]:
        with self._lock:
            try:
                return convert_records(self._shard.retrieve(list(ids), with_payload=False, with_vector=True))
            except Exception:  # Qdrant Edge raises no more specific type for a corrupt vector.
                return []

    def upsert_points(self, points: Sequence[IndexPoint]) -> None:
        qdrant_points = [
            qdrant.Point(point.id, {DENSE: point.dense.tolist(), BM25: qdrant.SparseVector(*point.sparse)})
            for point in points
        ]
        self._apply_update(qdrant.UpdateOperation.upsert_points(qdrant_points))

    def delete_points(self, ids: Sequence[int]) -> None:
        # Zero the vectors first. Otherwise a deleted point's terms count towards IDF until the shard is reloaded.
        self.upsert_points(
            [IndexPoint(point_id, np.zeros(self._dimensions, np.float32), SparseVector([], [])) for point_id in ids]
        )
        self._apply_update(qdrant.UpdateOperation.delete_points(list(ids)))

    def search_points(self, query: Vector | SparseVector, limit: int) -> list[int]:
        if isinstance(query, SparseVector):
            nearest = qdrant.Query.Nearest(qdrant.SparseVector(*query), using=BM25)
        else:
            nearest = qdrant.Query.Nearest(query.tolist(), using=DENSE)
        with self._lock:
            results = self._shard.query(qdrant.QueryRequest(limit=OVERFETCH_FACTOR * limit, query=nearest))
        return select_top_ids(((point.score, int(point.id)) for point in results), limit)

    def _load_shard(self) -> bool:
        """Return whether an intact shard was loaded. One without recorded sizes can't be checked, so it is not."""
        if not (self._directory / _SIZES_FILE).exists():
            return False
        if not (truncated_paths := find_truncated_files(self._directory)):
            with suppress(Exception):  # Qdrant Edge raises no more specific type.
                self._shard = qdrant.EdgeShard.load(str(self._directory))
                self._record_sizes()
                return True
        log.warning("%s is damaged, so its index will be rebuilt", next(iter(truncated_paths), self._directory))
        return False

    def _record_sizes(self) -> None:
        path, content = self._directory / _SIZES_FILE, _SIZES_ADAPTER.dump_json(_measure_files(self._directory))
        if not path.exists() or path.read_bytes() != content:
            write_atomically(path, content)

    def _create_shard(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)
        self._directory.mkdir(parents=True)
        config = qdrant.EdgeConfig(
            vectors={DENSE: qdrant.EdgeVectorParams(self._dimensions, qdrant.Distance.Dot)},
            sparse_vectors={BM25: qdrant.EdgeSparseVectorParams(modifier=qdrant.Modifier.Idf)},
        )
        self._shard = qdrant.EdgeShard.create(str(self._directory), config)
        self._record_sizes()

    def _apply_update(self, operation: qdrant.UpdateOperation) -> None:
        with self._lock:
            self._shard.update(operation)
            self._shard.flush()
            self._record_sizes()


def _measure_files(directory: Path) -> dict[str, int]:
    sizes = {}
    for path in sorted(directory.rglob("[!.]*")):
        with suppress(FileNotFoundError):  # Qdrant renames its log's segments in the background.
            if path.is_file() and path.name != _SIZES_FILE:
                sizes[str(path.relative_to(directory))] = path.stat().st_size
    return sizes
