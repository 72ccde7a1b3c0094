"""Run format readers in worker processes, under limits on memory, processor time and output.

A worker is reused for later files, so an import pays for one process start. The limits are enforced by polling,
because macOS ignores the memory limits of `setrlimit`, and native parsers reserve far more address space than they use.
"""

import io
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from multiprocessing.connection import Connection

import psutil

from fedbridge.ingest.files import InputFile
from fedbridge.ingest.limits import MB, ParserBudget
from fedbridge.ingest.parse_results import ParseError, ParseResult

_POLL_SECONDS = 0.02
_IDLE_TIMEOUT_SECONDS = 10
_MAX_IDLE_MEMORY_BYTES = 300 * MB
_CRASH_CAUSE = "the parser crashed on this file; export it again"
_LIMIT_CAUSE = "reading the file exceeds the limit on {} for its size; split it, or export it again in a simpler form"


class MessageKind(Enum):
    """The kinds of message that a worker sends, each with a payload."""

    STARTED = auto()
    """The reader's libraries are loaded. No payload."""
    TEXT_EXTRACTED = auto()
    """A number of characters."""
    RESULTS = auto()
    """A list of pickled parse results."""
    FINISHED = auto()
    """No payload."""


@dataclass(frozen=True)
class ParseRequest:
    """A file to read as `format_name`. If `has_descriptor`, a file descriptor follows, and replaces its stream."""

    format_name: str
    file: InputFile
    has_descriptor: bool


class _ParserProcess:
    """A worker, and a thread that kills it when it exceeds its budget or has been idle for too long."""

    def __init__(self) -> None:
        self._socket, worker_socket = socket.socketpair()
        with worker_socket:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "fedbridge.ingest.parser_worker"],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                stdin=worker_socket.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # Parsers quote their input.
            )
        self._process = psutil.Process(self._child.pid)
        self._connection = Connection(os.dup(self._socket.fileno()))
        self._budget: ParserBudget | None = None
        self._start_cpu_seconds = 0.0
        self._idle_deadline = float("inf")
        self._failure_cause = _CRASH_CAUSE
        threading.Thread(target=self._enforce_limits, name="parser-limits", daemon=True).start()

    @property
    def is_running(self) -> bool:
        return self._child.poll() is None

    def read_file(self, format_name: str, file: InputFile) -> Iterator[ParseResult]:
        """Yield the results of `file`. Afterwards the worker is either idle or closed."""
        is_reusable = False
        try:
            self._send_request(format_name, file)
            yield from self._receive_results(ParserBudget.from_file_size(file.size, file.packed_size))
            is_reusable = self._process.memory_info().rss < _MAX_IDLE_MEMORY_BYTES
        except EOFError, OSError, psutil.Error:
            raise ParseError(self._failure_cause) from None
        finally:
            self._budget = None
            if is_reusable:
                self._idle_deadline = time.monotonic() + _IDLE_TIMEOUT_SECONDS
                _idle_processes.append(self)
            else:
                self.close()

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        self._connection.close()
        self._socket.close()

    def _send_request(self, format_name: str, file: InputFile) -> None:
        self._idle_deadline = float("inf")
        if isinstance(file.stream, io.BytesIO):
            self._connection.send(ParseRequest(format_name, file, has_descriptor=False))
        else:
            self._connection.send(ParseRequest(format_name, replace(file, stream=io.BytesIO()), has_descriptor=True))
            socket.send_fds(self._socket, [b"\0"], [file.stream.fileno()])

    def _receive_results(self, budget: ParserBudget) -> Iterator[ParseResult]:
        output_bytes = 0
        while True:
            match self._connection.recv():
                case MessageKind.STARTED, _:
                    self._start_cpu_seconds = self._get_cpu_seconds()
                    self._budget = budget
                case MessageKind.TEXT_EXTRACTED, character_count:
                    budget.extend_time(character_count)
                case MessageKind.RESULTS, pickled_results:
                    batch_bytes = sum(map(len, pickled_results))
                    budget.extend_time(batch_bytes)
                    if (output_bytes := output_bytes + batch_bytes) > budget.output_bytes:
                        raise ParseError(_LIMIT_CAUSE.format("extracted text"))
                    yield from map(pickle.loads, pickled_results)
                case _:
                    return

    def _enforce_limits(self) -> None:
        with suppress(psutil.Error):
            while self.is_running:
                time.sleep(_POLL_SECONDS)
                if resource_name := self._find_exceeded_limit():
                    self._failure_cause = _LIMIT_CAUSE.format(resource_name)
                    self._child.kill()
                elif time.monotonic() > self._idle_deadline:
                    with suppress(ValueError):  # Another thread has just acquired the worker.
                        _idle_processes.remove(self)
                        self.close()

    def _find_exceeded_limit(self) -> str | None:
        if not (budget := self._budget):
            return None
        if self._process.memory_info().rss > budget.memory_bytes:
            return "memory"
        return "time" if self._get_cpu_seconds() - self._start_cpu_seconds > budget.cpu_seconds else None

    def _get_cpu_seconds(self) -> float:
        times = self._process.cpu_times()
        return float(times.user + times.system)


_idle_processes: deque[_ParserProcess] = deque()


def read_file_in_worker(format_name: str, file: InputFile) -> Iterator[ParseResult]:
    """Yield the results of reading `file` as `format_name` in a worker process.

    Raises:
        ParseError: The reader exceeded the file's `ParserBudget`, or crashed.
    """
    yield from _acquire_process().read_file(format_name, file)


def _acquire_process() -> _ParserProcess:
    with suppress(IndexError):
        while not (process := _idle_processes.pop()).is_running:
            process.close()
        return process
    return _ParserProcess()
