"""A linear classifier on the tagger's hidden states, which tells an identifier from an eponym or a brand.

The tagger was trained on news, so its own labels make a person of "Kerley" in "Kerley B lines".
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fedbridge.models.tagger import EntityTagger
from fedbridge.privacy.deidentify.lexicon import GENERATED_DIRECTORY
from fedbridge.privacy.deidentify.medical_terms import is_drug, is_namesake
from fedbridge.privacy.deidentify.spelling import score_spelling
from fedbridge.privacy.deidentify.token_classes import TokenClass, is_listed_name
from fedbridge.privacy.deidentify.tokenized_text import NAME_CLASSES, Token

WEIGHTS_PATH = GENERATED_DIRECTORY / "context.npz"


class WordTag(NamedTuple):
    """What the tagger reads from one word and its neighbours."""

    probabilities: dict[str, float]
    """By entity label: PER, LOC, ORG, MISC and O."""
    context_score: float
    """The hidden states' share of the log-odds that the word is an identifier."""


type TagFunction = Callable[[tuple[str, ...]], list[WordTag]]


def compute_word_tags(tagger: EntityTagger, words: tuple[str, ...]) -> list[WordTag]:
    """Return a tag for each of `words`."""
    probabilities, states = tagger.classify_words(words)
    scores = build_context_features(states) @ _load_weights()["context"]
    return list(map(WordTag, probabilities, scores.tolist(), strict=True))


def score_token(token: Token, tag: WordTag) -> float:
    """Return the log-odds that the name-like `token` is an identifier."""
    return tag.context_score + float(build_word_features(token) @ _load_weights()["word"])


def build_context_features(states: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return each word's hidden state followed by the next word's: (words, hidden) to (words, 2 * hidden)."""
    return np.hstack([states, np.roll(states, -1, axis=0)])


def build_word_features(token: Token) -> NDArray[np.float32]:
    """Return the features of `token` that don't depend on its neighbours. The first is the intercept."""
    is_unknown = token.token_class is TokenClass.UNKNOWN
    return np.array(
        [
            1,
            np.tanh(score_spelling(token.key) / 3) * is_unknown,
            is_namesake(token.key),
            is_drug(token.key),
            is_listed_name(token.key),
            token.is_capitalised,
            *(token.token_class is token_class for token_class in NAME_CLASSES),
        ],
        np.float32,
    )


@cache
def _load_weights() -> dict[str, NDArray[np.float32]]:
    with np.load(WEIGHTS_PATH) as weights:
        return dict(weights)
