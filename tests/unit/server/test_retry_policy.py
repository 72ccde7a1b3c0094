import pytest

from fedbridge.federation.plan import Participant
from fedbridge.federation.reasons import DeclineReason, DropReason, Exclusion
from fedbridge.server.retry_policy import RetryState


@pytest.mark.parametrize(
    ("code", "is_awaited"),
    [
        (DropReason.OFFLINE, True),
        (DropReason.NOT_LINKED, True),
        (DeclineReason.STARTING, True),
        (DeclineReason.PAUSED, False),
        (DeclineReason.POLICY, False),
    ],
)
def test_round_waits_until_the_deadline_only_for_a_transient_absence(code, is_awaited):
    participants = [*[Participant(10, 4)] * 3, Participant(exclusion=Exclusion(code, "any wording"))]
    state = RetryState(gathering_deadline=60)

    assert state.can_start_round(participants, quorum=3, now=59) != is_awaited
    assert state.can_start_round(participants, quorum=3, now=60)
    assert not state.can_start_round(participants, quorum=4, now=60)


@pytest.mark.parametrize(
    ("code", "expected_attempts"),
    [
        (DropReason.OFFLINE, 30),
        (DropReason.RESTARTED, 30),
        (DropReason.DISCONNECTED, 30),
        (DropReason.INVALID_UPDATE, 3),
        (DeclineReason.FAILED, 3),
    ],
)
def test_void_round_is_retried_longer_after_an_outage(code, expected_attempts):
    state = RetryState()
    while not state.is_exhausted:
        state = state.add_void_attempt([Exclusion(code, "any wording")], now=100)

    assert (state.attempt_count, state.gathering_deadline) == (expected_attempts, 160)
