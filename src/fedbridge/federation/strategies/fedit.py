"""FedIT (paper 2)."""

from typing import override

import numpy as np

from fedbridge.federation.adapters import Adapter
from fedbridge.federation.factors import Factors
from fedbridge.federation.strategies.base import Start, Strategy, Weighted


class FedIT(Strategy):
    """Each hospital trains G directly, and the server averages A and B separately."""

    name = "fedit"
    equal_ranks = True

    @override
    def begin(self, shared: Adapter, own: Adapter, blank: Adapter) -> Start:
        return Start(trained=blank | shared)

    @override
    def merge(self, shared: Factors | None, updates: Weighted, rank: int) -> Factors:
        weights = np.array([weight for weight, _ in updates], np.float32)
        return Factors(
            b=np.average([update.b for _, update in updates], axis=0, weights=weights),
            a=np.average([update.a for _, update in updates], axis=0, weights=weights),
        )
