"""A child process of the server that keeps one Flower run open, and relays messages for its parent."""

import threading
import time
from collections.abc import Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import httpx
from flwr.app import Message
from flwr.cli.build import build_fab_from_files
from flwr.common.serde import run_from_proto
from flwr.proto.control_pb2 import ListNodesRequest, RegisterNodeRequest, StartRunRequest
from flwr.proto.fab_pb2 import Fab
from flwr.proto.runtime_pb2 import AcquireTaskRequest, PullTaskInputRequest
from flwr.supercore.control import ControlHttpClient
from flwr.supercore.heartbeat import HeartbeatSender, make_task_heartbeat_fn_http
from flwr.supercore.interceptors import SuperExecAuthHttpInterceptor
from flwr.supercore.runtime import RuntimeHttpClient
from flwr.supercore.task_identity import TaskIdentity
from flwr.superlink.grid import HttpGrid

from fedbridge.errors import FedBridgeError
from fedbridge.flower.payloads import pack_payload, unpack_payload
from fedbridge.runtime import logs

# Flower requires a bundle to start a run. The server and nodes execute installed code, so this one contains none.
EMPTY_BUNDLE = {
    "pyproject.toml": b"""
[project]
name = "fedbridge"
version = "1.0.0"
[tool.flwr.app]
publisher = "fedbridge"
[tool.flwr.app.components]
serverapp = "installed:server"
clientapp = "installed:node"
"""
}
_POLL_SECONDS = 0.2


class GridClient:
    """Starts a run of `bundle` on the SuperLink at `address`, and acts as its ServerApp.

    `authority` is the PEM certificate that signed the SuperLink's, and `secret` authenticates the executor.
    """

    def __init__(
        self, address: str, authority: bytes, secret: bytes, bundle: Mapping[str, bytes] = EMPTY_BUNDLE
    ) -> None:
        self._control = ControlHttpClient.from_server_address(address, False, authority, [])
        _wait_until_ready(self._control)
        self._control.StartRun(StartRunRequest(fab=Fab(content=build_fab_from_files(bundle)[0])))
        executor_auth = SuperExecAuthHttpInterceptor(
            master_secret=secret, protected_methods={"/flwr.proto.Runtime/AcquireTask"}
        )
        with RuntimeHttpClient.from_server_address(address, False, authority, [executor_auth]) as runtime:
            token = runtime.AcquireTask(AcquireTaskRequest(supported_task_types=["flwr-serverapp"])).token
        self._grid = HttpGrid(address, root_certificates=authority, token=token)
        HeartbeatSender(make_task_heartbeat_fn_http(self._grid._runtime_client)).start()
        task = self._grid._runtime_client.PullTaskInput(PullTaskInputRequest())
        TaskIdentity.task_id, TaskIdentity.run_id = task.task_id, task.run.run_id
        TaskIdentity.node_id = task.context.node_id
        self._grid.set_run(run_from_proto(task.run))

    def register_nodes(self, public_keys: list[str]) -> set[str]:
        """Authorise `public_keys` to connect, and return the keys of the nodes that are connected."""
        registered = {node.public_key.decode() for node in self._control.ListNodes(ListNodesRequest()).nodes_info}
        for key in set(public_keys) - registered:
            self._control.RegisterNode(RegisterNodeRequest(public_key=key.encode()))
        return set(self._get_node_ids())

    def send_task(self, public_key: str, task: bytes, ttl_seconds: float) -> str | None:
        """Send `task` to the node with `public_key`. Return the message id, or None if the node isn't connected."""
        if (node_id := self._get_node_ids().get(public_key)) is None:
            return None
        message = Message(pack_payload(task), node_id, "train", ttl=ttl_seconds)
        return next(iter(self._grid.push_messages([message])), None)

    def pull_reply(self, message_id: str) -> tuple[bytes, bytes] | int | None:
        """Return the (message, blob) that replies to `message_id`, or Flower's error code, or None if it is pending."""
        for reply in self._grid.pull_messages([message_id]):
            return reply.error.code if reply.has_error() else unpack_payload(reply.content)
        return None

    def _get_node_ids(self) -> dict[str, int]:
        return {node.public_key.decode(): node.node_id for node in self._grid.get_nodes()}


def _wait_until_ready(control: ControlHttpClient) -> None:
    while True:  # The parent stops this process if the SuperLink exits.
        try:
            control.ListNodes(ListNodesRequest())
            return
        except httpx.TransportError:
            time.sleep(_POLL_SECONDS)


def main(pipe: Connection, address: str, authority_file: str, secret_file: str) -> None:
    """Serve calls from `pipe`: receive (call_id, method, arguments), and send (call_id, result).

    Each call runs on its own thread, so that a slow node doesn't block the others.
    """
    grid = GridClient(address, Path(authority_file).read_bytes(), Path(secret_file).read_bytes())
    send_lock = threading.Lock()

    def handle_call(call_id: int, method: str, arguments: tuple[Any, ...]) -> None:
        try:
            result = getattr(grid, method)(*arguments)
        except Exception as error:
            result = FedBridgeError(f"Flower failed with {logs.describe_error(error)}")
        with send_lock:
            pipe.send((call_id, result))

    while True:
        threading.Thread(target=handle_call, args=pipe.recv(), daemon=True).start()
