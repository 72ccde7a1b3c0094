"""The HTTP client for FedBridge services. It raises every failure as a `ServiceError` with a one-line message."""

import json
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from pydantic import BaseModel

from fedbridge.errors import UnavailableError, UntrustedCertificateError
from fedbridge.protocol.access import ServiceAccess
from fedbridge.protocol.http_status import create_service_error


class ApiClient:
    """A client for one service. An error response raises the same `ServiceError` subclass that the service raised."""

    def __init__(self, access: ServiceAccess, auth: httpx.Auth | None = None) -> None:
        """Authenticate with `auth` if it is set, and otherwise with `access.key` as a bearer token."""
        self.url = access.url
        self._http = httpx.Client(
            base_url=access.url,
            auth=auth,
            headers={"content-type": "application/json"} | ({} if auth else {"authorization": f"Bearer {access.key}"}),
            verify=access.create_ssl_context(),
            timeout=httpx.Timeout(600, connect=10),
        )

    def get[M: BaseModel](self, path: str, response_type: type[M], **query: str | int) -> M:
        """GET `path` with the `query` parameters, and parse the response as `response_type`."""
        return response_type.model_validate_json(self.send("GET", path, None, **query))

    def post[M: BaseModel](self, path: str, body: BaseModel, response_type: type[M]) -> M:
        """POST `body` to `path` as JSON, and parse the response as `response_type`."""
        return response_type.model_validate_json(self.send("POST", path, body.model_dump_json().encode()))

    def send(self, method: str, path: str, content: bytes | None = None, **query: str | int) -> bytes:
        """Send a request with the body `content`, and return the response's body."""
        with self.stream(method, path, content, **query) as response:
            return response.read()

    @contextmanager
    def stream(
        self, method: str, path: str, content: bytes | None = None, **query: str | int
    ) -> Iterator[httpx.Response]:
        """Send a request with the body `content`, and yield the successful response with its body unread.

        Raises:
            UntrustedCertificateError: The service's certificate failed verification.
            UnavailableError: The connection failed, possibly while the body was being read.
            ServiceError: The response has an error status, which selects the subclass.
        """
        try:
            with self._http.stream(method, path, content=content, params=query) as response:
                if not response.is_success:
                    status = response.status_code
                    raise create_service_error(status, parse_error_message(status, response.read()))
                yield response
        except httpx.TransportError as error:
            raise _translate_transport_error(error, self.url) from None


def parse_error_message(status: int, body: bytes) -> str:
    """Return the message in an error response's `body`, or a generic one that names its `status`."""
    try:
        return str(json.loads(body)["error"]["message"])
    except ValueError, KeyError, TypeError:
        return f"the service, or a proxy before it, answered with status {status}"


def _translate_transport_error(error: httpx.TransportError, url: str) -> UnavailableError:
    if isinstance(error, httpx.ProxyError):
        fix = "check that HTTPS_PROXY is like http://user:password@host:port, and that it allows this host"
        return UnavailableError(f"the proxy won't connect to {url} ({error}); {fix}")
    if _is_certificate_error(error):
        fix = "if a proxy re-signs TLS, give its authority with --ca-bundle or the setting ca_bundle"
        return UntrustedCertificateError(f"the certificate of {url} isn't trusted; {fix}")
    cause = error if isinstance(error, httpx.ConnectError) else type(error).__name__
    fix = "is it running, and does the network or HTTPS_PROXY allow it?"
    return UnavailableError(f"can't reach {url} ({cause}); {fix}")


def _is_certificate_error(error: httpx.TransportError) -> bool:
    # httpx wraps httpcore's exception, whose argument is the original one from `ssl`.
    wrapped = error.__cause__
    return wrapped is not None and any(isinstance(cause, ssl.SSLCertVerificationError) for cause in wrapped.args)
