"""The knowledge service's backup layout."""

import secrets
import sqlite3
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from fedbridge.errors import DamagedFileError
from fedbridge.knowledge.catalog import DocumentCatalog
from fedbridge.protocol.knowledge import DocumentChange
from fedbridge.retrieval.document_store import DocumentStore
from fedbridge.runtime.backup import BackupLayout
from fedbridge.web.auth.restore import keep_current_keys

_DATABASE_FILE = "knowledge.sqlite"


def _reconcile_documents(home: Path, restored_home: Path, _: object) -> Collection[str]:
    """Repeat the withdrawals in `home` on the restored documents, and assign them a new origin.

    The new origin makes every mirror resynchronize, because later changes will reuse versions that they have seen.
    """
    withdrawals = _read_withdrawals(home / _DATABASE_FILE)
    store = DocumentStore(restored_home / _DATABASE_FILE)
    with closing(store.database):
        catalog = DocumentCatalog(store.database)
        catalog.record_withdrawals(withdrawals)
        keys = {
            key for key, source in withdrawals if (entry := catalog.get_entry(key)) and source in (None, entry.source)
        }
        if version := store.get_version():
            removals = [
                DocumentChange(version=number, id=key) for number, key in enumerate(sorted(keys), version.version + 1)
            ]
            update = {"origin": secrets.token_hex(8), "version": version.version + len(removals)}
            store.apply_changes(removals, version.model_copy(update=update))
    return keep_current_keys(home, restored_home)


def _read_withdrawals(path: Path) -> list[tuple[str, str | None]]:
    """Return the withdrawals in the database at `path`. A missing or damaged one has none that can be read."""
    if not path.exists():
        return []
    try:
        with closing(DocumentStore(path).database) as database:
            return DocumentCatalog(database).list_withdrawals()
    except DamagedFileError, sqlite3.DatabaseError:
        return []


LAYOUT = BackupLayout("knowledge service", _DATABASE_FILE, reconcile=_reconcile_documents)
