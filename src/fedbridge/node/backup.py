"""A node's backup layout. A restore into the same home never reverts an erasure, an approval or a log entry."""

from collections.abc import Collection
from pathlib import Path

from fedbridge.client.secret import SECRET_FILE
from fedbridge.client.training_history import HISTORY_FILE
from fedbridge.errors import InputError
from fedbridge.node.approval_store import APPROVALS_FILE, ApprovalStore
from fedbridge.node.connection.membership import MEMBERSHIP_FILE
from fedbridge.privacy.access_log import ACCESS_LOG_FILE
from fedbridge.privacy.erasure_blocklist import ErasureBlocklist
from fedbridge.privacy.ledger import LEDGER_FILE
from fedbridge.runtime.backup import BackupLayout
from fedbridge.web.auth.restore import apply_revocations


def _reconcile_restore(home: Path, restored: Path, revoked: Collection[str] | None) -> Collection[str]:
    """Adjust the unpacked backup in `restored`, and return the paths in `home` that it must not replace."""
    if not (home / SECRET_FILE).exists():
        # Erasures after the backup were lost with the old home, so the node must compare with the server's receipts.
        # An approval may have been withdrawn since, so each has to be given again.
        ErasureBlocklist(restored).mark_restored()
        ApprovalStore(restored).update_approvals(restored=True, training=False, questions=False)
        apply_revocations(restored, revoked, {})
        return ()
    restored_secret = restored / SECRET_FILE
    if not restored_secret.exists() or restored_secret.read_bytes() != (home / SECRET_FILE).read_bytes():
        raise InputError(f"that backup is of another node than the one in {home}; restore it into an empty directory")
    if revoked:
        raise InputError(f"{home} keeps its current keys; omit --revoked, and use 'fedbridge keys revoke' afterwards")
    ErasureBlocklist(restored).add_erasures(ErasureBlocklist(home).erasures)
    return (LEDGER_FILE, ACCESS_LOG_FILE, HISTORY_FILE, APPROVALS_FILE, "keys.sqlite", "access")


LAYOUT = BackupLayout(
    "node", MEMBERSHIP_FILE, derived_paths=("search", "scratch", "flower"), reconcile=_reconcile_restore
)
