"""Errors that a user can act on. Each message names the cause and the fix, and never quotes clinical text."""

import errno
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, override


class FedBridgeError(Exception):
    """The base of all expected errors. The CLI prints the message on one line and exits with `exit_code`."""

    exit_code = 1


class InputError(FedBridgeError):
    """A user-supplied file, option, port, directory or model name is invalid."""

    exit_code = 2


class DamagedFileError(FedBridgeError):
    """The file at `path` is truncated or corrupt. `fix` says how to recover."""

    def __init__(self, path: Path, fix: str = "restore the service from a backup") -> None:
        super().__init__(path, fix)
        self.path, self.fix = path, fix

    @override
    def __str__(self) -> str:
        return f"{self.path} is damaged; {self.fix}"


class ServiceError(FedBridgeError):
    """A service did not carry out a request. `protocol.http_status` gives each subclass its HTTP status."""


class RequestError(ServiceError):
    """The request or its credential caused the failure (HTTP 4xx)."""

    exit_code = 2


class InvalidRequestError(RequestError):
    """The request is malformed."""


class AuthenticationError(RequestError):
    """The credential is missing, unknown, expired or revoked."""


class PermissionDeniedError(RequestError):
    """The credential's role does not allow the request."""


class NotFoundError(RequestError):
    """The requested resource does not exist."""


class ConflictError(RequestError):
    """The request conflicts with the service's current state."""


class GoneError(RequestError):
    """The requested resource was deleted."""


class PayloadTooLargeError(RequestError):
    """The request exceeds a size limit."""


class ProtocolVersionError(RequestError):
    """The caller uses another version of the wire protocol."""


class RateLimitError(RequestError):
    """There are too many requests. `retry_after` is the number of seconds to wait, if it is known."""

    def __init__(self, message: str, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ClientDisconnectedError(RequestError):
    """The caller closed the connection before the response was ready."""


class InternalError(ServiceError):
    """The service failed; its log has the cause."""


class UnavailableError(ServiceError):
    """The service is unreachable or not ready."""


class UntrustedCertificateError(UnavailableError):
    """No trusted authority signed the service's certificate."""


class DiskFullError(ServiceError):
    """The service's disk is full."""


def translate_disk_full(error: BaseException) -> BaseException:
    """Return a `DiskFullError` if `error` reports a full disk or quota, and otherwise `error` itself.

    Any write can fail this way, so it is translated once, where errors are reported.
    """
    if (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(error, "sqlite_errorname", "") == "SQLITE_FULL"
    ):
        return DiskFullError("the service's disk is full; free some space on it, and try again")
    return error


def describe_validation_error(errors: Iterable[Mapping[str, Any]]) -> str:
    """Return "field: reason" for the first of pydantic's `errors`, without the value, which may be clinical text."""
    first_error = next(iter(errors))
    field = ".".join(str(part) for part in first_error["loc"])
    reason = first_error["msg"].removeprefix("Value error, ")
    return f"{field}: {reason}" if field else str(reason)
