"""Each round's task and patients, and the releases that followed, so that an erasure can list the affected ones."""

import json
from collections.abc import Callable, Collection
from pathlib import Path

from fedbridge.protocol.node_admin import AffectedRelease
from fedbridge.protocol.releases import Release
from fedbridge.protocol.rounds import TrainTask
from fedbridge.runtime.database import Database
from fedbridge.runtime.files import write_atomically

HISTORY_FILE = "history.sqlite"

_SCHEMA = """
CREATE TABLE taught (patient TEXT NOT NULL, round INTEGER NOT NULL, PRIMARY KEY (patient, round)) WITHOUT ROWID;
-- A release includes the rounds after `began`, the round at which its lineage started from a base model.
CREATE TABLE releases (id TEXT PRIMARY KEY, round INTEGER NOT NULL, began INTEGER NOT NULL)
"""


class TrainingHistory:
    """What the hospital in `home` has trained on."""

    def __init__(self, home: Path) -> None:
        self._database = Database(home / HISTORY_FILE, [_SCHEMA])
        self._tasks_directory = home / "tasks"

    def record_patients(self, patients: Collection[str], round_number: int) -> None:
        """Record that round `round_number` trains on the pseudonyms in `patients`."""
        query = "REPLACE INTO taught SELECT value, ? FROM json_each(?)"
        self._database.execute_sql(query, round_number, json.dumps(list(patients)))

    def record_task(self, task: TrainTask) -> None:
        """Save the completed `task`, in place of any earlier one for its round."""
        write_atomically(self._tasks_directory / f"{task.round}.json", task.encode())

    def record_release(self, release_id: str, get_manifest: Callable[[str], Release]) -> None:
        """Record the release `release_id`, and any of its ancestors that this hospital missed."""
        new_rounds: dict[str, int] = {}
        while not (recorded := self._database.fetch_row("SELECT began FROM releases WHERE id = ?", release_id)):
            new_rounds[release_id] = (manifest := get_manifest(release_id)).round
            if not manifest.parent:
                break
            release_id = manifest.parent
        root_round = recorded[0] if recorded else new_rounds[release_id]
        with self._database.open_transaction():
            for new_id, round_number in new_rounds.items():
                self._database.execute_sql("REPLACE INTO releases VALUES (?, ?, ?)", new_id, round_number, root_round)

    def list_tasks(self) -> list[TrainTask]:
        """Return the completed training tasks, in order of round."""
        tasks = (TrainTask.model_validate_json(path.read_bytes()) for path in self._tasks_directory.glob("[!.]*"))
        return sorted(tasks, key=lambda task: task.round)

    def find_rounds(self, patients: Collection[str]) -> list[int]:
        """Return, in order, the rounds that trained on any of the pseudonyms in `patients`."""
        query = "SELECT DISTINCT round FROM taught WHERE patient IN (SELECT value FROM json_each(?)) ORDER BY 1"
        return [row[0] for row in self._database.execute_sql(query, json.dumps(list(patients)))]

    def find_affected_releases(self, rounds: Collection[int]) -> list[AffectedRelease]:
        """Return the releases whose lineage includes any of `rounds`.

        An update that its round excluded counts too: it reaches later releases through the local adapter.
        """
        rows = self._database.execute_sql("SELECT * FROM releases ORDER BY round")
        return [
            AffectedRelease(release=release_id, round=last_round)
            for release_id, last_round, root_round in rows
            if any(root_round < number <= last_round for number in rounds)
        ]
