"""How a command connects to its service: through an access file in its home directory, or a URL and an API key."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from fedbridge.errors import InputError

if TYPE_CHECKING:
    from fedbridge.protocol.client import ApiClient


def get_default_demo_home() -> Path:
    """Return the demo's home directory, under `XDG_DATA_HOME`."""
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "fedbridge" / "demo"


def connect_to_service(home: Path | None, url: str | None, *roles: str) -> ApiClient:
    """Return a client for the service that a command's options identify.

    Args:
        home: The home directory of a service or a demo. The default is the demo's.
        url: The service's URL, which overrides `home`. The API key is read from `FEDBRIDGE_KEY`.
        roles: The roles that can run the command. The first that has an access file in `home` is used.

    Raises:
        InputError: There is no key for `url`, or no access file in `home`.
    """
    from fedbridge.protocol.access import ServiceAccess, get_access_path
    from fedbridge.protocol.client import ApiClient

    if url:
        if not (key := os.environ.get("FEDBRIDGE_KEY", "").strip()):
            raise InputError("--url needs a key; set FEDBRIDGE_KEY")
        return ApiClient(ServiceAccess(url=url.rstrip("/").removesuffix("/v1"), key=key))
    home = home or get_default_demo_home()
    directories = [home, *(home / "network" / service for service in ("server", "knowledge", "gateway"))]
    for path in (get_access_path(directory, role) for role in roles for directory in directories):
        if path.exists():
            return ApiClient(ServiceAccess.from_file(path))
    raise InputError(f"{home} has no {get_access_path(Path(), roles[0])}; specify the service with --home or --url")
