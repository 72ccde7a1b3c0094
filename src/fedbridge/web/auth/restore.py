"""Revocations after a restore. A backup lacks later ones, so they come from the current home, and from the user."""

from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from pathlib import Path

from fedbridge.errors import InputError
from fedbridge.runtime.integrity import is_valid_database
from fedbridge.web.auth.key_store import KEYS_FILE, ApiKeyStore


def keep_current_keys(home: Path, restored_home: Path, revoked: Collection[str] | None = None) -> Collection[str]:
    """Give `restored_home` the keys that `home` has now, but for `revoked`, if the backup was made from `home`.

    So a key that was rotated or revoked since the backup stays invalid. Returns the names in `home` to keep.
    """
    if not ((home / KEYS_FILE).exists() and is_valid_database(home / KEYS_FILE)):
        return ()
    with closing(ApiKeyStore(home)) as current_keys, closing(ApiKeyStore(restored_home)) as restored_keys:
        if not restored_keys.copy_keys_from(current_keys):
            return ()
        for name in revoked or ():
            restored_keys.revoke_key(name)
    return ("access",)


def apply_revocations(
    restored_home: Path, revoked: Collection[str] | None, hospitals: Mapping[str, Callable[[], object]]
) -> None:
    """End every session in a restored home directory, and revoke the keys and hospitals named in `revoked`.

    Args:
        restored_home: The restored home directory.
        revoked: The names revoked since the backup. None means that the user has not said.
        hospitals: For each hospital in the backup, a function that revokes it.

    Raises:
        InputError: `revoked` is None, or has a name that is not in the backup.
    """
    keys = ApiKeyStore(restored_home)
    try:
        known_names = {*(key.name for key in keys.list_keys()), *hospitals}
        name_list = ", ".join(sorted(known_names))
        if revoked is None:
            fix = "name each who has been revoked since with --revoked, or give --none-revoked"
            raise InputError(f"this backup would let in {name_list}; {fix}")
        if unknown_names := set(revoked) - known_names:
            raise InputError(f"this backup has no key or hospital named {min(unknown_names)}; it has {name_list}")
        keys.sessions.close_all_sessions()
        for name in set(revoked):
            keys.revoke_key(name)
            if name in hospitals:
                hospitals[name]()
    finally:
        keys.close()
