"""The server's settings."""

from pathlib import Path
from urllib.parse import urlsplit

from pydantic import Field

from fedbridge.coordination.release_store import DEFAULT_KEPT_RELEASES
from fedbridge.models.hub import DEFAULT_BASE_MODEL
from fedbridge.web.settings import StaffSettings


class ServerSettings(StaffSettings):
    staff_roles = ("operator",)

    port: int = Field(8701, ge=1, le=65535)
    relay_port: int = Field(8702, ge=1, le=65535)
    """The gRPC port for gateways."""
    relay_hostname: str = ""
    """The hostname that gateways connect to, if it differs from that of `public_url`."""
    knowledge_access: Path
    """The path of the knowledge service's access/server.json."""
    base_model: str = DEFAULT_BASE_MODEL
    """The base model of the first release. A later run can restart from another."""
    kept_releases: int = Field(DEFAULT_KEPT_RELEASES, ge=2, le=1_000)

    @property
    def relay_url(self) -> str:
        return f"https://{self.relay_hostname or urlsplit(self.public_url).hostname}:{self.relay_port}"

    @property
    def hostnames(self) -> list[str]:
        return [*super().hostnames, self.relay_hostname or "localhost"]
