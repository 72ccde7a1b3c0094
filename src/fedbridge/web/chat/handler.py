"""The handling of a question: the emergency check, then validation and rate limits, then each route in turn."""

import asyncio
import math
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from anyio import CapacityLimiter, to_thread

from fedbridge.errors import InternalError, RateLimitError, ServiceError, UnavailableError
from fedbridge.protocol.answers import (
    AnswerEvent,
    AnswerRoute,
    FailureEvent,
    QuestionRequest,
    ResultEvent,
    SentenceEvent,
)
from fedbridge.runtime.settings import UserFacingSettings
from fedbridge.triage.emergency import EmergencyCheck
from fedbridge.web import metrics
from fedbridge.web.chat.request import ChatRequest

type AnswerEvents = AsyncGenerator[AnswerEvent]

_ERRORS_BY_FAILURE_CODE = {
    "busy": (RateLimitError, "the hospital is answering too many questions; try again shortly"),
    "unavailable": (UnavailableError, "that model can't answer at the moment; try again shortly"),
    "internal": (InternalError, "the answer failed at the hospital; see its node's log"),
}
_EMERGENCY_ANSWER_TIMEOUT_SECONDS = 15  # The longest that an answer may delay a non-streamed emergency notice.
_MAX_CONCURRENT_CHECKS = 4


@dataclass(frozen=True)
class AnswerSummary:
    """The metadata that follows an answer's text. `route` and `result` are None if only the notice was sent."""

    emergency: bool
    route: AnswerRoute | None = None
    result: ResultEvent | None = None


class EmergencyNotice(str):
    """The first chunk of the answer to an emergency. It has its own type so that a page can highlight it at once."""


type AnswerChunks = AsyncGenerator[str | AnswerSummary]
"""The chunks of an answer's text, followed by one summary."""


@dataclass(frozen=True)
class AnswerBackend:
    """How one authenticated request is routed and answered: through the relay at a gateway, or locally at a node."""

    choose_routes: Callable[[QuestionRequest], Awaitable[Sequence[AnswerRoute]]]
    stream_events: Callable[[AnswerRoute, QuestionRequest], AnswerEvents]
    retry_after: float = 0
    """The seconds until the caller's rate limit allows another question, or 0 if it allows this one."""


class ChatHandler:
    """Turns chat requests into answers, at the gateway and at each node."""

    def __init__(self, settings: UserFacingSettings, emergency_check: EmergencyCheck) -> None:
        self.urgent_help = settings.fill_emergency_number(settings.urgent_help)
        self._emergency_notice = EmergencyNotice(settings.fill_emergency_number(settings.emergency_notice))
        self._emergency_check = emergency_check
        self._check_limiter = CapacityLimiter(_MAX_CONCURRENT_CHECKS)

    async def is_emergency(self, request: ChatRequest) -> bool:
        """Return whether the latest question in `request`, alone or with the one it follows up, is an emergency."""
        latest, earlier = request.get_user_texts()
        # Also check a follow-up alone, because a non-urgent earlier question could outweigh it.
        texts = [latest, f"{earlier}\n\n{latest}"] if earlier else [latest]
        return await to_thread.run_sync(
            lambda: any(map(self._emergency_check.is_emergency, texts)), limiter=self._check_limiter
        )

    async def route_request(self, request: ChatRequest, backend: AnswerBackend) -> AnswerSummary:
        """Return the route that `backend` would try first for `request`. An emergency with no route is not an error."""
        emergency = await self.is_emergency(request)
        try:
            return AnswerSummary(emergency, (await backend.choose_routes(request.parse_question()))[0])
        except ServiceError:
            if emergency:
                return AnswerSummary(emergency)
            raise

    async def stream_answer(self, request: ChatRequest, backend: AnswerBackend) -> AnswerChunks:
        """Yield the answer to `request` from `backend`.

        An emergency never fails: it yields the notice first, and then an answer if one is available.

        Raises:
            ServiceError: The question is not an emergency, and it is invalid, rate limited, or fails on every route.
        """
        if not await self.is_emergency(request):
            async with aclosing(self._stream_with_failover(request, backend, emergency=False)) as chunks:
                async for chunk in chunks:
                    yield chunk
            return
        metrics.EMERGENCIES.inc()
        yield self._emergency_notice
        try:
            async with asyncio.timeout(None if request.stream else _EMERGENCY_ANSWER_TIMEOUT_SECONDS):
                answer_chunks = [chunk async for chunk in self._stream_with_failover(request, backend, emergency=True)]
        except ServiceError, TimeoutError:
            answer_chunks = [AnswerSummary(emergency=True)]
        summary = answer_chunks[-1]
        # Omit the text of an abstention, which would be unhelpful after an emergency notice.
        has_answer = isinstance(summary, AnswerSummary) and summary.result and summary.result.outcome != "abstained"
        for chunk in ["\n\n", *answer_chunks] if has_answer else [summary]:
            yield chunk

    async def _stream_with_failover(
        self, request: ChatRequest, backend: AnswerBackend, emergency: bool
    ) -> AnswerChunks:
        """Try each route until one answers, or until one fails after part of its answer has been sent."""
        question = request.parse_question()
        if backend.retry_after:
            raise RateLimitError("this key has asked too many questions; wait a moment", math.ceil(backend.retry_after))
        has_started, failure_code = False, "unavailable"
        for route in await backend.choose_routes(question):
            async with aclosing(backend.stream_events(route, question)) as events:
                async for event in events:
                    if isinstance(event, FailureEvent):
                        failure_code = event.code
                        break
                    if isinstance(event, SentenceEvent):
                        has_started = True
                        yield event.text
                    else:
                        metrics.ANSWERS.labels(event.outcome).inc()
                        if event.outcome == "abstained":
                            yield f" {self.urgent_help}"
                        yield AnswerSummary(emergency, route, event)
                        return
            if has_started:  # Another hospital cannot continue a partly sent answer.
                break
        metrics.ANSWERS.labels(failure_code).inc()
        error_type, message = _ERRORS_BY_FAILURE_CODE[failure_code]
        raise error_type(message)
