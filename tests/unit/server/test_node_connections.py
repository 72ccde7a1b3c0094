import asyncio
import sqlite3

from fastapi import FastAPI, WebSocket
from fastapi.testclient import TestClient

from fedbridge.protocol.wire import WireMessage
from fedbridge.server import node_connections


class FakeState(WireMessage):
    release: str


def test_node_is_sent_later_states_after_a_database_error(monkeypatch, caplog):
    monkeypatch.setattr(node_connections, "_STATE_POLL_SECONDS", 0.01)
    connections, app = node_connections.NodeConnections(), FastAPI()
    results = ["first", sqlite3.OperationalError(), sqlite3.OperationalError(), "rolled back"]

    def build_state(_):
        if isinstance(result := results.pop(0) if results else "rolled back", Exception):
            raise result
        return FakeState(release=result)

    @app.websocket("/")
    async def serve_node(socket: WebSocket):
        await asyncio.wait_for(connections.serve_node("north", socket, build_state), timeout=10)

    with TestClient(app).websocket_connect("/") as socket:
        releases = [FakeState.model_validate_json(socket.receive_bytes()).release for _ in range(2)]

    assert releases == ["first", "rolled back"]
    assert caplog.text.count("can't be sent to north") == 1
