"""The messages that import cases into a node, and preview an import."""

from enum import StrEnum

from pydantic import BaseModel

from fedbridge.protocol.knowledge import ImportCounts, ImportRequest
from fedbridge.records import Case, Label


class CaseFile(BaseModel):
    """The current version of a file. Cases that an earlier version stored under other ids are removed."""

    source: Label
    file: Label
    ids: list[Label]
    """The id of every record whose `Case.source` and `Case.file` are these."""


class CaseImportRequest(ImportRequest[Case]):
    files: list[CaseFile] = []
    """Applied after `records`. Send a file with or after its last record, and only if all of it could be read."""


class CaseOutcome(StrEnum):
    """What an import does with one record. Each value is a field of `CaseImportCounts`."""

    ADDED = "added"
    REPLACED = "replaced"
    UNCHANGED = "unchanged"
    REMOVED = "removed"
    ERASED = "erased"
    LINKED = "linked"
    AMBIGUOUS = "ambiguous"
    REFUSED = "refused"


class CaseImportCounts(ImportCounts):
    linked: int = 0
    """The number of `identity_only` records."""
    ambiguous: int = 0
    """The number of records that were skipped because they fit several patients and don't say which."""
    refused: int = 0
    """The number of cases that were skipped because their language can't be de-identified."""
    erased_by_merge: int = 0
    """The number of stored cases that were deleted because the import showed their patient to be an erased one."""


class CaseImportPreview(CaseImportCounts):
    """What a `CaseImportRequest` would do. Nothing has been stored."""

    outcomes: list[CaseOutcome] = []
    """The outcome of each of the request's records, in order."""
    removed_cases: list[str] = []
    """The node's ids of the stored cases whose text would be replaced or removed."""
