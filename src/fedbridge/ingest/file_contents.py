"""Track which records each table or JSON file holds, so that a service can replace the file's earlier version."""

import sqlite3
from collections import defaultdict
from dataclasses import dataclass, field

from fedbridge.ingest.report import ImportReport
from fedbridge.protocol.case_import import CaseFile
from fedbridge.protocol.document_import import DocumentFile
from fedbridge.records import Record


@dataclass
class _FileContent:
    is_complete: bool = True
    ids_by_source: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


class FileContents:
    """The ids of the valid records in each file, including those that duplicate another file's.

    A file is complete, and so replaces its earlier version, unless part of it failed, it withdraws a record, which
    makes it a list of changes, or it was piped, and so has no name.
    """

    def __init__(self, database: sqlite3.Connection, report: ImportReport, source: str) -> None:
        database.execute(
            "CREATE TABLE file_records (origin TEXT, file_name TEXT, source TEXT, id TEXT, deleted INTEGER)"
        )
        self._database = database
        self._report = report
        self._source = source

    def add_record(self, origin: str, file_name: str, record: Record) -> None:
        """Note that the file with `origin`, which diagnostics call `file_name`, holds `record`."""
        row = (origin, file_name, getattr(record, "source", ""), record.id, record.deleted)
        self._database.execute("INSERT INTO file_records VALUES (?, ?, ?, ?, ?)", row)

    def list_case_files(self) -> list[CaseFile]:
        """Return the complete files. Without a source there are none, because a name alone identifies no file."""
        return [
            CaseFile(source=self._source, file=origin, ids=content.ids_by_source[self._source])
            for origin, content in self._read_contents().items()
            if self._source and content.is_complete
        ]

    def list_document_files(self, keep_missing: bool = False) -> list[DocumentFile]:
        """Return every file. With `keep_missing`, none is marked complete."""
        return [
            DocumentFile(
                name=origin, ids_by_source=content.ids_by_source, is_complete=content.is_complete and not keep_missing
            )
            for origin, content in self._read_contents().items()
        ]

    def _read_contents(self) -> dict[str, _FileContent]:
        failed_names = {entry.file for entry in self._report.list_entries("failed")}
        contents: defaultdict[str, _FileContent] = defaultdict(_FileContent)
        for origin, file_name, source, record_id, deleted in self._database.execute("SELECT * FROM file_records"):
            contents[origin].ids_by_source[source].append(record_id)
            if deleted or file_name in failed_names or origin == self._source:
                contents[origin].is_complete = False
        return contents
