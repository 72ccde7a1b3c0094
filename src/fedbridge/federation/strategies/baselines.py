"""The papers' baseline strategies. They run only in a simulation."""

from typing import override

from fedbridge.federation.adapters import Adapter, LayerShapes
from fedbridge.federation.factors import Factors, truncate_rank
from fedbridge.federation.strategies.base import Start, Strategy, Weighted
from fedbridge.federation.strategies.fedit import FedIT
from fedbridge.federation.strategies.ff_lora import FFLoRA, sum_weighted_updates


class FFLoRAProduct(FFLoRA):
    """FF-LoRA as printed in paper 1, eq. 4: G is fixed after the first round, and a personal model is G @ P."""

    name = "ff-lora-product"
    baseline = True

    @override
    def objection(self, shapes: LayerShapes) -> str:
        non_square = {layer.rpartition(".")[2] for layer, (rows, columns) in shapes.items() if rows != columns}
        if not non_square:
            return ""
        targets = ", ".join(sorted(non_square))
        return f"a product needs square layers, unlike this model's {targets}; try the targets q_proj, o_proj"

    @override
    def begin(self, shared: Adapter, own: Adapter, blank: Adapter) -> Start:
        return Start(trained=own, through=shared)

    @override
    def merge(self, shared: Factors | None, updates: Weighted, rank: int) -> Factors:
        return shared or super().merge(shared, updates, rank)

    @override
    def keep(self, trained: Adapter, weight: float) -> Adapter:
        return trained

    @override
    def personal(self, shared: Adapter, own: Adapter) -> Adapter:
        return {layer: shared[layer] @ factors for layer, factors in own.items()}


class FLoRA(Strategy):
    """Each round's new LoRAs are stacked into G. G represents the merged weights, so it is never approximated."""

    name = "flora"
    baseline = True

    @override
    def begin(self, shared: Adapter, own: Adapter, blank: Adapter) -> Start:
        return Start(frozen=shared)

    @override
    def merge(self, shared: Factors | None, updates: Weighted, rank: int) -> Factors:
        total = sum_weighted_updates(shared, updates)
        full_rank = min(total.shape)
        return truncate_rank(total, full_rank) if total.rank > full_rank else total


class LocalOnly(Strategy):
    """Each hospital trains only P, and nothing is merged."""

    name = "alone"
    baseline = True

    @override
    def begin(self, shared: Adapter, own: Adapter, blank: Adapter) -> Start:
        return Start(trained=own)

    @override
    def merge(self, shared: Factors | None, updates: Weighted, rank: int) -> None:
        return None

    @override
    def keep(self, trained: Adapter, weight: float) -> Adapter:
        return trained

    @override
    def personal(self, shared: Adapter, own: Adapter) -> Adapter:
        return own


class Centralised(FedIT):
    """One trainer has all hospitals' cases. FedIT's average of a single update is that update."""

    name = "centralised"
    equal_ranks = False
    baseline = True
    pools_cases = True
