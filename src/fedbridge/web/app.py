"""The base of every service's HTTP API: health probes, metrics, middleware and the error handler."""

from collections.abc import Awaitable, Callable

from fastapi import FastAPI, Response

from fedbridge.errors import UnavailableError
from fedbridge.web import metrics
from fedbridge.web.auth.key_store import ApiKeyStore
from fedbridge.web.error_responses import install_error_handler
from fedbridge.web.middleware import BodySizeLimitMiddleware, SecurityHeadersMiddleware

MAX_BODY_BYTES = 64 << 20


def create_app(
    keys: ApiKeyStore,
    is_ready: Callable[[], Awaitable[bool]] | None = None,
    max_body_bytes: int = MAX_BODY_BYTES,
    urgent_help: str = "",
) -> FastAPI:
    """Return an app to which a service adds its own routes.

    Args:
        keys: Authenticates requests for /metrics.
        is_ready: Answers the readiness probe. Without it, the service is always ready.
        max_body_bytes: The size limit of a request's body.
        urgent_help: Appended to the error message of a failed question, whatever the cause.
    """
    app = FastAPI(openapi_url=None)
    app.add_middleware(BodySizeLimitMiddleware, max_bytes=max_body_bytes)
    app.add_middleware(SecurityHeadersMiddleware)
    app.add_middleware(metrics.RequestMetricsMiddleware)
    install_error_handler(app, urgent_help)

    @app.get("/health/live")
    async def check_liveness() -> None:
        return None

    @app.get("/health/ready")
    async def check_readiness() -> None:
        if is_ready and not await is_ready():
            raise UnavailableError("not ready yet")

    @app.get("/metrics", dependencies=[keys.require_role("monitor")])
    def get_metrics() -> Response:
        return metrics.render_metrics()

    return app
