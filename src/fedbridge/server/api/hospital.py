"""All routes that a hospital can reach. Every request is signed with the hospital's key."""

from functools import lru_cache, partial
from typing import Annotated

import httpx
from fastapi import APIRouter, Depends, Path, Query, Request, Response, WebSocket
from fastapi.responses import FileResponse

from fedbridge.errors import ConflictError, NotFoundError, PayloadTooLargeError, ServiceError, UnavailableError
from fedbridge.flower.runtime import FlowerRuntime
from fedbridge.models.hub import ModelRef
from fedbridge.models.offline_store import compute_digests
from fedbridge.protocol.members import EnrolmentRequest, EnrolmentResponse, ErasureReceipt, ErasureReceiptPage
from fedbridge.protocol.releases import ModelFiles, Release
from fedbridge.protocol.signing import KEY_HEADER
from fedbridge.protocol.wire import Digest
from fedbridge.server.api.authentication import MemberAuthenticator
from fedbridge.server.api.model_files import fetch_consortium_model
from fedbridge.server.member_store import ConsortiumMember
from fedbridge.server.server import ConsortiumServer
from fedbridge.web.error_responses import create_error_response


def create_hospital_router(server: ConsortiumServer) -> APIRouter:
    router = APIRouter(prefix="/v1")
    authenticator = MemberAuthenticator(server.members, server.connections)
    require_member = Depends(authenticator.authenticate_member)
    members_only = [require_member]

    @router.post("/enrol")
    async def enrol_member(enrolment: EnrolmentRequest, request: Request) -> EnrolmentResponse:
        await authenticator.verify_signature(request, enrolment.public_key)
        return EnrolmentResponse(name=server.members.enrol_member(enrolment))

    @router.websocket("/ping")
    @router.websocket("/session")
    async def serve_socket(socket: WebSocket) -> None:
        try:
            member = await authenticator.authenticate_member(socket)
        except ServiceError as error:
            denial = create_error_response(error)
            denial.raw_headers.clear()  # uvicorn adds its own, and clients reject a duplicate Content-Length.
            await socket.send_denial_response(denial)
            return
        if socket.url.path.endswith("/ping"):
            await socket.accept()
            await socket.close()
        else:
            await server.connections.serve_node(member.name, socket, partial(server.sync_node, member.name))

    @router.get("/blobs/{name}", dependencies=members_only)
    def get_blob(name: Digest) -> Response:
        content = server.releases.find_content(name)
        return Response(content) if isinstance(content, bytes) else FileResponse(content)

    @router.get("/head", dependencies=members_only)
    def get_head() -> Release:
        return server.releases.get_manifest(server.releases.head_id)

    @router.post("/erasure-receipts")
    def add_erasure_receipt(receipt: ErasureReceipt, member: Annotated[ConsortiumMember, require_member]) -> None:
        server.members.add_erasure_receipt(member.name, receipt)

    @router.get("/erasure-receipts")
    def list_erasure_receipts(
        start: Annotated[int, Query(ge=0, lt=2**62)], member: Annotated[ConsortiumMember, require_member]
    ) -> ErasureReceiptPage:
        return ErasureReceiptPage(receipts=server.members.list_erasure_receipts(member.name, start))

    @router.get("/model/files", dependencies=members_only)
    def list_model_files(name: str, revision: str) -> ModelFiles:
        directory = fetch_consortium_model(server, ModelRef(name=name, revision=revision))
        return ModelFiles(sha256=compute_digests(directory))

    @router.get("/model/file", dependencies=members_only)
    def get_model_file(name: str, revision: str, file: str) -> FileResponse:
        directory = fetch_consortium_model(server, ModelRef(name=name, revision=revision))
        if file not in compute_digests(directory):
            raise NotFoundError(f"model {name!r} has no such file; GET /v1/model/files lists its files")
        return FileResponse(directory / file)

    @router.get("/knowledge/changes", dependencies=members_only)
    def get_knowledge_changes(since: int) -> Response:
        return Response(server.knowledge.fetch_changes(since), media_type="application/json")

    @router.post("/fleet/{call}", dependencies=members_only)
    async def forward_fleet_call(call: Annotated[str, Path(pattern="^[a-z-]+$")], request: Request) -> Response:
        if (flower := server.runs.flower) is None:
            raise ConflictError("no run is in progress")
        member, body = server.members.find_member(request.headers[KEY_HEADER]), await request.body()
        if call.startswith("push-") and not (member and flower.accept_upload(member.public_key, len(body))):
            raise PayloadTooLargeError("this reply is late, or larger than its task allows")
        # Flower's headers are credentials, so they are forwarded but never logged.
        headers = {k: v for k, v in request.headers.items() if k.startswith("flwr-") or k in ("content-type", "accept")}
        try:
            response = await _get_superlink_client(flower).post(f"/v1/fleet/{call}", content=body, headers=headers)
        except httpx.TransportError:
            raise UnavailableError("Flower's SuperLink is unreachable") from None
        return Response(response.content, response.status_code, media_type=response.headers.get("content-type"))

    return router


@lru_cache(maxsize=1)
def _get_superlink_client(flower: FlowerRuntime) -> httpx.AsyncClient:
    access = flower.fleet_access
    limits = httpx.Limits(keepalive_expiry=2)  # The SuperLink closes a connection after 5 s idle.
    return httpx.AsyncClient(base_url=access.url, verify=access.create_ssl_context(), timeout=60, limits=limits)
