"""Find damaged files. No check changes a file, so each may run beside the service."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path

from pydantic_core import from_json

from fedbridge.errors import DamagedFileError
from fedbridge.runtime.database import is_corruption_error

type FileCheck = Callable[[Path], bool]
"""Returns whether the file at a path is intact."""


def is_valid_database(path: Path) -> bool:
    """Return whether `path` passes SQLite's `quick_check`. An empty file fails: SQLite would open it as a new one."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            return bool(path.stat().st_size and connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))
    except sqlite3.DatabaseError as error:
        return not is_corruption_error(error)  # A lock or a full disk is not damage.


def is_valid_json(path: Path) -> bool:
    """Return whether `path` holds one complete JSON value."""
    try:
        from_json(path.read_bytes())
    except ValueError:
        return False
    return True


def is_valid_pem(path: Path) -> bool:
    """Return whether `path` ends with a complete PEM block."""
    return bool(re.search(rb"-----BEGIN [A-Z ]+-----[\w+/=\s]+-----END [A-Z ]+-----\s*\Z", path.read_bytes()))


SERVICE_FILES: Mapping[str, FileCheck] = {
    "*.sqlite": is_valid_database,
    "access/*.json": is_valid_json,
    "tls/*.key": is_valid_pem,
    "tls/authority.pem": is_valid_pem,
}
"""The state that any service may have, by glob pattern."""


def find_damaged_files(home: Path, checks: Mapping[str, FileCheck]) -> Iterator[Path]:
    """Yield each file in `home` that matches a glob pattern in `checks`, and fails that pattern's check."""
    for pattern, is_intact in checks.items():
        yield from (path for path in sorted(home.glob(pattern)) if not is_intact(path))


def raise_if_damaged(damaged_paths: Iterable[Path]) -> None:
    """Raise `DamagedFileError` for the first of `damaged_paths`, if there is one."""
    for path in damaged_paths:
        raise DamagedFileError(path)
