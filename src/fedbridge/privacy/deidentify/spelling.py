"""A linear model over character n-grams, which tells an unlisted name (Oyelaran) from an unlisted drug (Tazocin)."""

import zlib
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from fedbridge.privacy.deidentify.lexicon import GENERATED_DIRECTORY

FEATURE_COUNT = 2**18
WEIGHT_SCALE = 32
"""The weights are stored as int8, multiplied by this."""
WEIGHTS_PATH = GENERATED_DIRECTORY / "spelling.npy"
_MAX_NGRAM_LENGTH = 5


def hash_ngrams(key: str) -> list[int]:
    """Return the feature indexes of the folded word `key`. The empty n-gram is the model's intercept."""
    padded = f"<{key}>".encode()
    ngrams = {padded[start : start + length] for length in range(_MAX_NGRAM_LENGTH + 1) for start in range(len(padded))}
    return [zlib.crc32(ngram) % FEATURE_COUNT for ngram in ngrams]


@lru_cache(maxsize=10_000)
def score_spelling(key: str) -> float:
    """Return the log-odds that the folded word `key` names a person or a town, and isn't English or medicine."""
    return int(_load_weights()[hash_ngrams(key)].sum()) / WEIGHT_SCALE


@cache
def _load_weights() -> NDArray[np.int8]:
    weights: NDArray[np.int8] = np.load(WEIGHTS_PATH)
    return weights
