"""Prometheus metrics. Label values come from fixed sets, never from a request, so none can contain a question."""

import time
from collections.abc import Callable

from fastapi import Response
from prometheus_client import CONTENT_TYPE_LATEST, Counter, Gauge, Histogram, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

ANSWERS = Counter("fedbridge_answers", "Answers asked for at this service's chat API, by how they ended", ["outcome"])
EMERGENCIES = Counter("fedbridge_emergencies", "Questions that were given the emergency notice")
_REQUEST_SECONDS = Histogram(
    "fedbridge_request_seconds",
    "From a request to the end of its response",
    ["route", "status"],
    buckets=(0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 120),
)


def register_gauge(name: str, description: str, read: Callable[[], float]) -> None:
    """Register the gauge `fedbridge_{name}`, whose value is `read()` at each scrape."""
    Gauge(f"fedbridge_{name}", description).set_function(read)


def render_metrics() -> Response:
    """Return all metrics in Prometheus's text format."""
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


class RequestMetricsMiddleware:
    """Records the duration of each HTTP request, by route and status."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time, status = time.monotonic(), 500

        async def send_and_record_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_and_record_status)
        finally:
            if scope["type"] == "http":
                route = getattr(scope.get("route"), "path", "unknown")  # The template, not the requested path.
                _REQUEST_SECONDS.labels(route, status).observe(time.monotonic() - start_time)
