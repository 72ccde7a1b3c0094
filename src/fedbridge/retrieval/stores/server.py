"""A vector store in a collection on a Qdrant server."""

from collections.abc import Sequence

from qdrant_client import QdrantClient, models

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


def connect_qdrant(url: str, api_key: str | None) -> QdrantClient:
    """Return a client for the Qdrant server at `url`, which authenticates with `api_key` if there is one."""
    # Without port=None, the client appends 6333 to a URL that has no port.
    return QdrantClient(url, port=None, api_key=api_key, timeout=60, check_compatibility=False)


class QdrantServerStore:
    """A `VectorStore` of `dimensions`-dimensional vectors in `collection`, which is emptied first if `fresh`."""

    def __init__(self, client: QdrantClient, collection: str, dimensions: int, fresh: bool) -> None:
        self._client, self._collection, self._dimensions = client, collection, dimensions
        if fresh or not client.collection_exists(collection):
            self.clear_points()

    def clear_points(self) -> None:
        if self._client.collection_exists(self._collection):
            self._client.delete_collection(self._collection)
        self._client.create_collection(
            self._collection,
            vectors_config={DENSE: models.VectorParams(size=self._dimensions, distance=models.Distance.DOT)},
            sparse_vectors_config={BM25: models.SparseVectorParams(modifier=models.Modifier.IDF)},
        )

    def count_points(self) -> int:
        return self._client.count(self._collection, exact=True).count

    def fetch_points(self, ids: Sequence[int]) -> list[IndexPoint]:
        records = self._client.retrieve(self._collection, list(ids), with_payload=False, with_vectors=True)
        return convert_records(records)

    def upsert_points(self, points: Sequence[IndexPoint]) -> None:
        qdrant_points = [
            models.PointStruct(id=point.id, vector={DENSE: point.dense.tolist(), BM25: _convert_sparse(point.sparse)})
            for point in points
        ]
        self._client.upsert(self._collection, qdrant_points, wait=True)

    def delete_points(self, ids: Sequence[int]) -> None:
        self._client.delete(self._collection, models.PointIdsList(points=list(ids)), wait=True)

    def search_points(self, query: Vector | SparseVector, limit: int) -> list[int]:
        vector, vector_name = (
            (_convert_sparse(query), BM25) if isinstance(query, SparseVector) else (query.tolist(), DENSE)
        )
        response = self._client.query_points(
            self._collection, vector, using=vector_name, limit=OVERFETCH_FACTOR * limit, with_payload=False
        )
        return select_top_ids(((point.score, int(point.id)) for point in response.points), limit)


def _convert_sparse(vector: SparseVector) -> models.SparseVector:
    return models.SparseVector(indices=vector.indices, values=vector.values)
