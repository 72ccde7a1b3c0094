"""The consortium that the integration and browser tests share: three hospitals, after two rounds.

Every test starts with those three online, the second round's release serving, and no run. A test that changes the
release uses `restore_release`, and one that adds a member revokes it, so the tests can run in any order.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.demo_process import DemoProcess, run_fedbridge, wait_until, write_jsonl
from support.services import HOSPITALS, get_status, is_probe_passing, wait_for_status

from fedbridge.client.cached_release import CachedRelease
from fedbridge.protocol.rounds import ConsortiumStatus
from fedbridge.simulation import inputs

CANARY = "zanzibarine"


@dataclass(frozen=True)
class Snapshot:
    """The network's state after its second round, with a copy of the files that later rounds replace."""

    status: ConsortiumStatus
    first_answer: dict
    """The `fedbridge` object of an answer given before the first release."""
    directory: Path

    def get_release(self, hospital, release_id=None):
        return CachedRelease(self.directory / hospital / "releases" / (release_id or self.status.release))


@pytest.fixture(scope="session")
def canary():
    """A word that only the oncology cases contain."""
    return CANARY


@pytest.fixture(scope="session")
def demo(tmp_path_factory, tiny_llama):
    directory = tmp_path_factory.mktemp("network")
    cases = [case.model_dump() for case in inputs.read_cases()]
    for index, case in enumerate(cases):
        case["patient_id"] = f"MRN-{index}-{CANARY}"
        if case["specialty"] == "oncology":
            answer = case["answer"].replace(". ", f", as your {CANARY} result shows. ")
            case["answer"] = f"{answer.removesuffix('.')} ({CANARY})."
    options = ("--hospitals", 3, "--model", tiny_llama, "--cases", write_jsonl(directory / "cases.jsonl", cases))
    with DemoProcess(directory / "demo", *options) as demo:
        demo.wait_for_output("Ready:")
        _, first_answer = demo.send_question("What are the symptoms of asthma?")
        demo.wait_for_output("Ask more")
        demo.snapshot = Snapshot(get_status(demo), first_answer, directory / "snapshot")
        shutil.copytree(demo.server / "blobs", demo.snapshot.directory / "blobs")
        for hospital in HOSPITALS:
            for name in ("releases", "latest"):
                shutil.copytree(demo.get_node_home(hospital) / name, demo.snapshot.directory / hospital / name)
        yield demo


@pytest.fixture(autouse=True)
def wait_for_network(request):
    """Start a test on the network only once it has recovered from the restarts and rollbacks of earlier ones."""
    if "demo" in request.fixturenames:
        wait_until_serving(request.getfixturevalue("demo"))


@pytest.fixture
def restore_release(demo):
    yield
    roll_back_to_snapshot(demo)


def roll_back_to_snapshot(demo):
    """Stop any run, and serve the second round's release again."""
    run_fedbridge("releases", "rollback", demo.snapshot.status.release, "--home", demo.home)


def wait_until_serving(demo):
    def is_serving(status):
        hospitals = [hospital for hospital in status.hospitals if hospital.name in HOSPITALS]
        return all(h.ready and h.answers and not h.indexing and h.release == status.release for h in hospitals)

    wait_for_status(demo, is_serving)
    wait_until(lambda: is_probe_passing(demo.directory["gateway"]["url"], "ready"))
