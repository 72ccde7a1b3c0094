import os
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from support.demo_process import DemoProcess

from fedbridge.models import hub

SIZES = {
    "short": SimpleNamespace(kills=6, clients=60, rounds=0, hospitals=0, requests=10, checks_memory=False),
    "long": SimpleNamespace(kills=50, clients=200, rounds=30, hospitals=100, requests=200, checks_memory=True),
}


@pytest.fixture(scope="session")
def size():
    return SIZES[os.environ.get("TEST_SIZE", "short")]


@pytest.fixture(scope="session")
def start_demo(tmp_path_factory, tiny_llama):
    """A function that runs three untrained hospitals. The demo restarts stopped services, as Docker would."""
    hub.DEFAULT_SOURCE.fetch_encoder(hub.ENCODER)
    for classifier in hub.CLASSIFIERS:
        hub.DEFAULT_SOURCE.fetch_classifier(classifier)
    os.environ["HF_HUB_OFFLINE"] = "1"  # A model name that a test generates is never sent to the hub.

    @contextmanager
    def run_demo():
        home = tmp_path_factory.mktemp("endurance") / "demo"
        with DemoProcess(home, "--hospitals", 3, "--model", tiny_llama, "--rounds", 0) as demo:
            demo.wait_for_output("Ask more")
            yield demo

    return run_demo


@pytest.fixture(scope="session")
def demo(start_demo):
    with start_demo() as demo:
        yield demo
