"""The base class of all messages, the protocol version, and the field types that messages share."""

import hashlib
from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints, field_validator

PROTOCOL_VERSION = 1

Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Name = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9-]{0,62}$")]


def compute_digest(content: bytes) -> str:
    """Return the SHA-256 of `content` in hexadecimal."""
    return hashlib.sha256(content).hexdigest()


def describe_version_mismatch(received_version: object) -> str:
    """Return the error message for a peer that sent `received_version`."""
    fix = "upgrade the older side"
    return f"protocol version {received_version} was sent, but this side uses version {PROTOCOL_VERSION}; {fix}"


class WireMessage(BaseModel):
    """A message that carries the protocol version, and fails validation if it is not `PROTOCOL_VERSION`."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", allow_inf_nan=False)

    protocol: int = PROTOCOL_VERSION

    @field_validator("protocol")
    @classmethod
    def _validate_protocol(cls, version: int) -> int:
        if version != PROTOCOL_VERSION:
            raise ValueError(describe_version_mismatch(version))
        return version

    def encode(self) -> bytes:
        """Return the message as UTF-8 JSON."""
        return self.model_dump_json().encode()
