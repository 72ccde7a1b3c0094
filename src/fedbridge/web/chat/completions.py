"""Responses in the format of the OpenAI chat completions API, which the gateway and every node serve."""

import asyncio
import json
import secrets
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import aclosing
from typing import Any

from fastapi import Request, Response
from fastapi.responses import JSONResponse, StreamingResponse

from fedbridge.errors import ClientDisconnectedError, ServiceError
from fedbridge.protocol.answers import Citation
from fedbridge.web.chat.handler import AnswerBackend, AnswerChunks, AnswerSummary, ChatHandler, EmergencyNotice
from fedbridge.web.chat.request import ChatRequest
from fedbridge.web.error_responses import build_error_body

UNKNOWN_MODEL_MESSAGE = "there is no such model; GET /v1/models lists them"
_NO_ROUTE = {"model": "none", "hospital": None, "reason": "the emergency notice needs no hospital"}
_NO_RESULT: dict[str, Any] = {"outcome": "abstained", "release": None, "retrieved": [], "citations": []}


def build_model_list(names: list[str]) -> dict[str, Any]:
    """Return the body of GET /v1/models for the models with these `names`."""
    return {
        "object": "list",
        "data": [{"id": name, "object": "model", "created": 0, "owned_by": "fedbridge"} for name in names],
    }


def describe_routing(summary: AnswerSummary) -> dict[str, Any]:
    """Return the route and emergency flag of `summary`, which are known before any hospital receives the question."""
    return {"route": summary.route.model_dump() if summary.route else _NO_ROUTE, "emergency": summary.emergency}


async def create_response(
    http_request: Request, request: ChatRequest, handler: ChatHandler, backend: AnswerBackend
) -> Response:
    """Answer `request` from `backend`, as server-sent events if `request.stream` is set, and otherwise as JSON.

    Raises:
        ClientDisconnectedError: The client of `http_request` disconnected before the response started.
        ServiceError: The answer failed before the response started.
    """
    envelope = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time())}
    chunks = handler.stream_answer(request, backend)
    if request.stream:
        # Wait for the first chunk before responding, so that an early failure gets its own HTTP status.
        first_chunk = await _cancel_on_disconnect(http_request, anext(chunks))
        events = _stream_events(envelope, request, first_chunk, chunks, handler.urgent_help)
        return StreamingResponse(events, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})
    *texts, summary = await _cancel_on_disconnect(http_request, _collect_chunks(chunks))
    assert isinstance(summary, AnswerSummary)
    message = {"role": "assistant", "content": "".join(map(str, texts)) + _format_source_list(summary)}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return JSONResponse({**envelope, "object": "chat.completion", "choices": [choice], **_build_final_fields(summary)})


async def _collect_chunks(chunks: AnswerChunks) -> list[str | AnswerSummary]:
    return [chunk async for chunk in chunks]


async def _cancel_on_disconnect[T](http_request: Request, work: Awaitable[T]) -> T:
    """Await `work`, but cancel it if the client disconnects, which frees its slot in the hospital's queue."""
    work_task, disconnect_task = asyncio.ensure_future(work), asyncio.ensure_future(http_request.receive())
    try:
        await asyncio.wait([work_task, disconnect_task], return_when=asyncio.FIRST_COMPLETED)
        if not work_task.done():
            raise ClientDisconnectedError("the client disconnected")
        return work_task.result()
    finally:
        work_task.cancel()
        disconnect_task.cancel()


async def _stream_events(
    envelope: dict[str, Any],
    request: ChatRequest,
    first_chunk: str | AnswerSummary,
    remaining_chunks: AnswerChunks,
    urgent_help: str,
) -> AsyncIterator[str]:
    """Yield the server-sent events of an answer. The status is already sent, so a failure becomes an error event."""

    def format_chunk(choices: list[dict[str, Any]], **fields: Any) -> str:
        return _format_event(
            {**envelope, "object": "chat.completion.chunk", "model": request.model, "choices": choices, **fields}
        )

    async with aclosing(remaining_chunks):
        try:
            is_emergency = isinstance(first_chunk, EmergencyNotice)
            yield format_chunk(_build_choices(first_chunk, role="assistant"), emergency=is_emergency)
            async for chunk in remaining_chunks:
                if isinstance(chunk, str):
                    yield format_chunk(_build_choices(chunk))
                    continue
                final_fields = _build_final_fields(chunk)
                yield format_chunk(_build_choices(_format_source_list(chunk), "stop"), **final_fields)
                if request.stream_options and request.stream_options.include_usage:
                    yield format_chunk([], **final_fields)
        except ServiceError as error:
            yield _format_event(build_error_body(error, urgent_help))
    yield "data: [DONE]\n\n"


def _format_event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"


def _build_choices(content: object, finish_reason: str | None = None, **delta: str) -> list[dict[str, Any]]:
    return [{"index": 0, "delta": {**delta, "content": content}, "finish_reason": finish_reason}]


def _build_final_fields(summary: AnswerSummary) -> dict[str, Any]:
    """Return the "model", "usage" and "fedbridge" fields of a completion or of its last chunk."""
    result, routing = summary.result, describe_routing(summary)
    prompt_tokens, completion_tokens = (result.prompt_tokens, result.completion_tokens) if result else (0, 0)
    return {
        "model": routing["route"]["model"],
        "usage": {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": completion_tokens,
            "total_tokens": prompt_tokens + completion_tokens,
        },
        "fedbridge": routing | (result.model_dump(include=set(_NO_RESULT)) if result else _NO_RESULT),
    }


def _format_source_list(summary: AnswerSummary) -> str:
    """Return the citations as text to append to the answer, because clients drop fields that they do not know."""
    citations = summary.result.citations if summary.result else []
    return "\n\nSources\n" + "\n".join(map(_format_source, citations)) if citations else ""


def _format_source(citation: Citation) -> str:
    title = (citation.title or citation.document_id) + (f", p. {citation.page}" if citation.page else "")
    publication = (citation.source, citation.date, citation.version and f"version {citation.version}")
    parts = (title, ", ".join(filter(None, publication)), citation.url)
    return f"[{citation.n}] " + " - ".join(" ".join(part.split()) for part in parts if part)
