"""Read a file, a directory or an archive, in any supported format, into cases or documents."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from fedbridge.errors import InputError
from fedbridge.ingest import formats
from fedbridge.ingest.file_contents import FileContents
from fedbridge.ingest.files import InputFile
from fedbridge.ingest.formats.fhir.export import FhirExport
from fedbridge.ingest.formats.notation import report_unreadable
from fedbridge.ingest.formatting import escape_unprintable
from fedbridge.ingest.options import ImportOptions
from fedbridge.ingest.parse_results import (
    ExtractedText,
    ParseDiagnostic,
    ParseResult,
    PatientIdentity,
    RawRecord,
    TableRow,
    derive_opaque_id,
)
from fedbridge.ingest.report import ImportReport
from fedbridge.ingest.staging import StagedRecords
from fedbridge.ingest.tables.rows import convert_rows
from fedbridge.ingest.text_records import convert_text
from fedbridge.ingest.walker import FileWalker
from fedbridge.records import Case, Document, Record

type ByteProgressCallback = Callable[[int, int], None]
"""Receives the number of bytes processed and the total."""

# By the type of record that the file holds.
_TYPE_MISMATCH_CAUSES: dict[type[Record], str] = {
    Document: "the file is published literature, not a case; use `fedbridge knowledge import`",
    Case: "the file holds patient records, which must stay at the hospital; use `fedbridge cases import`",
}


class ImportSession[R: Record]:
    """Accumulates the records and diagnostics of one import. Create it with `open_import_session`.

    Attributes:
        records: The valid records, in input order.
        report: The diagnostics for everything else.
        files: Which records each table or JSON file holds.
    """

    def __init__(
        self, database: sqlite3.Connection, record_type: type[R], options: ImportOptions, check_language: bool
    ) -> None:
        self.report = ImportReport()
        self.records = StagedRecords(database, record_type, self.report, check_language)
        self.files = FileContents(database, self.report, options.source)
        self._table_origin = ""  # Of the current file, once it has yielded a row.
        self._record_type = record_type
        self._options = options
        self._fhir_export = FhirExport(database, options)

    def add_path(self, path: Path, on_progress: ByteProgressCallback = lambda processed, total: None) -> None:
        """Read every file under `path`, and call `on_progress` after each parse result."""
        walker = FileWalker(self._options, self.report.add_diagnostic)
        for file in walker.iter_files(path):
            for result in self._parse_file(file):
                self._add_result(file.name, result)
                on_progress(walker.processed_bytes, walker.total_bytes)
        self._table_origin = ""
        # FHIR resources are converted last, because their references may point into any of the files.
        for file_name, result in self._fhir_export.iter_cases():
            self._add_result(file_name, result)
        self.records.apply_linked_exclusions()

    def add_rows(self, table_name: str, rows: Iterable[TableRow]) -> None:
        """Read `rows` that don't come from a file. `table_name` is their origin and their name in diagnostics."""
        for result in convert_rows(rows, self._record_type, table_name, self._options):
            self._add_result(table_name, result)
        self.records.apply_linked_exclusions()

    def require_all_records(self, input_name: str) -> list[R]:
        """Return the records, excluding deletions and those that only link a patient's numbers.

        Raises:
            InputError: A file or a row failed, or there are no records in the input called `input_name`.
        """
        if failures := self.report.list_entries("failed"):
            raise InputError(escape_unprintable(str(failures[0])))
        if not (records := [record for record in self.records if has_content(record)]):
            first_ignored = self.report.list_entries("ignored")[:1]
            raise InputError(
                escape_unprintable(": ".join([f"{input_name} holds no records", *map(str, first_ignored)]))
            )
        return records

    def _parse_file(self, file: InputFile) -> Iterator[ParseResult]:
        """Yield the results of `file`, and stop with a diagnostic at the first record of the wrong type."""
        is_empty = True
        for result in convert_rows(self._read_file(file), self._record_type, file.origin, self._options):
            is_empty = False
            if isinstance(result, ExtractedText):
                result = convert_text(result, file, self._record_type)
            if (actual_type := _get_record_type(result)) and actual_type is not self._record_type:
                yield ParseDiagnostic(_TYPE_MISMATCH_CAUSES[actual_type])
                return
            yield result
        if is_empty:
            yield ParseDiagnostic("the file holds no records", level="ignored")

    def _read_file(self, file: InputFile) -> Iterator[ParseResult]:
        self._table_origin = ""
        for result in formats.read_file(file):
            if isinstance(result, TableRow) and not self._table_origin:
                self._table_origin = file.origin.encode(errors="backslashreplace").decode()
            yield result

    def _add_result(self, file_name: str, result: ParseResult) -> None:
        file_name = file_name.encode(errors="replace").decode()
        match result:
            case ParseDiagnostic():
                self.report.add_diagnostic(file_name, result)
            case PatientIdentity():
                self.records.add_identity(result)
            case TableRow():
                self._fhir_export.add_row(file_name, result)
            case RawRecord():
                self._add_record(file_name, self._apply_options(result))

    def _add_record(self, file_name: str, raw_record: RawRecord) -> None:
        if not (record := self.records.add_record(file_name, raw_record)):
            return
        if origin := record.file if isinstance(record, Case) else self._table_origin:
            self.files.add_record(origin, file_name, record)
        text = "\n".join(getattr(record, name, "") for name in ("question", "answer", "text"))
        for diagnostic in report_unreadable(text, raw_record.location):
            self.report.add_diagnostic(file_name, diagnostic)

    def _apply_options(self, raw_record: RawRecord) -> RawRecord:
        """Fill in a document's missing metadata, or scope a case and its ids to the `source` option."""
        options, fields = self._options, dict(raw_record.fields)
        if self._record_type is Document:
            for name in ("source", "date", "version"):
                fields[name] = fields.get(name) or getattr(options, name)
        elif options.source:
            suffix = f"@{derive_opaque_id(options.source)[:8]}"
            fields["source"] = options.source
            fields["alias_ids"] = [f"{alias_id}{suffix}" for alias_id in fields.get("alias_ids", ())]
            if fields.get("id"):
                fields["id"] = f"{fields['id']}{suffix}"
        return replace(raw_record, fields=fields)


def has_content(record: Record) -> bool:
    """Return whether `record` has text to store, unlike a withdrawal or a link between a patient's numbers."""
    return not (record.deleted or (isinstance(record, Case) and record.identity_only))


def _get_record_type(result: ParseResult) -> type[Record] | None:
    if isinstance(result, TableRow):  # The only rows that `convert_rows` passes through are FHIR resources.
        return Case
    return result.record_type if isinstance(result, RawRecord) else None


@contextmanager
def open_import_session[R: Record](
    record_type: type[R], options: ImportOptions | None = None, check_language: bool = False
) -> Iterator[ImportSession[R]]:
    """Open an empty session for records of `record_type`. Its records are available until the context exits.

    With `check_language`, a case that isn't in English fails, because it can't be de-identified.

    Raises:
        InputError: The temporary database can't be written.
    """
    # With an empty path, SQLite spills whatever exceeds its cache to an unnamed temporary file.
    with closing(sqlite3.connect("")) as database:
        try:
            yield ImportSession(database, record_type, options or ImportOptions(), check_language)
        except sqlite3.OperationalError as error:
            raise InputError(
                f"can't use temporary space ({error}); set TMPDIR to a directory with free space"
            ) from None


@contextmanager
def read_path[R: Record](
    path: Path,
    record_type: type[R],
    options: ImportOptions | None = None,
    on_progress: ByteProgressCallback = lambda processed, total: None,
) -> Iterator[ImportSession[R]]:
    """Open a session that holds every valid `record_type` record under `path`, and reports the remaining input."""
    with open_import_session(record_type, options, check_language=True) as session:
        session.add_path(path, on_progress)
        yield session


def read_records_strictly[R: Record](path: Path, record_type: type[R]) -> list[R]:
    """Return the `record_type` records under `path`.

    Raises:
        InputError: Any file or row is invalid, or there are no records.
    """
    with open_import_session(record_type) as session:
        session.add_path(path)
        return session.require_all_records(str(path))
