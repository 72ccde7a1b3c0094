"""When a round may start, and how often a void round is retried."""

from collections.abc import Collection
from dataclasses import dataclass

from fedbridge.federation.plan import Participant
from fedbridge.federation.reasons import DeclineReason, DropReason, Exclusion

GATHERING_SECONDS = 60
"""How long a run's first round, or a retried round, waits for hospitals whose absence is transient."""
MAX_FAILURES = 3
"""The limit on void attempts at a round in which no hospital had an outage."""
MAX_ATTEMPTS = 30
"""The limit on all void attempts at a round."""
MAX_ERRORS = 5
"""The limit on the server's own errors in one round. With backoff between them, a brief fault doesn't reach it."""

_TRANSIENT_REASONS = frozenset({DropReason.OFFLINE, DropReason.NOT_LINKED, DeclineReason.STARTING})
"""Reasons for an absence that usually ends within a minute."""
_OUTAGE_REASONS = frozenset({DropReason.OFFLINE, DropReason.RESTARTED, DropReason.DISCONNECTED})
"""Reasons for a drop that indicate no problem with the run itself."""


@dataclass(frozen=True)
class RetryState:
    """The void attempts at the current round. Times are in `time.monotonic()` seconds."""

    gathering_deadline: float = 0
    attempt_count: int = 0
    failure_count: int = 0

    @property
    def is_exhausted(self) -> bool:
        return self.failure_count >= MAX_FAILURES or self.attempt_count >= MAX_ATTEMPTS

    def can_start_round(self, participants: Collection[Participant], quorum: int, now: float) -> bool:
        """Return whether `quorum` of `participants` are available, and no transient absence is still awaited."""
        exclusions = [participant.exclusion for participant in participants if participant.exclusion]
        is_gathering = now < self.gathering_deadline and any(e.code in _TRANSIENT_REASONS for e in exclusions)
        return len(participants) - len(exclusions) >= quorum and not is_gathering

    def add_void_attempt(self, dropped: Collection[Exclusion], now: float) -> RetryState:
        """Return the state after an attempt that missed its quorum, with the reasons of the `dropped` hospitals."""
        had_outage = any(exclusion.code in _OUTAGE_REASONS for exclusion in dropped)
        return RetryState(now + GATHERING_SECONDS, self.attempt_count + 1, self.failure_count + (not had_outage))
