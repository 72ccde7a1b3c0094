"""A hospital's part in a round: train an update, then evaluate the candidate release."""

import shutil
from collections.abc import Callable
from pathlib import Path

from fedbridge.answering.context import RetrievalContext
from fedbridge.client.candidate_evaluator import (
    CandidateEvaluator,
    EvaluationPlanner,
    plan_gated_evaluation,
    should_accept_offered,
)
from fedbridge.client.case_store import CaseStore
from fedbridge.client.job_runner import JobRunner
from fedbridge.client.release_cache import ReleaseCache
from fedbridge.client.round_trainer import RoundTrainer
from fedbridge.client.training_history import TrainingHistory
from fedbridge.federation import adapters
from fedbridge.federation.adapters import Adapter
from fedbridge.federation.strategies import registry
from fedbridge.federation.strategies.base import Strategy
from fedbridge.models.hub import DEFAULT_SOURCE, ModelSource
from fedbridge.protocol.rounds import EvaluateReply, EvaluateTask, TrainReply, TrainTask
from fedbridge.protocol.wire import compute_digest


class HospitalClient:
    """Runs one hospital's tasks. The caller supplies the transport and the trainer.

    Args:
        home: The directory for releases, the last update and the training history. Its `scratch` is emptied.
        cases: The hospital's cases.
        secret: The hospital's secret, from which each round's seed is derived.
        download: Returns the manifest or adapter file that has the given digest.
        find_strategy: Returns the strategy that has the given name.
        plan_evaluation: Chooses the models to evaluate on each split.
        source: Where the base model's configuration is fetched from.
    """

    def __init__(
        self,
        home: Path,
        cases: CaseStore,
        secret: bytes,
        download: Callable[[str], bytes],
        *,
        find_strategy: Callable[[str], Strategy] = registry.load_strategy,
        plan_evaluation: EvaluationPlanner = plan_gated_evaluation,
        source: ModelSource = DEFAULT_SOURCE,
    ) -> None:
        self.scratch_directory = home / "scratch"
        shutil.rmtree(self.scratch_directory, ignore_errors=True)  # A killed process may have left examples there.
        self.scratch_directory.mkdir(parents=True)
        self.cases = cases
        self.releases = ReleaseCache(home, download, find_strategy)
        self.history = TrainingHistory(home)
        self.trainer = RoundTrainer(cases, secret, self.scratch_directory, find_strategy, source)
        self._evaluator = CandidateEvaluator(cases, self.releases)
        self._plan_evaluation = plan_evaluation

    def train(
        self, task: TrainTask, context: RetrievalContext | None, run_job: JobRunner
    ) -> tuple[TrainReply, Adapter]:
        """Return the reply to `task` and the update. A repeated task gets the saved update, with no training.

        Without `context`, which only a simulation lacks, every example is a plain consultation.
        """
        release, checkpoint = self.releases.fetch_release(task.release), self.releases.checkpoint
        task_digest = compute_digest(task.model_dump_json(exclude={"seconds", "quorum"}).encode())
        record = checkpoint.get_record(release.id)
        if not record or record.task != task_digest:
            # An earlier update from this release was held or left out, and may be ruined, so it is never resumed.
            local_adapter = adapters.read_adapter(release.local_path)
            data = self.trainer.sample_data(task, context)
            self.history.record_patients(data.patients, task.round)
            adapter = self.trainer.train_adapter(task, release, local_adapter, data, context, run_job)
            self.history.record_task(task)
            record = checkpoint.save_update(adapter, release.id, task_digest, len(data.examples), task.recipe)
        reply = TrainReply(release=release.id, round=task.round, examples=record.examples)
        return reply, checkpoint.read_adapter(record)

    def evaluate(self, task: EvaluateTask, run_job: JobRunner) -> EvaluateReply:
        """Return the losses of `task`'s candidate, and accept or discard the personal model that comes with it."""
        serving, candidate = self.releases.fetch_release(task.serving), self.releases.fetch_release(task.release)
        parent = self.releases.fetch_release(candidate.manifest.parent or serving.id)
        plan = self._plan_evaluation(candidate, serving, parent)
        results = self._evaluator.measure_losses(plan, task, run_job)
        scores = self._evaluator.record_results(candidate, results, accepted=should_accept_offered(plan, results))
        return EvaluateReply(release=candidate.id, scores=scores)
