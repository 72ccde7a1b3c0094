"""The knowledge service's entry point and HTTP API. The server calls it for the hospitals and for its operator."""

import asyncio
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query

from fedbridge.knowledge.knowledge_base import KnowledgeBase
from fedbridge.knowledge.settings import KnowledgeSettings
from fedbridge.protocol.document_import import DocumentImportRequest, DocumentImportResult
from fedbridge.protocol.knowledge import (
    DocumentList,
    DocumentSearchPage,
    DocumentSearchRequest,
    KnowledgeChanges,
    KnowledgeVersion,
)
from fedbridge.protocol.uploads import ParsedUpload, UploadRequest
from fedbridge.records import Document
from fedbridge.web import metrics, uploads
from fedbridge.web.app import create_app
from fedbridge.web.auth.key_store import ApiKeyStore
from fedbridge.web.server import open_host


def run(home: Path) -> None:
    """Run the knowledge service with the settings in `home`, until the process is stopped."""
    settings = KnowledgeSettings.from_home(home)
    with open_host(settings, "knowledge service") as host:
        knowledge_base = KnowledgeBase(settings.home, settings.encoder)
        host.keys.write_access_file("curator", host.local_access)
        host.keys.write_access_file("server", host.public_access)
        metrics.register_gauge(
            "knowledge_version", "Changes made to the knowledge base", lambda: knowledge_base.version.version
        )
        asyncio.run(host.serve_app(create_api(knowledge_base, host.keys)))


def create_api(knowledge_base: KnowledgeBase, keys: ApiKeyStore) -> FastAPI:
    """Return the app that serves `knowledge_base` to callers with the role "curator" or "server" in `keys`."""
    router = APIRouter(prefix="/v1", dependencies=[keys.require_role("curator", "server")])

    @router.post("/documents/read", response_model_exclude_defaults=True)
    def parse_documents(upload: UploadRequest) -> ParsedUpload[Document]:
        return uploads.parse_upload(upload, Document)

    @router.post("/documents")
    def import_documents(request: DocumentImportRequest) -> DocumentImportResult:
        return knowledge_base.import_documents(request)

    @router.post("/documents/changes")
    def preview_import(request: DocumentImportRequest) -> DocumentImportResult:
        return knowledge_base.preview_import(request)

    @router.get("/documents")
    def list_documents(after: str = "") -> DocumentList:
        return knowledge_base.list_documents(after)

    @router.post("/documents/search")
    def search_documents(request: DocumentSearchRequest) -> DocumentSearchPage:
        return knowledge_base.search_documents(request)

    @router.delete("/documents")
    def remove_document(document_id: str, source: str | None = None) -> None:
        knowledge_base.remove_document(document_id, source)

    @router.get("/edition")
    def get_version() -> KnowledgeVersion:
        return knowledge_base.version

    @router.get("/changes")
    def list_changes(since: Annotated[int, Query(ge=0, lt=2**63)]) -> KnowledgeChanges:
        return knowledge_base.list_changes(since)

    app = create_app(keys)
    app.include_router(router)
    return app
