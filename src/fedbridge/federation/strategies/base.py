"""The strategy interface: what each hospital trains, how the server merges it, and what the hospital keeps."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from fedbridge.federation.adapters import Adapter, LayerShapes
from fedbridge.federation.factors import Factors

Weighted = Sequence[tuple[float, Factors]]
"""One layer of each update, with its hospital's weight."""


@dataclass(frozen=True)
class Start:
    """What a hospital trains: base + frozen + trained, or with `through`, base + frozen + through @ trained."""

    trained: Adapter = field(default_factory=dict)
    """The initial trainable adapter. In a missing layer, B is zero and A is sampled from the hospital's secret seed."""
    frozen: Adapter = field(default_factory=dict)
    through: Adapter = field(default_factory=dict)
    trains_a: bool = True
    """If false, only the B factors of `trained` are optimised."""


class Strategy(ABC):
    """A federated training method.

    It must be stateless, because the server and each hospital create their own instances. An empty adapter
    represents the base model.
    """

    name: ClassVar[str]
    equal_ranks: ClassVar[bool] = False
    """Whether all hospitals must train at the same rank."""
    baseline: ClassVar[bool] = False
    """Whether it is only for comparisons in a simulation. A server rejects a baseline."""
    pools_cases: ClassVar[bool] = False
    """Whether a single simulated hospital trains on all hospitals' cases."""

    def objection(self, shapes: LayerShapes) -> str:
        """Return an error message, with the fix, if layers of `shapes` are unsupported, and otherwise ""."""
        return ""

    @abstractmethod
    def begin(self, shared: Adapter, own: Adapter, blank: Adapter) -> Start:
        """Return what a hospital trains in a round. Runs at the hospital.

        Args:
            shared: The global adapter.
            own: The hospital's local adapter, as `keep` returned it.
            blank: A newly initialised adapter that is identical at all hospitals.
        """

    @abstractmethod
    def merge(self, shared: Factors | None, updates: Weighted, rank: int) -> Factors | None:
        """Return one layer of the next global adapter, or None to leave the layer unchanged. Runs at the server.

        Args:
            shared: That layer of the current global adapter, if it has one.
            updates: That layer of each valid update, with its weight.
            rank: The plan's maximum rank for the global adapter.
        """

    def keep(self, trained: Adapter, weight: float) -> Adapter:
        """Return the local adapter that a hospital carries into the next round. Runs at the hospital.

        Args:
            trained: The hospital's update.
            weight: The update's weight in the release. An update that no release includes is discarded instead.
        """
        return {}

    def personal(self, shared: Adapter, own: Adapter) -> Adapter:
        """Return the hospital's personal model as one adapter, or an empty one to serve the global model.

        Args:
            shared: The global adapter.
            own: The hospital's local adapter.
        """
        return {}
