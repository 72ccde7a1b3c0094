"""Reduce a round's progress events to the `RoundStatus` that is displayed and stored."""

import threading
from collections.abc import Callable
from typing import assert_never

from fedbridge.federation import events
from fedbridge.federation.gates import Verdict
from fedbridge.federation.plan import Participant
from fedbridge.federation.round import QuorumError, RoundResult
from fedbridge.federation.status import ParticipantStatus, RoundStatus

type _Statuses = dict[str, ParticipantStatus]


class RoundTracker:
    """Tracks round `round_number`, and passes `on_status` a new snapshot after each change. It is thread-safe."""

    def __init__(self, round_number: int, on_status: Callable[[RoundStatus], None]) -> None:
        self._status = RoundStatus(number=round_number)
        self._on_status = on_status
        self._lock = threading.Lock()

    def apply_event(self, event: events.RoundEvent) -> None:
        with self._lock:
            parts = self._status.parts
            self._publish_status(parts=parts | _compute_changes(parts, event))

    def mark_void(self, error: QuorumError) -> None:
        with self._lock:
            self._publish_status(outcome="void", detail=str(error))

    def build_final_status(self, result: RoundResult) -> RoundStatus:
        """Return the status to record for `result`. It is not published, because it is final only once recorded."""
        outcome = "released" if result.decision.verdict is Verdict.RELEASE else "held"
        changes = {"release": result.candidate_id, "outcome": outcome, "detail": result.decision.detail}
        return self._status.model_copy(update=changes)

    def _publish_status(self, **changes: object) -> None:
        self._status = self._status.model_copy(update=changes)
        self._on_status(self._status)


def _compute_changes(parts: _Statuses, event: events.RoundEvent) -> _Statuses:
    """Return the new status of each hospital that `event` affects. `parts` is not modified."""

    def copy_status(hospital: str, **changes: object) -> ParticipantStatus:
        return parts[hospital].model_copy(update=changes)

    match event:
        case events.ParticipantsSelected(participants, budgets):
            return {name: _build_initial_status(p, is_sampled=name in budgets) for name, p in participants.items()}
        case events.TrainingStarted(hospital):
            return {hospital: copy_status(hospital, stage="training")}
        case events.UpdateReceived(hospital, size_bytes):
            return {hospital: copy_status(hospital, bytes_up=size_bytes)}
        case events.TrainingFinished(hospital, example_count):
            return {hospital: copy_status(hospital, stage="trained", examples=example_count)}
        case events.WeightsAssigned(weights):
            return {name: copy_status(name, weight=weight) for name, weight in weights.items()}
        case events.CandidateStored(size_bytes):
            recipients = (name for name, part in parts.items() if part.stage in ("trained", "resting"))
            return {name: copy_status(name, bytes_down=size_bytes) for name in recipients}
        case events.EvaluationStarted(hospital):
            return {hospital: copy_status(hospital, stage="evaluating")}
        case events.EvaluationFinished(hospital, scores):
            return {hospital: copy_status(hospital, stage="done", scores=scores)}
        case events.ParticipantDropped(hospital, exclusion):
            return {hospital: copy_status(hospital, stage="dropped", reason=exclusion.description)}
        case _:
            assert_never(event)


def _build_initial_status(participant: Participant, is_sampled: bool) -> ParticipantStatus:
    if participant.exclusion:
        return ParticipantStatus(stage="absent", reason=participant.exclusion.description)
    if is_sampled:
        return ParticipantStatus(stage="waiting")
    return ParticipantStatus(stage="resting", reason="it wasn't drawn")
