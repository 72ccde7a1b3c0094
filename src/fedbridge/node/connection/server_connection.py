"""The node's session with the server: it sends the node's state, and receives the server's and questions."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from fedbridge.errors import FedBridgeError
from fedbridge.node.connection.server_client import FlowerLink, ServerClient, SessionSocket
from fedbridge.node.signals import ChangeSignal
from fedbridge.privacy.ledger import Ledger
from fedbridge.protocol.answers import AnswerEvent, AnswerMessage, AskMessage, CancelMessage, FailureEvent
from fedbridge.protocol.members import NodeState, ServerState

type EventCallback = Callable[[AnswerEvent], object]
type QuestionHandler = Callable[[AskMessage, EventCallback], threading.Event]
"""Starts an answer whose events go to the callback, and returns an event that cancels it."""

_STATE_INTERVAL_SECONDS = 0.5


class ServerConnection:
    """The state of the node's two connections: the WebSocket session, and the Flower link during a run.

    Attributes:
        state: The server's latest state. None while disconnected, when the node serves what it already has.
        changed: Signals each change of `state`.
        link_id: A random id for the open Flower link, by which the server detects a lost task. None without a link.
    """

    def __init__(self, server: ServerClient, ledger: Ledger, flower_directory: Path) -> None:
        self._server = server
        self._ledger = ledger
        self._flower_directory = flower_directory
        self.url = server.url
        self.state: ServerState | None = None
        self.changed = ChangeSignal()
        self.link_id: int | None = None

    def run_session(self, build_node_state: Callable[[], NodeState], submit_question: QuestionHandler) -> None:
        """Run one session, until its connection drops.

        Args:
            build_node_state: Returns the node's state, which is sent whenever it changes.
            submit_question: Handles each of the gateway's questions.

        Raises:
            FedBridgeError: The session couldn't be established.
        """
        cancel_events: dict[str, threading.Event] = {}
        sent_state = None
        try:
            with self._server.open_socket() as socket:
                while True:
                    if (node_state := build_node_state()) != sent_state:
                        socket.send_message(self._ledger.record_message(node_state))
                        sent_state = node_state
                    match socket.receive_message(_STATE_INTERVAL_SECONDS):
                        case ServerState() as state:
                            self._set_state(state)
                        case AskMessage() as ask:
                            cancel_events[ask.id] = submit_question(ask, partial(self._send_event, socket, ask.id))
                        case CancelMessage(id=question_id) if question_id in cancel_events:
                            cancel_events.pop(question_id).set()  # The server ends every question this way.
        except FedBridgeError:
            if not self.state:  # An established session is reopened with no backoff, since a proxy may end every one.
                raise
        finally:
            self._set_state(None)
            for cancelled in cancel_events.values():
                cancelled.set()

    @contextmanager
    def open_flower_link(self) -> Iterator[FlowerLink]:
        """Open a link to Flower, under a new `link_id`."""
        self.link_id = secrets.randbits(48)
        try:
            with self._server.open_flower_link(self._flower_directory) as link:
                yield link
        finally:
            self.link_id = None

    def _set_state(self, state: ServerState | None) -> None:
        self.state = state
        self.changed.notify_subscribers()

    def _send_event(self, socket: SessionSocket, question_id: str, event: AnswerEvent) -> None:
        try:
            socket.send_message(self._ledger.record_message(AnswerMessage(id=question_id, event=event)))
        except Exception:
            # If the ledger can't be written, not even a failure may be sent. Closing the socket reroutes the question.
            if isinstance(event, FailureEvent):
                socket.close()
            raise
