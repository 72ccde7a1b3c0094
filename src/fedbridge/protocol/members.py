"""The messages for joining the consortium, and the state that a connected node and the server exchange."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, PositiveInt

from fedbridge.federation.plan import Rank
from fedbridge.federation.policy import SitePolicy
from fedbridge.federation.reasons import DeclineReason
from fedbridge.protocol.wire import Digest, Name, WireMessage

MAX_PROFILE_TITLES = 2_000
MAX_RECEIPT_BYTES = 16 << 20

PersonalModelVerdict = Literal["none", "no-better", "better"]
"""How a hospital's personal model compares with the global one on its validation cases."""


class InvitationRequest(WireMessage):
    name: Name
    hours: float = Field(168, gt=0, le=2_160)
    """The time until the invitation expires."""


class InvitationResponse(WireMessage):
    invitation: str


class PendingInvitation(BaseModel):
    name: str
    expires: datetime


class InvitationList(WireMessage):
    """The invitations that can still be used."""

    invitations: list[PendingInvitation]


class EnrolmentRequest(WireMessage):
    token: str
    public_key: str = Field(max_length=1_000)


class EnrolmentResponse(WireMessage):
    name: Name


class ServerState(WireMessage):
    """Sent from the server to a node on connection, and whenever a field changes."""

    type: Literal["notice"] = "notice"
    release: Digest
    kept: list[Digest]
    """The releases that the operator can still roll back to."""
    round: int
    knowledge: str | None
    """The knowledge base's `KnowledgeVersion.stamp`, or None until the server has reached the knowledge service."""
    training: bool
    awaited: bool
    """Flower holds a task for this hospital, or waits for its reply."""
    erasures: int
    """The highest `NodeState.erasures` that this hospital has reported."""
    erasure_receipts: int | None = None
    """The number of receipts that the server keeps for this hospital. None from a server that keeps none."""
    receipted_erasures: int = 0
    """The last `ErasureReceipt.erasures` that this hospital sent."""


class ErasureReceipt(WireMessage):
    """Sent from a node to the server after an erasure, to be returned after a restore."""

    receipt: bytes = Field(b"", max_length=MAX_RECEIPT_BYTES)
    """Erasures, encrypted with a key that only the hospital has. Empty if the message only updates `erasures`."""
    erasures: int | None = Field(None, ge=0, le=10**12)
    """The node's `NodeState.erasures`, if the server now has a receipt for every one of them."""


class ErasureReceiptPage(WireMessage):
    receipts: list[bytes]
    """One page, oldest first."""


class HospitalProfile(BaseModel):
    """A hospital's case mix: patient counts in multiples of five, by the knowledge base's words and titles."""

    patients: int = Field(ge=0)
    words: dict[str, PositiveInt]
    """Patient counts by word, and by each word's first and last four letters."""
    titles: dict[Annotated[str, Field(max_length=200)], PositiveInt] = Field({}, max_length=MAX_PROFILE_TITLES)


class NodeState(WireMessage):
    """Sent from a node to the server on connection, and whenever a field changes."""

    type: Literal["presence"] = "presence"
    version: str = Field("0.1.0", pattern=r"^[\w.+!-]{1,64}$")
    """The node's FedBridge version. 0.1.0 doesn't send one."""
    specialty: str | None = Field(max_length=100)
    rank: Rank
    training_cases: int = Field(ge=0, le=10**12)
    policy: SitePolicy
    excuse: DeclineReason | None
    """Why the node would decline to train now, or None if it would train."""
    link: int | None
    """A random id of the current Flower connection. A task that was sent on an earlier one will get no reply."""
    prompt_version: int
    erasures: int = Field(ge=0, le=10**12)
    """The number of patients that the node has erased, or 0 while its restored cases are withheld."""
    answers: bool
    """The node accepts the gateway's questions."""
    ready: bool
    """The node has a release and the knowledge base, so it can answer."""
    indexing: bool
    """Some of the node's cases are not searchable yet."""
    release: Digest | None
    personal: PersonalModelVerdict
    profile: HospitalProfile | None
    """None until the profile has been computed."""
