"""Start, execute and stop runs. A run is persisted, so a restarted server resumes after its last finished round."""

import logging
import threading
import time
from functools import partial
from pathlib import Path
from typing import Literal

from fedbridge.coordination.coordinator import Coordinator
from fedbridge.coordination.plan_validation import validate_plan
from fedbridge.coordination.release_store import ReleaseStore
from fedbridge.errors import ConflictError
from fedbridge.federation.plan import Participant
from fedbridge.federation.round import QuorumError
from fedbridge.federation.status import RoundStatus
from fedbridge.federation.strategies.registry import load_strategy
from fedbridge.flower.runtime import FlowerRuntime, start_flower_runtime
from fedbridge.models.hub import DEFAULT_SOURCE
from fedbridge.protocol.rounds import RunStatus, StartRunRequest
from fedbridge.runtime.logs import describe_error
from fedbridge.server.knowledge_proxy import KnowledgeProxy
from fedbridge.server.participant_registry import ParticipantRegistry
from fedbridge.server.retry_policy import GATHERING_SECONDS, MAX_ERRORS, RetryState

log = logging.getLogger(__name__)

_GATHERING_POLL_SECONDS = 0.5
_STOP_POLL_SECONDS = 0.2


class RunController:
    """Owns the current run. A background thread calls `execute_run`, and request handlers call the other methods."""

    def __init__(
        self, home: Path, participants: ParticipantRegistry, releases: ReleaseStore, knowledge: KnowledgeProxy
    ) -> None:
        self._home = home
        self._participants = participants
        self._releases = releases
        self._knowledge = knowledge
        self._command_lock = threading.RLock()  # Serialises the operator's commands.
        self._execution_lock = threading.Lock()  # Held while rounds can be recorded.
        self._transition_lock = threading.Lock()  # Ensures that a run ends only once.
        self._error_count = 0  # Since the last finished round.
        self._round_number = releases.finished_round_count + 1  # Cached, since an error may be the database's.
        self._is_restart_requested = False
        self.run = releases.load_run()
        self.flower: FlowerRuntime | None = None
        """Exists only during a run, so that an idle consortium spends no resources on Flower."""
        self.round_status: RoundStatus | None = None
        """The latest attempt at the round that is not recorded yet."""

    def start_run(self, request: StartRunRequest) -> RunStatus:
        """Validate and store the run of `request`, which `execute_run` then executes.

        Raises:
            ConflictError: A run is in progress, the strategy is a baseline, or the plan is infeasible.
        """
        strategy = load_strategy(request.plan.strategy)
        if strategy.baseline:
            raise ConflictError(f"{strategy.name} is a baseline; run it with fedbridge.simulate(), or choose ff-lora")
        with self._command_lock:
            if self._poll_active_run():
                raise ConflictError("a run is in progress; wait for it, or end it with 'fedbridge rounds stop'")
            head_id, encoder = self._resolve_head(request), self._knowledge.get_encoder()
            plan = validate_plan(
                request.plan, strategy, self._participants.get_ranks(), self._releases, head_id, encoder
            )
            with self._execution_lock:
                run = RunStatus(plan=plan, after_round=self._releases.finished_round_count)
                self._releases.save_run(run, head_id)
                self.run, self.round_status, self._error_count = run, None, 0
                return run

    def stop_run(self) -> None:
        """Abort the round in progress, and return once nothing more can be released."""
        with self._command_lock:
            self._end_run("stopped")
            while not self._execution_lock.acquire(timeout=_STOP_POLL_SECONDS):
                if flower := self.flower:
                    flower.close()
            self._execution_lock.release()

    def remove_participant(self, hospital: str) -> None:
        """Restart the round if `hospital` is taking part in it, so that its update is not merged."""
        status, flower = self.round_status, self.flower
        if status and flower and (part := status.parts.get(hospital)) and part.stage not in ("absent", "dropped"):
            self._is_restart_requested = True
            flower.close()

    def roll_back(self, prefix: str | None) -> str:
        """Stop the run, serve the release that `ReleaseStore.resolve_release_id(prefix)` names, and return its id."""
        with self._command_lock:
            self._releases.resolve_release_id(prefix)  # An invalid prefix must not stop the run.
            self.stop_run()
            release_id = self._releases.resolve_release_id(prefix)
            self._releases.roll_back(release_id)
            return release_id

    def execute_run(self) -> None:
        """Execute the active run, if there is one. After an exception the next call resumes it, up to `MAX_ERRORS`."""
        with self._execution_lock:
            self._is_restart_requested = False
            try:
                if self._poll_active_run():
                    self._run_with_flower()
            except Exception as error:
                self.round_status = None
                # `stop_run` and `remove_participant` interrupt a round by closing Flower.
                if self.run and self.run.state == "running" and not self._is_restart_requested:
                    self._record_error(self.run, error)
                    raise

    def _run_with_flower(self) -> None:
        with start_flower_runtime(self._home / "flower") as flower:
            try:
                self._participants.register_members(flower)  # Before nodes are told that a run is active.
                self.flower = flower
                self._run_rounds(flower)
            finally:
                self.flower = None
                self._releases.prune_releases()

    def _record_error(self, run: RunStatus, error: Exception) -> None:
        """Show `error` in the status of `run`, and fail the run at `MAX_ERRORS`."""
        self._error_count += 1
        cause = f"{describe_error(error)} (see the server's log)"
        run.detail = f"retrying after an error: {cause}"
        if self._error_count >= MAX_ERRORS:
            self._end_run("failed", f"round {self._round_number}, tried {self._error_count} times: {cause}")

    def _run_rounds(self, flower: FlowerRuntime) -> None:
        retries = RetryState(gathering_deadline=time.monotonic() + GATHERING_SECONDS)
        while run := self._poll_active_run():
            base_model = self._releases.get_manifest(self._releases.head_id).base_model
            participants = self._participants.get_participants(flower, run.plan, base_model.name)
            if retries.can_start_round(participants.values(), run.plan.quorum, time.monotonic()):
                run.detail = ""
                retries = self._try_round(flower, run, participants, retries)
            else:
                available_count = sum(not participant.exclusion for participant in participants.values())
                run.detail = (
                    f"waiting for hospitals: {available_count} of {len(participants)} can train, "
                    f"and the quorum is {run.plan.quorum}"
                )
                time.sleep(_GATHERING_POLL_SECONDS)

    def _try_round(
        self, flower: FlowerRuntime, run: RunStatus, participants: dict[str, Participant], retries: RetryState
    ) -> RetryState:
        """Attempt the next round, and return the retry state that follows. Fail the run if none remain."""
        round_number = self._releases.finished_round_count + 1
        strategy, exchange = load_strategy(run.plan.strategy), partial(self._participants.send_task, flower)
        coordinator = Coordinator(
            self._releases, run, strategy, exchange, self._home / "updates", on_status=self._set_round_status
        )
        try:
            coordinator.run_next_round(participants, self._knowledge.get_encoder(), retries.attempt_count)
        except QuorumError as error:
            log.warning("round %d is void: %s", round_number, error)
            retries = retries.add_void_attempt(error.dropped.values(), time.monotonic())
            if retries.is_exhausted:
                self._end_run("failed", f"round {round_number}, tried {retries.attempt_count} times: {error}")
            return retries
        log.info("finished round %d", round_number)
        self.round_status, self._error_count, self._round_number = None, 0, round_number + 1
        return RetryState()

    def _set_round_status(self, status: RoundStatus) -> None:
        self.round_status = status

    def _resolve_head(self, request: StartRunRequest) -> str:
        """Return the id of the release that the run trains from: the head, or a new root if `request` restarts."""
        base_model = self._releases.get_manifest(self._releases.head_id).base_model
        if request.base_model and not base_model.is_named(request.base_model):
            return self._releases.create_root_release(DEFAULT_SOURCE.pin_model(request.base_model))
        return self._releases.create_root_release(base_model) if request.from_base else self._releases.head_id

    def _poll_active_run(self) -> RunStatus | None:
        """Mark the run as finished if all its rounds are recorded, and return it if it is still running."""
        if (run := self.run) and self._releases.finished_round_count >= run.until_round:
            self._end_run("finished")
        return run if (run := self.run) and run.state == "running" else None

    def _end_run(self, state: Literal["finished", "stopped", "failed"], detail: str = "") -> None:
        with self._transition_lock:
            if self.run and self.run.state == "running":
                ended_run = self.run.model_copy(update={"state": state, "detail": detail})
                if state == "failed":
                    self.run = ended_run  # The cause may be that nothing can be stored.
                self._releases.save_run(ended_run)
                self.run = ended_run
