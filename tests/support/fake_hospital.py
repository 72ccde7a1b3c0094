"""A consortium member with a real key, WebSocket and Flower connection, but no cases and no model."""

import threading
from contextlib import suppress

import numpy as np

from fedbridge.errors import FedBridgeError
from fedbridge.federation.adapters import get_query_layer_shapes, initialize_adapter
from fedbridge.federation.policy import SitePolicy
from fedbridge.models.hub import DEFAULT_SOURCE
from fedbridge.node.connection import membership
from fedbridge.node.connection.server_client import ServerClient
from fedbridge.node.settings import NodeSettings
from fedbridge.protocol.members import NodeState
from fedbridge.protocol.releases import PROMPT_VERSION
from fedbridge.protocol.rounds import TASK_ADAPTER

FAKE_NODE_STATE = NodeState(
    **dict.fromkeys(("specialty", "release", "profile", "excuse")),
    **dict.fromkeys(("ready", "indexing", "answers"), False),
    personal="none",
    rank=4,
    training_cases=99,
    link=1,
    erasures=0,
    policy=SitePolicy(),
    prompt_version=PROMPT_VERSION,
)


def create_initial_update(model, task, rank):
    """Return an untrained adapter of `rank`, with the layers that `task` trains on `model`."""
    shapes = DEFAULT_SOURCE.get_layer_shapes(DEFAULT_SOURCE.pin_model(str(model)), task.recipe.targets)
    shapes |= get_query_layer_shapes(task.encoder.dimensions)
    return initialize_adapter(shapes, rank, np.random.default_rng(0))


class FakeHospital:
    """Joins with `invitation`. Once `thread` is started, it handles tasks until `stop_event` is set.

    `handle_task(task)` returns the reply as a tuple of bytes: (message,) or (message, update).
    """

    def __init__(self, home, invitation, handle_task):
        server = membership.join_consortium(NodeSettings(home=home), invitation).server
        self.server_client = ServerClient(server, membership.ensure_key_file(home))
        self.stop_event = threading.Event()
        self.thread = threading.Thread(target=self._serve_tasks, daemon=True)
        self._home, self._handle_task = home, handle_task

    def _serve_tasks(self):
        while not self.stop_event.wait(0.5):
            with suppress(FedBridgeError, OSError), self.server_client.open_socket() as socket:
                socket.send_message(FAKE_NODE_STATE.encode())
                while not (self.stop_event.is_set() or ((state := socket.receive_message(1)) and state.training)):
                    pass
                with self.server_client.open_flower_link(self._home / "flower") as link:
                    while not self.stop_event.is_set():
                        state = socket.receive_message(0.01) or state  # Raises if the server has exited.
                        if task := link.receive_task(0.5, state):
                            link.send_reply(self._handle_task(TASK_ADAPTER.validate_json(task)))
