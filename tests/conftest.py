import os

# Tiny models gain nothing from threads, and are slow when they share cores. The thread count also changes the last bits
# of a sum, so it is set before NumPy is imported, to be the same here as in every service.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from huggingface_hub import constants
from hypothesis import HealthCheck, settings
from support import tiny_models

from fedbridge.runtime.huggingface import configure_huggingface
from fedbridge.runtime.proxy import configure_loopback_bypass

pytest_plugins = ["support.network_fixtures"]

configure_huggingface()
configure_loopback_bypass()

# Every run draws the same examples. TEST_PROPERTIES=long draws many new ones.
settings.register_profile(
    "long", max_examples=3_000, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("seeded", settings.get_profile("long"), max_examples=60, derandomize=True)
settings.load_profile(os.environ.get("TEST_PROPERTIES", "seeded"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Run the tests that use the shared network in one process, and all other tests in a second."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("network" if "demo" in item.fixturenames else "others"))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep converted test models out of the user's cache, and still share its downloads.

    Several test runs share their conversions if TEST_CACHE_HOME names a directory.
    """
    worker_directory = tmp_path_factory.getbasetemp()
    # The workers share one cache, so each model is converted once in a run.
    run_directory = worker_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else worker_directory
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", constants.HF_HOME)
        patch.setenv("XDG_CACHE_HOME", os.environ.get("TEST_CACHE_HOME") or str(run_directory / "cache"))
        yield


@pytest.fixture(scope="session")
def tiny_llama(tmp_path_factory):
    return tiny_models.save_model(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="session")
def tiny_qwen3(tmp_path_factory):
    return tiny_models.save_model(tmp_path_factory.mktemp("qwen3"), "qwen3")


@pytest.fixture(params=["tiny_llama", "tiny_qwen3"])
def tiny_model(request):
    return request.getfixturevalue(request.param)
