"""FF-LoRA, the default strategy (paper 1)."""

from typing import override

from fedbridge.federation.adapters import Adapter, scale_adapter, sum_adapters
from fedbridge.federation.factors import Factors, stack_factors, truncate_rank
from fedbridge.federation.strategies.base import Start, Strategy, Weighted


def sum_weighted_updates(global_layer: Factors | None, updates: Weighted) -> Factors:
    """Return `global_layer` plus the weighted sum of `updates`. Stacking is exact at any ranks (paper 1, eq. 2)."""
    terms = [update.scale_by(weight) for weight, update in updates]
    return stack_factors([global_layer, *terms] if global_layer else terms)


class FFLoRA(Strategy):
    """Each hospital trains P on top of a frozen G, and the server adds the weighted sum of every P to G."""

    name = "ff-lora"

    @override
    def begin(self, shared: Adapter, own: Adapter, blank: Adapter) -> Start:
        return Start(trained=own, frozen=shared)

    @override
    def merge(self, shared: Factors | None, updates: Weighted, rank: int) -> Factors:
        # Without truncation the stack would grow each round, and expose each hospital's exact factors to the others.
        return truncate_rank(sum_weighted_updates(shared, updates), rank)

    @override
    def keep(self, trained: Adapter, weight: float) -> Adapter:
        return scale_adapter(trained, 1 - weight)

    @override
    def personal(self, shared: Adapter, own: Adapter) -> Adapter:
        return sum_adapters([shared, own])
