"""The tasks and replies that Flower carries in a round, and the server's reports on a run."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from fedbridge.federation.metrics import CandidateScores
from fedbridge.federation.plan import Plan, Rank, StrategyName
from fedbridge.federation.reasons import DeclineReason
from fedbridge.federation.recipe import Recipe
from fedbridge.federation.status import RoundStatus
from fedbridge.protocol.releases import QueryEncoder
from fedbridge.protocol.wire import Digest, WireMessage


class RoundTask(WireMessage):
    """The fields that training and evaluation tasks share."""

    release: Digest
    recipe: Recipe
    strategy: StrategyName
    quorum: int
    seconds: float = Field(gt=0)
    """The task's timeout. After it the server drops the hospital from the round, so the work can stop."""


class TrainTask(RoundTask):
    type: Literal["train"] = "train"
    round: int
    rank: Rank
    examples: int = Field(ge=1)
    encoder: QueryEncoder | None
    """The query encoder whose adapter is also trained, if any."""


class EvaluateTask(RoundTask):
    type: Literal["evaluate"] = "evaluate"
    serving: Digest
    """The release that the candidate `release` would replace."""
    cases: int = Field(ge=1)


class TrainReply(WireMessage):
    """Sent together with the update's safetensors file."""

    type: Literal["trained"] = "trained"
    release: Digest
    round: int
    examples: int = Field(ge=1)


class EvaluateReply(WireMessage):
    type: Literal["evaluated"] = "evaluated"
    release: Digest
    scores: CandidateScores


class DeclineReply(WireMessage):
    """Reports that a hospital did not do a task, as a code: an error's text could quote a case."""

    type: Literal["declined"] = "declined"
    excuse: DeclineReason


TaskReply = TrainReply | EvaluateReply | DeclineReply
TASK_ADAPTER: TypeAdapter[TrainTask | EvaluateTask] = TypeAdapter(
    Annotated[TrainTask | EvaluateTask, Field(discriminator="type")]
)
REPLY_ADAPTER: TypeAdapter[TaskReply] = TypeAdapter(Annotated[TaskReply, Field(discriminator="type")])


class StartRunRequest(WireMessage):
    plan: Plan
    from_base: bool = False
    """Restart from the base model, with no adapter. The current release serves until a new one is as good."""
    base_model: str | None = Field(None, min_length=1, max_length=500)
    """A different base model implies `from_base`."""


class RunStatus(WireMessage):
    plan: Plan
    after_round: int
    """The number of rounds that had finished when the run started."""
    state: Literal["running", "finished", "stopped", "failed"] = "running"
    detail: str = ""
    """What the run is waiting for, or why it failed."""

    @property
    def until_round(self) -> int:
        """The number of the run's last round."""
        return self.after_round + self.plan.rounds


class HospitalStatus(BaseModel):
    name: str
    online: bool = False
    last_contact: datetime | None = None
    """None while the hospital is online."""
    version: str | None = None
    """The node's FedBridge version. None while it is offline."""
    ready: bool = False
    answers: bool = False
    indexing: bool = False
    needs_upgrade: bool = False
    excuse: str = ""
    """Why the hospital cannot train now, for display. Empty if it can."""
    specialty: str | None = None
    rank: int | None = None
    training_cases: int | None = None
    release: Digest | None = None


class ConsortiumStatus(WireMessage):
    release: Digest
    head: Digest
    """The release that training continues from: `release`, or a restarted model that does not serve yet."""
    round: int
    """The number of finished rounds, whether "released" or "held"."""
    base_model: str
    hospitals: list[HospitalStatus]
    run: RunStatus | None
    rounds: list[RoundStatus]
    """The finished rounds, followed by the latest attempt at the next one."""
