"""Run and record the rounds of a run, over any transport."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from fedbridge.coordination.release_store import ReleaseStore
from fedbridge.coordination.round_backend import Exchange, TaskBackend
from fedbridge.coordination.round_tracker import RoundTracker
from fedbridge.federation.gates import VALIDATION_LOSS_GATE, ReleaseGate, Verdict
from fedbridge.federation.plan import Participant
from fedbridge.federation.round import QuorumError, Round
from fedbridge.federation.status import RoundStatus
from fedbridge.federation.strategies.base import Strategy
from fedbridge.protocol.releases import QueryEncoder
from fedbridge.protocol.rounds import RunStatus


class Coordinator:
    """Runs the rounds of `run`, one per call.

    Args:
        releases: Provides each round's parent release, and records its result.
        run: Its plan must have passed `validate_plan`.
        strategy: Merges the updates.
        exchange: Sends a task to a hospital, and returns the reply.
        spool_directory: Stores the updates during a round. It is emptied before each round.
        gate: Decides whether a candidate is evaluated and released.
        on_status: Receives a snapshot whenever the status of an unrecorded round changes, possibly on another thread.
    """

    def __init__(
        self,
        releases: ReleaseStore,
        run: RunStatus,
        strategy: Strategy,
        exchange: Exchange,
        spool_directory: Path,
        *,
        gate: ReleaseGate = VALIDATION_LOSS_GATE,
        on_status: Callable[[RoundStatus], None] = lambda _: None,
    ) -> None:
        self._releases = releases
        self._run = run
        self._strategy = strategy
        self._exchange = exchange
        self._spool_directory = spool_directory
        self._gate = gate
        self._on_status = on_status

    def run_next_round(
        self, participants: Mapping[str, Participant], encoder: QueryEncoder | None, attempt: int = 0
    ) -> RoundStatus:
        """Run and record the round after the last recorded one, and return its final status.

        Args:
            participants: All hospitals by name, including absent ones.
            encoder: The knowledge base's encoder. If None, the retriever is not trained.
            attempt: The number of earlier attempts at this round. It varies the sample of hospitals.

        Raises:
            QuorumError: Too few hospitals took part. Nothing is recorded.
        """
        shutil.rmtree(self._spool_directory, ignore_errors=True)
        self._spool_directory.mkdir(parents=True)
        tracker = RoundTracker(self._releases.finished_round_count + 1, self._on_status)
        on_progress, plan = tracker.apply_event, self._run.plan
        backend = TaskBackend(self._exchange, self._releases, self._run, encoder, self._spool_directory, on_progress)
        try:
            result = Round(backend, self._strategy, plan, participants, self._gate, on_progress).run_steps(attempt)
        except QuorumError as error:
            tracker.mark_void(error)
            raise
        status = tracker.build_final_status(result)
        self._releases.record_round(status, plan, is_discarded=result.decision.verdict is Verdict.DISCARD)
        shutil.rmtree(self._spool_directory)
        return status
