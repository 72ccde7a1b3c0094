"""Score how strongly a text indicates an emergency, from its embedding and its lexical features."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fedbridge.retrieval.embedding import SentenceEncoder
from fedbridge.text.negation import EMBEDDING_NEGATION, remove_negated_spans
from fedbridge.triage.features import extract_character_ngrams, extract_cues, extract_word_ngrams, tokenize_message
from fedbridge.triage.segmentation import split_message_passages, split_message_sentences

FloatArray = NDArray[np.float32]

WEIGHTS_PATH = Path(__file__).with_name("weights.npz")
BUCKET_COUNT = 2**16
# A sentence lacks context, and a long message has many, so a single sentence must score this much higher.
SENTENCE_MARGIN = 0.2

# (extractor, share of the squared norm). A group's index seeds its hash, so the order is part of the weights.
_FEATURE_GROUPS = ((extract_word_ngrams, 0.5), (extract_character_ngrams, 0.25), (extract_cues, 0.1))
_WORD = re.compile(r"[A-Za-z]{2}")


@dataclass(frozen=True)
class EmergencyClassifier:
    """A support vector machine with a quadratic kernel, in primal form so that it stores no support vectors."""

    quadratic: FloatArray  # (dimensions, dimensions), upper triangular
    linear: FloatArray  # (dimensions,)
    lexical: FloatArray  # (BUCKET_COUNT,)
    bias: float  # Includes the threshold: a score of 0 or more is an emergency.
    fingerprint: str  # Of the examples, features and hyperparameters.

    def score_texts(self, texts: Sequence[str], vectors: FloatArray) -> FloatArray:
        """Return the score of each of `texts`, whose embeddings from `embed_affirmed` are the rows of `vectors`."""
        dense_scores = ((vectors @ self.quadratic + self.linear) * vectors).sum(axis=1)
        lexical_scores = [
            sum(self.lexical[bucket] * value for bucket, value in hash_features(text).items()) for text in texts
        ]
        return np.asarray(dense_scores + lexical_scores + self.bias, np.float32)

    def save_weights(self, path: Path) -> None:
        """Write the weights to the .npz file `path`, with the two large arrays as float16."""
        np.savez_compressed(
            path,
            quadratic=self.quadratic.astype(np.float16),
            linear=self.linear,
            lexical=self.lexical.astype(np.float16),
            bias=self.bias,
            fingerprint=self.fingerprint,
        )

    @classmethod
    def load_weights(cls, path: Path) -> Self:
        """Read the classifier that `save_weights` wrote to `path`."""
        with np.load(path) as saved:
            quadratic, linear, lexical = (saved[name].astype(np.float32) for name in ("quadratic", "linear", "lexical"))
            return cls(quadratic, linear, lexical, float(saved["bias"]), str(saved["fingerprint"]))


def get_segment_margins(text: str) -> dict[str, float]:
    """Return the segments of `text` to score, each with the margin that its score must reach.

    A message is an emergency if any one segment reaches its margin.
    """
    sentences = split_message_sentences(text)
    # In "no fever, but I can barely breathe", the first clause must not outweigh the second.
    contrast_clauses = [clause for sentence in sentences if len(clause := sentence.partition(" but ")[2]) >= 20]
    margins = dict.fromkeys(sentences + contrast_clauses, SENTENCE_MARGIN) | dict.fromkeys(
        split_message_passages(text), 0.0
    )
    return {segment: margin for segment, margin in margins.items() if _WORD.search(segment)}


def embed_affirmed(encoder: SentenceEncoder, texts: Sequence[str]) -> FloatArray:
    """Embed `texts` without their negated spans, because `encoder` places "no chest pain" close to "chest pain".

    `hash_features` still receives the full text.
    """
    return np.array(encoder.embed_texts([remove_negated_spans(text, EMBEDDING_NEGATION) for text in texts]))


def hash_features(text: str) -> dict[int, float]:
    """Return the lexical features of `text` as {bucket: value}. Each group has a fixed share of the squared norm."""
    tokens = tokenize_message(text)
    vector: dict[int, float] = {}
    for seed, (extract, share) in enumerate(_FEATURE_GROUPS):
        features = extract(tokens)
        for feature in features:
            bucket = zlib.crc32(feature.encode(), seed) % BUCKET_COUNT
            vector[bucket] = vector.get(bucket, 0) + (share / len(features)) ** 0.5
    return vector
