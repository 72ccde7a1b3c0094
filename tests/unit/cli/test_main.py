import os
import subprocess
import sys
from importlib import metadata

import pytest
from support.demo_process import run_fedbridge

from fedbridge import cli


def test_version_matches_the_installed_distribution():
    assert run_fedbridge("--version").stdout == f"fedbridge {metadata.version('fedbridge')}\n"


def test_help_imports_no_slow_library():
    code = "import sys, fedbridge.cli; print(*sys.modules)"

    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    assert "typer" in modules
    assert not {"pydantic", "numpy", "httpx", "asyncio"} & modules


def test_a_command_bypasses_the_proxy_for_loopback(monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, ".example.org")
    monkeypatch.setattr(sys, "argv", ["fedbridge", "--version"])

    with pytest.raises(SystemExit):
        cli.main()

    assert os.environ["NO_PROXY"] == ".example.org,localhost,127.0.0.1"
