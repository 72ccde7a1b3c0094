"""The files of a node's home that are checked for damage, when it starts and by `fedbridge node doctor`."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from fedbridge.client.release_cache import ReleaseCache
from fedbridge.client.search_indexes import find_damaged_index_files
from fedbridge.client.secret import SECRET_FILE
from fedbridge.errors import DamagedFileError
from fedbridge.node.approval_store import APPROVALS_FILE
from fedbridge.node.connection.membership import KEY_FILE, MEMBERSHIP_FILE
from fedbridge.privacy.erasure_blocklist import ERASED_FILE
from fedbridge.runtime.integrity import SERVICE_FILES, FileCheck, find_damaged_files, is_valid_json, is_valid_pem


def _is_whole_secret(path: Path) -> bool:
    """A secret is 64 hexadecimal digits. A truncated one would give every patient, erased or not, a new pseudonym."""
    return not re.fullmatch(b"[0-9a-f]{0,63}\0*", path.read_bytes())


NODE_FILES: Mapping[str, FileCheck] = {
    SECRET_FILE: _is_whole_secret,
    KEY_FILE: is_valid_pem,
    **dict.fromkeys((MEMBERSHIP_FILE, APPROVALS_FILE, ERASED_FILE, "tasks/*.json"), is_valid_json),
}
"""The state, besides `SERVICE_FILES`, that a node can't download or rebuild."""


def iter_damage_errors(home: Path) -> Iterator[DamagedFileError]:
    """Yield an error, with its fix, for each damaged file of the node in `home`. Nothing is changed."""
    yield from map(DamagedFileError, find_damaged_files(home, {**SERVICE_FILES, **NODE_FILES}))
    releases = ReleaseCache(home, download=lambda _: b"")
    for path in (*releases.find_damaged_files(), *find_damaged_index_files(home)):
        yield DamagedFileError(path, "restart the node, which downloads or rebuilds it")
