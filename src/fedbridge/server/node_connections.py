"""Each node's WebSocket. The server sends its state and questions, and the node sends its state and answers."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from fastapi import WebSocket, WebSocketDisconnect
from pydantic import ValidationError

from fedbridge.protocol.answers import (
    NODE_MESSAGE_ADAPTER,
    AnswerEvent,
    AskMessage,
    CancelMessage,
    FailureEvent,
    SentenceEvent,
)
from fedbridge.protocol.members import NodeState, ServerState
from fedbridge.protocol.wire import WireMessage, compute_digest

log = logging.getLogger(__name__)

_STATE_POLL_SECONDS = 0.5
_EVENT_TIMEOUT_SECONDS = 300  # The time limit for one sentence of an answer, including time in the node's queue.

type _StateBuilder = Callable[[NodeState | None], ServerState]


@dataclass
class ConnectedNode:
    socket: WebSocket
    state: NodeState | None = None
    """The latest state that the node reported."""
    profile_digest: str | None = None
    answer_queues: dict[str, asyncio.Queue[AnswerEvent]] = field(default_factory=dict)
    """The events of each open question, by its id."""

    def update_state(self, state: NodeState) -> None:
        self.state = state
        self.profile_digest = compute_digest(state.profile.model_dump_json().encode()) if state.profile else None

    async def send_message(self, message: WireMessage) -> None:
        # If the socket is closed, the receive loop is about to fail the open questions.
        with suppress(WebSocketDisconnect, RuntimeError):
            await self.socket.send_bytes(message.encode())

    def fail_questions(self) -> None:
        for queue in self.answer_queues.values():
            queue.put_nowait(FailureEvent(code="unavailable"))


class NodeConnections:
    def __init__(self) -> None:
        self.nodes: dict[str, ConnectedNode] = {}
        self.incompatible_hospitals: set[str] = set()
        """The members whose last request used another protocol version."""

    def get_node_states(self) -> dict[str, NodeState]:
        """Return the state of each connected node that has reported one, sorted by name. Thread-safe."""
        return {name: node.state for name, node in sorted(self.nodes.copy().items()) if node.state}

    async def serve_node(self, hospital: str, socket: WebSocket, build_server_state: _StateBuilder) -> None:
        """Serve the `socket` of `hospital` until it closes, sending each new result of `build_server_state`."""
        await socket.accept()
        self.incompatible_hospitals.discard(hospital)
        await self.disconnect_node(hospital)  # With one connection per member, a revocation closes them all.
        node = self.nodes[hospital] = ConnectedNode(socket)
        publisher = asyncio.create_task(_publish_server_state(hospital, node, build_server_state))
        try:
            async for frame in socket.iter_bytes():
                message = NODE_MESSAGE_ADAPTER.validate_json(frame)
                if isinstance(message, NodeState):
                    node.update_state(message)
                elif queue := node.answer_queues.get(message.id):
                    queue.put_nowait(message.event)
        except RuntimeError:
            pass  # `disconnect_node` closed the socket.
        except ValidationError:
            log.warning("%s sent a malformed message, and was disconnected", hospital)
        finally:
            publisher.cancel()
            if self.nodes.get(hospital) is node:
                del self.nodes[hospital]
            node.fail_questions()

    async def disconnect_node(self, hospital: str) -> None:
        """Close the connection of `hospital`, if it has one, and fail its open questions."""
        if node := self.nodes.pop(hospital, None):
            node.fail_questions()
            with suppress(RuntimeError):
                await node.socket.close()

    async def stream_answer(self, question: AskMessage) -> AsyncGenerator[AnswerEvent]:
        """Send `question` to the hospital in its route, and yield the sentences, followed by a result or a failure."""
        if (node := self.nodes.get(question.route.hospital)) is None:
            yield FailureEvent(code="unavailable")
            return
        queue = node.answer_queues[question.id] = asyncio.Queue()
        try:
            await node.send_message(question)
            while isinstance(event := await asyncio.wait_for(queue.get(), _EVENT_TIMEOUT_SECONDS), SentenceEvent):
                yield event
            yield event
        except TimeoutError:
            yield FailureEvent(code="unavailable")
        finally:
            del node.answer_queues[question.id]
            await node.send_message(CancelMessage(id=question.id))


async def _publish_server_state(hospital: str, node: ConnectedNode, build_server_state: _StateBuilder) -> None:
    """Send each new state until cancelled. An error is retried, or the node would miss every later release."""
    sent_state, is_failing = None, False
    while True:
        try:
            if (state := build_server_state(node.state)) != sent_state:
                await node.send_message(state)
                sent_state = state
            is_failing = False
        except Exception:
            if not is_failing:
                log.exception("the server's state can't be sent to %s, and will be retried", hospital)
            is_failing = True
        await asyncio.sleep(_STATE_POLL_SECONDS)
