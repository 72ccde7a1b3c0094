"""Collect the versions, settings and digests that are needed to reproduce a report."""

import json
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from fedbridge.defaults import EvaluationSize
from fedbridge.evaluation.context import EvaluationContext
from fedbridge.evaluation.reporting.report import Provenance

_PACKAGE_DIRECTORY = Path(__file__).parents[2]


def collect_provenance(context: EvaluationContext, size: EvaluationSize | None) -> Provenance:
    """Describe what `context` has used so far. `size` is None for a single benchmark, which has no training plans."""
    scale, device_config = context.scale, context.models.runners.device_config
    presets = {"Table 2": scale.paper_1, "the rest of paper 1": scale.paper_1_secondary, "paper 2": scale.paper_2}
    return Provenance(
        version=metadata.version("fedbridge"),
        commit=_find_commit(),
        size=size,
        seed=context.options.seed,
        device=device_config.device.type,
        precision=device_config.precision,
        models={str(checkpoint): checkpoint.version for checkpoint in context.models.checkpoints.values()},
        data=context.datasets.usage,
        plans={tables: (len(preset.ranks), preset.plan) for tables, preset in presets.items()} if size else {},
    )


def _find_commit() -> str | None:
    """Return the commit of the checkout that this runs from, or that pip installed."""
    with suppress(OSError, subprocess.CalledProcessError):
        # This fails if the package is untracked, as in a virtual environment inside another project's checkout.
        _run_git("ls-files", "--error-unmatch", "__init__.py")
        commit = _run_git("rev-parse", "--short=12", "HEAD")
        return f"{commit} with changes" if _run_git("status", "--porcelain", ".") else commit
    origin = json.loads(metadata.distribution("fedbridge").read_text("direct_url.json") or "{}")
    return str(origin["vcs_info"]["commit_id"]) if "vcs_info" in origin else None


def _run_git(*arguments: str) -> str:
    process = subprocess.run(["git", *arguments], cwd=_PACKAGE_DIRECTORY, capture_output=True, check=True)
    return process.stdout.decode().strip()
