"""The current FedBridge and each earlier release, as installed commands."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock

ROOT = Path(__file__).resolve().parents[2]
COMMAND_TIMEOUT_SECONDS = 600
# Read on import, before a fixture redirects XDG_CACHE_HOME, so that uv uses its regular cache.
_INSTALLER_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHON"}


@dataclass(frozen=True)
class Release:
    version: str
    commit: str
    python_version: str
    """That of the release's images."""
    unused_dependencies: tuple[str, ...] = ()


RELEASES = [
    Release("0.1.0", "b7abaeb6b0576058a9718e609322904f73ee9002", "3.11", ("datasets", "pyarrow", "triton")),
]


@dataclass(frozen=True)
class Installation:
    bin_directory: Path

    @property
    def executable(self):
        return self.bin_directory / "fedbridge"

    def run_command(self, *arguments, expected_status=0):
        """Run `fedbridge` with `arguments`, and return the completed process."""
        return _run_process([self.executable, *arguments], expected_status)

    def read_line(self, *arguments):
        return self.run_command(*arguments).stdout.strip()

    def read_json(self, *arguments):
        return json.loads(self.run_command(*arguments, "--json").stdout)

    def run_script(self, script, *arguments):
        """Run a Python file with this installation's interpreter, and parse its last line of output as JSON."""
        process = _run_process([self.bin_directory / "python", "-P", script, *arguments])
        return json.loads(process.stdout.splitlines()[-1])


CURRENT = Installation(Path(sys.executable).parent)


def install_release(release):
    """Install `release` from its commit and its own lock into .tools/, unless it is installed already."""
    directory = ROOT / ".tools" / "releases" / release.commit
    installation, marker = Installation(directory / ".venv" / "bin"), directory / "installed"
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_suffix(".lock")):
        if marker.exists() and (installation.bin_directory / "python").exists():
            return installation
        _fetch_commit(release)
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        archive = directory / "source.tar"
        _run_process(["git", "archive", "--output", archive, release.commit], cwd=ROOT)
        shutil.unpack_archive(archive, directory, filter="data")
        (directory / ".python-version").write_text(release.python_version)
        (directory / "excludes.txt").write_text("\n".join(release.unused_dependencies))
        command = [ROOT / "scripts" / "install", "--excludes", "excludes.txt", "."]
        _run_process(command, cwd=directory, env=_INSTALLER_ENVIRONMENT, timeout=3600)
        marker.touch()
    return installation


def _fetch_commit(release):
    """Fetch the release's commit if the clone lacks it, as a shallow one does."""

    def run_git(*arguments):
        return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True, stdin=subprocess.DEVNULL)

    def has_commit():
        return run_git("cat-file", "-e", f"{release.commit}^{{commit}}").returncode == 0

    if has_commit():
        return
    # Some servers refuse a request by commit id.
    for arguments in (["origin", release.commit], ["--unshallow", "origin"]):
        error = run_git("fetch", *arguments).stderr.strip()
        if has_commit():
            return
    pytest.fail(
        f"commit {release.commit} (release {release.version}) is not in this clone, and fetching it from origin "
        f"failed; run the upgrade tests in a clone with full history. git: {error}",
        pytrace=False,
    )


def _run_process(command, expected_status=0, timeout=COMMAND_TIMEOUT_SECONDS, **options):
    process = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=timeout, **options)
    assert process.returncode == expected_status, process.stdout + process.stderr
    return process
