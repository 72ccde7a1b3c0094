"""The mapping between `ServiceError` classes and HTTP statuses, which services and their clients share."""

from fedbridge import errors
from fedbridge.errors import ServiceError

_ERROR_TYPES: dict[int, type[ServiceError]] = {
    400: errors.InvalidRequestError,
    401: errors.AuthenticationError,
    403: errors.PermissionDeniedError,
    404: errors.NotFoundError,
    409: errors.ConflictError,
    410: errors.GoneError,
    413: errors.PayloadTooLargeError,
    426: errors.ProtocolVersionError,
    429: errors.RateLimitError,
    499: errors.ClientDisconnectedError,
    500: errors.InternalError,
    503: errors.UnavailableError,
    507: errors.DiskFullError,
}


def get_http_status(error: ServiceError) -> int:
    """Return the HTTP status that reports `error`."""
    return next((status for status, error_type in _ERROR_TYPES.items() if isinstance(error, error_type)), 500)


def create_service_error(status: int, message: str) -> ServiceError:
    """Return the error for a response with this `status`. An unlisted one, such as 502, usually comes from a proxy."""
    default_type = errors.InvalidRequestError if status < 500 else errors.UnavailableError
    return _ERROR_TYPES.get(status, default_type)(message)
