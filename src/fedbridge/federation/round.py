"""One round: select, train, validate, aggregate, evaluate, and apply the release gate."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Protocol

from fedbridge.errors import FedBridgeError
from fedbridge.federation import events
from fedbridge.federation.adapters import Adapter, LayerShapes
from fedbridge.federation.gates import GateDecision, ReleaseGate
from fedbridge.federation.metrics import CandidateScores
from fedbridge.federation.plan import Participant, Plan, compute_weights
from fedbridge.federation.reasons import Exclusion, InvalidUpdateError, ParticipantDroppedError
from fedbridge.federation.strategies.base import Strategy
from fedbridge.federation.updates import SpooledUpdate, find_outliers, merge_updates, validate_update


class QuorumError(FedBridgeError):
    """Too few hospitals completed a step. `dropped` has those that failed during the round, but no absent ones."""

    def __init__(self, message: str, dropped: Mapping[str, Exclusion]) -> None:
        super().__init__(message)
        self.dropped = dropped


class RoundBackend(Protocol):
    """A round's access to the hospitals and to storage."""

    round_number: int
    global_adapter: Adapter
    shapes: LayerShapes

    def request_update(self, hospital: str, example_count: int, rank: int) -> SpooledUpdate:
        """Have `hospital` train at `rank` on `example_count` examples, or raise `ParticipantDroppedError`."""

    def store_candidate(self, global_adapter: Adapter, weights: Mapping[str, float]) -> str:
        """Store `global_adapter` as a candidate release, and return its id. `weights` is keyed by update digest."""

    def request_evaluation(self, hospital: str, candidate_id: str) -> CandidateScores:
        """Have `hospital` evaluate the candidate, or raise `ParticipantDroppedError`."""


@dataclass(frozen=True)
class RoundResult:
    candidate_id: str
    decision: GateDecision


@dataclass(frozen=True)
class _StepResult[T]:
    outputs: dict[str, T]
    """The result of each hospital that completed the step, sorted by name."""
    dropped: dict[str, Exclusion]
    """The hospitals that were dropped in this step or an earlier one."""


@dataclass(frozen=True)
class Round:
    backend: RoundBackend
    strategy: Strategy
    plan: Plan
    participants: Mapping[str, Participant]
    gate: ReleaseGate
    on_progress: events.ProgressCallback

    def run_steps(self, attempt: int = 0) -> RoundResult:
        """Run the round. `attempt` varies the sample of hospitals when a round is retried.

        Raises:
            QuorumError: Fewer than `plan.quorum` hospitals sent a valid update, or evaluated the candidate.
        """
        budgets = self._select_participants(attempt)
        updates = self._collect_updates(budgets)
        valid_updates = self._validate_updates(updates)
        candidate_id = self._aggregate_updates(valid_updates.outputs)
        scores = self._evaluate_candidate(candidate_id, valid_updates.dropped)
        return RoundResult(candidate_id, self.gate.judge_candidate(scores, self.plan.quorum))

    def _select_participants(self, attempt: int) -> dict[str, int]:
        budgets = self.plan.allocate_budgets(self.participants, f"{self.backend.round_number}:{attempt}")
        self.on_progress(events.ParticipantsSelected(self.participants, budgets))
        return budgets

    def _collect_updates(self, budgets: Mapping[str, int]) -> _StepResult[SpooledUpdate]:
        def train_hospital(hospital: str) -> SpooledUpdate:
            self.on_progress(events.TrainingStarted(hospital))
            update = self.backend.request_update(hospital, budgets[hospital], self.participants[hospital].rank)
            example_count = min(update.example_count, budgets[hospital])  # Over-reporting gains no weight.
            self.on_progress(events.TrainingFinished(hospital, example_count))
            return replace(update, example_count=example_count)

        return self._map_hospitals(train_hospital, budgets, {}, self.plan.at_once)

    def _validate_updates(self, updates: _StepResult[SpooledUpdate]) -> _StepResult[SpooledUpdate]:
        def validate_file(hospital: str) -> float:
            return validate_update(updates.outputs[hospital], self.backend.shapes, self.participants[hospital].rank)

        def reject_outlier(hospital: str) -> SpooledUpdate:
            if ratio := outliers.get(hospital):
                raise InvalidUpdateError(f"its norm is {ratio:,.0f} times the round's median")
            return updates.outputs[hospital]

        norms = self._map_hospitals(validate_file, updates.outputs, updates.dropped)
        outliers = find_outliers(norms.outputs)
        valid_updates = self._map_hospitals(reject_outlier, norms.outputs, norms.dropped)
        self._require_quorum(valid_updates, "sent an update")
        return valid_updates

    def _aggregate_updates(self, updates: Mapping[str, SpooledUpdate]) -> str:
        weights = compute_weights({hospital: update.example_count for hospital, update in updates.items()})
        self.on_progress(events.WeightsAssigned(weights))
        weighted_paths = [(weights[hospital], update.path) for hospital, update in updates.items()]
        merged = merge_updates(
            self.strategy, self.backend.global_adapter, weighted_paths, self.backend.shapes, self.plan.global_rank
        )
        weights_by_digest = {update.digest: weights[hospital] for hospital, update in updates.items()}
        return self.backend.store_candidate(merged, weights_by_digest)

    def _evaluate_candidate(self, candidate_id: str, dropped: Mapping[str, Exclusion]) -> list[CandidateScores]:
        """Hospitals that were not sampled evaluate too, because they will also serve the release."""

        def evaluate_at_hospital(hospital: str) -> CandidateScores:
            self.on_progress(events.EvaluationStarted(hospital))
            scores = self.backend.request_evaluation(hospital, candidate_id)
            self.on_progress(events.EvaluationFinished(hospital, scores))
            return scores

        if not self.gate.needs_evaluation(self.backend.round_number):
            return []
        evaluators = [name for name, p in self.participants.items() if not p.exclusion and name not in dropped]
        evaluations = self._map_hospitals(evaluate_at_hospital, evaluators, dropped, self.plan.at_once)
        self._require_quorum(evaluations, "evaluated the candidate")
        return list(evaluations.outputs.values())

    def _require_quorum[T](self, result: _StepResult[T], action: str) -> None:
        if (count := len(result.outputs)) >= self.plan.quorum:
            return
        reasons = "; ".join(
            f"{name}: {exclusion.description}"
            for name, participant in self.participants.items()
            if (exclusion := participant.exclusion or result.dropped.get(name))
        )
        message = f"{count} hospitals {action}, and the quorum is {self.plan.quorum} ({reasons})"
        raise QuorumError(message, result.dropped)

    def _map_hospitals[T](
        self,
        task: Callable[[str], T],
        hospitals: Iterable[str],
        already_dropped: Mapping[str, Exclusion],
        max_concurrency: int = 1,
    ) -> _StepResult[T]:
        """Call `task` for each of `hospitals`, and drop those for which it raises `ParticipantDroppedError`."""
        outputs: dict[str, T] = {}
        dropped = dict(already_dropped)

        def run_task(hospital: str) -> None:
            try:
                outputs[hospital] = task(hospital)
            except ParticipantDroppedError as error:
                dropped[hospital] = error.exclusion
                self.on_progress(events.ParticipantDropped(hospital, error.exclusion))

        with ThreadPoolExecutor(max_concurrency) as pool:
            # Serial tasks stay on this thread: in-process training retains about 1 GB of freed memory per new thread.
            list(pool.map(run_task, hospitals) if max_concurrency > 1 else map(run_task, hospitals))
        return _StepResult(dict(sorted(outputs.items())), dropped)
