"""Aggregate the diagnostics of an import by file and cause."""

from dataclasses import dataclass, field

from fedbridge.errors import InputError
from fedbridge.ingest.parse_results import DiagnosticLevel, ParseDiagnostic

_MAX_DISPLAYED_LOCATIONS = 5


@dataclass
class ImportReportEntry:
    """All occurrences of one cause in one file. The field names are part of the import commands' `--json` output."""

    file: str
    cause: str
    level: DiagnosticLevel
    count: int = 0
    places: list[str] = field(default_factory=list)
    """The locations of the occurrences."""

    def __str__(self) -> str:
        locations = self.places[:_MAX_DISPLAYED_LOCATIONS]
        omitted_count = self.count - len(locations)
        suffix = f" and {omitted_count:,} more" if locations and omitted_count > 0 else ""
        return f"{', '.join([self.file, *locations])}{suffix}: {self.cause}"


class ImportReport:
    """The diagnostics of one import."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, str], ImportReportEntry] = {}

    def add_diagnostic(self, file_name: str, diagnostic: ParseDiagnostic) -> None:
        """Count `diagnostic` in the entry for `file_name` and its cause."""
        entry = self._entries.setdefault(
            (file_name, diagnostic.cause), ImportReportEntry(file_name, diagnostic.cause, diagnostic.level)
        )
        entry.count += 1
        # The user must correct every failed row, so all those locations are kept. Other levels keep a sample.
        if diagnostic.location and (diagnostic.level == "failed" or len(entry.places) < _MAX_DISPLAYED_LOCATIONS):
            entry.places.append(diagnostic.location)

    def list_entries(self, *levels: DiagnosticLevel) -> list[ImportReportEntry]:
        """Return the entries of `levels`, grouped in that order."""
        return [entry for level in levels for entry in self._entries.values() if entry.level == level]

    def count_diagnostics(self, *levels: DiagnosticLevel) -> int:
        """Return the total number of diagnostics of `levels`."""
        return sum(entry.count for entry in self.list_entries(*levels))


def raise_if_failed(file_name: str, diagnostic: ParseDiagnostic) -> None:
    """Raise an `InputError` that names `file_name` and the location if the level of `diagnostic` is "failed"."""
    if diagnostic.level == "failed":
        raise InputError(f"{', '.join(filter(None, [file_name, diagnostic.location]))}: {diagnostic.cause}")
