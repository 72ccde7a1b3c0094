"""How a run reacts to errors. Flower and the hospitals are fakes."""

import sqlite3
from contextlib import nullcontext, suppress
from unittest.mock import Mock

import pytest

from fedbridge.coordination.release_store import ReleaseStore
from fedbridge.errors import FedBridgeError
from fedbridge.federation.plan import Participant, Plan
from fedbridge.protocol.rounds import StartRunRequest
from fedbridge.server import run_controller


@pytest.fixture
def participants():
    registry = Mock()
    registry.get_ranks.return_value = dict.fromkeys("abc", 2)
    registry.get_participants.return_value = dict.fromkeys("abc", Participant(case_count=10, rank=2))
    return registry


@pytest.fixture
def releases(tmp_path, tiny_llama):
    return ReleaseStore(tmp_path, str(tiny_llama))


@pytest.fixture
def controller(tmp_path, monkeypatch, participants, releases):
    monkeypatch.setattr(run_controller, "start_flower_runtime", lambda _: nullcontext(Mock()))
    controller = run_controller.RunController(tmp_path, participants, releases, Mock(get_encoder=lambda: None))
    controller.start_run(StartRunRequest(plan=Plan(at_once=1)))
    return controller


def execute_repeatedly(controller, call_count=20):
    for _ in range(call_count):
        with suppress(Exception):  # The server's periodic task logs the error, and calls again.
            controller.execute_run()


def test_persistent_error_fails_the_run_with_its_type_but_not_its_message(controller, participants, releases):
    participants.send_task.side_effect = KeyError("clinical text")

    execute_repeatedly(controller, 1)
    retrying = controller.run.model_copy()
    execute_repeatedly(controller)

    assert retrying.state == "running" and "KeyError" in retrying.detail
    assert controller.run == releases.load_run() and controller.run.state == "failed"
    assert "round 1" in controller.run.detail and "KeyError" in controller.run.detail
    assert "clinical text" not in controller.run.detail


def test_run_fails_with_its_cause_even_if_that_cannot_be_stored(controller, releases, monkeypatch):
    monkeypatch.setattr(run_controller, "start_flower_runtime", Mock(side_effect=OSError(28, "No space left")))
    monkeypatch.setattr(releases, "save_run", Mock(side_effect=sqlite3.OperationalError))

    execute_repeatedly(controller)

    assert controller.run.state == "failed" and "disk is full" in controller.run.detail


def test_round_that_a_revocation_restarts_is_not_an_error(controller, participants):
    def revoke_hospital(_flower, hospital, *_):
        controller.remove_participant(hospital)
        raise FedBridgeError("Flower stopped")

    participants.send_task.side_effect = revoke_hospital

    execute_repeatedly(controller)

    assert controller.run.state == "running"
