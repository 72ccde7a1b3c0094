"""A container's health check: `python -m fedbridge.probe`. It runs often, so it imports only the standard library."""

import json
import os
import ssl
import sys
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path


def is_ready(home: Path, port: int) -> bool:
    """Return whether the service in `home`, which listens on `port`, reports that it is ready."""
    uses_tls = json.loads((home / "access" / "monitor.json").read_bytes())["url"].startswith("https:")
    # The probe sends no credential and reads only a status, so the certificate need not cover the loopback address.
    context = ssl._create_unverified_context()
    connection = HTTPSConnection("127.0.0.1", port, context=context) if uses_tls else HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/health/ready")
    return connection.getresponse().status == 200


if __name__ == "__main__":
    try:
        sys.exit(0 if is_ready(Path(os.environ["FEDBRIDGE_HOME"]), int(os.environ["FEDBRIDGE_PORT"])) else "not ready")
    except OSError as error:
        sys.exit(f"not listening: {error.strerror}")
