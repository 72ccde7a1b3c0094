"""The knowledge service's curation routes, proxied because the operator's console can reach only the server."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from fedbridge.server.server import ConsortiumServer


def create_documents_router(server: ConsortiumServer) -> APIRouter:
    router = APIRouter(prefix="/v1/documents", dependencies=[server.keys.require_role("operator")])

    @router.post("")
    @router.post("/changes")
    @router.post("/read")
    @router.post("/search")
    async def forward_post(request: Request) -> Response:
        path = request.scope["path"]  # One of the routes above.
        body = await run_in_threadpool(server.knowledge.forward_request, "POST", path, await request.body())
        return Response(body, media_type="application/json")

    @router.get("")
    def list_documents(after: str = "") -> Response:
        body = server.knowledge.forward_request("GET", "/v1/documents", after=after)
        return Response(body, media_type="application/json")

    @router.delete("")
    def remove_document(document_id: str, source: str | None = None) -> None:
        query = {} if source is None else {"source": source}
        server.knowledge.forward_request("DELETE", "/v1/documents", None, document_id=document_id, **query)

    return router
