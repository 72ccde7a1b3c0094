"""The authoritative copy of the knowledge base. Each change to a document increments its version."""

import secrets
import threading
from collections.abc import Sequence
from pathlib import Path

from fedbridge.errors import InputError, InvalidRequestError, NotFoundError
from fedbridge.knowledge.catalog import DocumentCatalog
from fedbridge.knowledge.import_plan import ImportPlan, PlannedChange
from fedbridge.knowledge.search import search_documents
from fedbridge.models import hub
from fedbridge.protocol.document_import import DocumentImportRequest, DocumentImportResult, DocumentOutcome
from fedbridge.protocol.knowledge import (
    DocumentChange,
    DocumentList,
    DocumentSearchPage,
    DocumentSearchRequest,
    EmbeddedPassage,
    KnowledgeChanges,
    KnowledgeVersion,
)
from fedbridge.records import Document
from fedbridge.retrieval.document_store import DocumentStore
from fedbridge.retrieval.embedding import SentenceEncoder, encode_vector
from fedbridge.text import chunking

_CHANGES_PAGE_SIZE = 200
_DOCUMENTS_PAGE_SIZE = 5_000


class KnowledgeBase:
    """Stores documents as embedded passages, and serves the change feed that mirrors follow."""

    def __init__(self, home: Path, encoder: str) -> None:
        """Open or create the knowledge base in `home`. Raise `InputError` if it was created with another `encoder`."""
        self._store = DocumentStore(home / "knowledge.sqlite")
        self._catalog = DocumentCatalog(self._store.database)
        self._write_lock = threading.Lock()
        self.version = self._store.get_version() or KnowledgeVersion(
            origin=secrets.token_hex(8), encoder=hub.DEFAULT_SOURCE.pin_model(encoder), version=0
        )
        if not self.version.encoder.is_named(encoder):
            raise InputError(
                f"{home} was embedded with {self.version.encoder.name}; encoder {encoder} needs a new home directory"
            )
        self._encoder = SentenceEncoder(self.version.encoder)
        self._commit_changes([])

    def add_documents(self, documents: Sequence[Document]) -> DocumentImportResult:
        """Store `documents`. Each replaces the one with its source and id, or removes it if `deleted` is set."""
        return self.import_documents(DocumentImportRequest(records=documents))

    def import_documents(self, request: DocumentImportRequest) -> DocumentImportResult:
        """Apply `request`, and return what it changed. Its documents change atomically."""
        with self._write_lock:
            plan = ImportPlan(self._catalog, request)
            self._apply_changes(plan.changes)
            self._catalog.record_files(plan.keys_by_file, plan.complete_files)
        return plan.summarize_changes()

    def preview_import(self, request: DocumentImportRequest) -> DocumentImportResult:
        """Return what `import_documents(request)` would, and store nothing."""
        return ImportPlan(self._catalog, request).summarize_changes()

    def remove_document(self, document_id: str, source: str | None = None) -> None:
        """Remove the document that is listed or cited as `document_id`, and is from `source` if that is given.

        Raises:
            NotFoundError: There is no such document.
            InvalidRequestError: Several documents are cited as `document_id`, and `source` doesn't select one.
        """
        with self._write_lock:
            listed = self._catalog.get_entry(document_id)
            entries = {*self._catalog.list_by_id(document_id), *filter(None, [listed])}
            if source is not None:
                entries = (
                    {listed}
                    if listed and listed.source == source
                    else {entry for entry in entries if entry.source == source}
                )
            if not entries:
                raise NotFoundError("there is no document with that id")
            if len(entries) > 1:
                sources = sorted({entry.source for entry in entries})
                raise InvalidRequestError(f"{len(entries)} documents have that id; give --source, one of: {sources}")
            self._apply_changes([PlannedChange(DocumentOutcome.REMOVED, entries.pop())])

    def list_documents(self, after: str) -> DocumentList:
        """Return one page of the documents whose ids sort after `after`."""
        return DocumentList(documents=self._store.list_documents(after, _DOCUMENTS_PAGE_SIZE))

    def search_documents(self, request: DocumentSearchRequest) -> DocumentSearchPage:
        """Return one page of the documents that contain every word of `request.text`."""
        return search_documents(self._store.database, request)

    def list_changes(self, since: int) -> KnowledgeChanges:
        """Return the current version, and one page of the changes after version `since`."""
        return KnowledgeChanges(edition=self.version, changes=self._store.list_changes(since, _CHANGES_PAGE_SIZE))

    def _apply_changes(self, planned_changes: Sequence[PlannedChange]) -> None:
        changes = [change for change in planned_changes if change.document or change.outcome is DocumentOutcome.REMOVED]
        # Withdrawals are recorded first, so that a crash can't lose one. The record of a stored document is inert.
        self._catalog.record_withdrawals(
            (change.entry.key, change.entry.source) for change in changes if not change.document
        )
        self._commit_changes(self._embed_changes(changes))

    def _embed_changes(self, changes: Sequence[PlannedChange]) -> list[DocumentChange]:
        chunked = [(change.entry, change.document, _split_passages(change.document)) for change in changes]
        # A passage from the middle of a document seldom names its subject, so the title is embedded with it.
        texts = [f"{entry.title}\n{text}" for entry, _, passages in chunked for _, text in passages]
        vectors = iter(self._encoder.embed_texts(texts))
        return [
            DocumentChange(
                **document.model_dump(include={"title", "source", "url", "date"}),
                id=entry.key,
                cited_id="" if entry.id == entry.key else entry.id,
                document_version=document.version,
                version=version,
                digest=entry.digest,
                passages=[
                    EmbeddedPassage(text=text, vector=encode_vector(next(vectors)), page=page)
                    for page, text in passages
                ],
            )
            if document
            else DocumentChange(version=version, id=entry.key)
            for version, (entry, document, passages) in enumerate(chunked, start=self.version.version + 1)
        ]

    def _commit_changes(self, changes: Sequence[DocumentChange]) -> None:
        version = self.version.model_copy(update={"version": self.version.version + len(changes)})
        self._store.apply_changes(changes, version)
        self.version = version


def _split_passages(document: Document | None) -> list[tuple[int | None, str]]:
    """Return (page number, text) for each passage of `document`, which is None for a removal."""
    return list(chunking.split_paged_passages(document.text, document.pages)) if document else []
