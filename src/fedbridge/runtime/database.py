"""A thread-safe SQLite connection, with schema migrations."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from fedbridge.errors import DamagedFileError, FedBridgeError, InputError
from fedbridge.runtime.files import stage_file


def is_corruption_error(error: sqlite3.DatabaseError) -> bool:
    """Return whether `error` reports a damaged database file."""
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


class Database:
    """Opens or creates the database at `path`, and migrates it to the latest schema.

    Args:
        path: The database file.
        migrations: SQL scripts. `migrations[n]` upgrades schema version n to n + 1, so a released one must not change.

    Raises:
        InputError: The file's schema is newer than `migrations`.
        DamagedFileError: The file is corrupt. Any method may raise this.
    """

    def __init__(self, path: Path, migrations: Sequence[str]) -> None:
        if not path.exists():
            _create_database_file(path)
        self._path = path
        self._lock = threading.RLock()
        self._connection = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
        self._connection.row_factory = sqlite3.Row
        version = self.execute_sql("PRAGMA user_version")[0][0]
        if version > len(migrations):
            raise InputError(f"{path} was written by a newer FedBridge; upgrade this one")
        self.execute_sql("PRAGMA journal_mode = WAL")
        self.execute_sql("PRAGMA secure_delete = ON")
        for next_version, script in enumerate(migrations[version:], start=version + 1):
            with self._translate_corruption():
                self._connection.executescript(f"BEGIN; {script}; PRAGMA user_version = {next_version}; COMMIT")

    def execute_sql(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        """Execute one `sql` statement with `parameters` bound, and return all of its rows."""
        with self._lock, self._translate_corruption():
            return self._connection.execute(sql, parameters).fetchall()

    def fetch_row(self, sql: str, *parameters: object) -> sqlite3.Row | None:
        """Execute `sql` with `parameters` bound, and return its first row, or None if there is none."""
        return next(iter(self.execute_sql(sql, *parameters)), None)

    def erase_deleted_rows(self) -> None:
        """Remove the bytes of deleted rows from the database file and its write-ahead log.

        Raises:
            FedBridgeError: A reader in another process blocks the checkpoint.
        """
        self.execute_sql("VACUUM")
        if self.execute_sql("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise FedBridgeError("another process, such as a backup, is reading the database; try again when it ends")

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def open_transaction(self) -> Iterator[None]:
        """Run the block as one transaction, which rolls back on an exception. Other threads wait for it."""
        with self._lock, self._connection:
            self._connection.execute("BEGIN")
            yield

    @contextmanager
    def _translate_corruption(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if is_corruption_error(error):
                raise DamagedFileError(self._path) from None
            raise


def _create_database_file(path: Path) -> None:
    """Create `path` atomically, with its header, so that an empty database file always means damage."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for suffix in ("-wal", "-shm"):  # A deleted database's log must not be applied to the new one.
        path.with_name(path.name + suffix).unlink(missing_ok=True)
    with stage_file(path) as temporary_path, closing(sqlite3.connect(temporary_path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
