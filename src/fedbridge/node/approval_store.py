"""The approvals that a hospital's administrator has given. A new node has none."""

import threading
from pathlib import Path

from pydantic import Field

from fedbridge.errors import ConflictError
from fedbridge.node.signals import ChangeSignal
from fedbridge.protocol.node_admin import Approvals
from fedbridge.runtime.files import write_atomically

APPROVALS_FILE = "switches.json"


class _StoredApprovals(Approvals):
    format: int = Field(1, le=1)


class ApprovalStore:
    """The approvals in `home`. `current` has their values, and `changed` signals each update."""

    def __init__(self, home: Path) -> None:
        self._path = home / APPROVALS_FILE
        self._lock = threading.Lock()
        self.changed = ChangeSignal()
        self.current: Approvals = (
            _StoredApprovals.model_validate_json(self._path.read_bytes()) if self._path.exists() else _StoredApprovals()
        )

    @property
    def answers_gateway(self) -> bool:
        """Whether the node may answer the gateway's questions now."""
        approvals = self.current
        return approvals.questions and not (approvals.paused or approvals.restored)

    def update_approvals(self, **changes: bool) -> Approvals:
        """Set and save the fields of `Approvals` that `changes` names, and return all of them."""
        with self._lock:
            updated = self.current.model_copy(update=changes)
            write_atomically(self._path, updated.model_dump_json().encode())
            self.current = updated
        self.changed.notify_subscribers()
        return updated

    def raise_if_cases_withheld(self) -> None:
        """Raise `ConflictError` if the cases come from a backup that may include patients who were erased since."""
        if self.current.restored:
            raise ConflictError("the restored cases are withheld; 'fedbridge node approve' says why")
