"""The administrator's routes for the node's overview, approvals and diagnostics."""

from fastapi import APIRouter

from fedbridge.node.admin.diagnostics import NodeDiagnostics
from fedbridge.node.approval_store import ApprovalStore
from fedbridge.node.serving.feedback_store import FeedbackStore
from fedbridge.node.settings import NodeSettings
from fedbridge.node.status import StatusReporter
from fedbridge.node.sync.erasure_sync import ErasureSync
from fedbridge.protocol.node_admin import Approvals, DiagnosticsReport, NodeOverview


def create_status_router(
    settings: NodeSettings,
    status: StatusReporter,
    approvals: ApprovalStore,
    feedback: FeedbackStore,
    erasure_sync: ErasureSync,
) -> APIRouter:
    """Return the routes. The caller adds the prefix and the role check."""
    router = APIRouter()

    @router.get("/overview")
    def get_overview() -> NodeOverview:
        return status.build_overview(feedback.count_reports())

    @router.post("/switches")
    def update_approvals(changes: Approvals) -> Approvals:
        if approvals.current.restored and "restored" in changes.model_fields_set and not changes.restored:
            erasure_sync.apply_receipts()
        return approvals.update_approvals(**changes.model_dump(exclude_unset=True))

    @router.post("/checks")
    def run_checks() -> DiagnosticsReport:
        return DiagnosticsReport(checks=list(NodeDiagnostics(settings, invitation=None).run_checks()))

    return router
