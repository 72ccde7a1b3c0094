"""Reason codes for a hospital's exclusion from a round. Decisions use the codes; descriptions are for display."""

from dataclasses import dataclass
from enum import StrEnum

from fedbridge.errors import FedBridgeError


class DeclineReason(StrEnum):
    """Why a hospital declines a task. It sends only this code, because an error's text could quote a case."""

    UNAPPROVED = "unapproved"
    PAUSED = "paused"
    RESTORED = "restored"
    ERASING = "erasing"
    STARTING = "starting"
    FEW_CASES = "few-cases"
    HOURS = "hours"
    POLICY = "policy"
    UPGRADE = "upgrade"
    LATE = "late"
    MEMORY = "memory"
    FAILED = "failed"

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self]


class DropReason(StrEnum):
    """Why the server excludes a hospital that has not declined. These codes are never sent or stored."""

    OFFLINE = "offline"
    NOT_LINKED = "not-linked"
    RESTARTED = "restarted"
    DISCONNECTED = "disconnected"
    TRANSPORT_ERROR = "transport-error"
    INVALID_REPLY = "invalid-reply"
    INVALID_UPDATE = "invalid-update"

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self]


type ReasonCode = DeclineReason | DropReason

_DESCRIPTIONS: dict[ReasonCode, str] = {
    DeclineReason.UNAPPROVED: "its administrator hasn't approved training",
    DeclineReason.PAUSED: "it is paused",
    DeclineReason.RESTORED: "it was restored from a backup, and has patients to erase again",
    DeclineReason.ERASING: "it is erasing patients",
    DeclineReason.STARTING: "it is still loading the model or the knowledge base",
    DeclineReason.FEW_CASES: "it has fewer training patients than its policy needs",
    DeclineReason.HOURS: "it is outside its training hours",
    DeclineReason.POLICY: "its policy doesn't allow this run",
    DeclineReason.UPGRADE: "it needs an upgrade",
    DeclineReason.LATE: "it missed the deadline",
    DeclineReason.MEMORY: "its trainer ran out of memory, even with the smallest micro-batches",
    DeclineReason.FAILED: "its task failed; see its node's log",
    DropReason.OFFLINE: "it is offline",
    DropReason.NOT_LINKED: "it hasn't linked to Flower yet",
    DropReason.RESTARTED: "it restarted in the middle of its task",
    DropReason.DISCONNECTED: "it went offline in the middle of its task",
    DropReason.TRANSPORT_ERROR: "Flower lost its link",
    DropReason.INVALID_REPLY: "its reply was malformed",
    DropReason.INVALID_UPDATE: "its update was refused",
}


@dataclass(frozen=True)
class Exclusion:
    """Why a hospital is absent from a round, or was dropped from it."""

    code: ReasonCode
    detail: str | None = None
    """A more specific description than the code's own."""

    @property
    def description(self) -> str:
        return self.detail or self.code.description


class ParticipantDroppedError(FedBridgeError):
    """A hospital did not complete its task. The round continues without it."""

    def __init__(self, code: ReasonCode, detail: str | None = None) -> None:
        self.exclusion = Exclusion(code, detail)
        super().__init__(self.exclusion.description)


class InvalidUpdateError(ParticipantDroppedError):
    """A hospital's update failed validation, as `cause` describes."""

    def __init__(self, cause: str) -> None:
        super().__init__(DropReason.INVALID_UPDATE, f"{DropReason.INVALID_UPDATE.description}: {cause}")
