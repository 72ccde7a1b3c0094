"""The commands that import cases, and import, list and remove documents."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from fedbridge.cli.connection import connect_to_service
from fedbridge.cli.import_summary import format_counts, log_case_changes, log_diagnostics, log_document_changes
from fedbridge.cli.options import HomeOption, JsonOption, UrlOption
from fedbridge.cli.output import log_progress
from fedbridge.errors import InputError, ServiceError

if TYPE_CHECKING:
    from fedbridge.ingest.import_session import ImportSession
    from fedbridge.ingest.options import ImportOptions
    from fedbridge.protocol.client import ApiClient
    from fedbridge.records import Case, Document, Record

_PARTIAL_FAILURE_EXIT_CODE = 3

DryRunOption = Annotated[
    bool, Option("--dry-run", help="Store nothing. If the service is running, list what would change.")
]
ColumnOption = Annotated[
    list[str] | None, Option("--column", metavar="FIELD=NAME", help="Read a field from this column. Repeatable.")
]
EncodingOption = Annotated[str, Option(help="The encoding of text files that declare none, such as cp1252 or utf-16.")]
SourceOption = Annotated[
    str, Option(help="A name for the files' origin. It keeps ids stable when their directory changes.")
]
KeepMissingOption = Annotated[
    bool,
    Option(
        "--keep-missing", help="Keep the rows that only an earlier version of a file had, as for incremental exports."
    ),
]
IncludeOption = Annotated[
    list[str] | None,
    Option("--include", metavar="LABEL", help="Also import restricted, test or superseded records. Repeatable."),
]


@dataclass(frozen=True)
class _ImportCommand:
    """The arguments that the two import commands share."""

    path: Path
    keep_missing: bool
    dry_run: bool
    home: Path | None
    url: str | None
    as_json: bool


def import_cases(
    path: Path,
    column: ColumnOption = None,
    source: SourceOption = "",
    encoding: EncodingOption = "utf-8",
    include: IncludeOption = None,
    keep_missing: KeepMissingOption = False,
    dry_run: DryRunOption = False,
    home: HomeOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Import tables, JSON, transcripts, FHIR, C-CDA, HL7 v2, and notes as text, PDF or Word.

    PATH is a file, a directory or a zip archive. Exits 3 if some of it couldn't be read, and 2 if none could.
    """
    from fedbridge.ingest.options import parse_import_options
    from fedbridge.records import Case

    options = parse_import_options(Case, column or [], encoding, source, include=include or [])
    _import_records(_ImportCommand(path, keep_missing, dry_run, home, url, as_json), Case, options, "administrator")


def import_knowledge(
    path: Path,
    column: ColumnOption = None,
    source: SourceOption = "",
    date: Annotated[str, Option(help="The documents' date, unless a row or an article states its own.")] = "",
    version: Annotated[str, Option(help="The documents' version, unless a row or an article states its own.")] = "",
    encoding: EncodingOption = "utf-8",
    keep_missing: KeepMissingOption = False,
    dry_run: DryRunOption = False,
    home: HomeOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Import PDF, JATS, PubMed, MedQuAD, HTML, Markdown, Word, text, tables and JSON.

    PATH is a file, a directory or a zip archive. Exits 3 if some of it couldn't be read, and 2 if none could.
    """
    from fedbridge.ingest.options import parse_import_options
    from fedbridge.records import Document

    options = parse_import_options(Document, column or [], encoding, source, date, version)
    _import_records(_ImportCommand(path, keep_missing, dry_run, home, url, as_json), Document, options, "curator")


def list_knowledge(home: HomeOption = None, url: UrlOption = None, as_json: JsonOption = False) -> None:
    """List the documents that can be cited."""
    from fedbridge.cli.tables import print_table
    from fedbridge.protocol.knowledge import DocumentList, DocumentSummary

    service = connect_to_service(home, url, "curator")
    documents: list[DocumentSummary] = []
    while page := service.get("/v1/documents", DocumentList, after=documents[-1].id if documents else "").documents:
        documents += page
    if as_json:
        print(json.dumps([document.model_dump() for document in documents]))
        return
    rows = [
        (entry.id, entry.title, entry.source or None, entry.date or None, entry.version or None, entry.passages)
        for entry in documents
    ]
    print_table(None, ["Id", "Title", "Source", "Date", "Version", "Passages"], rows)


def remove_knowledge(
    document_id: str,
    source: Annotated[str | None, Option(help="The document's source, if several sources use its id.")] = None,
    home: HomeOption = None,
    url: UrlOption = None,
) -> None:
    """Remove a document. Each hospital stops citing it at its next sync."""
    query = {} if source is None else {"source": source}
    connect_to_service(home, url, "curator").send("DELETE", "/v1/documents", None, document_id=document_id, **query)


def _import_records(command: _ImportCommand, record_type: type[Any], options: ImportOptions, role: str) -> None:
    """Parse the files of `command`, upload their records with the key of `role`, and print the counts."""
    from rich.console import Console
    from rich.progress import Progress

    from fedbridge.ingest.import_session import read_path
    from fedbridge.records import Case

    service = None if command.dry_run else connect_to_service(command.home, command.url, role)
    send_records = _send_cases if record_type is Case else _send_documents
    console = Console(stderr=True)
    progress = Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)
    task_id = progress.add_task("Reading", total=None)

    def show_progress(completed: int, total: int | None = None) -> None:
        progress.update(task_id, completed=completed, total=total)

    with progress, read_path(command.path, record_type, options, show_progress) as session:
        records, report = session.records, session.report
        log_diagnostics(str(command.path), report, has_records=bool(records))
        if service:
            progress.reset(task_id, description="Importing", total=len(records))
            counts = send_records(service, session, command, show_progress)
        else:
            progress.stop()
            counts = _count_dry_run(records, command.as_json)
            _log_preview(
                lambda: send_records(
                    connect_to_service(command.home, command.url, role), session, command, show_progress
                )
            )
        if record_type is Case:
            for reason, count in records.count_untrainable().items():
                log_progress(f"{count:,} searchable, but not trainable: {reason}")
        else:
            counts = {name: count for name, count in counts.items() if name != "trainable"}
    counts |= {"skipped": report.count_diagnostics("failed", "ignored"), "failed": report.count_diagnostics("failed")}
    if command.dry_run:
        log_progress(format_counts(counts))  # Standard output holds the records, under --json.
    elif command.as_json:
        print(json.dumps(counts | {"remarks": list(map(asdict, report.list_entries("failed", "ignored", "warning")))}))
    else:
        print(format_counts(counts))
    if counts["failed"] or counts.get("ambiguous"):
        raise Exit(_PARTIAL_FAILURE_EXIT_CODE)


def _send_cases(
    service: ApiClient, session: ImportSession[Case], command: _ImportCommand, on_progress: Callable[[int], None]
) -> dict[str, int]:
    from fedbridge.ingest.upload import upload_cases

    files = [] if command.keep_missing else session.files.list_case_files()
    result = upload_cases(service, session.records, files, on_progress, command.dry_run)
    if command.dry_run:
        log_case_changes(result, session.records.iter_locations())
    return result.model_dump(exclude={"protocol", "outcomes", "removed_cases"})


def _send_documents(
    service: ApiClient, session: ImportSession[Document], command: _ImportCommand, on_progress: Callable[[int], None]
) -> dict[str, int]:
    from fedbridge.ingest.upload import upload_documents

    files = session.files.list_document_files(command.keep_missing)
    result = upload_documents(service, session.records, files, on_progress, command.dry_run)
    log_document_changes(result, command.dry_run)
    counts = result.model_dump(include={"added", "replaced", "unchanged", "removed"})
    return counts | ({"ambiguous": result.ambiguous} if result.ambiguous else {})


def _log_preview(request_preview: Callable[[], dict[str, int]]) -> None:
    """Log the counts that `request_preview` gets from the service, or why it can't."""
    try:
        log_progress(f"The import would report: {format_counts(request_preview())}")
    except (InputError, ServiceError) as error:
        log_progress(f"Not compared with the stored records: {error}")


def _count_dry_run(records: Iterable[Record], as_json: bool) -> dict[str, int]:
    """Count the contents of `records`. With `as_json`, also print each record as it would be stored."""
    from fedbridge.ingest.import_session import has_content
    from fedbridge.ingest.notes import extract_example
    from fedbridge.privacy.deidentify import Deidentifier
    from fedbridge.records import Case

    deidentifier = Deidentifier()
    counts = {"to import": 0, "to remove": 0, "trainable": 0}
    for record in records:
        counts["to remove"] += record.deleted
        if not has_content(record):
            continue
        counts["to import"] += 1
        if isinstance(record, Case):
            record = deidentifier.deidentify_case(record)
            counts["trainable"] += extract_example(record) is not None
        if as_json:
            stored_fields = {"question", "answer", "text"} if isinstance(record, Case) else None
            print(json.dumps(record.model_dump(exclude_defaults=True, include=stored_fields, exclude={"pages"})))
    return counts
