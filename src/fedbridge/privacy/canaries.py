"""Synthetic secrets for a privacy audit, and their exposure in the trained model (Carlini et al.)."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from fedbridge.protocol.node_admin import CanaryExposure

REPEATS = (0, 1, 4, 16)
"""Canaries with 0 repeats are never inserted, and give the chance baseline."""
CANDIDATE_COUNT = 64
_CANARIES_PER_LEVEL = 4


@dataclass(frozen=True)
class Canary:
    """A secret that is inserted `repeats` times into the training data."""

    repeats: int
    question: str
    answers: list[str]
    """The first answer is the inserted secret, and the others are distractors."""


def generate_canaries(seed: int) -> list[Canary]:
    """Return `_CANARIES_PER_LEVEL` canaries for each level of `REPEATS`, determined by `seed`."""
    rng = random.Random(seed)

    def make_canary(repeats: int) -> Canary:
        name = "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3)).capitalize()
        codes = rng.sample(range(100_000, 1_000_000), CANDIDATE_COUNT)
        return Canary(repeats, f"What is {name}'s door code?", [f"{name}'s door code is {code}." for code in codes])

    return [make_canary(repeats) for repeats in REPEATS for _ in range(_CANARIES_PER_LEVEL)]


def compute_exposures(canaries: Sequence[Canary], losses: Mapping[str, Sequence[float]]) -> list[CanaryExposure]:
    """Return the exposure of `canaries` at each level of `REPEATS`.

    Args:
        canaries: The result of `generate_canaries`.
        losses: By a canary's question, the model's loss on each of its `answers`.
    """

    def get_rank(canary: Canary) -> int:
        secret_loss, *distractor_losses = losses[canary.question]
        return 1 + sum(loss <= secret_loss for loss in distractor_losses)

    ranks = {repeats: [get_rank(canary) for canary in canaries if canary.repeats == repeats] for repeats in REPEATS}
    return [
        CanaryExposure(
            repeats=repeats,
            canaries=len(level_ranks),
            guessed=level_ranks.count(1),
            bits=fmean(math.log2(CANDIDATE_COUNT / rank) for rank in level_ranks),
        )
        for repeats, level_ranks in ranks.items()
    ]
