import os

import pytest
from support.cluster import open_cluster
from support.demo_process import run_fedbridge


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A models directory: the one that MODELS names, or a new one."""
    directory = os.environ.get("MODELS") or tmp_path_factory.mktemp("models") / "store"
    run_fedbridge("models", "fetch", "--out", directory)
    return str(directory)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with open_cluster(tmp_path_factory.mktemp("cluster")) as opened:
        yield opened
