"""The translation of exceptions into HTTP error responses. No response echoes any part of the request's content."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from fedbridge.errors import (
    FedBridgeError,
    InputError,
    RateLimitError,
    ServiceError,
    describe_validation_error,
    translate_disk_full,
)
from fedbridge.protocol.http_status import get_http_status

_EXPECTED_ERROR_TYPES = (FedBridgeError, HTTPException, RequestValidationError)
_QUESTION_PATHS = ("/v1/chat/completions", "/v1/route")
_OPENAI_ERROR_CODES = {401: "invalid_api_key", 404: "not_found", 429: "rate_limit_exceeded"}


def install_error_handler(app: FastAPI, urgent_help: str) -> None:
    """Handle every exception of `app`. The error message of a failed question ends with `urgent_help`."""

    async def handle_error(request: Request, error: Exception) -> JSONResponse:
        return create_error_response(error, urgent_help if request.url.path in _QUESTION_PATHS else "")

    for error_type in (*_EXPECTED_ERROR_TYPES, Exception):
        app.add_exception_handler(error_type, handle_error)


def create_error_response(error: Exception, urgent_help: str = "") -> JSONResponse:
    """Return the HTTP response that reports `error`, with `urgent_help` appended to its message."""
    headers = {}
    if isinstance(error, RateLimitError) and error.retry_after:
        headers["Retry-After"] = str(error.retry_after)
    if not isinstance(error, _EXPECTED_ERROR_TYPES):
        # uvicorn logs an unexpected exception and closes the connection, so the client must not reuse it.
        headers["Connection"] = "close"
    status, _ = _classify_error(error)
    return JSONResponse(build_error_body(error, urgent_help), status, headers)


def build_error_body(error: Exception, urgent_help: str = "") -> dict[str, Any]:
    """Return `error` in the OpenAI API's format, which its clients can display, with `urgent_help` appended."""
    status, message = _classify_error(error)
    return {
        "error": {
            "message": f"{message}. {urgent_help}" if urgent_help else message,
            "type": "invalid_request_error" if status < 500 else "server_error",
            "param": None,
            "code": _OPENAI_ERROR_CODES.get(status),
        }
    }


def _classify_error(raised_error: Exception) -> tuple[int, str]:
    """Return the HTTP status and the message that are safe to send for `raised_error`."""
    match error := translate_disk_full(raised_error):
        case ServiceError():
            return get_http_status(error), str(error)
        case InputError():
            return 400, str(error)
        case FedBridgeError():
            return 500, str(error)
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            return 400, describe_validation_error(error.errors())
        case _:
            return 500, "the service failed; see its log"
