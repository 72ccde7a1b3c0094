"""A job that uses the trainer on a background thread, and whose status is polled."""

import logging
import threading
from collections.abc import Callable

from fedbridge.errors import FedBridgeError
from fedbridge.node.tasks.training_lock import TrainingLock
from fedbridge.protocol.comparison import ModelComparison
from fedbridge.protocol.node_admin import AuditStatus

log = logging.getLogger(__name__)


class BackgroundJob[S: (AuditStatus, ModelComparison)]:
    """Runs one job at a time, under `training_lock`. `status` has the progress or the result of the latest.

    Args:
        name: The job's name in the log.
        status_type: The class of `status`.
        training_lock: Held for the whole job.
    """

    def __init__(self, name: str, status_type: type[S], training_lock: TrainingLock) -> None:
        self._name = name
        self._status_type: type[S] = status_type
        self._training_lock = training_lock
        self._start_lock = threading.Lock()
        self.status: S = status_type()

    def start_thread(self, compute_result: Callable[[], S], detail: str = "") -> S:
        """Start `compute_result` with `detail` as its progress, unless a job is running, and return the status."""
        with self._start_lock:
            if self.status.state != "running":
                self.report_progress(detail)
                threading.Thread(target=self._run_job, args=[compute_result], daemon=True).start()
        return self.status

    def report_progress(self, detail: str) -> None:
        """Show `detail` as the running job's current step."""
        self.status = self._status_type(state="running", detail=detail)

    def raise_if_cancelled(self) -> None:
        """Raise `FedBridgeError` if an erasure is waiting for the trainer."""
        if self._training_lock.is_preempted:
            raise FedBridgeError("an erasure interrupted it; run it again")

    def _run_job(self, compute_result: Callable[[], S]) -> None:
        try:
            with self._training_lock.acquire_trainer():
                self.status = compute_result()
        except Exception as error:
            log.exception("the %s failed", self._name)
            detail = str(error) if isinstance(error, FedBridgeError) else "see the node's log"
            self.status = self._status_type(state="failed", detail=detail)
