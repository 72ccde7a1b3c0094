"""The status of a round and of each hospital in it, as it is displayed and stored."""

from typing import Literal

from pydantic import BaseModel

from fedbridge.federation.metrics import CandidateScores


class ParticipantStatus(BaseModel):
    """One hospital's progress in a round."""

    stage: Literal["absent", "resting", "waiting", "training", "trained", "evaluating", "done", "dropped"]
    """An "absent" hospital was excluded from the start. A "resting" one was not sampled, and only evaluates."""
    reason: str = ""
    """Why it did not train, or was dropped. For display only."""
    examples: int = 0
    weight: float = 0
    bytes_up: int = 0
    bytes_down: int = 0
    scores: CandidateScores | None = None


class RoundStatus(BaseModel):
    number: int
    outcome: Literal["running", "released", "held", "void"] = "running"
    """A "held" candidate failed the release gate. A "void" round missed its quorum, and is retried."""
    detail: str = ""
    release: str | None = None
    """The candidate's id, once the round is released or held."""
    parts: dict[str, ParticipantStatus] = {}
