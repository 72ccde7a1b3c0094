"""Exclusive access to the trainer, which an erasure can preempt."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class TrainingLock:
    """Held for as long as the trainer has cases. The holder must check `is_preempted`, and stop once it is true."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._preemption_lock = threading.Lock()

    @property
    def is_preempted(self) -> bool:
        """Whether some thread is waiting in `preempt_training`, or is inside it."""
        return self._preemption_lock.locked()

    @contextmanager
    def acquire_trainer(self) -> Iterator[None]:
        """Wait until the trainer is free, and hold it."""
        with self._lock:
            yield

    @contextmanager
    def preempt_training(self) -> Iterator[None]:
        """Make the holder stop, wait until it has, and block new training."""
        with self._preemption_lock, self._lock:
            yield
