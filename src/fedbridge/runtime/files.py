"""Atomic creation of files and directories, and the lock on a home directory."""

import errno
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from fedbridge import __version__
from fedbridge.errors import InputError
from fedbridge.runtime.version_stamp import VERSION_FILE, check_version_stamp


def sync_path(path: Path) -> None:
    """Flush the content of the file at `path`, or the entries of the directory at `path`, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some network file systems can't sync a directory.
            raise
    finally:
        os.close(descriptor)


def sync_tree(directory: Path) -> None:
    """Flush `directory` and everything under it to disk, without following symbolic links."""
    for path in (*directory.rglob("*"), directory):
        if not path.is_symlink():
            sync_path(path)


@contextmanager
def stage_file(path: Path, temporary_path: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path to write; then fsync that file, rename it to `path`, and fsync the directory.

    If the block raises, the temporary file is deleted and `path` is unchanged.

    Args:
        path: The file to replace. Its directory must exist.
        temporary_path: A path on the same file system. The default, `.NAME.partial` beside `path`, allows only one
            writer at a time, and overwrites the partial file of a process that was killed.
    """
    temporary_path = temporary_path or path.with_name(f".{path.name}.partial")
    try:
        yield temporary_path
        sync_path(temporary_path)
        temporary_path.replace(path)
        with suppress(PermissionError):  # A drop directory may be writable but not readable.
            sync_path(path.parent)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with a file of mode 0600 that holds `content`. Concurrent writers are safe."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary_name = tempfile.mkstemp(dir=path.parent, prefix=".")
    with stage_file(path, Path(temporary_name)), os.fdopen(descriptor, "wb") as file:
        file.write(content)


def read_or_create(path: Path, create: Callable[[], bytes]) -> bytes:
    """Return the content of `path`, first writing the result of `create` to it if it does not exist."""
    if not path.exists():
        write_atomically(path, create())
    return path.read_bytes()


def build_directory_once(directory: Path, build: Callable[[Path], None]) -> Path:
    """Create `directory` atomically and return it, unless this or another process has already created it.

    `build` fills a temporary directory, which is then renamed to `directory`.
    """
    if directory.exists():
        return directory
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_name(f".{directory.name}.lock")):
        if not directory.exists():
            temporary_directory = directory.with_name(f".{directory.name}.draft")
            shutil.rmtree(temporary_directory, ignore_errors=True)
            temporary_directory.mkdir()
            build(temporary_directory)
            sync_tree(temporary_directory)  # Otherwise a power failure could leave truncated files in `directory`.
            temporary_directory.rename(directory)
    return directory


@contextmanager
def lock_home(home: Path, holder: str) -> Iterator[None]:
    """Lock `home` for `holder` as `lock_directory` does, and stamp it with this version."""
    with lock_directory(home, holder):
        write_version_stamp(home)
        yield


@contextmanager
def lock_directory(home: Path, holder: str) -> Iterator[None]:
    """Create `home`, lock it against other processes, and check its version stamp.

    The operating system releases the lock if the process is killed.

    Args:
        home: The directory to lock.
        holder: What uses the directory, such as "node", for the error message.

    Raises:
        InputError: `home` is locked, is not writable, or was written by a newer version.
    """
    lock = FileLock(home / "lock", blocking=False)
    fix = "choose another directory with --home"
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"another {holder} is using {home}; stop it, or {fix}") from None
    except OSError as error:
        raise InputError(f"can't use {home}: {error.strerror}; {fix}") from None
    try:
        check_version_stamp(home, str(home))
        yield
    finally:
        lock.release()


def write_version_stamp(home: Path) -> None:
    """Record in `home` that this version has written to it."""
    if not (stamp := home / VERSION_FILE).exists() or stamp.read_text() != __version__:
        write_atomically(stamp, __version__.encode())  # Only on a change, so a service starts on a full disk.


def get_cache_directory() -> Path:
    """Return the cache of converted models. Services on one machine share it, and so memory-map the same weights."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fedbridge"
