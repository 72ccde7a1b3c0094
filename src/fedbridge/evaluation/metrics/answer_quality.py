"""Paper 2's five metrics of answer quality, and a scorer that computes them without a judge."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from fedbridge.models.cross_encoder import CrossEncoder
from fedbridge.models.hub import ENCODER, ENTAILMENT
from fedbridge.retrieval.embedding import get_shared_encoder
from fedbridge.text.chunking import split_statements
from fedbridge.text.sentences import split_sentences
from fedbridge.text.tokenization import tokenize_content_stems, tokenize_words

METRIC_TITLES = ("Context recall", "Factual correctness", "Faithfulness", "Semantic similarity", "Answer relevancy")
ENCODER_LABEL = ENCODER.name.rpartition("/")[2]

_MIN_CLAIM_TERMS = 2  # A sentence with fewer content words, such as a list number, makes no claim.
_PREMISES_PER_CLAIM = 2


class AnswerScorer(Protocol):
    """Each metric is at most 1, or None if it couldn't be computed."""

    cache_identity: object
    """Everything about this scorer that its scores depend on."""
    model_labels: list[str]
    """The model that computes each of `METRIC_TITLES`."""
    note: str
    max_concurrency: int

    def score_context_recall(self, question: str, reference: str, contexts: Sequence[str]) -> float | None: ...
    def score_factual_correctness(self, answer: str, reference: str) -> float | None: ...
    def score_faithfulness(self, question: str, answer: str, contexts: Sequence[str]) -> float | None: ...
    def score_semantic_similarity(self, answer: str, reference: str) -> float | None: ...
    def score_answer_relevancy(self, question: str, answer: str) -> float | None: ...


class _ClaimCounts(NamedTuple):
    entailed: int
    unsupported: int

    @property
    def entailed_fraction(self) -> float | None:
        return self.entailed / sum(self) if any(self) else None


class LocalScorer:
    """An `AnswerScorer` that uses the entailment model and the sentence encoder."""

    cache_identity: object = (ENTAILMENT, ENCODER)
    model_labels = [ENTAILMENT.name.rpartition("/")[2]] * 3 + [ENCODER_LABEL] * 2
    max_concurrency = 1
    note = (
        "Scored by local models, so the figures can't be compared with ragas's. A claim is a sentence, and it holds "
        "if one of the two nearest statements entails it. Relevancy is the cosine of the answer to the question."
    )

    def __init__(self, entailment: CrossEncoder) -> None:
        self._entailment = entailment
        self._embed_text = cache(lambda text: get_shared_encoder(ENCODER).embed_texts([text])[0])

    def score_context_recall(self, question: str, reference: str, contexts: Sequence[str]) -> float | None:
        """Return the fraction of the claims in `reference` that `contexts` entail."""
        return self._count_claims(reference, contexts).entailed_fraction

    def score_factual_correctness(self, answer: str, reference: str) -> float:
        """Return the F1 of entailed claims between `answer` and `reference`, as ragas defines it."""
        true_positives, false_positives = self._count_claims(answer, split_statements(reference))
        if not true_positives:
            return 0
        false_negatives = self._count_claims(reference, split_statements(answer)).unsupported
        return 2 * true_positives / (2 * true_positives + false_positives + false_negatives)

    def score_faithfulness(self, question: str, answer: str, contexts: Sequence[str]) -> float | None:
        """Return the fraction of the claims in `answer` that `contexts` entail."""
        return self._count_claims(answer, contexts).entailed_fraction

    def score_semantic_similarity(self, answer: str, reference: str) -> float:
        """Return the cosine similarity of `answer` and `reference`."""
        return float(self._embed_text(answer) @ self._embed_text(reference))

    def score_answer_relevancy(self, question: str, answer: str) -> float:
        """Return the cosine similarity of `answer` and `question`."""
        return self.score_semantic_similarity(answer, question)

    def _count_claims(self, text: str, premises: Sequence[str]) -> _ClaimCounts:
        claims = [claim for claim in split_sentences(text) if len(tokenize_content_stems(claim)) >= _MIN_CLAIM_TERMS]
        entailed_count = sum(self._is_entailed(claim, premises) for claim in claims)
        return _ClaimCounts(entailed_count, len(claims) - entailed_count)

    def _is_entailed(self, claim: str, premises: Sequence[str]) -> bool:
        words = tokenize_words(claim)
        if any(words == tokenize_words(sentence) for premise in premises for sentence in split_sentences(premise)):
            return True
        vector = self._embed_text(claim)
        nearest = sorted(premises, key=lambda premise: -float(self._embed_text(premise) @ vector))
        return any(
            self._entailment.labels[int(np.argmax(self._entailment.compute_logits(premise, claim)))] == "entailment"
            for premise in nearest[:_PREMISES_PER_CLAIM]
        )
