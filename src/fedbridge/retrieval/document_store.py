"""Versioned documents and their embedded passages. The knowledge service has the primary, and each node a replica."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fedbridge.protocol.knowledge import DocumentChange, DocumentSummary, EmbeddedPassage, KnowledgeVersion
from fedbridge.retrieval.embedding import decode_vector
from fedbridge.retrieval.passage import Passage
from fedbridge.runtime.database import Database

_SCHEMA = """
CREATE TABLE edition (only INTEGER PRIMARY KEY CHECK (only = 1), json BLOB NOT NULL);
-- A removed document keeps its row, with an empty digest, so that the removal is replicated.
CREATE TABLE documents (
    version INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, digest TEXT NOT NULL,
    title TEXT NOT NULL, source TEXT NOT NULL, url TEXT NOT NULL, date TEXT NOT NULL, document_version TEXT NOT NULL
);
CREATE TABLE passages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, document TEXT NOT NULL, text TEXT NOT NULL, vector BLOB NOT NULL, page INTEGER
);
CREATE INDEX passages_by_document ON passages (document);
CREATE VIEW searchable AS
    SELECT p.id, d.title || char(10) || p.text AS text, p.vector FROM passages p JOIN documents d ON d.id = p.document;
CREATE TABLE retired (id INTEGER PRIMARY KEY);
CREATE TRIGGER retire AFTER DELETE ON passages BEGIN INSERT INTO retired VALUES (old.id); END
"""
# Only the primary uses the two tables. See `knowledge.catalog`.
_ADD_SOURCES_AND_FILES = """
ALTER TABLE documents ADD COLUMN cited_id TEXT NOT NULL DEFAULT '';
CREATE INDEX documents_by_cited_id ON documents (cited_id, id);
CREATE INDEX documents_by_title ON documents (source, title);
CREATE TABLE document_files (file TEXT NOT NULL, document TEXT NOT NULL, PRIMARY KEY (file, document)) WITHOUT ROWID;
CREATE INDEX document_files_by_document ON document_files (document);
INSERT INTO document_files
    SELECT '', id FROM documents WHERE digest != '' AND length(id) = 20 AND id NOT GLOB '*[^0-9a-f]*';
CREATE TRIGGER unlink_files AFTER INSERT ON documents WHEN new.digest = ''
    BEGIN DELETE FROM document_files WHERE document = new.id; END;
CREATE TABLE withdrawals (document TEXT NOT NULL, source TEXT, UNIQUE (document, source));
INSERT INTO withdrawals SELECT id, NULL FROM documents WHERE digest = ''
"""


class DocumentStore:
    """The SQLite database of documents at `path`."""

    def __init__(self, path: Path) -> None:
        self.database = Database(path, [_SCHEMA, _ADD_SOURCES_AND_FILES])

    def get_version(self) -> KnowledgeVersion | None:
        """Return the version of this copy, or None if it has never been written."""
        row = self.database.fetch_row("SELECT json FROM edition")
        return KnowledgeVersion.model_validate_json(row["json"]) if row else None

    def apply_changes(self, changes: Iterable[DocumentChange], version: KnowledgeVersion) -> None:
        """Store `changes` in one transaction, and set the version of this copy to `version`."""
        with self.database.open_transaction():
            for change in changes:
                fields = (
                    change.title,
                    change.source,
                    change.url,
                    change.date,
                    change.document_version,
                    change.cited_id,
                )
                replace = "REPLACE INTO documents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
                self.database.execute_sql(replace, change.version, change.id, change.digest, *fields)
                self.database.execute_sql("DELETE FROM passages WHERE document = ?", change.id)
                for passage in change.passages:
                    insert = "INSERT INTO passages (document, text, vector, page) VALUES (?, ?, ?, ?)"
                    self.database.execute_sql(insert, change.id, passage.text, passage.vector, passage.page)
            self._save_version(version)

    def clear_documents(self, version: KnowledgeVersion) -> None:
        """Delete every document, and store `version` with its version number reset to 0."""
        with self.database.open_transaction():
            self.database.execute_sql("DELETE FROM passages")
            self.database.execute_sql("DELETE FROM documents")
            self._save_version(version.model_copy(update={"version": 0}))

    def list_changes(self, since: int, limit: int) -> list[DocumentChange]:
        """Return up to `limit` changes after the version number `since`, oldest first."""
        with self.database.open_transaction():
            rows = self.database.execute_sql(
                "SELECT * FROM documents WHERE version > ? ORDER BY version LIMIT ?", since, limit
            )
            return [DocumentChange(**row, passages=self._list_embedded_passages(row["id"])) for row in rows]

    def list_documents(self, after: str, limit: int) -> list[DocumentSummary]:
        """Return up to `limit` documents whose id sorts after `after`, in id order."""
        query = """SELECT id, cited_id, title, source, url, date, document_version AS version,
            (SELECT count(*) FROM passages WHERE document = documents.id) AS passages
            FROM documents WHERE id > ? AND digest != '' ORDER BY id LIMIT ?"""
        return [DocumentSummary(**row) for row in self.database.execute_sql(query, after, limit)]

    def get_passages(self, ids: Sequence[int]) -> list[Passage]:
        """Return the passages with `ids`, in that order, omitting any that have been deleted."""
        rows = self.database.execute_sql(
            """SELECT iif(d.cited_id = '', d.id, d.cited_id), d.title, p.text, p.vector,
            d.source, d.url, d.date, d.document_version, p.page
            FROM json_each(?) requested JOIN passages p ON p.id = requested.value
            JOIN documents d ON d.id = p.document ORDER BY requested.key""",
            str(list(ids)),
        )
        return [
            Passage("knowledge", document_id, title, text, decode_vector(vector), *metadata)
            for document_id, title, text, vector, *metadata in rows
        ]

    def iter_texts(self, after_id: int) -> Iterator[tuple[str, str]]:
        """Yield the (title, text) of each passage whose id is greater than `after_id`."""
        query = (
            "SELECT p.id, title, text FROM passages p JOIN documents d ON d.id = document WHERE p.id > ? ORDER BY p.id"
        )
        while rows := self.database.execute_sql(f"{query} LIMIT 1000", after_id):
            yield from ((row["title"], row["text"]) for row in rows)
            after_id = rows[-1]["id"]

    def _save_version(self, version: KnowledgeVersion) -> None:
        self.database.execute_sql("REPLACE INTO edition VALUES (1, ?)", version.model_dump_json(exclude={"protocol"}))

    def _list_embedded_passages(self, document_id: str) -> list[EmbeddedPassage]:
        query = "SELECT text, vector, page FROM passages WHERE document = ? ORDER BY id"
        return [EmbeddedPassage(**row) for row in self.database.execute_sql(query, document_id)]
