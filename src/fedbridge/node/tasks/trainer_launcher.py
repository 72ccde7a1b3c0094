"""Run a node's trainer jobs in a child process."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fedbridge.client.job_runner import JobRunner
from fedbridge.defaults import Device, Precision
from fedbridge.federation.recipe import Recipe
from fedbridge.models.hub import ModelRef, ModelSource
from fedbridge.training import trainer
from fedbridge.training.job import EvalSpec, TrainerJob, TrainerResult, TrainSpec


@dataclass(frozen=True)
class TrainerLauncher:
    """The part of a trainer job that is the same for every job at a node."""

    device: Device
    precision: Precision
    scratch_directory: Path
    source: ModelSource

    def create_runner(self, raise_if_cancelled: Callable[[], None]) -> JobRunner:
        """Return a runner that polls `raise_if_cancelled` during each job, and kills the job if that raises."""

        def run_job(
            base_model: ModelRef, recipe: Recipe, train_spec: TrainSpec | None, eval_specs: dict[str, EvalSpec]
        ) -> TrainerResult:
            job = TrainerJob(
                model=self.source.fetch_language_model(base_model),
                recipe=recipe,
                device=self.device,
                precision=self.precision,
                train_spec=train_spec,
                eval_specs=eval_specs,
            )
            return trainer.run_job(job, self.scratch_directory, raise_if_cancelled=raise_if_cancelled)

        return run_job
