"""The components that one evaluation shares between its tables."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Self

from fedbridge.evaluation.config import EvaluationOptions
from fedbridge.evaluation.datasets.catalog import DatasetCatalog
from fedbridge.evaluation.metrics.judge_client import JudgeClient
from fedbridge.evaluation.models.model_cache import ModelCache
from fedbridge.evaluation.result_cache import ProgressCallback, ResultCache
from fedbridge.evaluation.scales import EvaluationScale, resolve_scale
from fedbridge.evaluation.training_runs import TrainingRuns


@dataclass(frozen=True)
class EvaluationContext:
    """Only the functions that build a table take the whole context. They pass each task the parts that it uses."""

    options: EvaluationOptions
    scale: EvaluationScale
    results: ResultCache
    datasets: DatasetCatalog
    models: ModelCache
    training: TrainingRuns
    judges: list[JudgeClient]

    @classmethod
    def from_options(cls, options: EvaluationOptions, work_directory: Path, on_progress: ProgressCallback) -> Self:
        """Create the components. They keep their results in `work_directory`, and resume from what is there."""
        results = ResultCache(work_directory / f"results-{version('fedbridge')}.sqlite", on_progress)
        models = ModelCache(results, options.device, options.precision)
        return cls(
            options=options,
            scale=resolve_scale(options),
            results=results,
            datasets=DatasetCatalog(options, results),
            models=models,
            training=TrainingRuns(options, work_directory, models, on_progress),
            judges=[JudgeClient(judge, results) for judge in options.judges],
        )
