"""The losses that hospitals report for a candidate release."""

from collections.abc import Iterable
from statistics import fmean, median
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Loss = Annotated[float, Field(ge=0)]

_MAX_LOSS_CHANGE = 0.5  # In nats. Each hospital's reported change is clipped to this, which bounds its influence.


class SplitLosses(BaseModel):
    """Each model's mean cross-entropy per answer token, on a fixed sample of one split of a hospital's cases."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True, allow_inf_nan=False)

    cases: int = Field(ge=1)
    base: Loss | None = None
    serving: Loss | None = None
    """The global model that the candidate would replace."""
    parent: Loss | None = None
    """The global model that the candidate was trained from, unless that is the serving one."""
    global_: Loss = Field(alias="global")
    """The candidate's global model."""
    personal: Loss | None = None


class CandidateScores(BaseModel):
    """One hospital's evaluation of a candidate. A split that was not evaluated is None."""

    validation: SplitLosses | None = None
    test: SplitLosses | None = None


def compute_loss_increase(changes: Iterable[float]) -> float:
    """Return the larger of the mean and the median of the hospitals' loss `changes`, each clipped."""
    clipped = [min(_MAX_LOSS_CHANGE, max(-_MAX_LOSS_CHANGE, change)) for change in changes]
    return max(fmean(clipped), median(clipped))
