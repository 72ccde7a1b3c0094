"""A hospital's last update. It survives a restart, so a retried round gets the same update without retraining."""

import logging
import shutil
from pathlib import Path

from pydantic import BaseModel, Field

from fedbridge.federation import adapters
from fedbridge.federation.adapters import Adapter
from fedbridge.federation.recipe import Recipe
from fedbridge.privacy.ledger import encode_update
from fedbridge.protocol.wire import compute_digest
from fedbridge.runtime.files import write_atomically
from fedbridge.runtime.integrity import is_valid_json

log = logging.getLogger(__name__)


class UpdateRecord(BaseModel):
    """The stored description of an update."""

    format: int = Field(1, le=1)
    release: str
    """The id of the release that it was trained from."""
    task: str
    """The digest of the task."""
    update: str
    """The digest of the update as it was sent, which is also the name of the adapter's file."""
    examples: int
    recipe: Recipe


class UpdateCheckpoint:
    """Stores one update and its record in `directory`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._record_path = directory / "learned.json"

    def get_record(self, release_id: str) -> UpdateRecord | None:
        """Return the saved update's record, if it was trained from the release `release_id`."""
        return record if (record := self._read_record()) and record.release == release_id else None

    def get_recipe(self) -> Recipe | None:
        """Return the saved update's recipe, if there is an update."""
        return record.recipe if (record := self._read_record()) else None

    def read_adapter(self, record: UpdateRecord) -> Adapter:
        """Return the adapter that `record` describes, at full precision."""
        return adapters.read_adapter(self._directory / record.update)

    def save_update(
        self, adapter: Adapter, release_id: str, task_digest: str, example_count: int, recipe: Recipe
    ) -> UpdateRecord:
        """Replace the saved update with `adapter`, and return its record."""
        update_digest = compute_digest(encode_update(adapter))
        record = UpdateRecord(
            release=release_id, task=task_digest, update=update_digest, examples=example_count, recipe=recipe
        )
        write_atomically(adapter_path := self._directory / update_digest, adapters.encode_adapter(adapter))
        write_atomically(self._record_path, record.model_dump_json().encode())
        for stale_path in set(self._directory.iterdir()) - {adapter_path, self._record_path}:
            stale_path.unlink()
        return record

    def delete_update(self) -> None:
        """Delete the saved update, if there is one."""
        self._record_path.unlink(missing_ok=True)
        shutil.rmtree(self._directory, ignore_errors=True)

    def find_damaged_files(self) -> list[Path]:
        """Return the record's file or the adapter's, if it is damaged."""
        if self._record_path.exists() and not is_valid_json(self._record_path):
            return [self._record_path]
        if not (record := self._parse_record()):
            return []
        try:
            is_intact = compute_digest(encode_update(self.read_adapter(record))) == record.update
        except ValueError:
            is_intact = False
        return [] if is_intact else [self._directory / record.update]

    def _read_record(self) -> UpdateRecord | None:
        if damaged_paths := self.find_damaged_files():
            log.warning("%s is damaged, so the last update is ignored", damaged_paths[0])
            return None
        return self._parse_record()

    def _parse_record(self) -> UpdateRecord | None:
        if not self._record_path.exists():
            return None
        record = UpdateRecord.model_validate_json(self._record_path.read_bytes())
        # A backup that was made during a round may have the record without its adapter.
        return record if (self._directory / record.update).exists() else None
