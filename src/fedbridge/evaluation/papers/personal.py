"""Paper 1's figure 6: the global model against each hospital's personal model, on IID and non-IID partitions."""

from dataclasses import replace
from typing import Literal

import numpy as np

from fedbridge.evaluation.context import EvaluationContext
from fedbridge.evaluation.metrics.summaries import summarize_difference, summarize_mean
from fedbridge.evaluation.papers.missing_results import MissingResults
from fedbridge.evaluation.reporting.report import Cell, Column, Table
from fedbridge.evaluation.scales import UNIFORM_RANK
from fedbridge.evaluation.training_runs import CohortSpec
from fedbridge.federation.presets import Preset
from fedbridge.simulation.simulate import Simulation, resolve_hospitals

_MODELS: tuple[Literal["base", "global", "personal"], ...] = ("base", "global", "personal")
_NOTE = (
    "Loss per answer token on each hospital's own test cases; lower is better. The paper prints no figures, and finds "
    "the personal model better only at specialised hospitals."
)


def build_figure_6(context: EvaluationContext) -> list[Table]:
    """Return the test losses of the base, global and personal models, in a table for each partition."""
    columns = [Column(name=model.title(), scorer="test loss", digits=3) for model in _MODELS]
    columns.append(Column(name="Personal less global", scorer="paired", digits=3))
    non_iid_preset = context.scale.paper_1_secondary
    tables = []
    for partition, preset in (("IID", replace(non_iid_preset, sizes=(1,))), ("non-IID", non_iid_preset)):
        missing = MissingResults()
        rows = missing.try_compute(_build_rows, context, preset, partition)
        table = Table(
            name=f"figure-6-{partition.lower()}",
            title=f"Paper 1, figure 6: global and personal models, {partition}",
            columns=columns,
            rows=rows or {"All general hospitals": [Cell()] * len(columns)},
            notes=[_NOTE, *missing.notes],
        )
        tables.append(table)
    return tables


def _build_rows(context: EvaluationContext, preset: Preset, partition: str) -> dict[str, list[Cell]]:
    hospitals = resolve_hospitals(context.datasets.load_cases("cases").records, None, preset)
    spec = CohortSpec(preset, hospitals, is_private=context.datasets.is_private("cases"))
    plan = preset.plan.model_copy(update={"strategy": "ff-lora", "rank": UNIFORM_RANK})
    run = context.training.train_model(f"FF-LoRA, {partition}", spec, preset.model, plan)
    groups = {
        "All specialised hospitals": [hospital.name for hospital in hospitals if hospital.specialty],
        "All general hospitals": [hospital.name for hospital in hospitals if not hospital.specialty],
    } | {hospital.name: [hospital.name] for hospital in hospitals}
    return {row: _summarize_losses(run, names) for row, names in groups.items() if names}


def _summarize_losses(run: Simulation, hospital_names: list[str]) -> list[Cell]:
    losses = {model: np.concatenate([run.test_losses(name, model) for name in hospital_names]) for model in _MODELS}
    return [*map(summarize_mean, losses.values()), summarize_difference([losses["personal"]], [losses["global"]])]
