"""Print what an import left out, and what it changed or would change."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from fedbridge.cli.output import log_progress
from fedbridge.errors import InputError

if TYPE_CHECKING:
    from fedbridge.ingest.report import ImportReport
    from fedbridge.protocol.case_import import CaseImportPreview
    from fedbridge.protocol.document_import import DocumentImportResult

_OPTIONAL_COUNT_LABELS = {
    "erased": "left out as their patients were erased",
    "linked": "linking a patient's numbers",
    "ambiguous": "left out as they match several stored records",
    "refused": "left out as they aren't in English",
    "erased_by_merge": "deleted as their patients were merged with erased ones",
    "failed": "of them for an error",
}


def log_diagnostics(input_name: str, report: ImportReport, has_records: bool) -> None:
    """Log what was skipped. If there are no records, raise the first diagnostic as the command's error instead."""
    from fedbridge.ingest.formatting import escape_unprintable

    entries = report.list_entries("failed", "ignored", "warning")
    for entry in entries if has_records else entries[1:]:
        _log_line(f"{entry.level.capitalize()}: {entry}")
    if not has_records:
        raise InputError(escape_unprintable(str(entries[0]) if entries else f"{input_name} holds no records"))


def log_document_changes(result: DocumentImportResult, is_preview: bool) -> None:
    """Log each document that is replaced or removed, and in a preview each that is added."""
    for document in result.documents:
        if is_preview or document.outcome != "added":
            description = " ".join(filter(None, [document.id, document.title and f'"{document.title}"']))
            source = document.source and f" from {document.source}"
            previous = document.previous_title and f', formerly "{document.previous_title}"'
            _log_line(f"{_format_outcome(document.outcome, is_preview)}: {description}{source}{previous}")


def log_case_changes(preview: CaseImportPreview, locations: Iterable[str]) -> None:
    """Log the location of each record that would change the node's cases, and each stored case that would go."""
    for outcome, location in zip(preview.outcomes, locations, strict=True):
        if outcome in ("added", "replaced", "removed", "ambiguous"):
            _log_line(f"{_format_outcome(outcome, is_preview=True)}: {location}")
    for case_id in preview.removed_cases:
        _log_line(f"Would lose its stored text: case {case_id}")


def format_counts(counts: dict[str, int]) -> str:
    """Return `counts` as one line, without the unusual outcomes that didn't occur."""
    return ", ".join(
        f"{count:,} {_OPTIONAL_COUNT_LABELS.get(name, name)}"
        for name, count in counts.items()
        if count or name not in _OPTIONAL_COUNT_LABELS
    )


def _format_outcome(outcome: str, is_preview: bool) -> str:
    if outcome == "ambiguous":
        return "Left out, as it matches several stored records; name its source or patient"
    return f"Would be {outcome}" if is_preview else outcome.capitalize()


def _log_line(line: str) -> None:
    from fedbridge.ingest.formatting import escape_unprintable

    log_progress(escape_unprintable(line))
