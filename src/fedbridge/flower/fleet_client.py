"""A child process of the node that pulls tasks from Flower for its parent, and pushes the parent's replies.

Flower's own SuperNode downloads the run's bundle and executes it. This client never requests the bundle, and opens no
port: a task is data, and the node's installed code decides what to do with it.
"""

import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import httpx
from flwr.app import Message
from flwr.app.message import make_message, remove_content_from_message
from flwr.common.constant import HEARTBEAT_DEFAULT_INTERVAL
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.fleet_pb2 import ActivateNodeRequest, DeactivateNodeRequest, PullMessagesRequest, PushMessagesRequest
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.node_pb2 import Node
from flwr.supercore.heartbeat import HeartbeatSender
from flwr.supercore.inflatable.inflatable_object import get_all_nested_objects, get_object_tree
from flwr.supercore.inflatable.inflatable_protobuf_utils import (
    make_confirm_message_received_fn_protobuf,
    make_pull_object_fn_protobuf,
    make_push_object_fn_protobuf,
)
from flwr.supercore.inflatable.inflatable_utils import pull_and_inflate_object_from_tree, push_objects
from flwr.supercore.protobuf.client import ProtobufCall, ProtobufRequestContext
from flwr.supercore.retry import make_simple_http_retry_invoker
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from fedbridge.errors import FedBridgeError
from fedbridge.flower.payloads import pack_payload, unpack_payload
from fedbridge.protocol.access import ServiceAccess
from fedbridge.protocol.signing import RequestSigner
from fedbridge.runtime import tls
from fedbridge.runtime.files import write_atomically

_POLL_SECONDS = 10  # The parent can trigger an earlier poll. Each poll costs the server and Flower about 15 ms.
_RETRY_TIMEOUT_SECONDS = 60


class _SigningInterceptor(RequestSigner):
    """Adds FedBridge's signature, which the server requires because Flower's covers only a timestamp."""

    def intercept(self, context: ProtobufRequestContext, call_next: ProtobufCall) -> httpx.Response:
        self.sign_request(context.request)
        return call_next(context)


def _is_permanent_error(error: Exception) -> bool:
    """Replaces Flower's own retry predicate, which interrupts the process on a 401."""
    return isinstance(error, httpx.HTTPStatusError) and error.response.status_code not in (502, 503, 504)


class FleetClient:
    """Activates a Flower node at `server`, with the private key in `key_file`.

    `node_id_file` stores the node id, so that the next client can deactivate it.
    """

    def __init__(self, server: ServiceAccess, key_file: Path, node_id_file: Path) -> None:
        key = tls.load_private_key(key_file.read_bytes())
        signer = _SigningInterceptor(key)
        retry_invoker = make_simple_http_retry_invoker()
        retry_invoker.max_time, retry_invoker.should_giveup = _RETRY_TIMEOUT_SECONDS, _is_permanent_error
        interceptors = (NodeAuthHttpInterceptor(key, key.public_key()), signer)
        self._fleet = FleetHttpClient(
            server.url, interceptors=interceptors, verify=server.create_ssl_context(), retry_invoker=retry_invoker
        )
        if node_id_file.exists():
            # A killed client still counts as connected, which would block this activation for a minute.
            # The SuperLink rejects an id from an earlier run.
            with suppress(httpx.HTTPStatusError):
                self._fleet.DeactivateNode(DeactivateNodeRequest(node_id=int(node_id_file.read_bytes())))
        activation = ActivateNodeRequest(
            public_key=signer.public_key.encode(), heartbeat_interval=HEARTBEAT_DEFAULT_INTERVAL
        )
        self._node = Node(node_id=self._fleet.ActivateNode(activation).node_id)
        write_atomically(node_id_file, str(self._node.node_id).encode())
        HeartbeatSender(self._send_heartbeat).start()

    def pull_task(self) -> Message | None:
        """Return the next task, or None if there is none."""
        if not (pulled := self._fleet.PullMessages(PullMessagesRequest(node=self._node))).messages_list:
            return None
        metadata = message_from_proto(pulled.messages_list[0]).metadata
        content = pull_and_inflate_object_from_tree(
            pulled.message_object_trees[0],
            make_pull_object_fn_protobuf(self._fleet.PullObject, self._node, metadata.run_id),
            make_confirm_message_received_fn_protobuf(self._fleet.ConfirmMessageReceived, self._node, metadata.run_id),
            return_type=Message,
        ).content
        return make_message(metadata, content)

    def push_reply(self, reply: Message) -> None:
        """Announce `reply`, and upload the objects that the SuperLink requests."""
        reply.metadata.__dict__["_message_id"] = reply.object_id
        response = self._fleet.PushMessages(
            PushMessagesRequest(
                node=self._node,
                messages_list=[message_to_proto(remove_content_from_message(reply))],
                message_object_trees=[get_object_tree(reply)],
                clientapp_runtime_list=[0],
            )
        )
        push_object = make_push_object_fn_protobuf(
            self._fleet.PushObject, self._node, reply.metadata.run_id, response.session_id
        )
        push_objects(get_all_nested_objects(reply), push_object, object_ids_to_push=set(response.objects_to_push))

    def _send_heartbeat(self) -> bool:
        with suppress(httpx.HTTPError):
            request = SendNodeHeartbeatRequest(node=self._node, heartbeat_interval=HEARTBEAT_DEFAULT_INTERVAL)
            return self._fleet.SendNodeHeartbeat(request).success
        return False


def main(pipe: Connection, server_json: str, key_file: str, node_id_file: str) -> None:
    """Send each task to `pipe`. The parent replies with (message,) or (message, blob); None requests a poll."""
    try:
        client = FleetClient(ServiceAccess.model_validate_json(server_json), Path(key_file), Path(node_id_file))
        while True:
            if task := client.pull_task():
                pipe.send(unpack_payload(task.content)[0])
                while (reply := pipe.recv()) is None:
                    pass
                # Flower 1.42's SuperLink silently drops a reply that would expire after its task.
                ttl = max(0.001, task.metadata.created_at + task.metadata.ttl - time.time() - 1)
                with suppress(httpx.HTTPStatusError):  # The round has continued without this reply.
                    client.push_reply(Message(pack_payload(*reply), reply_to=task, ttl=ttl))
            elif pipe.poll(_POLL_SECONDS):
                while pipe.poll():
                    pipe.recv()
    except httpx.HTTPError as error:
        cause = f"status {error.response.status_code}" if isinstance(error, httpx.HTTPStatusError) else "no connection"
        raise FedBridgeError(f"the link to Flower ended: {cause}") from None
