"""Host a service: lock its home directory, listen on its ports, and stop its child processes when it stops."""

import asyncio
import logging
import os
import signal
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import NoReturn, override

import uvicorn
from fastapi import FastAPI

from fedbridge.protocol.access import ServiceAccess
from fedbridge.runtime import children, logs, ports, tls
from fedbridge.runtime.background import start_periodic_task
from fedbridge.runtime.files import lock_home
from fedbridge.runtime.settings import LOOPBACK, ServiceSettings
from fedbridge.web.auth.key_store import ApiKeyStore
from fedbridge.web.settings import SESSION_MINUTES, StaffSettings

log = logging.getLogger(__name__)

_CERTIFICATE_CHECK_INTERVAL_SECONDS = 3600
_DRAIN_TIMEOUT_SECONDS = 8  # Docker kills a container ten seconds after SIGTERM.


@dataclass(frozen=True)
class ServiceHost:
    """The sockets, certificate and API keys of a running service."""

    settings: ServiceSettings
    listener: socket.socket
    certificate: tls.Certificate | None
    keys: ApiKeyStore
    pages_listener: socket.socket | None = None
    """The socket for `pages_port`, which has no TLS."""

    def get_access(self, url: str) -> ServiceAccess:
        """Return the access, without a key, for a caller that connects directly to this service at `url`."""
        return ServiceAccess(url=url, authority=self.certificate.authority if self.certificate else None)

    @property
    def public_access(self) -> ServiceAccess:
        """The access, without a key, for callers on other machines."""
        url = self.settings.public_url
        return ServiceAccess(url=url) if self.settings.behind_ingress else self.get_access(url)

    @property
    def local_access(self) -> ServiceAccess:
        """The access, without a key, for commands on this machine.

        It uses the loopback address unless the certificate is user-supplied, since only a self-issued one covers it.
        """
        if self.settings.tls_certificate or self.settings.host not in (LOOPBACK, "0.0.0.0"):
            return self.public_access
        return self.get_access(f"{'https' if self.certificate else 'http'}://{LOOPBACK}:{self.settings.port}")

    async def serve_app(self, app: FastAPI) -> None:
        """Serve `app` on this host's sockets until the process receives a stop signal."""
        config = uvicorn.Config(
            app,
            ssl_certfile=self.certificate.chain if self.certificate else None,
            ssl_keyfile=self.certificate.key if self.certificate else None,
            ws="websockets-sansio",
            ws_ping_interval=5,  # A dropped connection is detected within this plus the 20 s ping timeout.
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,  # Longer than clients' keep-alive, so none reuses a connection as it closes.
        )
        config.load()
        if config.ssl:
            start_periodic_task(
                "renewing the certificate",
                partial(self.reload_certificate, config.ssl),
                interval_seconds=_CERTIFICATE_CHECK_INTERVAL_SECONDS,
            )
        log.info("listening at %s", self.settings.public_url)
        await _UvicornServer(config, self.pages_listener).serve([self.listener])

    def reload_certificate(self, context: ssl.SSLContext) -> None:
        """Renew a self-issued certificate if it is due, and load the certificate files into `context`.

        A user-supplied certificate is also reloaded, because external renewal tools rewrite its files.
        """
        assert self.certificate
        if self.certificate.authority and tls.needs_renewal(self.certificate):
            _ensure_certificate(self.settings)
        # Load into a scratch context first: a mismatched key would leave the live context without a certificate.
        for target_context in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), context):
            target_context.load_cert_chain(self.certificate.chain, self.certificate.key)


class _UvicornServer(uvicorn.Server):
    """A uvicorn server with an optional second socket without TLS, and a bounded graceful shutdown."""

    def __init__(self, config: uvicorn.Config, plain_listener: socket.socket | None) -> None:
        super().__init__(config)
        self._plain_listener = plain_listener

    @override
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Also serve the plain listener, which cannot be in `sockets` because uvicorn applies TLS to all of them."""
        await super().startup(sockets)
        if self._plain_listener:
            protocol_options = {
                "config": self.config,
                "server_state": self.server_state,
                "app_state": self.lifespan.state,
            }
            protocol_factory = partial(self.config.http_protocol_class, **protocol_options)
            self.servers.append(
                await asyncio.get_running_loop().create_server(protocol_factory, sock=self._plain_listener)
            )

    @override
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Wait for requests to finish. uvicorn would wait for connections, which an idle TLS client never closes."""
        for server in self.servers:
            server.close()
        for connection in list(self.server_state.connections):
            connection.shutdown()
        if self.server_state.tasks:
            await asyncio.wait(self.server_state.tasks, timeout=_DRAIN_TIMEOUT_SECONDS)


@contextmanager
def open_host(settings: ServiceSettings, service: str) -> Iterator[ServiceHost]:
    """Set up the process for a service, lock `settings.home`, open the ports, and yield the host.

    `service` is the service's name in the error that reports a home directory already in use.
    """
    os.umask(0o077)
    logs.configure_logging()
    # uvicorn replaces these handlers while it serves, and re-raises the signal once its requests have finished.
    signal.signal(signal.SIGTERM, _exit_process)
    signal.signal(signal.SIGINT, _exit_process)
    staff_settings = settings if isinstance(settings, StaffSettings) else None
    pages_port = staff_settings.pages_port if staff_settings else None
    session_minutes = staff_settings.session_minutes if staff_settings else SESSION_MINUTES
    with (
        lock_home(settings.home, service),
        ports.open_listener(settings.host, settings.port) as listener,
        ports.open_listener(settings.host, pages_port) if pages_port else nullcontext() as pages_listener,
    ):
        keys = ApiKeyStore(settings.home, settings.credentials, session_minutes)
        host = ServiceHost(settings, listener, _ensure_certificate(settings), keys, pages_listener)
        host.keys.write_access_file("monitor", host.local_access)
        yield host


def _ensure_certificate(settings: ServiceSettings) -> tls.Certificate | None:
    """Return the configured certificate, a self-issued one, or None if the service does not serve TLS."""
    if settings.tls_certificate and settings.tls_key:
        return tls.Certificate(settings.tls_certificate, settings.tls_key)
    if settings.serves_tls:
        return tls.issue_certificate(settings.home / "tls", settings.hostnames, settings.credentials)
    return None


def _exit_process(*_: object) -> NoReturn:
    """Exit without joining threads, which is safe because every store tolerates a kill at any moment."""
    children.stop_all_children()
    log.info("stopped")
    os._exit(0)
