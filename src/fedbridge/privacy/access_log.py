"""The log of which user read which case. It never leaves the hospital."""

from collections.abc import Iterable
from pathlib import Path

from fedbridge.protocol.node_admin import AccessLogEntry
from fedbridge.runtime.database import Database

ACCESS_LOG_FILE = "reads.sqlite"

_SCHEMA = """
CREATE TABLE reads (
    number INTEGER PRIMARY KEY, time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now')),
    reader TEXT NOT NULL, how TEXT NOT NULL, case_id TEXT NOT NULL
)
"""


class AccessLog:
    """The access log of the node whose home directory is `home`."""

    def __init__(self, home: Path) -> None:
        self._database = Database(home / ACCESS_LOG_FILE, [_SCHEMA])

    def record_access(self, reader: str, how: str, case_ids: Iterable[str]) -> None:
        """Record that `reader` accessed `case_ids` by the method `how`. Call this before the text is shown."""
        with self._database.open_transaction():
            for case_id in case_ids:
                self._database.execute_sql(
                    "INSERT INTO reads (reader, how, case_id) VALUES (?, ?, ?)", reader, how, case_id
                )

    def list_entries(self, after_number: int, limit: int = 10_000) -> list[AccessLogEntry]:
        """Return up to `limit` entries whose number is greater than `after_number`, oldest first."""
        rows = self._database.execute_sql(
            "SELECT * FROM reads WHERE number > ? ORDER BY number LIMIT ?", after_number, limit
        )
        return [AccessLogEntry(**row) for row in rows]
