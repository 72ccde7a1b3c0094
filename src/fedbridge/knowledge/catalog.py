"""The knowledge base's record of which source and files each document came from, and of which were withdrawn."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from fedbridge.runtime.database import Database

UNKNOWN_FILE = ""
"""The file of a document whose id is a content hash, and that was stored before files were recorded."""

_SELECT_DOCUMENTS = """SELECT id, iif(cited_id = '', id, cited_id), source, title, digest,
    (SELECT json_group_array(file) FROM document_files WHERE document = documents.id)
    FROM documents WHERE digest != '' AND """


@dataclass(frozen=True)
class CatalogEntry:
    """A stored document.

    Attributes:
        key: Its unique id in the store and the change feed.
        id: Its own id, which is cited. It is also the key, unless another document had that key first.
        files: The names of the tables and JSON files whose latest version has it.
    """

    key: str
    id: str
    source: str
    title: str
    digest: str
    files: frozenset[str] = frozenset()


class DocumentCatalog:
    """Queries over the `database` of a `DocumentStore`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get_entry(self, key: str) -> CatalogEntry | None:
        """Return the stored document with `key`, if there is one."""
        return next(iter(self._select_entries("id = ?", key)), None)

    def list_by_id(self, document_id: str) -> list[CatalogEntry]:
        """Return every source's document whose own id is `document_id`."""
        return self._select_entries("(cited_id = ?1 OR (id = ?1 AND cited_id = ''))", document_id)

    def list_by_file(self, file_name: str) -> list[CatalogEntry]:
        """Return the documents that the file `file_name` had when it was last imported."""
        return self._select_entries("id IN (SELECT document FROM document_files WHERE file = ?)", file_name)

    def list_by_title(self, source: str, title: str) -> list[CatalogEntry]:
        """Return the documents of `source` that have exactly `title`."""
        return self._select_entries("source = ? AND title = ?", source, title)

    def record_files(self, keys_by_file: dict[str, set[str]], complete_files: Iterable[str] = ()) -> None:
        """Record that each file has the documents with its keys, and that `complete_files` have no others."""
        with self._database.open_transaction():
            for file_name in complete_files:
                self._database.execute_sql("DELETE FROM document_files WHERE file = ?", file_name)
            for file_name, keys in keys_by_file.items():
                for key in keys:
                    delete = "DELETE FROM document_files WHERE file = ? AND document = ?"
                    self._database.execute_sql(delete, UNKNOWN_FILE, key)
                    self._database.execute_sql("REPLACE INTO document_files VALUES (?, ?)", file_name, key)

    def record_withdrawals(self, withdrawals: Iterable[tuple[str, str | None]]) -> None:
        """Record each (key, source) of `withdrawals`. A source of None is unknown."""
        with self._database.open_transaction():
            for key, source in withdrawals:
                self._database.execute_sql("REPLACE INTO withdrawals VALUES (?, ?)", key, source)

    def list_withdrawals(self) -> list[tuple[str, str | None]]:
        """Return the (key, source) of each document that was withdrawn, and hasn't been imported again."""
        query = """SELECT DISTINCT document, source FROM withdrawals w WHERE NOT EXISTS (
            SELECT 1 FROM documents d WHERE d.id = w.document AND digest != '' AND d.source = ifnull(w.source, d.source)
        )"""
        return [(key, source) for key, source in self._database.execute_sql(query)]

    def _select_entries(self, condition: str, *parameters: str) -> list[CatalogEntry]:
        rows = self._database.execute_sql(_SELECT_DOCUMENTS + condition, *parameters)
        return [
            CatalogEntry(key, document_id, source, title, digest, frozenset(json.loads(files)))
            for key, document_id, source, title, digest, files in rows
        ]
