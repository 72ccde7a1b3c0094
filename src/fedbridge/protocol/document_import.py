"""The messages that import documents into the knowledge base, and preview an import."""

import re
from enum import StrEnum

from pydantic import BaseModel

from fedbridge.protocol.knowledge import ImportCounts, ImportRequest
from fedbridge.records import Document

_GLOBAL_ID = re.compile(r"pmid:\d+|PMC\d+|doi:.+")


def is_global_id(document_id: str) -> bool:
    """Return whether `document_id` names one article, whichever journal title or distributor is its source."""
    return bool(_GLOBAL_ID.fullmatch(document_id))


class DocumentFile(BaseModel):
    """The documents in the current version of a table or a JSON file."""

    name: str
    """The file's source and its path within that, or its absolute path."""
    ids_by_source: dict[str, list[str]]
    is_complete: bool
    """Whether to remove the documents that only an earlier version of the file had."""


class DocumentImportRequest(ImportRequest[Document]):
    files: list[DocumentFile] = []
    """Applied after `records`. Send all of an import's files in one request, with or after its last record."""
    file_names_by_id: dict[str, str] = {}
    """The file of each record that has no source, because a numeric id identifies it only within that file."""


class DocumentOutcome(StrEnum):
    """What an import does with one document. Each value is a field of `DocumentImportResult`."""

    ADDED = "added"
    REPLACED = "replaced"
    UNCHANGED = "unchanged"
    REMOVED = "removed"
    AMBIGUOUS = "ambiguous"


class AffectedDocument(BaseModel):
    outcome: DocumentOutcome
    id: str
    source: str
    title: str
    previous_title: str = ""
    """The title of the replaced document, if it differs."""


class DocumentImportResult(ImportCounts):
    """What a `DocumentImportRequest` did, or would do."""

    ambiguous: int = 0
    """The number of withdrawals that were skipped because several sources have a document with their id."""
    documents: list[AffectedDocument] = []
    """Every document whose outcome isn't "unchanged"."""
