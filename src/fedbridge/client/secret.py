"""A hospital's secret, which keys its pseudonyms and seeds its adapters."""

import secrets
from collections.abc import Callable
from pathlib import Path

from fedbridge.runtime.files import read_or_create

SECRET_FILE = "hospital.secret"


def load_secret(home: Path, generate: Callable[[], bytes] = lambda: secrets.token_hex(32).encode()) -> bytes:
    """Return the secret in `home`, and create it with `generate` on first use.

    It must stay at the hospital: with known seeds, one hospital's update could be recovered from the aggregate.
    """
    return read_or_create(home / SECRET_FILE, generate)
