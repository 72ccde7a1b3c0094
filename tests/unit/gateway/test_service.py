"""The real gateway app and the `openai` client, against fake hospitals with scripted failures."""

import asyncio
import threading

import openai
import pytest
import uvicorn
from support.demo_process import wait_until

from fedbridge.gateway.profile_scorer import ProfileScorer
from fedbridge.gateway.service import create_api
from fedbridge.gateway.settings import GatewaySettings
from fedbridge.models import hub
from fedbridge.protocol.answers import FailureEvent, ResultEvent, SentenceEvent
from fedbridge.protocol.relay import AvailableHospital, HospitalPool
from fedbridge.retrieval.embedding import get_shared_encoder
from fedbridge.runtime import ports
from fedbridge.triage.emergency import EmergencyCheck
from fedbridge.web.auth.key_store import ApiKeyStore
from fedbridge.web.chat.handler import ChatHandler
from fedbridge.web.chat.request import ChatRequest

EMERGENCY = "My husband has collapsed and isn't breathing."
RESULT = ResultEvent(
    outcome="answered", release="0" * 64, retrieved=[], citations=[], prompt_tokens=3, completion_tokens=2
)
ANSWER, BUSY, NO_EVENTS = [SentenceEvent(text="Rest."), RESULT], [FailureEvent(code="busy")], []


class FakeRelayClient:
    """Each hospital yields its scripted events, and then blocks until it is cancelled."""

    def reset_script(self, retry_after=0, **events):
        self.events, self.retry_after, self.open_stream_count = events, retry_after, 0

    async def is_server_reachable(self):
        return True

    async def fetch_pool(self, key, count_request=False):
        members = [
            AvailableHospital(name=name, specialised=False, personal="none", questions=index, profile=None)
            for index, name in enumerate(self.events)
        ]
        return HospitalPool(admitted=True, retry_after=self.retry_after, members=members)

    async def stream_answer(self, route, question):
        self.open_stream_count += 1
        try:
            for event in self.events[route.hospital]:
                yield event
            await asyncio.Event().wait()
        finally:
            self.open_stream_count -= 1


relay = FakeRelayClient()  # Every test that uses it starts with `reset_script`.


@pytest.fixture(scope="module")
def send_question(tmp_path_factory):
    home = tmp_path_factory.mktemp("gateway")
    handler = ChatHandler(GatewaySettings(home=home, server_access="x", emergency_number=112), EmergencyCheck())
    app = create_api(relay, ApiKeyStore(home), handler, ProfileScorer(get_shared_encoder(hub.ENCODER)))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with ports.open_listener("127.0.0.1", port := ports.find_free_port()) as listener:
        (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
        client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="any", max_retries=0)
        yield lambda text, **options: client.chat.completions.create(
            model="auto", messages=[{"role": "user", "content": text}], **options
        )
        server.should_exit = True
        thread.join(10)


@pytest.mark.parametrize(
    ("relay_state", "text"),
    [
        ({}, EMERGENCY),
        ({"a": BUSY}, EMERGENCY),
        ({"a": ANSWER, "retry_after": 9}, EMERGENCY),
        ({"a": ANSWER}, EMERGENCY * 999),
    ],
    ids=["no hospital online", "full queue", "rate limited", "too long"],
)
def test_emergency_notice_bypasses_every_limit(send_question, relay_state, text):
    relay.reset_script(**relay_state)

    reply = send_question(text)

    assert reply.choices[0].message.content.startswith("This may be an emergency. Call 112 now")
    assert (reply.fedbridge["emergency"], reply.fedbridge["outcome"]) == (True, "abstained")


@pytest.mark.parametrize(
    "turns", [["What is asthma?", "It's so bad that I can barely breathe"], [EMERGENCY, "What now?"]]
)
def test_follow_up_is_an_emergency_if_it_or_the_earlier_question_is(tmp_path, turns):
    handler = ChatHandler(GatewaySettings(home=tmp_path, server_access="x"), EmergencyCheck())

    assert asyncio.run(
        handler.is_emergency(ChatRequest(messages=[{"role": "user", "content": turn} for turn in turns]))
    )


def test_emergency_notice_is_sent_first_without_waiting_for_a_hospital(send_question):
    relay.reset_script(a=ANSWER)
    assert send_question(EMERGENCY).choices[0].message.content.endswith("someone.\n\nRest.")

    relay.reset_script(a=NO_EVENTS)
    with send_question(EMERGENCY, stream=True) as stream:
        assert "Call 112" in next(stream).choices[0].delta.content
    wait_until(lambda: relay.open_stream_count == 0, timeout=30)


@pytest.mark.parametrize(
    ("relay_state", "status"), [({}, 503), ({"a": BUSY, "b": BUSY}, 429), ({"a": ANSWER, "retry_after": 9}, 429)]
)
def test_error_message_ends_with_urgent_help(send_question, relay_state, status):
    relay.reset_script(**relay_state)

    with pytest.raises(openai.APIStatusError) as raised:
        send_question("What is gout?")

    assert raised.value.status_code == status
    assert raised.value.body["message"].endswith("If it is urgent, call 112.")
    assert raised.value.response.headers.get("retry-after") == ("9" if "retry_after" in relay_state else None)


@pytest.mark.parametrize("code", ["busy", "unavailable", "internal"])
def test_failed_hospital_fails_over_to_the_next(send_question, code):
    relay.reset_script(a=[FailureEvent(code=code)], b=ANSWER)

    route = send_question("What is gout?").fedbridge["route"]

    assert (route["hospital"], "a couldn't answer" in route["reason"]) == ("b", True)


def test_failure_after_partial_answer_is_an_error_without_failover(send_question):
    relay.reset_script(a=[SentenceEvent(text="Half."), FailureEvent(code="unavailable")], b=ANSWER)

    with pytest.raises(openai.APIError, match="call 112"):
        list(send_question("What is gout?", stream=True))


@pytest.mark.parametrize("stream", [False, True])
def test_client_disconnect_cancels_the_question(send_question, stream):
    relay.reset_script(a=NO_EVENTS)

    with pytest.raises(openai.APITimeoutError):
        send_question("What is gout?", stream=stream, timeout=2)

    wait_until(lambda: relay.open_stream_count == 0, timeout=30)


def test_stream_ends_with_usage_when_include_usage_is_set(send_question):
    relay.reset_script(a=ANSWER)

    *_, last_chunk = send_question("What is gout?", stream=True, stream_options={"include_usage": True})

    assert (last_chunk.choices, last_chunk.usage.total_tokens, last_chunk.fedbridge["outcome"]) == ([], 5, "answered")
