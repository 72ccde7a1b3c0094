"""Look up a strategy by name, among the built-in ones and the entry points of installed packages."""

from functools import cache
from importlib.metadata import EntryPoints, entry_points

from fedbridge.errors import InputError
from fedbridge.federation.strategies.base import Strategy
from fedbridge.federation.strategies.baselines import Centralised, FFLoRAProduct, FLoRA, LocalOnly
from fedbridge.federation.strategies.fedit import FedIT
from fedbridge.federation.strategies.ff_lora import FFLoRA

_BUILT_IN: dict[str, Strategy] = {
    strategy.name: strategy for strategy in (FFLoRA(), FedIT(), FFLoRAProduct(), FLoRA(), LocalOnly(), Centralised())
}


def list_strategy_names() -> list[str]:
    """Return the names of the built-in strategies, followed by those of installed packages."""
    return [*_BUILT_IN, *sorted(_get_entry_points().names - _BUILT_IN.keys())]


def load_strategy(name: str) -> Strategy:
    """Return the strategy called `name`. Another package is imported only when its strategy is requested.

    Raises:
        InputError: `name` is unknown, or its entry point is not a `Strategy` subclass with that name.
    """
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    if name not in (names := list_strategy_names()):
        raise InputError(f"no strategy named {name} is installed; choose one of {', '.join(names)}")
    loaded = _get_entry_points()[name].load()
    if not (isinstance(loaded, type) and issubclass(loaded, Strategy) and getattr(loaded, "name", None) == name):
        raise InputError(f"the entry point {name} must be a subclass of fedbridge.Strategy with that name")
    return loaded()


@cache
def _get_entry_points() -> EntryPoints:
    return entry_points(group="fedbridge.strategies")
