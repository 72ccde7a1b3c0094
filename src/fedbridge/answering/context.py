"""The corpora that an answer can cite, and the models that search them and verify it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from fedbridge.answering.question import QueryParser
from fedbridge.federation.adapters import Adapter
from fedbridge.models.cross_encoder import CrossEncoder
from fedbridge.retrieval.embedding import SentenceEncoder, Vector
from fedbridge.retrieval.hybrid_index import HybridIndex
from fedbridge.retrieval.passage import Passage
from fedbridge.text.spelling import SpellingCorrector

MIN_PATIENTS = 5
"""The minimum number of patients behind any statistic of cases that has an effect outside the hospital."""


@dataclass(frozen=True)
class Corpus:
    """An index, and a function that loads the passages for its ids."""

    index: HybridIndex
    load_passages: Callable[[Sequence[int]], list[Passage]]

    def search_hybrid(self, text: str, vector: Vector, limit: int) -> list[Passage]:
        """Return the best `limit` passages by BM25 on `text` fused with similarity to `vector`."""
        return self.load_passages(self.index.search_hybrid(text, vector, limit))

    def search_dense(self, vector: Vector, limit: int) -> list[Passage]:
        """Return the `limit` passages most similar to `vector`."""
        return self.load_passages(self.index.search_dense(vector, limit))

    def search_bm25(self, text: str, limit: int) -> list[Passage]:
        """Return the best `limit` passages by BM25 on `text`."""
        return self.load_passages(self.index.search_bm25(text, limit))


@dataclass(frozen=True)
class RetrievalContext:
    """Everything that answering needs besides the language model. `retriever` is the release's query adapter."""

    knowledge: Corpus
    cases: Corpus
    vocabulary: SpellingCorrector
    encoder: SentenceEncoder
    query_parser: QueryParser
    reranker: CrossEncoder
    entailment: CrossEncoder
    retriever: Adapter = field(default_factory=dict)

    def apply_retriever(self, layer: str, vector: Vector) -> Vector:
        """Return the query `vector` adapted by the retriever's `layer`, for ranking the knowledge base."""
        if not (factors := self.retriever.get(layer)):
            return vector
        adapted = vector + factors.b @ (factors.a @ vector)
        return np.asarray(adapted / np.linalg.norm(adapted), np.float32)
