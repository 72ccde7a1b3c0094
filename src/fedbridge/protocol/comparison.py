"""Whether federation helped one hospital. The messages hold only means over patients, never per-patient data."""

from typing import Literal

from pydantic import BaseModel

from fedbridge.protocol.wire import Digest, WireMessage

ComparedModel = Literal["base", "alone", "global", "personal"]


class MeanInterval(BaseModel):
    """A mean with its 95% confidence interval."""

    value: float
    low: float
    high: float


class LossDifference(MeanInterval):
    """The loss of `model` minus that of `against`, paired by patient. A negative value favours `model`."""

    model: ComparedModel
    against: ComparedModel
    p: float


class ModelComparison(WireMessage):
    """The state and results of a node's model comparison job."""

    state: Literal["none", "running", "done", "failed"] = "none"
    detail: str = ""
    """The current step, the cause of a failure, or how the "alone" baseline was trained."""
    release: Digest | None = None
    cases: int = 0
    patients: int = 0
    losses: dict[ComparedModel, MeanInterval] = {}
    """Loss per answer token. "personal" is absent before the hospital has trained, and under FedIT."""
    gaps: list[LossDifference] = []
