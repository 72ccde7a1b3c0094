"""`fedbridge ask`: send a question from the terminal."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fedbridge.cli.connection import connect_to_service
from fedbridge.cli.options import HomeOption, JsonOption, UrlOption
from fedbridge.cli.output import strip_control_characters
from fedbridge.errors import FedBridgeError

if TYPE_CHECKING:
    from fedbridge.protocol.client import ApiClient

_COMPLETIONS_PATH = "/v1/chat/completions"


def send_question(
    question: str,
    model: Annotated[str, Option(help="auto, global, or a hospital's name.")] = "auto",
    home: HomeOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Get a cited answer from the gateway, or from a node as its clinician."""
    client = connect_to_service(home, url, "patient", "clinician")
    if as_json:
        print(client.send("POST", _COMPLETIONS_PATH, _encode_request(question, model, stream=False)).decode())
    else:
        print_answer(client, question, model)


def print_answer(client: ApiClient, question: str, model: str = "auto") -> None:
    """Stream the answer of `model` to `question` to standard output, followed by the model that it was routed to.

    Raises:
        FedBridgeError: The response is not an event stream, or the stream reports an error.
    """
    from httpx_sse import EventSource, SSEError

    with client.stream("POST", _COMPLETIONS_PATH, _encode_request(question, model, stream=True)) as response:
        try:
            for event in EventSource(response).iter_sse():
                if event.data != "[DONE]":
                    _print_chunk(event.json())
        except SSEError:
            raise FedBridgeError(f"{client.url} did not respond with an event stream; check the URL") from None


def _print_chunk(chunk: dict[str, Any]) -> None:
    if "error" in chunk:
        raise FedBridgeError(chunk["error"]["message"])
    print(strip_control_characters(chunk["choices"][0]["delta"]["content"]), end="", flush=True)
    if details := chunk.get("fedbridge"):
        print(f"\n\nModel: {details['route']['model']} ({details['route']['reason']})", flush=True)


def _encode_request(question: str, model: str, stream: bool) -> bytes:
    return json.dumps({"model": model, "messages": [{"role": "user", "content": question}], "stream": stream}).encode()
