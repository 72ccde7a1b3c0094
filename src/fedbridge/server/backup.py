"""The layout of the server's backup."""

from collections.abc import Collection
from contextlib import closing
from functools import partial
from pathlib import Path

from fedbridge.runtime.backup import BackupLayout
from fedbridge.server.member_store import MEMBERS_FILE, MemberStore
from fedbridge.web.auth.restore import apply_revocations, keep_current_keys


def _reconcile_members(home: Path, restored_home: Path, revoked: Collection[str] | None) -> Collection[str]:
    """Revoke the keys, members and invitations in `restored_home` that `revoked` names, and keep `home`'s keys."""
    with closing(MemberStore(restored_home)) as members:
        names = {*members.get_public_keys(), *(invitation.name for invitation in members.list_invitations())}
        apply_revocations(restored_home, revoked, {name: partial(members.revoke_member, name) for name in names})
    return keep_current_keys(home, restored_home, revoked)


LAYOUT = BackupLayout("server", MEMBERS_FILE, derived_paths=("flower", "updates"), reconcile=_reconcile_members)
