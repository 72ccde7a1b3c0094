"""Keep a link to Flower for as long as a run lasts, and reply to each task that arrives on it."""

import time
from collections.abc import Callable

from fedbridge.errors import FedBridgeError
from fedbridge.node.approval_store import ApprovalStore
from fedbridge.node.connection.server_connection import ServerConnection
from fedbridge.privacy.ledger import RecordedBytes

_RECEIVE_TIMEOUT_SECONDS = 0.25
_RUN_END_GRACE_SECONDS = 1.0


class TaskWorker:
    """Passes each encoded task to `handle_task`, and sends the reply that it returns."""

    def __init__(
        self,
        connection: ServerConnection,
        approvals: ApprovalStore,
        handle_task: Callable[[bytes], tuple[RecordedBytes, ...]],
    ) -> None:
        self._connection = connection
        self._approvals = approvals
        self._handle_task = handle_task

    def process_tasks(self) -> None:
        """Process tasks until the run ends or training is no longer approved. Without a run, return immediately.

        Raises:
            FedBridgeError: The link failed during the run.
        """
        if not self._is_participating():
            return
        try:
            with self._connection.open_flower_link() as link:
                # The link outlasts a dropped session: it is closed only while the server's state is known.
                while self._is_participating() or not self._connection.state:
                    if task := link.receive_task(_RECEIVE_TIMEOUT_SECONDS, self._connection.state):
                        link.send_reply(self._handle_task(task))
        except FedBridgeError:
            time.sleep(_RUN_END_GRACE_SECONDS)  # Flower may stop just before the server reports the end of the run.
            if self._is_participating():
                raise

    def _is_participating(self) -> bool:
        state = self._connection.state
        return bool(state and state.training and self._approvals.current.training)
