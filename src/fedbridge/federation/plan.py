"""A run's configuration, and the sampling, budgets and weights that follow from it."""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median_low
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from fedbridge.federation.reasons import Exclusion
from fedbridge.federation.recipe import Recipe

MAX_RANK = 256
MAX_WEIGHT = 0.5
_MAX_SIZE_RATIO = 5  # A hospital's reported case count is capped at this multiple of the median.

StrategyName = Annotated[str, StringConstraints(pattern=r"^[\w.-]{1,64}$")]
Rank = Annotated[int, Field(ge=1, le=MAX_RANK)]


@dataclass(frozen=True)
class Participant:
    """A hospital's state at the start of a round."""

    case_count: int = 0
    """The number of cases that it can train on."""
    rank: int = 0
    min_cases: int = 1
    """The smallest budget that its site policy accepts."""
    exclusion: Exclusion | None = None
    """Why it is absent from the round. None if it is available."""


class Plan(BaseModel):
    """The configuration of a run."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    rounds: int = Field(1, ge=1)
    strategy: StrategyName = "ff-lora"
    rank: Rank | None = Field(None, description="overrides every hospital's own rank")
    global_rank: Rank = 64
    per_round: int | None = Field(None, ge=1, description="the number of hospitals sampled to train; None: all")
    examples: int | None = Field(4096, ge=1, description="a round's budget, split by case count; None: every case")
    examples_each: int | None = Field(None, ge=1, description="every hospital's budget; overrides `examples`")
    evaluation_cases: int = Field(64, ge=1, description="the size of each hospital's fixed evaluation samples")
    quorum: int = Field(3, ge=1, description="with fewer hospitals, one could recover another's update by subtraction")
    at_once: int = Field(10, ge=1, le=1_000, description="the maximum number of concurrent tasks")
    deadline_seconds: float = Field(3600, gt=0, le=604_800, description="the timeout of one hospital's task")
    recipe: Recipe = Recipe()
    final_learning_rate: float | None = Field(None, gt=0, le=1, description="reached by cosine decay across rounds")
    retriever: bool = True
    seed: int = Field(0, description="seeds the sampling of hospitals")

    def fill_defaults(self, defaults: Self) -> Self:
        """Return this plan with every field that was not set, in its recipe too, taken from `defaults`."""
        overrides, fallback = self.model_dump(exclude_unset=True), defaults.model_dump()
        if "examples" in overrides:
            fallback["examples_each"] = None  # It would override `examples`.
        return type(self)(**fallback | overrides | {"recipe": fallback["recipe"] | overrides.get("recipe", {})})

    def get_round_recipe(self, round_index: int) -> Recipe:
        """Return the recipe with the decayed learning rate for `round_index`, which is 0 in the run's first round."""
        initial_rate = self.recipe.learning_rate
        final_rate = self.final_learning_rate or initial_rate
        decay = (1 + math.cos(math.pi * round_index / max(1, self.rounds - 1))) / 2
        return self.recipe.model_copy(update={"learning_rate": final_rate + (initial_rate - final_rate) * decay})

    def allocate_budgets(self, participants: Mapping[str, Participant], sampling_key: str) -> dict[str, int]:
        """Sample the hospitals that train, and return each one's number of examples.

        Args:
            participants: All hospitals by name. Those with an exclusion or without cases are never sampled.
            sampling_key: Seeds the sampling together with `seed`, so equal keys give equal samples.
        """
        eligible = sorted(name for name, p in participants.items() if p.case_count and not p.exclusion)
        if not eligible:
            return {}
        sample_size = min(len(eligible), self.per_round or len(eligible))
        sampled = random.Random(f"{self.seed}:{sampling_key}").sample(eligible, sample_size)
        max_size = _MAX_SIZE_RATIO * median_low(participants[name].case_count for name in eligible)
        sizes = {name: min(participants[name].case_count, max_size) for name in sorted(sampled)}
        total = sum(sizes.values())
        shares = {name: self.examples_each or round((self.examples or total) * n / total) for name, n in sizes.items()}
        return {name: min(sizes[name], max(share, participants[name].min_cases)) for name, share in shares.items()}


def compute_weights(example_counts: Mapping[str, int]) -> dict[str, float]:
    """Return each hospital's share of `example_counts`. Any excess over `MAX_WEIGHT` is spread over the others."""
    total = sum(example_counts.values())
    largest = max(example_counts, key=example_counts.__getitem__)
    if example_counts[largest] <= MAX_WEIGHT * total:
        return {name: count / total for name, count in example_counts.items()}
    remainder = total - example_counts[largest]
    return {
        name: MAX_WEIGHT if name == largest else (1 - MAX_WEIGHT) * count / remainder
        for name, count in example_counts.items()
    }
