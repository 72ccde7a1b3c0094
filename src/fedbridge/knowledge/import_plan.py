"""Decide what an import adds, replaces and removes. A preview and the import itself use the same plan."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from fedbridge.knowledge.catalog import UNKNOWN_FILE, CatalogEntry, DocumentCatalog
from fedbridge.protocol.document_import import (
    AffectedDocument,
    DocumentFile,
    DocumentImportRequest,
    DocumentImportResult,
    DocumentOutcome,
    is_global_id,
)
from fedbridge.protocol.wire import compute_digest
from fedbridge.records import Document

_CONTENT_HASH_ID = re.compile(r"[0-9a-f]{20}")


@dataclass(frozen=True)
class PlannedChange:
    """The outcome for one document. `document` is its new content, if the outcome is to add or replace it."""

    outcome: DocumentOutcome
    entry: CatalogEntry
    document: Document | None = None
    previous_title: str = ""


class ImportPlan:
    """The effect of `request` on the documents in `catalog`, which is only read.

    Attributes:
        changes: One for each record, followed by the removals that complete files imply.
        keys_by_file: The keys of the documents that each file has.
        complete_files: The names of the files that have no other documents.
    """

    def __init__(self, catalog: DocumentCatalog, request: DocumentImportRequest) -> None:
        self._catalog = catalog
        self._planned_entries: dict[str, CatalogEntry | None] = {}  # By key. None if removed.
        self._planned_keys_by_id: defaultdict[str, list[str]] = defaultdict(list)
        self.changes: list[PlannedChange] = []
        self.keys_by_file: defaultdict[str, set[str]] = defaultdict(set)
        self.complete_files = {file.name for file in request.files if file.is_complete}
        for document in request.records:
            file_name = "" if document.source else request.file_names_by_id.get(document.id, "")
            plan_change = self._plan_withdrawal if document.deleted else self._plan_document
            self._add_change(plan_change(document, file_name))
        self._plan_files(request.files)

    def summarize_changes(self) -> DocumentImportResult:
        """Return the counts by outcome, and the documents that are affected."""
        documents = [
            AffectedDocument(
                outcome=change.outcome,
                id=change.entry.id,
                source=change.entry.source,
                title=change.entry.title,
                previous_title=change.previous_title if change.previous_title != change.entry.title else "",
            )
            for change in self.changes
            if change.outcome is not DocumentOutcome.UNCHANGED
        ]
        counts = Counter(change.outcome.value for change in self.changes)
        return DocumentImportResult(documents=documents, **counts)

    def _add_change(self, change: PlannedChange) -> None:
        self.changes.append(change)
        if change.outcome is DocumentOutcome.REMOVED:
            self._planned_entries[change.entry.key] = None
        elif change.entry.digest:
            self._planned_entries[change.entry.key] = change.entry
            self._planned_keys_by_id[change.entry.id].append(change.entry.key)

    def _plan_document(self, document: Document, file_name: str) -> PlannedChange:
        digest = compute_digest(document.model_dump_json(exclude_defaults=True).encode())
        stored = self._find_entry(document.id, document.source, file_name, digest) or self._find_by_title(document)
        key = stored.key if stored else self._allocate_key(document)
        files = stored.files if stored else frozenset()
        if file_name:
            self.keys_by_file[file_name].add(key)
            files |= {file_name}
        entry = CatalogEntry(key, document.id, document.source, document.title, digest, files)
        if not stored:
            return PlannedChange(DocumentOutcome.ADDED, entry, document)
        if stored.digest == digest:
            return PlannedChange(DocumentOutcome.UNCHANGED, entry)
        return PlannedChange(DocumentOutcome.REPLACED, entry, document, stored.title)

    def _plan_withdrawal(self, document: Document, file_name: str) -> PlannedChange:
        if stored := self._find_entry(document.id, document.source, file_name):
            return PlannedChange(DocumentOutcome.REMOVED, stored)
        # A withdrawn row often lacks the source that its document cites, so the source of its import is compared.
        candidates = self._list_entries(document.id)
        if document.source:
            prefix = f"{document.source}/"
            candidates = [entry for entry in candidates if any(name.startswith(prefix) for name in entry.files)]
        elif file_name and document.id.isdigit():
            candidates = [entry for entry in candidates if file_name in entry.files]
        if len(candidates) == 1:
            return PlannedChange(DocumentOutcome.REMOVED, candidates[0])
        outcome = DocumentOutcome.AMBIGUOUS if candidates else DocumentOutcome.UNCHANGED
        return PlannedChange(outcome, CatalogEntry("", document.id, document.source, "", ""))

    def _plan_files(self, files: Sequence[DocumentFile]) -> None:
        for file in files:
            entries = (
                self._find_entry(document_id, source, file.name)
                for source, document_ids in file.ids_by_source.items()
                for document_id in document_ids
            )
            self.keys_by_file[file.name].update(entry.key for entry in entries if entry)
        listed_keys = set[str]().union(*self.keys_by_file.values())
        for file_name in sorted(self.complete_files):
            for entry in self._catalog.list_by_file(file_name):
                is_in_request = entry.key in listed_keys or entry.key in self._planned_entries
                if not is_in_request and entry.files <= self.complete_files:
                    self._add_change(PlannedChange(DocumentOutcome.REMOVED, entry))

    def _find_entry(self, document_id: str, source: str, file_name: str, digest: str = "") -> CatalogEntry | None:
        """Return the stored version of the document with `document_id` from `source`, if there is one."""
        entries: Iterable[CatalogEntry] = self._list_entries(document_id)
        if not is_global_id(document_id):
            entries = [entry for entry in entries if entry.source == source]
        if file_name and not source and document_id.isdigit():
            # Unrelated files number their rows alike, and no source tells them apart.
            entries = [
                *(entry for entry in entries if file_name in entry.files),
                *(entry for entry in entries if not entry.files or entry.digest == digest),
            ]
        return next(iter(entries), None)

    def _find_by_title(self, document: Document) -> CatalogEntry | None:
        """Return the earlier version of a row without an id, if the file that it came from wasn't recorded."""
        if not (document.source and document.title and _CONTENT_HASH_ID.fullmatch(document.id)):
            return None
        match self._catalog.list_by_title(document.source, document.title):
            case [entry] if UNKNOWN_FILE in entry.files and entry.key not in self._planned_entries:
                return replace(entry, files=frozenset())
        return None

    def _list_entries(self, document_id: str) -> list[CatalogEntry]:
        """Return the documents with `document_id`, as they will be after the changes that are planned so far."""
        stored = [entry for entry in self._catalog.list_by_id(document_id) if entry.key not in self._planned_entries]
        planned = (self._planned_entries[key] for key in dict.fromkeys(self._planned_keys_by_id[document_id]))
        return [*stored, *(entry for entry in planned if entry)]

    def _allocate_key(self, document: Document) -> str:
        key = document.id
        while key in self._planned_entries or self._catalog.get_entry(key):
            key = f"{document.id}@{compute_digest(f'{key}\0{document.source}'.encode())[:8]}"
        return key
