"""The gRPC service between the gateway and the server. Its messages are these models, serialized as JSON."""

from typing import Literal

from pydantic import BaseModel, Field

from fedbridge.protocol.members import HospitalProfile, PersonalModelVerdict
from fedbridge.protocol.sign_in import BrowserSession, LoginToken, Principal
from fedbridge.protocol.wire import Digest, WireMessage

SERVICE_NAME = "fedbridge.v1.Relay"
GET_POOL_METHOD = "GetPool"  # PoolRequest -> HospitalPool
ASK_METHOD = "Ask"  # AskMessage -> a stream of AnswerMessage
SESSION_METHOD = "SessionRequest"  # SessionRequest -> SessionResponse
MAX_MESSAGE_BYTES = 64 << 20


class PoolRequest(WireMessage):
    api_key: str
    """The end user's API key or session token, which only the server can verify."""
    asking: bool = False
    """Whether to count one question against the rate limit of `api_key`."""
    known_profiles: list[Digest]


class AvailableHospital(BaseModel):
    """A hospital that can answer now."""

    name: str
    specialised: bool
    personal: PersonalModelVerdict
    questions: int
    """The number of questions in progress at the hospital."""
    profile: Digest | None


class HospitalPool(WireMessage):
    """The hospitals that a question can be routed to."""

    admitted: bool
    """Whether the request's `api_key` is valid."""
    retry_after: float = 0
    """The seconds until that key's rate limit allows another question."""
    members: list[AvailableHospital] = []
    away: list[str] = []
    """The names of the member hospitals that cannot answer now."""
    profiles: dict[Digest, HospitalProfile] = {}
    """Only the profiles that are not in the request's `known_profiles`."""


class SessionRequest(WireMessage):
    """An operation on a patient's session. The server stores sessions, so that any gateway replica can serve them."""

    action: Literal["link", "open", "find", "close"]
    secret: str = Field(repr=False)
    minutes: float = 0


class SessionResponse(WireMessage):
    """The result of a `SessionRequest`. At most one field is set."""

    ticket: LoginToken | None = None
    session: BrowserSession | None = None
    person: Principal | None = None
    refusal: str = ""
    """The error message if authentication failed."""
