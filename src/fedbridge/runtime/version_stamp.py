"""The record, in each home directory and backup, of the newest FedBridge version that has opened it."""

import re
from pathlib import Path

from fedbridge import __version__
from fedbridge.errors import InputError

VERSION_FILE = "fedbridge-version"


def check_version_stamp(directory: Path, subject: str) -> None:
    """Raise `InputError` if a newer FedBridge wrote `directory`, which the message calls `subject`."""
    path = directory / VERSION_FILE
    stored_version = path.read_text().strip() if path.exists() else "0.1.0"  # 0.1.0 wrote no stamp.
    if _parse_version(stored_version) > _parse_version(__version__):
        raise InputError(
            f"{subject} was written by FedBridge {stored_version}, and this is {__version__}; "
            f"install {stored_version} or later"
        )


def _parse_version(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
