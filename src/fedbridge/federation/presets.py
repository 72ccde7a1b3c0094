"""The papers' settings. A comment marks each value that a paper does not specify."""

from dataclasses import dataclass
from typing import Literal

from fedbridge.errors import InputError
from fedbridge.federation.plan import Plan
from fedbridge.federation.recipe import Recipe

DEFAULT_RANKS = (16, 8, 4)
"""The ranks that are assigned to simulated hospitals, round-robin."""


@dataclass(frozen=True)
class Preset:
    """A plan, with the models and the simulated hospitals that it runs on."""

    plan: Plan
    ranks: tuple[int, ...]
    """One rank per hospital."""
    word_weight: float = 0.5
    """The weight of BM25 in hybrid search. Dense retrieval has the remainder."""
    model: str | None = None
    encoder: str | None = None
    precision: Literal["auto", "nf4"] = "auto"
    sizes: tuple[int, ...] = ()
    """The hospitals' relative sizes in a random partition. If empty, half of the hospitals are specialised."""


DEFAULT_PRESET = Preset(plan=Plan(), ranks=(DEFAULT_RANKS * 4)[:10])
PRESETS = {
    "paper-1": Preset(
        model="huggyllama/llama-7b",
        plan=Plan(rounds=3, examples=None, recipe=Recipe(learning_rate=3e-4, batch_size=128)),
        ranks=(64, 32, 16, 16, 8, 8, 4, 4, 4, 4),  # The paper names only 64 and 16.
        word_weight=0.0,
    ),
    "paper-2": Preset(
        model="mistralai/Mistral-7B-v0.3",  # The paper names no version.
        plan=Plan(
            rounds=100,
            strategy="fedit",
            rank=16,
            per_round=6,
            quorum=2,
            examples_each=160,  # Ten local steps; the paper gives no number.
            recipe=Recipe(scale=4, learning_rate=1e-4, batch_size=16),
            final_learning_rate=5e-5,  # The paper prints the initial and final rates swapped.
            retriever=False,
        ),
        ranks=(16,) * 20,
        word_weight=0.8,
        encoder="NeuML/pubmedbert-base-embeddings",
        precision="nf4",
        sizes=(
            *(900, 926, 1052, 1064, 1136, 1250, 1319, 1328, 1448, 1524),
            *(1659, 1675, 1877, 1924, 2089, 2144, 2350, 2515, 2627, 3148),
        ),
    ),
}


def get_preset(name: str) -> Preset:
    """Return the preset called `name`, or raise `InputError`."""
    if name not in PRESETS:
        raise InputError(f"there is no preset named {name}; choose {' or '.join(PRESETS)}")
    return PRESETS[name]
