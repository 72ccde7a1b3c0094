"""A directory of models for a machine without network access. A manifest lists the digest of every file."""

import hashlib
import shutil
import tempfile
from collections.abc import Sequence
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from pydantic import BaseModel, Field

from fedbridge.errors import InputError
from fedbridge.runtime.files import build_directory_once

_MANIFEST = "fedbridge-model.json"


class _Manifest(BaseModel):
    format: int = Field(1, le=1)
    revision: str
    sha256: dict[str, str]


def get_model_directory(root: Path, name: str) -> Path:
    """Return the directory of the hub model `name` in the store at `root`."""
    return root / name.replace("/", "--")


def read_revision(root: Path, name: str) -> str:
    """Return the revision of `name` that the store at `root` has."""
    return _read_manifest(root, name).revision


def find_model(root: Path, name: str, revision: str | None, patterns: Sequence[str]) -> Path:
    """Return the directory of `name`. Raise `InputError` if `revision` differs or a file in `patterns` is corrupt."""
    manifest, directory = _read_manifest(root, name), get_model_directory(root, name)
    remedy = f"delete {directory}, and run 'fedbridge models fetch' again"
    if revision not in (None, manifest.revision):
        raise InputError(f"{name} is needed at revision {revision}; {remedy} with --revision {revision}")
    for file, expected in manifest.sha256.items():
        if any(fnmatch(file, pattern) for pattern in patterns) and _hash_file(directory / file) != expected:
            raise InputError(f"{directory / file} is missing or damaged; {remedy}")
    return directory


def download_model(root: Path, name: str, revision: str, patterns: Sequence[str]) -> None:
    """Download the files of `name` that match `patterns` into `root`, and verify them against the hub's digests."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, snapshot_download

    def download_files(staging_directory: Path) -> None:
        with tempfile.TemporaryDirectory(dir=staging_directory) as scratch:
            snapshot_download(
                name, revision=revision, allow_patterns=list(patterns), cache_dir=scratch, local_dir=staging_directory
            )
        shutil.rmtree(staging_directory / ".cache", ignore_errors=True)
        for file, path in _list_files(staging_directory).items():
            published = get_hf_file_metadata(hf_hub_url(name, file, revision=revision)).etag or ""
            # The hub identifies a large file by its SHA-256, and a small one by its git object id.
            if published != (_hash_file(path) if len(published) == 64 else _compute_git_id(path)):
                raise InputError(f"{file} of {name} isn't what the hub publishes; check the proxy, and try again")
            path.chmod(0o644)
        manifest = _Manifest(revision=revision, sha256=compute_digests(staging_directory))
        (staging_directory / _MANIFEST).write_text(manifest.model_dump_json(indent=2))

    build_directory_once(get_model_directory(root, name), download_files)


def compute_digests(directory: Path) -> dict[str, str]:
    """Return the SHA-256 of each file under `directory`, by relative path."""
    return {file: _hash_file(path) for file, path in _list_files(directory).items()}


def _list_files(directory: Path) -> dict[str, Path]:
    return {path.relative_to(directory).as_posix(): path for path in sorted(directory.rglob("*")) if path.is_file()}


def _read_manifest(root: Path, name: str) -> _Manifest:
    try:
        return _Manifest.model_validate_json((get_model_directory(root, name) / _MANIFEST).read_bytes())
    except (OSError, ValueError):
        raise InputError(f"{root} has no readable model {name}; add it with 'fedbridge models fetch'") from None


def _hash_file(path: Path) -> str:
    """Return the SHA-256 of `path`, or an empty string if it can't be read."""
    try:
        status = path.stat()
        return _hash_file_cached(path, status.st_size, status.st_ctime_ns)
    except OSError:
        return ""


@cache
def _hash_file_cached(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _compute_git_id(path: Path) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (path.stat().st_size, path.read_bytes())).hexdigest()
