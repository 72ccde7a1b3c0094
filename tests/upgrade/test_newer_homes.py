"""The current code refuses what a newer version has written, and names both versions."""

import pytest
from upgrade.consortium import get_command_group
from upgrade.installations import CURRENT

NEWER_VERSION = "99.0.0"


@pytest.mark.parametrize(
    "service", ["north", *(pytest.param(name, marks=pytest.mark.slow) for name in ("knowledge", "server"))]
)
def test_a_home_from_a_newer_version_is_refused(snapshot, service, monkeypatch):
    consortium = snapshot.open_consortium()
    home = consortium.get_home(service)
    (home / "fedbridge-version").write_text(NEWER_VERSION)
    if service == "server":
        monkeypatch.setenv("FEDBRIDGE_KNOWLEDGE_ACCESS", str(consortium.get_home("knowledge") / "access/server.json"))

    error = CURRENT.run_command(get_command_group(service), "run", "--home", home, expected_status=2).stderr

    assert NEWER_VERSION in error
    assert CURRENT.read_line("--version").split()[-1] in error
    assert (home / "fedbridge-version").read_text() == NEWER_VERSION


def test_a_backup_from_a_newer_version_is_refused(snapshot, tmp_path):
    home, backup = snapshot.open_consortium().get_home("knowledge"), tmp_path / "newer.backup"
    (home / "fedbridge-version").write_text(NEWER_VERSION)
    CURRENT.run_command("knowledge", "backup", "--home", home, "--out", backup)

    process = CURRENT.run_command("knowledge", "restore", backup, "--home", tmp_path / "home", expected_status=2)

    assert NEWER_VERSION in process.stderr
