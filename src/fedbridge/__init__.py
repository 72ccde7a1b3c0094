"""Hospitals train a medical language model together, and answer questions from cited sources."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fedbridge.evaluation.api import evaluate
    from fedbridge.evaluation.config import Judge
    from fedbridge.evaluation.reporting.report import Report
    from fedbridge.federation.adapters import Adapter
    from fedbridge.federation.factors import Factors
    from fedbridge.federation.plan import Plan
    from fedbridge.federation.recipe import Recipe
    from fedbridge.federation.strategies.base import Start, Strategy, Weighted
    from fedbridge.records import Case, Document
    from fedbridge.simulation.partition import Hospital
    from fedbridge.simulation.simulate import Simulation, simulate

__version__ = "0.2.0"

__all__ = [
    "Adapter",
    "Case",
    "Document",
    "Factors",
    "Hospital",
    "Judge",
    "Plan",
    "Recipe",
    "Report",
    "Simulation",
    "Start",
    "Strategy",
    "Weighted",
    "evaluate",
    "simulate",
]

_MODULE_BY_NAME = {
    "Adapter": "fedbridge.federation.adapters",
    "Case": "fedbridge.records",
    "Document": "fedbridge.records",
    "Factors": "fedbridge.federation.factors",
    "Hospital": "fedbridge.simulation.partition",
    "Judge": "fedbridge.evaluation.config",
    "Plan": "fedbridge.federation.plan",
    "Recipe": "fedbridge.federation.recipe",
    "Report": "fedbridge.evaluation.reporting.report",
    "Simulation": "fedbridge.simulation.simulate",
    "Start": "fedbridge.federation.strategies.base",
    "Strategy": "fedbridge.federation.strategies.base",
    "Weighted": "fedbridge.federation.strategies.base",
    "evaluate": "fedbridge.evaluation.api",
    "simulate": "fedbridge.simulation.simulate",
}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, because each service's image has only its own dependencies."""
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'fedbridge' has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_NAME[name]), name)


# Disable the libraries' telemetry and update checks. They read these variables on import; child processes inherit them.
os.environ.update(
    FLWR_DISABLE_UPDATE_CHECK="1",
    FLWR_TELEMETRY_ENABLED="0",
    HF_HUB_DISABLE_TELEMETRY="1",
    ORT_DISABLE_TELEMETRY="1",
)
