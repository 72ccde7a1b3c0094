"""Release gates, which decide whether a candidate replaces the serving model."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from fedbridge.federation.metrics import CandidateScores, compute_loss_increase


class Verdict(Enum):
    """What becomes of a candidate."""

    RELEASE = auto()
    CONTINUE = auto()
    """It is held, but a model that restarted from a base is trained further from it."""
    DISCARD = auto()


@dataclass(frozen=True)
class GateDecision:
    verdict: Verdict
    detail: str = ""
    """Why the candidate is held, for display."""


class ReleaseGate(Protocol):
    def needs_evaluation(self, round_number: int) -> bool:
        """Return whether hospitals evaluate the candidate of round `round_number`."""

    def judge_candidate(self, scores: Collection[CandidateScores], quorum: int) -> GateDecision:
        """Decide on a candidate from the hospitals' `scores`, in a run whose plan has `quorum`."""


class ValidationLossGate:
    """Releases a candidate only if a quorum measured its validation loss, and it is no higher than the serving one."""

    def needs_evaluation(self, round_number: int) -> bool:
        return True

    def judge_candidate(self, scores: Collection[CandidateScores], quorum: int) -> GateDecision:
        losses = [hospital_scores.validation for hospital_scores in scores if hospital_scores.validation]
        serving_changes = [loss.global_ - loss.serving for loss in losses if loss.serving is not None]
        if len(serving_changes) < quorum:
            detail = f"{len(serving_changes)} hospitals have validation cases, and the quorum is {quorum}"
            return GateDecision(Verdict.DISCARD, f"{detail}; import more patients' consultations")
        if (regression := compute_loss_increase(serving_changes)) <= 0:
            return GateDecision(Verdict.RELEASE)
        parent_changes = [loss.global_ - loss.parent for loss in losses if loss.parent is not None]
        is_worse_than_parent = bool(parent_changes) and compute_loss_increase(parent_changes) > 0
        return GateDecision(
            Verdict.DISCARD if is_worse_than_parent else Verdict.CONTINUE,
            f"validation loss is {regression:.4f} above the serving model's",
        )


@dataclass(frozen=True)
class UnconditionalGate:
    """Releases every candidate, for experiments. Only round `evaluated_round`, if any, is evaluated."""

    evaluated_round: int | None = None

    def needs_evaluation(self, round_number: int) -> bool:
        return round_number == self.evaluated_round

    def judge_candidate(self, scores: Collection[CandidateScores], quorum: int) -> GateDecision:
        return GateDecision(Verdict.RELEASE)


VALIDATION_LOSS_GATE = ValidationLossGate()
