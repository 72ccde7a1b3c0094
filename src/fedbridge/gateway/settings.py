"""The gateway's settings."""

from pathlib import Path

from pydantic import Field

from fedbridge.runtime.settings import UserFacingSettings


class GatewaySettings(UserFacingSettings):
    port: int = Field(8700, ge=1, le=65535)
    server_access: Path
    """The path of a copy of the server's access/gateway.json."""
