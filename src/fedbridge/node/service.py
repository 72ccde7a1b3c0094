"""Start a node: its background tasks, its metrics and its HTTP API."""

import asyncio
from functools import partial
from pathlib import Path

from fedbridge.node.app import create_node_app
from fedbridge.node.integrity import NODE_FILES
from fedbridge.node.node import Node
from fedbridge.node.settings import NodeSettings
from fedbridge.node.signals import start_triggered_task
from fedbridge.runtime.background import start_periodic_task
from fedbridge.runtime.integrity import find_damaged_files, raise_if_damaged
from fedbridge.training import trainer
from fedbridge.triage.emergency import EmergencyCheck
from fedbridge.web.chat.handler import ChatHandler
from fedbridge.web.metrics import register_gauge
from fedbridge.web.server import open_host


def run(home: Path) -> None:
    """Run the node whose directory is `home`, until the process is stopped."""
    settings = NodeSettings.from_home(home)
    raise_if_damaged(find_damaged_files(home, NODE_FILES))
    with open_host(settings, "node") as host:
        if settings.device == "cuda":
            trainer.check_device(settings.device, settings.precision)
        host.keys.write_access_file("administrator", host.local_access)
        if host.keys.read_configured_key("clinician"):
            host.keys.write_access_file("clinician", host.local_access)
        node = Node(settings, host.keys)
        node.eraser.finish_erasure()
        _register_gauges(node)
        _start_background_tasks(node)
        chat_handler = ChatHandler(settings, EmergencyCheck(node.model_source))
        asyncio.run(host.serve_app(create_node_app(node, chat_handler)))


def _register_gauges(node: Node) -> None:
    register_gauge("node_ready", "Whether the node can answer", lambda: node.status.is_ready)
    register_gauge("node_connected", "Whether the node is connected to the server", lambda: bool(node.connection.state))
    register_gauge("training_cases", "Consultations to train on", lambda: node.cases.training_count)


def _start_background_tasks(node: Node) -> None:
    server_changed, approvals_changed = node.connection.changed, node.approvals.changed
    run_session = partial(node.connection.run_session, node.status.build_state, node.answers.submit_gateway_question)
    start_periodic_task("the server session", run_session)
    start_triggered_task("release sync", node.release_sync.sync_release, server_changed, node.release_sync.unloaded)
    start_triggered_task(
        "erasure sync", node.erasure_sync.sync_erasures, server_changed, approvals_changed, node.eraser.finished
    )
    start_triggered_task("the task worker", node.task_worker.process_tasks, server_changed, approvals_changed)
    # Indexing proceeds a batch at a time and the routing profile has a cooldown, so this task runs on a timer.
    start_periodic_task("knowledge sync", node.knowledge_sync.sync_knowledge, interval_seconds=0.5)
