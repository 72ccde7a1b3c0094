"""Backups of a service's home directory.

The file format is a header (magic line, salt, nonce), a tar archive encrypted with AES-256-GCM, and the GCM tag.
"""

import os
import shutil
import sqlite3
import tarfile
import tempfile
import tomllib
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from fedbridge.errors import DamagedFileError, InputError
from fedbridge.runtime.files import lock_directory, sync_path, sync_tree, write_version_stamp
from fedbridge.runtime.integrity import SERVICE_FILES, find_damaged_files, raise_if_damaged
from fedbridge.runtime.settings import CONFIG_FILE, ENV_PREFIX
from fedbridge.runtime.version_stamp import VERSION_FILE, check_version_stamp

_SALT_BYTES = 16
_NONCE_BYTES = 12
_TAG_BYTES = 16
_CHUNK_BYTES = 1 << 20
_MIN_PASSPHRASE_LENGTH = 12
_SCRATCH_PREFIX = ".backup-"
_EXCLUDED_NAMES = ("lock", "service.log", "lost+found")
_DEFAULT_CREDENTIALS_DIRECTORY = "credentials"
_ACCESS_DIRECTORY = "access"


@dataclass(frozen=True)
class BackupLayout:
    """The service-specific part of backup and restore."""

    service: str
    """The service's name. It is written to the backup's header, so it must not change."""
    marker_file: str
    """A file that exists in the home directory once the service has any state."""
    reconcile: Callable[[Path, Path, Collection[str] | None], Collection[str]]
    """`reconcile(home, restored_directory, revoked)` updates the restored files, and names those in `home` to keep."""
    derived_paths: Collection[str] = ()
    """The top-level names that the service regenerates, and that a backup therefore omits."""


def write_backup(layout: BackupLayout, home: Path, passphrase: str, out: IO[bytes]) -> None:
    """Write a backup of `home` to `out`, encrypted with `passphrase`. The service may be running.

    Raises:
        InputError: `home` is not the home directory of `layout.service`, or `passphrase` is too short.
        DamagedFileError: A file in `home` is damaged. Its backup could replace the last good one.
    """
    if not (home / layout.marker_file).exists():
        raise InputError(f"{home} is not the home directory of a {layout.service}; specify that with --home")
    if len(passphrase) < _MIN_PASSPHRASE_LENGTH:
        raise InputError(f"the passphrase is too short; use at least {_MIN_PASSPHRASE_LENGTH} characters")
    raise_if_damaged(find_damaged_files(home, SERVICE_FILES))
    with tempfile.TemporaryFile(dir=home) as plaintext:
        _write_archive(layout, home, plaintext)
        plaintext.seek(0)
        header = _build_magic_line(layout) + os.urandom(_SALT_BYTES + _NONCE_BYTES)
        _encrypt_stream(passphrase, header, plaintext, out)


def restore_backup(
    layout: BackupLayout,
    home: Path,
    passphrase: str,
    backup: IO[bytes],
    replace: bool,
    revoked: Collection[str] | None = None,
) -> None:
    """Restore `backup` to `home`. No state in `home` changes until the whole backup has been authenticated.

    Args:
        layout: The service that wrote the backup.
        home: The home directory. The service must not be running.
        passphrase: The backup's passphrase.
        backup: The backup, open for reading.
        replace: Whether to overwrite existing state in `home`.
        revoked: The keys and hospitals that were revoked after the backup, or None if that is unknown.

    Raises:
        InputError: The backup is invalid or newer than this version, `passphrase` is wrong, or `home` is unusable.
        DamagedFileError: A file that the restore would keep is damaged.
    """
    if (magic_line := backup.readline(100)) != _build_magic_line(layout):
        raise InputError(f"the file is not a backup of a {layout.service}, or a newer FedBridge wrote it")
    with lock_directory(home, layout.service), tempfile.TemporaryFile(dir=home) as plaintext:
        remove_scratch_directories(home)
        credential_directories = _find_credential_directories(home)
        credential_names = [path.parts[0] for path in credential_directories]
        preserved_names = (*_EXCLUDED_NAMES, CONFIG_FILE, VERSION_FILE, *credential_names)
        has_state = any(path.name not in preserved_names for path in home.iterdir())
        if has_state and not replace:
            raise InputError(f"{home} isn't empty; choose another directory, or overwrite it with --replace")
        if has_state and not (home / layout.marker_file).exists():
            raise InputError(f"{home} holds something other than a {layout.service}; choose an empty directory")
        _decrypt_stream(passphrase, magic_line + backup.read(_SALT_BYTES + _NONCE_BYTES), backup, plaintext)
        plaintext.seek(0)
        with (
            tempfile.TemporaryDirectory(dir=home, prefix=_SCRATCH_PREFIX) as scratch,
            tarfile.open(fileobj=plaintext) as archive,
        ):
            archive.extractall(restored_directory := Path(scratch), filter="data")
            check_version_stamp(restored_directory, "the backup")
            for path in credential_directories:  # 0.1.0 backed them up.
                shutil.rmtree(restored_directory / path, ignore_errors=True)
            kept_names = (*preserved_names, *layout.reconcile(home, restored_directory, revoked))
            for path in find_damaged_files(home, SERVICE_FILES):
                if path.relative_to(home).parts[0] in kept_names:
                    raise DamagedFileError(path, "a restore here would keep it, so restore into an empty directory")
            sync_tree(restored_directory)
            write_version_stamp(home)  # Only now, so that a rejected restore changes nothing.
            _replace_state(home, restored_directory, {name for name in kept_names if (home / name).exists()})


def remove_scratch_directories(home: Path) -> None:
    """Delete the copies of the databases that a killed backup or restore left in `home`."""
    for scratch in home.glob(f"{_SCRATCH_PREFIX}*"):
        shutil.rmtree(scratch, ignore_errors=True)


def _build_magic_line(layout: BackupLayout) -> bytes:
    return f"FedBridge backup 1 {layout.service}\n".encode()


def _find_credential_directories(home: Path) -> list[Path]:
    """Return the paths in `home`, relative to it, that its settings or Compose use as a credentials directory."""
    config_path, configured = Path(os.environ.get(f"{ENV_PREFIX}CONFIG") or home / CONFIG_FILE), None
    with suppress(OSError, ValueError):  # The service reports an invalid file when it starts.
        configured = tomllib.loads(config_path.read_text("utf-8-sig")).get("credentials")
    settings = (configured, os.environ.get(f"{ENV_PREFIX}CREDENTIALS"))
    paths, resolved_home = [Path(str(setting)).resolve() for setting in settings if setting], home.resolve()
    inner_paths = [path.relative_to(resolved_home) for path in paths if resolved_home in path.parents]
    return [Path(_DEFAULT_CREDENTIALS_DIRECTORY), *inner_paths]


def _write_archive(layout: BackupLayout, home: Path, out: IO[bytes]) -> None:
    credential_directories = [home / path for path in _find_credential_directories(home)]
    excluded_names = [*_EXCLUDED_NAMES, *layout.derived_paths]
    if any(directory.exists() for directory in credential_directories):
        excluded_names.append(_ACCESS_DIRECTORY)  # It has copies of the credentials' keys, and each start rewrites it.
    with tarfile.open(fileobj=out, mode="w") as archive:
        # Copy the databases first, so that every file that they refer to already exists.
        for database_path in sorted(home.glob("*.sqlite")):
            _add_database(archive, database_path)
        for path in sorted(home.rglob("*")):
            parts = path.relative_to(home).parts
            if parts[0] in excluded_names or any(part.startswith(".") or ".sqlite" in part for part in parts):
                continue
            if any(path.is_relative_to(directory) for directory in credential_directories):
                continue
            with suppress(FileNotFoundError):  # The running service pruned it.
                archive.add(path, "/".join(parts), recursive=False)


def _add_database(archive: tarfile.TarFile, path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=_SCRATCH_PREFIX) as scratch:
        snapshot_path = Path(scratch, path.name)
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(snapshot_path)) as snapshot:
            source.backup(snapshot)
        snapshot_path.chmod(0o600)
        archive.add(snapshot_path, path.name)


def _replace_state(home: Path, restored_directory: Path, kept_names: Collection[str]) -> None:
    for path in list(home.iterdir()):
        if path.name == restored_directory.name or path.name.removesuffix("-wal").removesuffix("-shm") in kept_names:
            continue
        if path.is_dir():
            shutil.rmtree(path)
        elif not (restored_directory / path.name).exists():  # Otherwise it is replaced atomically below.
            path.unlink()
    for path in restored_directory.iterdir():
        if path.name not in kept_names:
            path.replace(home / path.name)
    sync_path(home)


def _encrypt_stream(passphrase: str, header: bytes, plaintext: IO[bytes], out: IO[bytes]) -> None:
    encryptor = _create_cipher(passphrase, header).encryptor()
    encryptor.authenticate_additional_data(header)
    out.write(header)
    while chunk := plaintext.read(_CHUNK_BYTES):
        out.write(encryptor.update(chunk))
    out.write(encryptor.finalize() + encryptor.tag)


def _decrypt_stream(passphrase: str, header: bytes, ciphertext: IO[bytes], out: IO[bytes]) -> None:
    try:
        decryptor = _create_cipher(passphrase, header).decryptor()
        decryptor.authenticate_additional_data(header)
        tail = b""  # The last bytes read, which are the tag once the stream ends.
        while chunk := ciphertext.read(_CHUNK_BYTES):
            buffer = tail + chunk
            out.write(decryptor.update(buffer[:-_TAG_BYTES]))
            tail = buffer[-_TAG_BYTES:]
        decryptor.finalize_with_tag(tail)
    except (InvalidTag, ValueError):
        raise InputError("the passphrase is wrong, or the backup is damaged or truncated") from None


def _create_cipher(passphrase: str, header: bytes) -> Cipher[modes.GCM]:
    salt, nonce = header[-_SALT_BYTES - _NONCE_BYTES : -_NONCE_BYTES], header[-_NONCE_BYTES:]
    key = Scrypt(salt, length=32, n=2**17, r=8, p=1).derive(passphrase.encode())
    return Cipher(algorithms.AES(key), modes.GCM(nonce))
