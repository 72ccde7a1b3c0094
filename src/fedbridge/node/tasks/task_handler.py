"""Check a round's task against the hospital's policy, run it, and record the reply in the ledger."""

import logging
import time
from functools import partial

from fedbridge.client.hospital_client import HospitalClient
from fedbridge.client.search_indexes import SearchIndexes
from fedbridge.errors import FedBridgeError
from fedbridge.federation.policy import RunTerms
from fedbridge.federation.reasons import DeclineReason
from fedbridge.node.connection.server_connection import ServerConnection
from fedbridge.node.settings import NodeSettings
from fedbridge.node.status import StatusReporter
from fedbridge.node.tasks.trainer_launcher import TrainerLauncher
from fedbridge.node.tasks.training_lock import TrainingLock
from fedbridge.privacy.ledger import Ledger, RecordedBytes
from fedbridge.protocol.rounds import TASK_ADAPTER, DeclineReply, EvaluateTask, TrainTask
from fedbridge.training.job import OutOfMemoryError

log = logging.getLogger(__name__)


class _TaskDeclinedError(FedBridgeError):
    """Only `reason` is sent to the server. `detail` is for the node's log."""

    def __init__(self, reason: DeclineReason, detail: str | None = None) -> None:
        super().__init__(detail or reason.description)
        self.reason = reason


class TaskHandler:
    """Runs the tasks that the node's policy and status allow, whatever the server sends, and declines the rest."""

    def __init__(
        self,
        settings: NodeSettings,
        connection: ServerConnection,
        status: StatusReporter,
        client: HospitalClient,
        indexes: SearchIndexes,
        ledger: Ledger,
        training_lock: TrainingLock,
        launcher: TrainerLauncher,
    ) -> None:
        self._policy, self._rank = settings.policy, settings.rank
        self._connection = connection
        self._status = status
        self._client = client
        self._indexes = indexes
        self._ledger = ledger
        self._training_lock = training_lock
        self._launcher = launcher

    def handle_task(self, encoded_task: bytes) -> tuple[RecordedBytes, ...]:
        """Return the reply to `encoded_task`, and after it the update, if one was trained.

        Any failure becomes a `DeclineReply` with only a reason code, since an error's text could quote a case.
        """
        try:
            with self._training_lock.acquire_trainer():
                return self._run_task(TASK_ADAPTER.validate_json(encoded_task))
        except _TaskDeclinedError as error:
            log.warning("this hospital declined a task, because %s", error)
            reason = error.reason
        except Exception as error:
            log.exception("a task failed")
            reason = DeclineReason.MEMORY if isinstance(error, OutOfMemoryError) else DeclineReason.FAILED
        return (self._ledger.record_message(DeclineReply(excuse=reason)),)

    def _run_task(self, task: TrainTask | EvaluateTask) -> tuple[RecordedBytes, ...]:
        raise_if_cancelled = partial(self._raise_if_cancelled, deadline=time.monotonic() + task.seconds)
        raise_if_cancelled()
        run_job = self._launcher.create_runner(raise_if_cancelled)
        if isinstance(task, EvaluateTask):
            self._check_policy(task, task.release, self._rank)
            self._check_policy(task, task.serving, self._rank)
            return (self._ledger.record_message(self._client.evaluate(task, run_job)),)
        self._check_train_task(task)
        reply, update = self._client.train(task, self._indexes.context, run_job)
        return self._ledger.record_message(reply), self._ledger.record_update(update)

    def _raise_if_cancelled(self, deadline: float) -> None:
        if reason := self._status.get_decline_reason():
            raise _TaskDeclinedError(reason)
        if time.monotonic() > deadline or ((state := self._connection.state) and not state.training):
            raise _TaskDeclinedError(DeclineReason.LATE, "the task's deadline has passed, or its run has ended")

    def _check_train_task(self, task: TrainTask) -> None:
        self._check_policy(task, task.release, task.rank)
        # A sample takes one case of each patient before a second of any, so this bounds its patients too.
        if task.examples < self._policy.min_cases:
            detail = f"the task trains on {task.examples} cases, and min_cases is {self._policy.min_cases}"
            raise _TaskDeclinedError(DeclineReason.POLICY, detail)
        if task.encoder and task.encoder.model != self._indexes.encoder:
            raise _TaskDeclinedError(DeclineReason.STARTING)

    def _check_policy(self, task: TrainTask | EvaluateTask, release_id: str, rank: int) -> None:
        base_model = self._client.releases.get_manifest(release_id).base_model.name
        terms = RunTerms(base_model=base_model, strategy=task.strategy, rank=rank, quorum=task.quorum)
        if violation := self._policy.find_violation(terms):
            raise _TaskDeclinedError(DeclineReason.POLICY, violation)
