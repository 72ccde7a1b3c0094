"""The clinicians' routes: OpenAI-compatible chat, and reports of wrong answers."""

import asyncio
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from fedbridge.errors import NotFoundError
from fedbridge.node.serving.answer_queue import AnswerQueue
from fedbridge.node.serving.feedback_store import FeedbackStore
from fedbridge.node.sync.release_sync import ReleaseSync
from fedbridge.privacy.access_log import AccessLog
from fedbridge.protocol.answers import AUTO, GLOBAL, AnswerEvent, AnswerRoute, QuestionRequest
from fedbridge.protocol.node_admin import AnswerFeedback
from fedbridge.web.auth.credentials import get_credential
from fedbridge.web.auth.key_store import ApiKeyStore
from fedbridge.web.chat import completions
from fedbridge.web.chat.handler import AnswerBackend, AnswerEvents, ChatHandler
from fedbridge.web.chat.request import ChatRequest


def create_clinician_router(
    hospital: str,
    keys: ApiKeyStore,
    chat_handler: ChatHandler,
    answers: AnswerQueue,
    release_sync: ReleaseSync,
    access_log: AccessLog,
    feedback: FeedbackStore,
) -> APIRouter:
    """Return the routes of the node named `hospital`. The caller adds the prefix and the role check."""
    router = APIRouter()
    model_names = [AUTO, GLOBAL, hospital]

    async def route_question(model: str, _: QuestionRequest) -> list[AnswerRoute]:
        if model not in model_names:
            raise NotFoundError(completions.UNKNOWN_MODEL_MESSAGE)
        verdict = models.verdict if (models := release_sync.models) else "none"
        return [AnswerRoute.choose_model(hospital, verdict, model, "was asked directly")]

    async def stream_answer(reader: str, route: AnswerRoute, question: QuestionRequest) -> AnswerEvents:
        loop = asyncio.get_running_loop()
        events: asyncio.Queue[AnswerEvent] = asyncio.Queue()
        cancelled = answers.submit_question(
            question,
            on_case_access=lambda case_id: access_log.record_access(reader, "answer", [case_id]),
            personal=route.model != GLOBAL,
            emit=lambda event: loop.call_soon_threadsafe(events.put_nowait, event),
        )
        try:
            while True:
                yield await events.get()
        finally:
            cancelled.set()

    @router.get("/models")
    def list_models() -> dict[str, Any]:
        return completions.build_model_list(model_names)

    @router.post("/chat/completions")
    async def create_completion(request: Request, chat: ChatRequest) -> Response:
        backend = AnswerBackend(
            partial(route_question, chat.model),
            partial(stream_answer, keys.get_caller_name(request)),
            keys.consume_quota(get_credential(request)),
        )
        return await completions.create_response(request, chat, chat_handler, backend)

    @router.post("/reports")
    def add_report(request: Request, report: AnswerFeedback) -> None:
        feedback.add_report(keys.get_caller_name(request), report)

    return router
