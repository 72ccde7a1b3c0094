"""The `VectorStore` contract. Set TEST_QDRANT_URL, and optionally TEST_QDRANT_API_KEY, to test a Qdrant server too."""

import os
import secrets
from functools import partial

import numpy as np
import pytest
from qdrant_client import QdrantClient
from support.damage import truncate_file, zero_file

from fedbridge.retrieval.embedding import encode_vector
from fedbridge.retrieval.hybrid_index import HybridIndex
from fedbridge.retrieval.stores import IndexPoint, SparseVector
from fedbridge.retrieval.stores.edge import EdgeStore
from fedbridge.retrieval.stores.server import QdrantServerStore, connect_qdrant
from fedbridge.runtime.database import Database

DIMENSIONS = 16
VECTORS = np.random.default_rng(0).normal(size=(60, DIMENSIONS)).astype(np.float32)
SCHEMA = "CREATE TABLE searchable (id INTEGER PRIMARY KEY, text, vector); CREATE TABLE retired (id)"


@pytest.fixture(params=["edge", "client's local mode", "server"])
def open_store(request, tmp_path):
    if request.param == "edge":
        yield partial(EdgeStore, tmp_path / "shard", DIMENSIONS)
        return
    if request.param == "server" and not os.environ.get("TEST_QDRANT_URL"):
        pytest.skip("TEST_QDRANT_URL is not set")
    is_remote = request.param == "server"
    client = (
        connect_qdrant(os.environ["TEST_QDRANT_URL"], os.environ.get("TEST_QDRANT_API_KEY"))
        if is_remote
        else QdrantClient(":memory:")
    )
    yield partial(QdrantServerStore, client, collection := f"test-{secrets.token_hex(4)}", DIMENSIONS)
    client.delete_collection(collection)


def make_points(term_by_id):
    return [
        IndexPoint(point_id, VECTORS[point_id], SparseVector([term], [1.0])) for point_id, term in term_by_id.items()
    ]


@pytest.fixture
def database(tmp_path):
    database = Database(tmp_path / "records", [SCHEMA])
    for point_id, text in [(1, "gout in the toe"), (2, "acne on the face"), (3, "asthma at night")]:
        database.execute_sql(
            "INSERT INTO searchable VALUES (?, ?, ?)", point_id, text, encode_vector(VECTORS[point_id])
        )
    return database


def test_dense_search_ranks_by_dot_product(open_store):
    store = open_store(True)
    store.upsert_points(make_points(dict.fromkeys(range(50), 1)))
    store.delete_points([7, 8])

    for query in VECTORS[[7, 55]]:
        assert (
            store.search_points(query, 10)
            == [point_id for point_id in np.argsort(-VECTORS[:50] @ query) if point_id not in (7, 8)][:10]
        )


def test_bm25_ranks_rare_terms_first_and_deletion_updates_idf(open_store):
    store, query = open_store(True), SparseVector([1, 2], [1.0, 1.0])
    store.upsert_points(
        make_points(dict.fromkeys(range(20), 1) | dict.fromkeys(range(20, 24), 2) | dict.fromkeys(range(24, 60), 3))
    )
    assert set(store.search_points(query, 4)) == {20, 21, 22, 23}

    store.delete_points(range(1, 20))

    assert store.search_points(query, 1) == [0]
    assert len(store.search_points(query, 50)) == 5


def test_points_persist_after_reopening_unless_fresh(open_store):
    open_store(True).upsert_points(make_points({1: 1, 2: 1}))
    open_store(False).upsert_points(make_points({2: 1, 3: 1}))

    assert open_store(False).count_points() == 3
    assert open_store(True).search_points(VECTORS[0], 5) == []


def test_query_without_indexed_terms_uses_the_dense_ranking(open_store, database, tmp_path):
    (index := HybridIndex(tmp_path / "index", database, "here", open_store)).sync_store()

    assert index.search_hybrid("the", VECTORS[2], 1) == [2]


def test_index_repopulates_a_store_that_lost_its_points(open_store, database, tmp_path):
    HybridIndex(tmp_path / "index", database, "here", open_store).sync_store()
    open_store(True)

    (index := HybridIndex(tmp_path / "index", database, "here", open_store)).sync_store()

    assert index.search_hybrid("asthma", VECTORS[3], 1) == [3]


def test_index_clears_the_store_when_the_store_address_changes(open_store, database, tmp_path):
    HybridIndex(tmp_path / "index", database, "there", partial(EdgeStore, tmp_path / "other", DIMENSIONS)).sync_store()
    open_store(True).upsert_points(make_points(dict.fromkeys(range(10, 20), 1)))

    (index := HybridIndex(tmp_path / "index", database, "here", open_store)).sync_store()

    assert set(index.search_dense(VECTORS[0], 20)) == {1, 2, 3}


@pytest.mark.parametrize("damage_file", [truncate_file, zero_file])
@pytest.mark.parametrize("pattern", ["bookmark.json", "segment.json", "chunk_0.mmap", "page_0.dat", "status.dat"])
def test_damaged_index_is_named_and_rebuilt(database, tmp_path, caplog, pattern, damage_file):
    directory = tmp_path / "index"
    open_store = partial(EdgeStore, directory / "shard", DIMENSIONS)
    HybridIndex(directory, database, "edge", open_store).sync_store()
    for path in directory.rglob(pattern):
        damage_file(path)

    (index := HybridIndex(directory, database, "edge", open_store)).sync_store()

    assert index.search_dense(VECTORS[2], 3) == list(1 + np.argsort(-VECTORS[1:4] @ VECTORS[2]))
    assert index.search_bm25("asthma", 3) == [3]
    assert str(directory) in caplog.text


def test_intact_index_is_reopened_without_a_rebuild(open_store, database, tmp_path, caplog):
    HybridIndex(tmp_path / "index", database, "here", open_store).sync_store()

    for _ in range(2):
        assert HybridIndex(tmp_path / "index", database, "here", open_store).last_id == 3
    assert "rebuilt" not in caplog.text
