"""Loading a demo for the first time, and again after a restart. The services are fakes."""

import json
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from fedbridge.demo import runner
from fedbridge.protocol.node_admin import Approvals
from fedbridge.protocol.rounds import HospitalStatus
from fedbridge.records import Case, Document
from fedbridge.simulation.inputs import SimulationInputs
from fedbridge.simulation.partition import Hospital

HOSPITALS = [Hospital(name, None, 4, [Case(text="Seen today.")]) for name in ("north", "south")]
INPUTS = SimulationInputs(HOSPITALS, [Document(text="Gout hurts.")])


class FakeService:
    """A node or the knowledge service, which stores records and approvals."""

    def __init__(self):
        self.records, self.approvals, self.version = [], Approvals(), 0

    def get(self, *_):
        return SimpleNamespace(cases=len(self.records), switches=self.approvals, version=self.version)

    def send(self, _method, _path, content):
        self.approvals = self.approvals.model_copy(update=json.loads(content))

    def store_records(self, records, *_):
        self.records, self.version = list(records), self.version + len(records)


@pytest.fixture
def nodes():
    return {hospital.name: FakeService() for hospital in HOSPITALS}


@pytest.fixture
def deployment(nodes, monkeypatch):
    def get_status():
        answering = {name: node.approvals.questions and not node.approvals.paused for name, node in nodes.items()}
        return Mock(hospitals=[HospitalStatus(name=name, ready=True, answers=answering[name]) for name in nodes])

    def wait_until(condition, *_):
        assert condition(), "the demo would wait until its timeout"

    monkeypatch.setattr(runner, "upload_records", FakeService.store_records)
    monkeypatch.setattr(runner, "time", Mock())
    return Mock(curator=FakeService(), connect_to_node=nodes.get, get_status=get_status, wait_until=wait_until)


@pytest.mark.parametrize("change", [{"training": False}, {"questions": False}, {"paused": True}])
def test_restart_keeps_a_changed_approval_and_reports_it(deployment, nodes, change):
    runner.load_demo(deployment, INPUTS, print)
    assert all(node.approvals == Approvals(training=True, questions=True) for node in nodes.values())
    expected = nodes["south"].approvals = nodes["south"].approvals.model_copy(update=change)

    runner.load_demo(deployment, INPUTS, (lines := []).append)

    assert nodes["south"].approvals == expected
    assert ["'fedbridge node" in line for line in lines if "cases, rank" in line] == [False, True]


def test_restart_does_not_import_a_removed_document_again(deployment):
    runner.load_demo(deployment, INPUTS, print)
    assert deployment.curator.records == INPUTS.documents
    deployment.curator.records.clear()

    runner.load_demo(deployment, INPUTS, print)

    assert deployment.curator.records == []
