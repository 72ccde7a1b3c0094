"""Progress events of a round. They flow one way, to `on_progress`, and the round never reads them back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from fedbridge.federation.metrics import CandidateScores
from fedbridge.federation.plan import Participant
from fedbridge.federation.reasons import Exclusion


@dataclass(frozen=True)
class ParticipantsSelected:
    participants: Mapping[str, Participant]
    budgets: Mapping[str, int]
    """The number of examples for each hospital that was sampled to train."""


@dataclass(frozen=True)
class TrainingStarted:
    hospital: str


@dataclass(frozen=True)
class UpdateReceived:
    hospital: str
    size_bytes: int


@dataclass(frozen=True)
class TrainingFinished:
    hospital: str
    example_count: int


@dataclass(frozen=True)
class WeightsAssigned:
    weights: Mapping[str, float]


@dataclass(frozen=True)
class CandidateStored:
    size_bytes: int


@dataclass(frozen=True)
class EvaluationStarted:
    hospital: str


@dataclass(frozen=True)
class EvaluationFinished:
    hospital: str
    scores: CandidateScores


@dataclass(frozen=True)
class ParticipantDropped:
    hospital: str
    exclusion: Exclusion


type RoundEvent = (
    ParticipantsSelected
    | TrainingStarted
    | UpdateReceived
    | TrainingFinished
    | WeightsAssigned
    | CandidateStored
    | EvaluationStarted
    | EvaluationFinished
    | ParticipantDropped
)
type ProgressCallback = Callable[[RoundEvent], None]
"""May be called from several threads concurrently."""
