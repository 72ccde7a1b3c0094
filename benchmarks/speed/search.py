"""A node's hybrid search, from a question's text to its passages.

Embedding 100,000 chunks would take most of an hour, so each joins halves of two real ones, and has their mean vector.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fedbridge.answering.context import Corpus
from fedbridge.models import hub
from fedbridge.protocol.knowledge import DocumentChange, EmbeddedPassage, KnowledgeVersion
from fedbridge.retrieval.document_store import DocumentStore
from fedbridge.retrieval.embedding import SentenceEncoder, encode_vector
from fedbridge.retrieval.fusion import fuse_rankings
from fedbridge.retrieval.hybrid_index import HybridIndex
from fedbridge.retrieval.stores.edge import EdgeStore
from fedbridge.text.chunking import split_passages
from speed.table import Row, time_call
from speed.workload import Workload

_CHUNKS, _REAL, _QUESTIONS, _BEST = 100_000, 2_000, 200, 10


def measure_rows(workload: Workload) -> Iterator[Row]:
    encoder, count = SentenceEncoder(hub.ENCODER), workload.scale_count(_CHUNKS)
    real = [f"{d['title']}\n{text}" for d in workload.documents for text in split_passages(d["text"])][:_REAL]
    pairs = np.random.default_rng(workload.seed).integers(len(real), size=(count, 2))
    vectors = np.array(encoder.embed_texts(real))[pairs].sum(1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    texts = (f"{real[a][: len(real[a]) // 2]} {real[b][len(real[b]) // 2 :]}" for a, b in pairs)

    directory = workload.scratch / "search"
    documents = DocumentStore(directory / "knowledge.sqlite")
    changes = (
        DocumentChange(
            version=n, id=str(n), digest="-", passages=[EmbeddedPassage(text=text, vector=encode_vector(vector))]
        )
        for n, (text, vector) in enumerate(zip(texts, vectors, strict=True), start=1)
    )
    documents.apply_changes(changes, KnowledgeVersion(origin="bench", encoder=hub.ENCODER, version=count))
    store = partial(EdgeStore, directory / "index" / "shard", encoder.dimensions)
    corpus = Corpus(
        index := HybridIndex(directory / "index", documents.database, "edge", store), documents.get_passages
    )
    yield Row(f"Indexing {count:,} chunks", time_call(index.sync_store), "s")

    def search_index(question: str) -> set[int]:
        return {
            int(passage.document_id)
            for passage in corpus.search_hybrid(question, encoder.embed_texts([question])[0], _BEST)
        }

    def search_exactly(question: str) -> set[int]:
        nearest = (np.argsort(-vectors @ encoder.embed_texts([question])[0], kind="stable")[: 2 * _BEST] + 1).tolist()
        return set(fuse_rankings([(0.5, nearest), (0.5, index.search_bm25(question, 2 * _BEST))])[:_BEST])

    questions = workload.questions[:_QUESTIONS]
    yield Row(
        "Searching them, p95",
        1000 * np.percentile([time_call(search_index, q) for q in questions], 95),
        "ms",
        target=50,
    )
    recall = np.mean([len(search_index(question) & search_exactly(question)) / _BEST for question in questions])
    yield Row("Recall@10 against exact search", recall, "", target=0.95, more_is_better=True)
