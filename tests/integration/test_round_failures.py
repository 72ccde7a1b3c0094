"""Runs in which processes are killed and a member sends invalid messages."""

import json
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from support.demo_process import DemoProcess, run_fedbridge, wait_until, write_jsonl
from support.fake_hospital import FakeHospital, create_initial_update
from support.services import HOSPITALS, find_process, get_status, start_run, wait_for_status
from support.simulations import simulate_demo

from fedbridge.errors import FedBridgeError
from fedbridge.federation import adapters
from fedbridge.protocol import signing
from fedbridge.protocol.rounds import TrainReply
from fedbridge.simulation import inputs


def build_invalid_reply(model, task):
    """Send NaN in round 1, an oversized update in round 2, and a stale one in round 3."""
    update = create_initial_update(model, task, 2_000 if task.round == 2 else task.rank)
    reply = TrainReply(release=task.release, round=task.round - (task.round == 3), examples=8)
    return reply.encode(), adapters.encode_adapter(adapters.scale_adapter(update, np.nan if task.round == 1 else 1))


@contextmanager
def enrol_faulty_hospital(demo, home, model):
    invitation = run_fedbridge("hospitals", "invite", "faulty", "--home", demo.home).stdout
    hospital = FakeHospital(home, invitation, partial(build_invalid_reply, model))
    try:
        yield hospital
    finally:
        hospital.stop_event.set()
        run_fedbridge("hospitals", "revoke", "faulty", "--home", demo.home)


@pytest.fixture
def untrained_demo(tmp_path, tiny_llama):
    """A separate network, because a run is reproducible only from a known sequence of rounds."""
    cases = write_jsonl(tmp_path / "cases.jsonl", [case.model_dump() for case in inputs.read_cases()[::4]])
    with DemoProcess(
        tmp_path / "demo", "--hospitals", 3, "--model", tiny_llama, "--cases", cases, "--rounds", 0
    ) as demo:
        demo.wait_for_output("Ask more")
        yield demo


def test_kills_and_invalid_updates_do_not_change_the_releases(untrained_demo, tiny_llama, tmp_path):
    demo = untrained_demo

    def get_stages(round_number):
        rounds = status.rounds[round_number - 1 : round_number] if (status := get_status(demo)) else []
        return {name: part.stage for round_status in rounds for name, part in round_status.parts.items()}

    with enrol_faulty_hospital(demo, tmp_path / "faulty", tiny_llama) as faulty:
        faulty.thread.start()
        start_run(demo, rounds=3, at_once=4)
        wait_until(lambda: {get_stages(1).get(name) for name in HOSPITALS} & {"trained", "evaluating"})
        find_process(demo, "run_as_child server").kill()
        wait_until(lambda: get_stages(2).get("oncology") == "training")
        wait_until(lambda: find_process(demo, "training.worker", "oncology")).parent().kill()
        status = wait_for_status(demo, lambda status: status.run.state != "running", timeout=500)
        printed = run_fedbridge("status", "--home", demo.home).stdout

    expected = simulate_demo(demo, status.run.plan, tiny_llama, tmp_path / "simulation")
    assert status.run.state == "finished"
    assert "Restarting server" in demo.output and "Restarting oncology" in demo.output
    assert [r.release for r in status.rounds] == [r.release for r in expected.rounds]
    for round_status, reason in zip(status.rounds, ("not finite", "larger than", "another round"), strict=True):
        assert reason in round_status.parts["faulty"].reason
    assert "faulty" in printed and "another round" in printed
    assert json.loads(run_fedbridge("status", "--json", "--home", demo.home).stdout)["release"] == status.release


def test_a_member_on_another_protocol_version_shows_as_needing_an_upgrade(demo, tiny_llama, tmp_path, monkeypatch):
    with enrol_faulty_hospital(demo, tmp_path, tiny_llama) as faulty:
        monkeypatch.setattr(signing, "PROTOCOL_VERSION", 0)

        with pytest.raises(FedBridgeError, match="upgrade the older side"), faulty.server_client.open_socket():
            pass

        assert [hospital.name for hospital in get_status(demo).hospitals if hospital.needs_upgrade] == ["faulty"]
