"""The messages that manage API keys, which authenticate users and the consortium's own services."""

from pydantic import BaseModel, Field

from fedbridge.protocol.wire import WireMessage


class CreateKeyRequest(WireMessage):
    name: str = Field(pattern=r"^[\w.@-]{1,100}$")
    role: str | None = None
    """None selects the service's role for asking questions: patient or clinician."""
    per_minute: int = Field(60, ge=1, le=1_000_000)
    """The key's rate limit, in questions per minute."""


class CreateKeyResponse(WireMessage):
    key: str


class ApiKeyInfo(BaseModel):
    name: str
    role: str
    per_minute: int | None
    created: str


class ApiKeyList(WireMessage):
    keys: list[ApiKeyInfo]
