"""Upload validated records to the service that stores them, or preview what that would change."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from pydantic import BaseModel

from fedbridge.protocol.case_import import CaseFile, CaseImportCounts, CaseImportPreview, CaseImportRequest
from fedbridge.protocol.client import ApiClient
from fedbridge.protocol.document_import import DocumentFile, DocumentImportRequest, DocumentImportResult
from fedbridge.protocol.knowledge import ImportCounts
from fedbridge.records import Case, Document, Record

type UploadProgressCallback = Callable[[int], None]
"""Receives the number of records sent so far, after each batch."""

# Requests are small because the service de-identifies cases and embeds documents before it responds.
_CASE_BATCH_BYTES = 500_000
_DOCUMENT_BATCH_BYTES = 200_000


def upload_records(
    client: ApiClient, records: Iterable[Record], on_progress: UploadProgressCallback = lambda sent_count: None
) -> ImportCounts:
    """Upload `records`, which are all cases or all documents, and which replace no file."""
    remaining: Iterator[Any] = iter(records)
    match next(remaining, None):
        case Case() as first:
            return upload_cases(client, chain([first], remaining), (), on_progress)
        case Document() as first:
            return upload_documents(client, chain([first], remaining), (), on_progress)
    return ImportCounts()


def upload_cases(
    client: ApiClient,
    cases: Iterable[Case],
    files: Sequence[CaseFile],
    on_progress: UploadProgressCallback,
    is_preview: bool = False,
) -> CaseImportPreview:
    """Send `cases` to a node in batches, then `files`, and return the merged responses.

    Storing a record is idempotent, so an interrupted upload can be repeated. With `is_preview` nothing is stored, and
    the result also has each record's outcome.
    """
    requests = chain(
        (CaseImportRequest(records=batch) for batch in _iter_batches(cases, _CASE_BATCH_BYTES, on_progress)),
        (CaseImportRequest(records=[], files=batch) for batch in _iter_batches(files, _CASE_BATCH_BYTES)),
    )
    route, response_type = ("/v1/cases/changes", CaseImportPreview) if is_preview else ("/v1/cases", CaseImportCounts)
    return _merge_responses(CaseImportPreview(), (client.post(route, request, response_type) for request in requests))


def upload_documents(
    client: ApiClient,
    documents: Iterable[Document],
    files: Sequence[DocumentFile],
    on_progress: UploadProgressCallback,
    is_preview: bool = False,
) -> DocumentImportResult:
    """Send `documents` to the knowledge service in batches, then `files`, and return the merged responses.

    Storing a record is idempotent, so an interrupted upload can be repeated. With `is_preview` nothing is stored.
    """
    file_names = {document_id: file.name for file in files for document_id in file.ids_by_source.get("", ())}

    def iter_requests() -> Iterator[DocumentImportRequest]:
        for batch in _iter_batches(documents, _DOCUMENT_BATCH_BYTES, on_progress):
            batch_file_names = {document.id: file_names[document.id] for document in batch if document.id in file_names}
            yield DocumentImportRequest(records=batch, file_names_by_id=batch_file_names)
        if files:
            yield DocumentImportRequest(records=[], files=files)

    route = "/v1/documents/changes" if is_preview else "/v1/documents"
    responses = (client.post(route, request, DocumentImportResult) for request in iter_requests())
    return _merge_responses(DocumentImportResult(), responses)


def _merge_responses[M: ImportCounts](totals: M, responses: Iterable[ImportCounts]) -> M:
    """Add the counts of `responses` to `totals`, and append their lists."""
    for response in responses:
        for name, value in response:
            if isinstance(value, list):
                getattr(totals, name).extend(value)
            elif name != "protocol":
                setattr(totals, name, getattr(totals, name) + value)
    return totals


def _iter_batches[M: BaseModel](
    models: Iterable[M], max_bytes: int, on_progress: UploadProgressCallback = lambda sent_count: None
) -> Iterator[list[M]]:
    batch: list[M] = []
    batch_bytes = 0
    for count, model in enumerate(models, start=1):
        batch.append(model)
        batch_bytes += len(model.model_dump_json())
        if batch_bytes >= max_bytes:
            yield batch
            on_progress(count)
            batch, batch_bytes = [], 0
    if batch:
        yield batch
        on_progress(count)
