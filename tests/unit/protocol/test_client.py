"""The HTTP client raises the errors that a real service raised, over TLS on loopback."""

import threading

import pytest
import uvicorn

from fedbridge import errors
from fedbridge.protocol.access import ServiceAccess
from fedbridge.protocol.client import ApiClient
from fedbridge.runtime import ports, tls
from fedbridge.web.app import create_app
from fedbridge.web.auth.key_store import ApiKeyStore


@pytest.fixture(scope="module")
def access(tmp_path_factory):
    """The access to a service whose route /errors/NAME raises the error class NAME."""
    home = tmp_path_factory.mktemp("service")
    app = create_app(ApiKeyStore(home))

    @app.get("/errors/{name}")
    def raise_error(name: str):
        raise getattr(errors, name)("the cause")

    certificate = tls.issue_certificate(home / "tls", ["127.0.0.1"], None)
    config = uvicorn.Config(
        app, ssl_certfile=certificate.chain, ssl_keyfile=certificate.key, log_config=None, ws="none"
    )
    server = uvicorn.Server(config)
    with ports.open_listener("127.0.0.1", port := ports.find_free_port()) as listener:
        (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
        yield ServiceAccess(url=f"https://127.0.0.1:{port}", key="any", authority=certificate.authority)
        server.should_exit = server.force_exit = True
        thread.join(10)


@pytest.mark.parametrize(
    "error_type",
    [*errors.RequestError.__subclasses__(), errors.InternalError, errors.UnavailableError, errors.DiskFullError],
)
def test_client_raises_the_class_and_message_that_the_service_raised(access, error_type):
    with pytest.raises(errors.ServiceError) as raised:
        ApiClient(access).send("GET", f"/errors/{error_type.__name__}")

    assert (type(raised.value), str(raised.value)) == (error_type, "the cause")


def test_certificate_from_an_unknown_authority_raises_untrusted_certificate_error(access):
    with pytest.raises(errors.UntrustedCertificateError):
        ApiClient(access.model_copy(update={"authority": None})).send("GET", "/health/live")


def test_refused_connection_raises_plain_unavailable_error():
    with pytest.raises(errors.UnavailableError) as raised:
        ApiClient(ServiceAccess(url=f"https://127.0.0.1:{ports.find_free_port()}", key="any")).send("GET", "/")

    assert type(raised.value) is errors.UnavailableError
