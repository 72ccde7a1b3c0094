"""The operator's routes: status, membership, runs and releases."""

from fastapi import APIRouter
from fastapi.responses import FileResponse

from fedbridge.protocol.access import ServiceAccess
from fedbridge.protocol.members import InvitationList, InvitationRequest, InvitationResponse
from fedbridge.protocol.releases import ReleaseLineage, ReleaseList, RollbackRequest
from fedbridge.protocol.rounds import ConsortiumStatus, RunStatus, StartRunRequest
from fedbridge.protocol.wire import Digest, Name
from fedbridge.server.server import ConsortiumServer


def create_operator_router(server: ConsortiumServer, public_access: ServiceAccess) -> APIRouter:
    """Return the routes. Invitations contain the URL and certificate authority of `public_access`."""
    router = APIRouter(prefix="/v1", dependencies=[server.keys.require_role("operator")])

    @router.get("/status")
    def get_status() -> ConsortiumStatus:
        return server.get_status()

    @router.post("/invitations")
    def create_invitation(request: InvitationRequest) -> InvitationResponse:
        token = server.members.create_invitation(request.name, request.hours)
        return InvitationResponse(invitation=public_access.model_copy(update={"key": token}).to_invitation())

    @router.get("/invitations")
    def list_invitations() -> InvitationList:
        return InvitationList(invitations=server.members.list_invitations())

    @router.delete("/hospitals")
    async def revoke_hospital(name: Name) -> None:
        if server.members.revoke_member(name):
            server.runs.remove_participant(name)
            await server.connections.disconnect_node(name)

    @router.post("/run")
    def start_run(request: StartRunRequest) -> RunStatus:
        return server.runs.start_run(request)

    @router.delete("/run")
    def stop_run() -> None:
        server.runs.stop_run()

    @router.get("/releases")
    def list_releases() -> ReleaseList:
        return server.releases.list_releases()

    @router.get("/lineage")
    def get_lineage(release: str = "") -> ReleaseLineage:
        return server.releases.get_lineage(server.releases.resolve_release_id(release or server.releases.current_id))

    @router.post("/rollback")
    def roll_back(request: RollbackRequest) -> ReleaseLineage:
        return server.releases.get_lineage(server.runs.roll_back(request.release))

    @router.get("/adapters/{name}")
    def get_adapter(name: Digest) -> FileResponse:
        return FileResponse(server.releases.get_blob_path(name))

    return router
