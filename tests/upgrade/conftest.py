import os

import pytest

pytest.register_assert_rewrite("upgrade")

from upgrade.installations import RELEASES, install_release  # noqa: E402
from upgrade.snapshot import create_snapshot  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="deselect the slow upgrade tests")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: an upgrade test that --quick deselects")
    config.addinivalue_line("markers", "slow_after_restore: --quick runs it only on homes that were not restored")


def is_slow(item):
    is_restored = "restore_" in item.name
    return item.get_closest_marker("slow") or (is_restored and item.get_closest_marker("slow_after_restore"))


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick", default=False):
        config.hook.pytest_deselected(items=[item for item in items if is_slow(item)])
        items[:] = [item for item in items if not is_slow(item)]


@pytest.fixture(scope="session", autouse=True)
def service_environment():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("FEDBRIDGE_") and name != "FEDBRIDGE_MODELS"]:
            patch.delenv(name)
        patch.delenv("PYTHONPATH", raising=False)  # An earlier release must not import the current code.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # It is installed without bytecode.
        patch.setenv("FEDBRIDGE_PASSPHRASE", "upgrade test passphrase")
        yield


@pytest.fixture(scope="session", params=RELEASES, ids=lambda release: release.version)
def release(request):
    return request.param


@pytest.fixture(scope="session")
def previous(release):
    """The installation of an earlier release."""
    return install_release(release)


@pytest.fixture(scope="session")
def snapshot(previous, tiny_llama, tmp_path_factory):
    return create_snapshot(previous, tmp_path_factory.mktemp("snapshot"), tiny_llama)
