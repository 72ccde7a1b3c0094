"""The gateway's entry point and HTTP API."""

import asyncio
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Request, Response

from fedbridge.gateway.profile_scorer import ProfileScorer
from fedbridge.gateway.relay_client import RelayClient
from fedbridge.gateway.router import choose_routes
from fedbridge.gateway.settings import GatewaySettings
from fedbridge.models import hub
from fedbridge.protocol.access import ServiceAccess
from fedbridge.protocol.answers import AUTO, GLOBAL, AnswerRoute, QuestionRequest
from fedbridge.protocol.relay import HospitalPool
from fedbridge.retrieval.embedding import get_shared_encoder
from fedbridge.triage.emergency import EmergencyCheck
from fedbridge.web.app import create_app
from fedbridge.web.auth.credentials import get_credential
from fedbridge.web.auth.key_store import ApiKeyStore
from fedbridge.web.chat import completions
from fedbridge.web.chat.handler import AnswerBackend, ChatHandler
from fedbridge.web.chat.request import ChatRequest
from fedbridge.web.server import open_host
from fedbridge.web.ui.pages import WebPage, WebSite, mount_pages

_MAX_BODY_BYTES = 1 << 20
_PAGES = {"patient": WebPage("/", "ask")}


def run(home: Path) -> None:
    """Run the gateway with the settings in `home`, until the process is stopped."""
    settings = GatewaySettings.from_home(home)
    server_access = ServiceAccess.from_file(settings.server_access)
    with open_host(settings, "gateway") as host:
        handler = ChatHandler(settings, EmergencyCheck())
        scorer = ProfileScorer(get_shared_encoder(hub.ENCODER))

        async def serve_api() -> None:
            relay = RelayClient(server_access)  # A gRPC channel is bound to the event loop that creates it.
            await host.serve_app(create_api(relay, host.keys, handler, scorer, settings.public_url))

        asyncio.run(serve_api())


def create_api(
    relay: RelayClient, keys: ApiKeyStore, handler: ChatHandler, scorer: ProfileScorer, url: str = ""
) -> FastAPI:
    """Return the gateway's app: the chat API and the patients' page.

    Args:
        relay: The connection to the server, which authenticates patients and forwards their questions.
        keys: The gateway's own keys, which only protect /metrics.
        handler: Applies the emergency check and the failover to each question.
        scorer: Scores the hospitals for a question whose model is `AUTO`.
        url: The URL at which browsers reach the gateway.
    """
    app = create_app(keys, relay.is_server_reachable, max_body_bytes=_MAX_BODY_BYTES, urgent_help=handler.urgent_help)
    mount_pages(app, WebSite(url, _PAGES, urgent_help=handler.urgent_help), relay)

    async def fetch_pool(http_request: Request) -> HospitalPool:
        return await relay.fetch_pool(get_credential(http_request))

    async def fetch_pool_for_question(http_request: Request) -> HospitalPool:
        return await relay.fetch_pool(get_credential(http_request), count_request=True)

    def create_backend(model: str, pool: HospitalPool) -> AnswerBackend:
        async def route_question(question: QuestionRequest) -> list[AnswerRoute]:
            scores = await _score_hospitals(scorer, question, pool) if model == AUTO else {}
            return choose_routes(model, scores, pool)

        return AnswerBackend(route_question, relay.stream_answer, pool.retry_after)

    @app.get("/v1/models")
    async def list_models(pool: Annotated[HospitalPool, Depends(fetch_pool)]) -> dict[str, Any]:
        hospital_names = sorted([hospital.name for hospital in pool.members] + pool.away)
        return completions.build_model_list([AUTO, GLOBAL, *hospital_names])

    @app.post("/v1/route")
    async def get_route(request: ChatRequest, pool: Annotated[HospitalPool, Depends(fetch_pool)]) -> dict[str, Any]:
        return completions.describe_routing(await handler.route_request(request, create_backend(request.model, pool)))

    @app.post("/v1/chat/completions")
    async def create_completion(
        http_request: Request, request: ChatRequest, pool: Annotated[HospitalPool, Depends(fetch_pool_for_question)]
    ) -> Response:
        return await completions.create_response(http_request, request, handler, create_backend(request.model, pool))

    return app


async def _score_hospitals(scorer: ProfileScorer, question: QuestionRequest, pool: HospitalPool) -> dict[str, float]:
    profiles = {hospital.name: pool.profiles[hospital.profile] for hospital in pool.members if hospital.profile}
    return await asyncio.to_thread(scorer.score_hospitals, f"{question.earlier}\n{question.text}", profiles)
