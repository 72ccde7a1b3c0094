"""The server's entry point."""

import asyncio
import logging
from pathlib import Path

from fastapi import FastAPI

from fedbridge.protocol.access import ServiceAccess
from fedbridge.runtime.background import start_periodic_task
from fedbridge.runtime.ports import open_listener
from fedbridge.server.api.documents import create_documents_router
from fedbridge.server.api.hospital import create_hospital_router
from fedbridge.server.api.operator import create_operator_router
from fedbridge.server.api.relay import RelayServicer
from fedbridge.server.server import ConsortiumServer
from fedbridge.server.settings import ServerSettings
from fedbridge.web.app import create_app
from fedbridge.web.metrics import register_gauge
from fedbridge.web.server import ServiceHost, open_host
from fedbridge.web.settings import get_pages_url
from fedbridge.web.ui.pages import WebPage, WebSite
from fedbridge.web.ui.staff import mount_staff_pages

log = logging.getLogger(__name__)


def run(home: Path) -> None:
    """Run the server whose settings and data are in `home`, until the process is stopped."""
    settings = ServerSettings.from_home(home)
    with open_host(settings, "server") as host:
        open_listener(settings.host, settings.relay_port).close()  # gRPC's own bind error omits the cause.
        server = ConsortiumServer(settings, host.keys)
        server.keys.write_access_file("operator", host.local_access)
        server.keys.write_access_file("gateway", host.get_access(settings.relay_url))
        for error in server.releases.find_damaged_blobs():
            log.error("%s", error)
        _register_gauges(server)
        start_periodic_task("checking the knowledge service", server.knowledge.refresh_version, interval_seconds=1)
        start_periodic_task("the run", server.runs.execute_run)
        asyncio.run(_serve_apis(server, host, settings))


def create_server_app(server: ConsortiumServer, public_access: ServiceAccess, settings: ServerSettings) -> FastAPI:
    """Return the HTTP API and console of `server`. Invitations point hospitals to `public_access`."""
    app = create_app(server.keys)
    app.include_router(create_hospital_router(server))
    app.include_router(create_operator_router(server, public_access))
    app.include_router(server.keys.create_router(admin_role="operator", user_role="patient"))
    app.include_router(create_documents_router(server))
    site = WebSite(get_pages_url(settings), {"operator": WebPage("/", "consortium")})
    mount_staff_pages(app, site, server.keys, settings)
    return app


def _register_gauges(server: ConsortiumServer) -> None:
    def count_ready_hospitals() -> int:
        return sum(state.ready for state in server.connections.get_node_states().values())

    register_gauge("round", "Rounds finished", lambda: server.releases.finished_round_count)
    register_gauge("run_active", "Whether a run is in progress", lambda: bool(server.runs.flower))
    register_gauge("hospitals", "Members", lambda: len(server.members.get_public_keys()))
    register_gauge("hospitals_ready", "Members that can answer", count_ready_hospitals)


async def _serve_apis(server: ConsortiumServer, host: ServiceHost, settings: ServerSettings) -> None:
    assert host.certificate, "the server's settings allow only https"
    bind_host = f"[{settings.host}]" if ":" in settings.host else settings.host
    servicer = RelayServicer(server.keys, server.members, server.connections)
    grpc_server = await servicer.start_server(f"{bind_host}:{settings.relay_port}", host.certificate)
    await host.serve_app(create_server_app(server, host.public_access, settings))
    await grpc_server.stop(None)
