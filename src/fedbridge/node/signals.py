"""Change notifications between a node's threads."""

import threading
from collections.abc import Callable

from fedbridge.runtime.background import start_periodic_task


class ChangeSignal:
    """Tells its subscribers that some state has changed. They read the new value from its owner."""

    def __init__(self) -> None:
        self._events: list[threading.Event] = []

    def add_subscriber(self, event: threading.Event) -> None:
        """Set `event` on every later change."""
        self._events.append(event)

    def notify_subscribers(self) -> None:
        """Set every subscribed event."""
        for event in self._events:
            event.set()


def start_triggered_task(name: str, step: Callable[[], object], *signals: ChangeSignal) -> None:
    """Call `step` on a daemon thread: once now, and again after any of `signals`. A failed call is retried.

    Changes that arrive during a call cause one more call.
    """
    pending = threading.Event()
    pending.set()
    for signal in signals:
        signal.add_subscriber(pending)

    def run_when_pending() -> None:
        pending.wait()
        pending.clear()
        try:
            step()
        except Exception:
            pending.set()
            raise

    start_periodic_task(name, run_when_pending)
