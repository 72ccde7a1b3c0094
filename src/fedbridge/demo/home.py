"""The demo's home directory.

Each set of inputs has its own deployment in `networks/FINGERPRINT`, so a run with other inputs overwrites nothing.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from fedbridge.protocol.access import ServiceAccess
from fedbridge.runtime.files import write_atomically
from fedbridge.simulation.partition import Hospital

ENDPOINTS_FILE = "demo.json"
"""Lists the URL and API key of the gateway and of each node. It exists once the demo can answer questions."""

_CURRENT_LINK = "network"


def select_deployment_directory(home: Path, fingerprint: str) -> Path:
    """Return the directory for the inputs with `fingerprint`, and point the symbolic link `home/network` at it."""
    relative_path = Path("networks", fingerprint)
    (home / relative_path).mkdir(parents=True, exist_ok=True)
    (home / ENDPOINTS_FILE).unlink(missing_ok=True)
    (home / _CURRENT_LINK).unlink(missing_ok=True)
    (home / _CURRENT_LINK).symlink_to(relative_path)
    return home / relative_path


def write_endpoints(
    home: Path, gateway: ServiceAccess, hospitals: Sequence[Hospital], nodes: Mapping[str, ServiceAccess]
) -> None:
    """Write `ENDPOINTS_FILE` in `home`, for `gateway` and the `nodes` of `hospitals`."""

    def format_endpoint(access: ServiceAccess) -> dict[str, str]:
        return {"url": access.url, "api_key": access.key}

    endpoints = {
        "gateway": format_endpoint(gateway),
        "hospitals": [
            {"name": hospital.name, "specialty": hospital.specialty, **format_endpoint(nodes[hospital.name])}
            for hospital in hospitals
        ],
    }
    write_atomically(home / ENDPOINTS_FILE, json.dumps(endpoints, indent=2).encode())
