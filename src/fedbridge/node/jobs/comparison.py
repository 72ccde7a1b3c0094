"""Measure whether federation helped this hospital.

The base, global and personal models are compared on its test cases with "alone", a baseline that is trained here.
"""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

from fedbridge import statistics
from fedbridge.client.cached_release import CachedRelease
from fedbridge.client.hospital_client import HospitalClient
from fedbridge.client.search_indexes import SearchIndexes
from fedbridge.errors import ConflictError
from fedbridge.federation.plan import Plan
from fedbridge.node.approval_store import ApprovalStore
from fedbridge.node.jobs.background_job import BackgroundJob
from fedbridge.node.tasks.trainer_launcher import TrainerLauncher
from fedbridge.node.tasks.training_lock import TrainingLock
from fedbridge.protocol.comparison import ComparedModel, LossDifference, MeanInterval, ModelComparison
from fedbridge.protocol.rounds import TrainTask
from fedbridge.training.job import EvalSpec, ExampleLosses

MIN_TEST_PATIENTS = 2

_MODEL_PAIRS: list[tuple[ComparedModel, ComparedModel]] = [
    ("alone", "base"),
    ("global", "base"),
    ("global", "alone"),
    ("personal", "alone"),
    ("personal", "global"),
]


class ComparisonJob(BackgroundJob[ModelComparison]):
    """Compares the serving release's models. `rank` is the baseline's, if the hospital has no rounds to repeat."""

    def __init__(
        self,
        client: HospitalClient,
        indexes: SearchIndexes,
        approvals: ApprovalStore,
        rank: int,
        training_lock: TrainingLock,
        launcher: TrainerLauncher,
    ) -> None:
        super().__init__("comparison", ModelComparison, training_lock)
        self._client = client
        self._indexes = indexes
        self._approvals = approvals
        self._rank = rank
        self._launcher = launcher

    def start_comparison(self, case_count: int) -> ModelComparison:
        """Start a comparison on up to `case_count` test cases, unless one is running.

        Raises:
            ConflictError: The cases are withheld or too few, or there is no global model.
        """
        self._require_release(case_count)
        return self.start_thread(partial(self._compare_models, case_count), "Waiting for the trainer")

    def _require_release(self, case_count: int) -> CachedRelease:
        self._approvals.raise_if_cases_withheld()
        release, cases = self._client.releases.get_current(), self._client.cases
        if not (release and release.global_path):
            raise ConflictError("this node has no global model to compare; try again once a round is released")
        patients = {patient for patient, _ in cases.list_consultations("test", case_count)}
        if len(patients) < MIN_TEST_PATIENTS or not cases.training_count:
            raise ConflictError("too few patients have test cases; raise --cases, or add some with 'cases import'")
        return release

    def _compare_models(self, case_count: int) -> ModelComparison:
        release = self._require_release(case_count)  # The state may have changed during the wait for the trainer.
        base_model, run_job = release.manifest.base_model, self._launcher.create_runner(self.raise_if_cancelled)
        tasks, description = self._plan_baseline(release)
        with tempfile.TemporaryDirectory(dir=self._client.scratch_directory) as directory:
            # Copy the adapters, since their release may be pruned during training.
            served = {"global": release.global_path, "personal": release.personal_path}
            paths = {name: shutil.copyfile(path, Path(directory, name)) for name, path in served.items() if path}
            paths["alone"] = Path(directory, "alone")
            for number, task in enumerate(tasks, start=1):
                self.report_progress(f"Training alone, round {number} of {len(tasks)}")
                self._client.trainer.train_alone(task, base_model, self._indexes.context, run_job, paths["alone"])

            self.report_progress("Measuring the models")
            consultations = self._client.cases.list_consultations("test", case_count)
            examples = [example for _, example in consultations]
            specs = {name: EvalSpec(examples=examples, adapters=[path]) for name, path in paths.items()}
            losses = run_job(base_model, tasks[-1].recipe, None, {"base": EvalSpec(examples=examples)} | specs).losses
        summary = _summarize_losses([patient for patient, _ in consultations], losses)
        return summary.model_copy(update={"release": release.id, "detail": description})

    def _plan_baseline(self, release: CachedRelease) -> tuple[list[TrainTask], str]:
        """Return the baseline's tasks and their description.

        They are this hospital's rounds in `release`'s lineage or, without any, one round of the default size.
        """
        rounds, manifest = set(), release.manifest
        while manifest.parent:  # A held round is not in the lineage, since its update was discarded.
            rounds.add(manifest.round)
            manifest = self._client.releases.get_manifest(manifest.parent)
        if tasks := [task for task in self._client.history.list_tasks() if task.round in rounds]:
            return tasks, f"Alone repeats the {len(tasks)} rounds that this hospital trained, with no global model."
        default_plan, training_count = Plan(), self._client.cases.training_count
        task = TrainTask(
            release=release.id,
            recipe=default_plan.recipe.model_copy(update={"targets": release.manifest.targets}),
            strategy="alone",
            quorum=1,
            seconds=default_plan.deadline_seconds,
            round=0,
            rank=self._rank,
            examples=min(default_plan.examples or training_count, training_count),
            encoder=None,
        )
        return [task], f"This hospital has no rounds to repeat, so alone is one pass over {task.examples:,} cases."


def _summarize_losses(patients: Sequence[str], example_losses: Mapping[str, ExampleLosses]) -> ModelComparison:
    """Return each model's mean loss and the paired differences. `patients` has each example's pseudonym.

    One patient's cases are correlated, so the patient is the unit: each counts once, and is resampled whole.
    """
    unique_patients, patient_indexes = np.unique(patients, return_inverse=True)
    patient_losses = {
        model: np.bincount(patient_indexes, losses.nats) / np.bincount(patient_indexes, losses.tokens)
        for model, losses in example_losses.items()
    }

    def compare_pair(model: ComparedModel, against: ComparedModel) -> LossDifference:
        differences = patient_losses[model] - patient_losses[against]
        p_value = statistics.compute_paired_p_value([differences])
        return LossDifference(**_estimate_mean(differences).model_dump(), model=model, against=against, p=p_value)

    models = [model for model in get_args(ComparedModel) if model in patient_losses]
    return ModelComparison(
        state="done",
        cases=len(patients),
        patients=len(unique_patients),
        losses={model: _estimate_mean(patient_losses[model]) for model in models},
        gaps=[compare_pair(model, against) for model, against in _MODEL_PAIRS if model in models],
    )


def _estimate_mean(sample: statistics.Sample) -> MeanInterval:
    low, high = statistics.compute_bootstrap_interval([sample])
    return MeanInterval(value=statistics.compute_macro_mean([sample]), low=low, high=high)
