"""The server's handle on Flower: a SuperLink and a Grid, in two child processes that exist for one run."""

import itertools
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fedbridge.errors import FedBridgeError
from fedbridge.federation.reasons import DeclineReason, DropReason, InvalidUpdateError, ParticipantDroppedError
from fedbridge.protocol.access import ServiceAccess
from fedbridge.protocol.rounds import RoundTask
from fedbridge.runtime import tls
from fedbridge.runtime.children import ChildProcess
from fedbridge.runtime.files import write_atomically
from fedbridge.runtime.ports import find_free_port
from fedbridge.runtime.settings import LOOPBACK

_POLL_SECONDS = 0.2
_IDLE_POLL_SECONDS = 10  # Before a hospital starts its upload, Flower can have nothing to report but an error.
_CALL_POLL_SECONDS = 0.5
_ENVELOPE_BYTES = 1 << 20  # The part of an upload quota that covers a reply's message and Flower's framing.


def build_flower_environment(directory: Path) -> dict[str, str]:
    """Return the environment variables of a Flower child process whose home is `directory`."""
    # Without a fixed mmap threshold, glibc retains the memory of every adapter that the process relays.
    return {"FLWR_HOME": str(directory), "FLWR_LOG_LEVEL": "ERROR", "MALLOC_MMAP_THRESHOLD_": str(1 << 20)}


class FlowerRuntime:
    """Calls the `GridClient` in the `grid` process over its pipe. It is thread-safe."""

    def __init__(self, superlink: ChildProcess, grid: ChildProcess, fleet_access: ServiceAccess) -> None:
        self.fleet_access = fleet_access
        """The SuperLink's address. Its control API has no authentication, so forward only /v1/fleet/ to it."""
        self._children = (superlink, grid)
        self._grid = grid
        self._call_ids = itertools.count()
        self._pending_calls: dict[int, Future[Any]] = {}
        self._send_lock = threading.Lock()
        self._upload_quotas: dict[str, int] = {}  # The remaining bytes of each open task, by public key.
        threading.Thread(target=self._receive_results, daemon=True).start()

    def register_nodes(self, public_keys: list[str]) -> set[str]:
        """Authorise `public_keys` to connect, and return the keys of the nodes that are connected."""
        result = self._call_grid("register_nodes", public_keys)
        if isinstance(result, FedBridgeError):
            raise result
        return set(result)

    def send_task(
        self, public_key: str, task: RoundTask, max_bytes: int, raise_if_cancelled: Callable[[], None]
    ) -> tuple[bytes, bytes]:
        """Send `task` to the node with `public_key`, and return its reply's message and blob.

        Args:
            public_key: Identifies the node.
            task: Its `seconds` is the timeout.
            max_bytes: The size limit of the blob.
            raise_if_cancelled: Polled while waiting. It may raise `ParticipantDroppedError`.

        Raises:
            ParticipantDroppedError: The reply is late, too large, or lost by Flower.
            FedBridgeError: Flower has stopped.
        """
        deadline = time.monotonic() + task.seconds
        self._upload_quotas[public_key] = initial_quota = max_bytes + _ENVELOPE_BYTES

        def check_task() -> None:
            if self._upload_quotas[public_key] < 0:
                raise InvalidUpdateError("it is larger than its rank allows")
            if time.monotonic() > deadline:
                raise ParticipantDroppedError(DeclineReason.LATE)
            raise_if_cancelled()

        def wait_for_upload() -> None:
            next_poll = time.monotonic() + _IDLE_POLL_SECONDS
            while True:
                check_task()
                time.sleep(_POLL_SECONDS)
                has_started = self._upload_quotas[public_key] < initial_quota
                if has_started or time.monotonic() > next_poll or self._has_stopped():
                    return

        try:
            result = self._call_grid("send_task", public_key, task.encode(), task.seconds)
            if isinstance(message_id := result, str):
                while (result := self._call_grid("pull_reply", message_id, on_wait=check_task)) is None:
                    wait_for_upload()
            if isinstance(result, tuple):
                return result
            check_task()  # Prefer a more specific reason.
            detail = str(result) if isinstance(result, FedBridgeError) else None
            raise ParticipantDroppedError(DropReason.TRANSPORT_ERROR, detail)
        finally:
            del self._upload_quotas[public_key]

    def accept_upload(self, public_key: str, size: int) -> bool:
        """Charge `size` bytes to the open task of `public_key`, and return whether it has one that is within quota.

        The SuperLink itself would buffer any amount in memory.
        """
        try:
            self._upload_quotas[public_key] -= size
            return self._upload_quotas[public_key] >= 0
        except KeyError:
            return False

    def close(self) -> None:
        """Stop both child processes. Pending calls raise `FedBridgeError`."""
        for child in self._children:
            child.send_stop_signal()

    def _call_grid(self, method: str, *arguments: object, on_wait: Callable[[], None] = lambda: None) -> Any:
        """Return the result of a `GridClient` method. An exception in it is returned as a `FedBridgeError`."""
        future: Future[Any] = Future()
        with self._send_lock:
            call_id = next(self._call_ids)
            self._pending_calls[call_id] = future
            self._grid.pipe.send((call_id, method, arguments))
        while not wait([future], timeout=_CALL_POLL_SECONDS).done:
            if self._has_stopped():
                raise FedBridgeError("Flower stopped")
            on_wait()
        return future.result()

    def _has_stopped(self) -> bool:
        return any(child.process.poll() is not None for child in self._children)

    def _receive_results(self) -> None:
        with suppress(EOFError):
            while True:
                call_id, result = self._grid.receive_message()
                self._pending_calls.pop(call_id).set_result(result)


@contextmanager
def start_flower_runtime(directory: Path) -> Iterator[FlowerRuntime]:
    """Run Flower on a free loopback port until the block exits. Its certificate and secret go in `directory`."""
    certificate = tls.issue_certificate(directory, [LOOPBACK])
    authority_file, secret_file = directory / tls.AUTHORITY_FILE, directory / "executor.secret"
    write_atomically(secret_file, secrets.token_hex().encode())
    port, environment = find_free_port(), build_flower_environment(directory)
    address = f"{LOOPBACK}:{port}"
    options = [
        *("--host", LOOPBACK, "--port", port),
        *("--ssl-certfile", certificate.chain, "--ssl-keyfile", certificate.key, "--ssl-ca-certfile", authority_file),
        *("--isolation", "process", "--superexec-auth-secret-file", secret_file),
        *("--enable-supernode-auth", "--disable-runtime-dependency-installation"),
    ]
    with (
        ChildProcess("fedbridge.flower.superlink:main", *options, env=environment) as superlink,
        ChildProcess("fedbridge.flower.grid:main", address, authority_file, secret_file, env=environment) as grid,
    ):
        yield FlowerRuntime(superlink, grid, ServiceAccess(url=f"https://{address}", authority=certificate.authority))
