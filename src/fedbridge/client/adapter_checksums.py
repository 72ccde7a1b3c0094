"""Checksums of a hospital's adapter files. Each is stored beside its file, so it moves with the file's directory."""

import re
from pathlib import Path

from fedbridge.federation.adapters import decode_adapter
from fedbridge.protocol.wire import compute_digest


def get_checksum_path(adapter_path: Path) -> Path:
    """Return the path of the file that holds the checksum of `adapter_path`."""
    return adapter_path.with_suffix(".sha256")


def save_checksum(adapter_path: Path) -> None:
    """Record the digest of the current content of `adapter_path`."""
    get_checksum_path(adapter_path).write_text(compute_digest(adapter_path.read_bytes()))


def read_checksum(adapter_path: Path) -> str | None:
    """Return the recorded digest of `adapter_path`, or None if it is absent, as under 0.1.0, or damaged itself."""
    path = get_checksum_path(adapter_path)
    return content.decode() if path.exists() and re.fullmatch(b"[0-9a-f]{64}", content := path.read_bytes()) else None


def is_intact_adapter(adapter_path: Path) -> bool:
    """Return whether `adapter_path` matches its checksum or, without one, parses as an adapter."""
    try:
        content = adapter_path.read_bytes()
        if checksum := read_checksum(adapter_path):
            return compute_digest(content) == checksum
        return bool(decode_adapter(content))
    except FileNotFoundError, ValueError:
        return False
