"""A hospital's connection stalls, and a disk fills."""

import os
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest
from openai import InternalServerError, OpenAI
from support.demo_process import run_fedbridge, wait_until
from support.services import connect_as, get_status, run_extra_service, start_run, wait_for_status
from support.traffic import QUESTION, is_cited, list_stored_questions, make_case, make_document

from fedbridge.errors import (
    DiskFullError,
)
from fedbridge.ingest.upload import upload_records

MESSAGES = [{"role": "user", "content": QUESTION}]


class PortForwarder:
    """Forwards a port. While `is_partitioned`, it drops bytes and closes no connection, as in a real outage."""

    def __init__(self, port):
        self._listener, self._port, self._sockets = socket.create_server(("127.0.0.1", 0)), port, []
        self.url, self.is_partitioned = f"https://127.0.0.1:{self._listener.getsockname()[1]}", False
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def end_partition(self):
        for connection in self._sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.is_partitioned = False

    def _accept_connections(self):
        while True:
            self._sockets += (pair := [self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))])
            for direction in (pair, pair[::-1]):
                threading.Thread(target=self._forward_bytes, args=direction, daemon=True).start()

    def _forward_bytes(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if not self.is_partitioned:
                    sink.sendall(data)
            if not self.is_partitioned:
                sink.shutdown(socket.SHUT_WR)


@contextmanager
def run_hospital(demo, home, name):
    """Run a new member behind its own forwarder. Yield that, and a function that asks as its clinician."""
    forwarder, invitation = (
        PortForwarder(demo.port + 1),
        run_fedbridge("hospitals", "invite", name, "--home", demo.home).stdout.strip(),
    )
    try:
        with run_extra_service(
            "node", home, home.parent.with_suffix(".log"), server_url=forwarder.url, invitation=invitation
        ) as (
            url,
            _,
        ):
            run_fedbridge("node", "approve", "questions", "--home", home)
            key = run_fedbridge("keys", "create", "ward", "--home", home).stdout.strip()
            chat = OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0).chat.completions
            wait_for_status(
                demo, lambda status: any(h.name == name and h.answers and h.ready for h in status.hospitals)
            )
            yield (
                forwarder,
                lambda text: chat.create(model="auto", messages=[{"role": "user", "content": text}]).fedbridge,
            )
    finally:
        run_fedbridge("hospitals", "revoke", name, "--home", demo.home)


def test_a_hospital_that_is_partitioned_answers_its_clinicians_is_routed_around_and_catches_up(demo, tmp_path):
    with run_hospital(demo, tmp_path / "node", "a-remote") as (forwarder, send_question):
        forwarder.is_partitioned = True

        assert all(demo.send_question(QUESTION, "global")[1]["route"]["hospital"] != "a-remote" for _ in range(8))
        upload_records(connect_as(demo.knowledge, "curator"), [document := make_document()])
        before = get_status(demo)
        start_run(demo, rounds=1)
        after = wait_for_status(demo, lambda status: status.round > before.round)
        wait_until(lambda: is_cited(demo, document))
        assert after.rounds[-1].parts["a-remote"].reason == "it is offline"
        assert (answer := send_question(QUESTION))["citations"] and answer["release"] == before.release

        forwarder.end_partition()

        wait_until(lambda: document.id in send_question(f"What is {document.title}?")["retrieved"])
        wait_until(lambda: send_question(QUESTION)["release"] == after.release)
        wait_until(lambda: is_cited(demo, document, model="a-remote"))


@pytest.fixture
def small_disk(tmp_path):
    if (
        os.geteuid()
        or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=512m,mode=700", "tmpfs", tmp_path]).returncode
    ):
        pytest.skip("mounting a small disk needs root on Linux")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_is_named_and_the_node_recovers_when_space_is_freed(demo, small_disk):
    home, filler = small_disk / "node", small_disk / "ballast"
    with run_hospital(demo, home, "a-crowded") as (_, send_question):
        node = connect_as(home, "administrator")
        upload_records(node, earlier := [make_case()])
        with suppress(OSError):
            filler.write_bytes(bytes(512 << 20))

        with pytest.raises(DiskFullError, match="disk is full"):
            upload_records(node, later := [make_case() for _ in range(300)])
        with pytest.raises(DiskFullError, match="disk is full"):
            node.send("POST", "/v1/switches", b'{"paused": true}')
        upload_records(connect_as(demo.knowledge, "curator"), [document := make_document()])
        wait_until(lambda: "disk is full" in home.parent.with_suffix(".log").read_text())
        with pytest.raises(InternalServerError, match="try again shortly"):
            demo.create_client().with_options(timeout=120).chat.completions.create(model="a-crowded", messages=MESSAGES)
        assert all(demo.send_question(QUESTION, "global")[1]["citations"] for _ in range(8))

        filler.unlink()

        assert upload_records(node, later).added == len(later)
        assert list_stored_questions(home) == {case.question for case in earlier + later}
        wait_until(lambda: document.id in send_question(f"What is {document.title}?")["retrieved"])
        wait_until(lambda: is_cited(demo, document, model="a-crowded"))
