"""Periodic tasks and lazily loaded resources, which run on daemon threads."""

import logging
import threading
import time
from collections.abc import Callable

from fedbridge.errors import FedBridgeError
from fedbridge.runtime import logs

log = logging.getLogger(__name__)

_MAX_BACKOFF_SECONDS = 15.0


def start_periodic_task(name: str, step: Callable[[], object], interval_seconds: float = 0.25) -> None:
    """Call `step` repeatedly on a daemon thread, until the process exits.

    A failure is logged and retried with exponential backoff.

    Args:
        name: The task's name, for the thread and the log.
        step: One iteration. It may block.
        interval_seconds: The delay after a successful call.
    """

    def run_loop() -> None:
        delay_seconds = interval_seconds
        while True:
            start_time = time.monotonic()
            try:
                step()
                delay_seconds = interval_seconds
            except Exception as error:
                ran_long = time.monotonic() - start_time > _MAX_BACKOFF_SECONDS
                delay_seconds = interval_seconds if ran_long else min(2 * delay_seconds, _MAX_BACKOFF_SECONDS)
                is_expected = isinstance(error, FedBridgeError | OSError)
                description = logs.describe_error(error)
                log.warning("%s failed, and will be retried: %s", name, description, exc_info=not is_expected)
            time.sleep(delay_seconds)

    threading.Thread(target=run_loop, name=name, daemon=True).start()


class LazyResource[T]:
    """A large object that `load` creates on first use, and that is unloaded after `idle_seconds` without use.

    Unloading only drops this reference, so a caller that still holds the object can keep using it.
    """

    def __init__(self, load: Callable[[], T], idle_seconds: float = 300) -> None:
        self._load = load
        self._idle_seconds = idle_seconds
        self._lock = threading.Lock()
        self._value: T | None = None
        self._idle_timer: threading.Timer | None = None

    def get_value(self) -> T:
        """Return the object, loading it if necessary, and restart the idle timer."""
        with self._lock:
            self._cancel_timer()
            if self._value is None:
                self._value = self._load()
            self._idle_timer = threading.Timer(self._idle_seconds, self.unload_value)
            self._idle_timer.daemon = True
            self._idle_timer.start()
            return self._value

    def unload_value(self) -> None:
        """Drop the object now, and stop the idle timer's thread."""
        with self._lock:
            self._cancel_timer()
            self._value = None

    def _cancel_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
