import asyncio
from collections import Counter

import openai
from support.demo_process import wait_until
from support.services import HOSPITALS, find_process, find_service_process, run_extra_service, start_run, stop_run
from support.traffic import QUESTION

from fedbridge.protocol.access import get_access_path


async def send_concurrent_questions(urls, key, client_count):
    async def send_question(client):
        try:
            reply = await client.chat.completions.create(model="auto", messages=[{"role": "user", "content": QUESTION}])
        except openai.RateLimitError:
            return "refused"
        return "answered" if reply.fedbridge["citations"] else "empty"

    clients = [openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0) for url in urls]
    return Counter(await asyncio.gather(*(send_question(clients[n % len(clients)]) for n in range(client_count))))


def test_each_concurrent_question_on_two_gateways_is_answered_or_refused_while_hospitals_train(demo, size, tmp_path):
    with run_extra_service(
        "gateway", tmp_path, tmp_path / "log", server_access=str(get_access_path(demo.server, "gateway"))
    ) as (
        url,
        replica,
    ):
        serving = [replica, *(find_service_process(demo, name) for name in ("gateway", "server", *HOSPITALS))]
        start_run(demo, rounds=1_000)
        wait_until(lambda: find_process(demo, "training.worker"))
        gateway, megabytes = demo.directory["gateway"], []
        for _ in range(4):
            outcomes = asyncio.run(send_concurrent_questions([gateway["url"], url], gateway["api_key"], size.clients))
            megabytes.append(sum(process.memory_info().rss for process in serving) >> 20)
            print(outcomes, megabytes[-1], "MB")
            assert outcomes["answered"] >= 32 and outcomes["answered"] + outcomes["refused"] == size.clients
        stop_run(demo)

    assert not size.checks_memory or megabytes[-1] < 1.1 * megabytes[1]
