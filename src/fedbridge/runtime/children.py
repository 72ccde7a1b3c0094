"""Child processes that never outlive their parent, and the pipe between the two.

A child's entry point is named by a string, "module:function", so that the parent need not import it.
"""

import importlib
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import IO, Any, Self

from fedbridge.errors import FedBridgeError
from fedbridge.runtime import logs

_GRACE_SECONDS = 10

_children: "weakref.WeakSet[ChildProcess]" = weakref.WeakSet()


class ChildProcess:
    """Runs `target(pipe, *arguments)` in a new interpreter. Leaving the context stops it.

    Args:
        target: The entry point, as "module:function". `self.pipe` is the other end of its `pipe`.
        arguments: Passed to `target` as strings.
        env: Environment variables to set, in addition to this process's.
        log: Receives the child's standard output and error. The default is this process's standard error.
        stop_signal: The signal that stops the child, also when this process dies.
    """

    def __init__(
        self,
        target: str,
        *arguments: object,
        env: Mapping[str, str] | None = None,
        log: IO[Any] | int | None = None,
        stop_signal: signal.Signals = signal.SIGKILL,
    ) -> None:
        self._stop_signal = stop_signal
        parent_socket, child_socket = socket.socketpair()
        with child_socket:
            descriptor = child_socket.fileno()
            command = [sys.executable, "-P", "-m", __name__, descriptor, int(stop_signal), target, *arguments]
            self.process = subprocess.Popen(
                [str(part) for part in command],
                stdin=subprocess.PIPE,  # Never written to: the child reads EOF when this process exits.
                stdout=2 if log is None else log,  # Standard output is reserved for the parent's results.
                stderr=log,
                env={**os.environ, **(env or {})},
                pass_fds=[descriptor],
                start_new_session=True,  # Only the parent receives Ctrl-C; it then stops its children.
            )
        self.pipe = Connection(parent_socket.detach())
        _children.add(self)

    def receive_message(self) -> Any:
        """Wait for the child's next message, and return it.

        Raises:
            FedBridgeError: The child exited with this error.
            EOFError: The child exited without reporting an error.
        """
        try:
            message = self.pipe.recv()
        except OSError as error:
            raise EOFError from error
        if isinstance(message, FedBridgeError):
            raise message
        return message

    def send_stop_signal(self) -> None:
        """Signal the child's process group, which includes its own subprocesses, such as a compiler."""
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, self._stop_signal)

    def wait_or_kill(self) -> None:
        """Wait for the child to exit, and kill it after the grace period."""
        try:
            self.process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.send_stop_signal()
        self.wait_or_kill()
        self.pipe.close()
        assert self.process.stdin
        self.process.stdin.close()


def stop_all_children() -> None:
    """Signal every child of this process, then wait for all of them to exit."""
    children = list(_children)
    for child in children:
        child.send_stop_signal()
    for child in children:
        child.wait_or_kill()


def _exit_with_parent(stop_signal: int) -> None:
    os.read(0, 1)  # Blocks until the parent's end of standard input closes.
    os.killpg(0, stop_signal)
    time.sleep(_GRACE_SECONDS)
    os.killpg(0, signal.SIGKILL)


def _run_target(descriptor: str, stop_signal: str, target: str, *arguments: str) -> None:
    threading.Thread(target=_exit_with_parent, args=[int(stop_signal)], daemon=True).start()
    logs.configure_logging()
    os.set_inheritable(int(descriptor), False)
    pipe = Connection(int(descriptor))
    module, function = target.split(":")
    try:
        getattr(importlib.import_module(module), function)(pipe, *arguments)
    except FedBridgeError as error:
        pipe.send(error)
        sys.exit(error.exit_code)


if __name__ == "__main__":
    _run_target(*sys.argv[1:])
