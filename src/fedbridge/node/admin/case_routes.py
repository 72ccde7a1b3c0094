"""The administrator's routes for importing, reading and erasing cases, and for the reports that quote them."""

from collections.abc import Iterable
from typing import Annotated

from fastapi import APIRouter, Query, Request

from fedbridge.client import case_search
from fedbridge.client.case_store import CaseStore
from fedbridge.client.erasure_planner import ErasurePlanner
from fedbridge.node.admin.erasure import PatientEraser
from fedbridge.node.admin.pagination import MAX_ENTRY_NUMBER, EntryNumber
from fedbridge.node.admin.preview import build_preview
from fedbridge.node.approval_store import ApprovalStore
from fedbridge.node.serving.feedback_store import FeedbackStore
from fedbridge.privacy.access_log import AccessLog
from fedbridge.privacy.deidentify import Deidentifier
from fedbridge.protocol.case_import import CaseImportCounts, CaseImportPreview, CaseImportRequest
from fedbridge.protocol.node_admin import (
    CaseSearchPage,
    CaseSearchRequest,
    DeidentificationPreview,
    EntryPage,
    ErasurePreview,
    ErasureReport,
    ErasureRequest,
    FeedbackEntry,
    StoredCase,
)
from fedbridge.protocol.uploads import ParsedUpload, UploadRequest
from fedbridge.records import Case
from fedbridge.web import uploads
from fedbridge.web.auth.key_store import ApiKeyStore


def create_case_router(
    keys: ApiKeyStore,
    cases: CaseStore,
    deidentifier: Deidentifier,
    eraser: PatientEraser,
    feedback: FeedbackStore,
    approvals: ApprovalStore,
    access_log: AccessLog,
) -> APIRouter:
    """Return the routes, which log every case that they show. The caller adds the prefix and the role check."""
    router = APIRouter()

    def authorize_access(request: Request, access_type: str, case_ids: Iterable[str]) -> None:
        approvals.raise_if_cases_withheld()
        access_log.record_access(keys.get_caller_name(request), access_type, case_ids)

    @router.post("/cases/read", response_model_exclude_defaults=True)
    def parse_upload(upload: UploadRequest) -> ParsedUpload[Case]:
        return uploads.parse_upload(upload, Case)

    @router.post("/cases/preview")
    def get_preview(case: Case) -> DeidentificationPreview:
        return build_preview(case, deidentifier)

    @router.post("/cases/changes")
    def preview_import(batch: CaseImportRequest) -> CaseImportPreview:
        return cases.preview_import(batch.records, batch.files)

    @router.post("/cases")
    def import_cases(batch: CaseImportRequest) -> CaseImportCounts:
        counts = cases.add_cases(batch.records, files=batch.files)
        eraser.finish_erasure()
        return counts

    @router.get("/cases")
    def list_cases(
        request: Request, after: EntryNumber = 0, limit: Annotated[int, Query(ge=1, le=1_000)] = 50
    ) -> EntryPage[StoredCase]:
        entries = cases.list_cases(after, limit)
        authorize_access(request, "list", (case.id for case in entries))
        return EntryPage(entries=entries)

    @router.post("/cases/search")
    def search_cases(request: Request, search: CaseSearchRequest) -> CaseSearchPage:
        page = case_search.search_cases(cases, search)
        authorize_access(request, "search", (case.id for case in page.entries))
        return page

    @router.post("/erasures")
    def erase_patients(erasure: ErasureRequest) -> ErasureReport:
        return eraser.erase_patients(erasure)

    @router.post("/erasures/preview")
    def preview_erasure(request: Request, erasure: ErasureRequest, ambiguous_only: bool = False) -> ErasurePreview:
        planner = ErasurePlanner(cases)
        matches = planner.describe_matches(erasure, ambiguous_only, with_text=not approvals.current.restored)
        case_ids = [candidate.case_id for match in matches for candidate in match.candidates if candidate.case_id]
        access_log.record_access(keys.get_caller_name(request), "erasure", case_ids)
        return ErasurePreview(matches=matches)

    @router.get("/reports")
    def list_reports(request: Request, before: EntryNumber = MAX_ENTRY_NUMBER) -> EntryPage[FeedbackEntry]:
        entries = feedback.list_reports(before)
        authorize_access(request, "report", (case_id for entry in entries for case_id in entry.complaint.cases))
        return EntryPage(entries=entries)

    @router.delete("/reports")
    def delete_report(number: EntryNumber) -> None:
        feedback.delete_report(number)

    return router
