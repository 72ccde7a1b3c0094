import queue

import pytest

from fedbridge.errors import FedBridgeError
from fedbridge.node.signals import ChangeSignal, start_triggered_task

TIMEOUT_SECONDS = 30


def test_triggered_task_runs_at_start_and_then_only_after_a_signal():
    calls, signals = queue.Queue(), [ChangeSignal(), ChangeSignal()]
    start_triggered_task("test", lambda: calls.put(None), *signals)
    calls.get(timeout=TIMEOUT_SECONDS)

    for signal in signals:
        with pytest.raises(queue.Empty):
            calls.get(timeout=0.5)
        signal.notify_subscribers()
        calls.get(timeout=TIMEOUT_SECONDS)


def test_failed_step_is_retried_without_a_signal():
    calls, errors = queue.Queue(), [FedBridgeError("first attempt")]

    def fail_once():
        if errors:
            raise errors.pop()
        calls.put(None)

    start_triggered_task("test", fail_once)

    calls.get(timeout=TIMEOUT_SECONDS)
