"""A node's HTTP API and pages, for the hospital's own clinicians and administrators."""

from fastapi import APIRouter, FastAPI

from fedbridge.node.admin.case_routes import create_case_router
from fedbridge.node.admin.log_routes import create_log_router
from fedbridge.node.admin.status_routes import create_status_router
from fedbridge.node.jobs.routes import create_job_router
from fedbridge.node.node import Node
from fedbridge.node.serving.routes import create_clinician_router
from fedbridge.web.app import create_app
from fedbridge.web.chat.handler import ChatHandler
from fedbridge.web.settings import get_pages_url
from fedbridge.web.ui import staff
from fedbridge.web.ui.pages import WebPage, WebSite

_PAGES = {"clinician": WebPage("/", "ask"), "administrator": WebPage("/console", "hospital")}


def create_node_app(node: Node, chat_handler: ChatHandler) -> FastAPI:
    """Return the app that serves `node`'s components, with `chat_handler` behind its chat completions."""

    async def is_ready() -> bool:
        return node.status.is_ready

    keys = node.keys
    app = create_app(keys, is_ready, urgent_help=chat_handler.urgent_help)
    app.include_router(keys.create_router(admin_role="administrator", user_role="clinician"))
    for router in _create_admin_routers(node):
        app.include_router(router, prefix="/v1", dependencies=[keys.require_role("administrator")])
    site = WebSite(get_pages_url(node.settings), _PAGES, node.name, chat_handler.urgent_help)
    staff.mount_staff_pages(app, site, keys, node.settings)
    clinician_router = create_clinician_router(
        node.name, keys, chat_handler, node.answers, node.release_sync, node.access_log, node.feedback
    )
    app.include_router(clinician_router, prefix="/v1", dependencies=[keys.require_role("clinician")])
    return app


def _create_admin_routers(node: Node) -> list[APIRouter]:
    return [
        create_status_router(node.settings, node.status, node.approvals, node.feedback, node.erasure_sync),
        create_case_router(
            node.keys, node.cases, node.deidentifier, node.eraser, node.feedback, node.approvals, node.access_log
        ),
        create_log_router(node.ledger, node.access_log),
        create_job_router(node.audit, node.comparison),
    ]
