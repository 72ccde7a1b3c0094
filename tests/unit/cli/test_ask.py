import json
from contextlib import nullcontext
from types import SimpleNamespace

import httpx
import pytest

from fedbridge.cli.ask import print_answer
from fedbridge.errors import FedBridgeError


def create_fake_client(*chunks, content_type="text/event-stream; charset=utf-8"):
    """Return a client whose response streams `chunks` as server-sent events."""
    body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    response = httpx.Response(200, headers={"content-type": content_type}, content=body.encode())
    return SimpleNamespace(url="http://gateway", stream=lambda *_: nullcontext(response))


def create_chunk(text, **fields):
    return {"choices": [{"delta": {"content": text}}], **fields}


def test_a_streamed_answer_is_printed_with_its_route_and_without_control_characters(capsys):
    route = {"route": {"model": "oncology", "reason": "closest"}}

    print_answer(create_fake_client(create_chunk("Rest.\x1b[2J"), create_chunk(" [1]", fedbridge=route)), "Why?")

    assert capsys.readouterr().out == "Rest. [2J [1]\n\nModel: oncology (closest)\n"


def test_an_error_event_raises_its_message():
    with pytest.raises(FedBridgeError, match="the node stopped"):
        print_answer(create_fake_client(create_chunk("Rest."), {"error": {"message": "the node stopped"}}), "Why?")


def test_a_response_that_is_not_an_event_stream_is_an_error():
    with pytest.raises(FedBridgeError, match="event stream"):
        print_answer(create_fake_client(content_type="text/html"), "Why?")
