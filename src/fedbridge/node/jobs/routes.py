"""The administrator's routes for starting and polling the audit and the comparison."""

from typing import Annotated

from fastapi import APIRouter, Query

from fedbridge.node.jobs.audit import AuditJob
from fedbridge.node.jobs.comparison import MIN_TEST_PATIENTS, ComparisonJob
from fedbridge.protocol.comparison import ModelComparison
from fedbridge.protocol.node_admin import AuditStatus


def create_job_router(audit: AuditJob, comparison: ComparisonJob) -> APIRouter:
    """Return the routes. The caller adds the prefix and the role check."""
    router = APIRouter()

    @router.post("/audit")
    def start_audit(
        examples: Annotated[int, Query(ge=1, le=100_000)], epochs: Annotated[int, Query(ge=1, le=100)]
    ) -> AuditStatus:
        return audit.start_audit(examples, epochs)

    @router.get("/audit")
    def get_audit() -> AuditStatus:
        return audit.status

    @router.post("/comparison")
    def start_comparison(cases: Annotated[int, Query(ge=MIN_TEST_PATIENTS, le=100_000)]) -> ModelComparison:
        return comparison.start_comparison(cases)

    @router.get("/comparison")
    def get_comparison() -> ModelComparison:
        return comparison.status

    return router
