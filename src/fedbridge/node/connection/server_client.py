"""Every transport from a node to the consortium. Each sends only bytes that the ledger has recorded."""

import asyncio
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from fnmatch import fnmatch
from pathlib import Path

from anyio.from_thread import BlockingPortal, start_blocking_portal
from filelock import FileLock
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus, WebSocketException

from fedbridge.errors import FedBridgeError
from fedbridge.flower.runtime import build_flower_environment
from fedbridge.models.hub import ModelRef
from fedbridge.privacy.ledger import RecordedBytes
from fedbridge.protocol.access import ServiceAccess
from fedbridge.protocol.answers import SERVER_MESSAGE_ADAPTER, AskMessage, CancelMessage
from fedbridge.protocol.client import ApiClient, parse_error_message
from fedbridge.protocol.knowledge import KnowledgeChanges
from fedbridge.protocol.members import EnrolmentResponse, ErasureReceiptPage, ServerState
from fedbridge.protocol.releases import ModelFiles, Release
from fedbridge.protocol.signing import RequestSigner
from fedbridge.protocol.wire import compute_digest
from fedbridge.runtime import tls
from fedbridge.runtime.children import ChildProcess
from fedbridge.runtime.files import stage_file

_SESSION_PATH = "/v1/session"
_PING_INTERVAL_SECONDS = 2  # Proxies drop an idle connection, some within seconds.


def fetch_server_time(server: ServiceAccess) -> float:
    """Return `server`'s Unix time. The request is unsigned, so it works before joining and with any clock skew."""
    with ApiClient(server.model_copy(update={"key": "none"})).stream("GET", "/health/live") as response:
        return parsedate_to_datetime(response.headers["date"]).timestamp()


class SessionSocket:
    """A blocking, thread-safe WebSocket.

    One event loop does all its I/O, because websockets' threaded client shares a TLS socket between threads and can
    hang.
    """

    def __init__(self, portal: BlockingPortal, connection: ClientConnection) -> None:
        self._portal, self._connection = portal, connection

    def send_message(self, message: RecordedBytes) -> None:
        """Send `message`, or raise `FedBridgeError` if the connection has closed."""
        try:
            self._portal.call(self._connection.send, message)
        except WebSocketException, RuntimeError:  # RuntimeError means that the event loop has stopped.
            raise FedBridgeError("the connection to the server closed") from None

    def receive_message(self, timeout_seconds: float) -> ServerState | AskMessage | CancelMessage | None:
        """Return the server's next message, or None after `timeout_seconds`."""
        try:
            message = self._portal.call(lambda: asyncio.wait_for(self._connection.recv(), timeout_seconds))
        except TimeoutError:
            return None
        return SERVER_MESSAGE_ADAPTER.validate_json(message)

    def close(self) -> None:
        """Close the connection, if it is still open."""
        with suppress(RuntimeError):
            self._portal.call(self._connection.close)


class FlowerLink:
    """The pipe to the child process that exchanges tasks and replies with Flower."""

    def __init__(self, child: ChildProcess) -> None:
        self._child = child
        self._last_state: ServerState | None = None

    def receive_task(self, timeout_seconds: float, state: ServerState | None) -> bytes | None:
        """Return the next encoded task, or None after `timeout_seconds`.

        The child polls Flower at long intervals, but immediately if `state` is new or says that a task is pending.
        """
        if state and (state.awaited or state is not self._last_state):
            self._last_state = state
            with suppress(OSError):  # If the child has exited, receiving from it raises the cause.
                self._child.pipe.send(None)
        return self._child.receive_message() if self._child.pipe.poll(timeout_seconds) else None

    def send_reply(self, reply: tuple[RecordedBytes, ...]) -> None:
        """Send `reply`: a message, followed for a training task by its update."""
        self._child.pipe.send(reply)


class ServerClient:
    """Makes requests to `server`, signed with the private key in `key_file`."""

    def __init__(self, server: ServiceAccess, key_file: Path) -> None:
        self._server = server
        self._key_file = key_file
        self._signer = RequestSigner(tls.load_private_key(key_file.read_bytes()))
        self._client = ApiClient(server, self._signer)
        self.url = server.url
        self.public_key = self._signer.public_key

    def enrol_hospital(self, enrolment: RecordedBytes) -> EnrolmentResponse:
        """Send `enrolment`, an encoded `EnrolmentRequest`, and return the server's response."""
        return EnrolmentResponse.model_validate_json(self._client.send("POST", "/v1/enrol", enrolment))

    def fetch_blob(self, digest: str) -> bytes:
        """Download the manifest or adapter file that has `digest`, and verify it."""
        content = self._client.send("GET", f"/v1/blobs/{digest}")
        if compute_digest(content) != digest:
            raise FedBridgeError(f"the downloaded file {digest} doesn't match its digest")
        return content

    def fetch_knowledge_changes(self, since: int) -> KnowledgeChanges:
        """Return the next page of the knowledge base's changes after version `since`."""
        return self._client.get("/v1/knowledge/changes", KnowledgeChanges, since=since)

    def send_erasure_receipt(self, receipt: RecordedBytes) -> None:
        """Send `receipt`, an encoded `ErasureReceipt`."""
        self._client.send("POST", "/v1/erasure-receipts", receipt)

    def fetch_erasure_receipts(self, start: int) -> list[bytes]:
        """Return the next page of this hospital's erasure receipts, from the index `start`."""
        return self._client.get("/v1/erasure-receipts", ErasureReceiptPage, start=start).receipts

    def fetch_head_release(self) -> Release:
        """Return the manifest of the release that the next round trains from."""
        return self._client.get("/v1/head", Release)

    def fetch_model(self, model: ModelRef, patterns: list[str], output_directory: Path) -> None:
        """Download and verify those of `model`'s files that match `patterns` and aren't in `output_directory`."""
        query = {"name": model.name, "revision": model.revision or ""}
        digests = self._client.get("/v1/model/files", ModelFiles, **query).sha256
        # Processes on one machine share the model cache, and `stage_file` allows one writer.
        with FileLock(output_directory.with_name(f".{output_directory.name}.lock")):
            for name, expected_digest in digests.items():
                path = output_directory / name
                if ".." in name or not any(fnmatch(name, pattern) for pattern in patterns) or path.exists():
                    continue
                path.parent.mkdir(parents=True, exist_ok=True)
                with stage_file(path) as temporary_path, temporary_path.open("w+b") as file:
                    with self._client.stream("GET", "/v1/model/file", None, file=name, **query) as response:
                        file.writelines(response.iter_bytes())
                    file.seek(0)
                    if hashlib.file_digest(file, "sha256").hexdigest() != expected_digest:
                        raise FedBridgeError(f"the downloaded file {name} of {model.name} doesn't match its digest")

    def probe_socket(self) -> None:
        """Open and close a WebSocket. It isn't a session, so a running node's session is unaffected."""
        with self.open_socket("/v1/ping"):
            pass

    @contextmanager
    def open_socket(self, path: str = _SESSION_PATH) -> Iterator[SessionSocket]:
        """Open a WebSocket to `path`. Raise `FedBridgeError` if the server rejects it, or when it drops."""
        connector = connect(
            self.url.replace("https:", "wss:", 1) + path,
            ssl=self._server.create_ssl_context(),
            additional_headers=self._signer.build_headers("GET", path),
            compression=None,  # So that a capture at the hospital's proxy can be checked against the ledger.
            ping_interval=_PING_INTERVAL_SECONDS,
        )
        try:
            with start_blocking_portal() as portal, portal.wrap_async_context_manager(connector) as connection:
                yield SessionSocket(portal, connection)
        except InvalidStatus as error:
            raise FedBridgeError(parse_error_message(error.response.status_code, bytes(error.response.body))) from None
        except WebSocketException, OSError:
            raise FedBridgeError("the WebSocket to the server closed; any proxy must allow WebSocket") from None

    @contextmanager
    def open_flower_link(self, directory: Path) -> Iterator[FlowerLink]:
        """Start the Flower client, with its state in `directory`. Raise `FedBridgeError` if it exits."""
        arguments = (self._server.model_dump_json(), self._key_file, directory / "node-id")
        environment = build_flower_environment(directory)
        try:
            with ChildProcess("fedbridge.flower.fleet_client:main", *arguments, env=environment) as child:
                yield FlowerLink(child)
        except EOFError:
            raise FedBridgeError("the link to Flower stopped") from None
