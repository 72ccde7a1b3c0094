"""A line of the benchmark's table."""

import time
from collections.abc import Callable
from dataclasses import dataclass

HEADER = "| Path | FedBridge | Baseline | Ratio | Target |\n|---|---|---|---|---|"


@dataclass(frozen=True)
class Row:
    path: str
    ours: float
    unit: str
    theirs: float | None = None
    target: float | None = None
    """The minimum ratio if there is a baseline, and otherwise the worst acceptable figure."""
    more_is_better: bool = False

    @property
    def ratio(self) -> float:
        reference = self.theirs or self.target
        return self.ours / reference if self.more_is_better else reference / self.ours

    @property
    def missed(self) -> bool:
        return self.target is not None and bool(self.ratio < (self.target if self.theirs else 1))

    def __str__(self) -> str:
        compared = f"{self._format_figure(self.theirs)} | {self.ratio:.2f}" if self.theirs else " | "
        target = "" if self.target is None else f"{self.target:g}" if self.theirs else self._format_figure(self.target)
        verdict = " MISSED" if self.missed else ""
        return f"| {self.path} | {self._format_figure(self.ours)} | {compared} | {target}{verdict} |"

    def _format_figure(self, figure: float) -> str:
        return f"{figure:,.0f} {self.unit}" if figure >= 100 else f"{figure:.3g} {self.unit}".strip()


def time_call(function: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started
