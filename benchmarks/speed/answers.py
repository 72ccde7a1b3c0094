"""Answers through the gateway. The peer gets each one's four best documents, and writes as many tokens as it showed."""

import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from statistics import mean

from openai import OpenAI

from speed.demo import Demo
from speed.table import Row
from speed.workload import Workload, run_in_subprocess

_ALONE, _CLIENTS, _TOGETHER = 12, 8, 32
_HOSPITAL = "general-1"


@dataclass(frozen=True)
class Answer:
    question: str
    model: str
    first_seconds: float
    seconds: float
    text: str
    retrieved: list[str]


@dataclass(frozen=True)
class Answered:
    alone: list[Answer]
    together: list[Answer]
    per_minute: float
    adapters: dict[str, Path]


def measure_answers(workload: Workload, demo: Demo) -> Answered:
    gateway, questions = demo.create_gateway_client(), list(zip(workload.questions, cycle(["global", _HOSPITAL])))
    for hospital in demo.directory["hospitals"]:  # Each loads its models, as the peer does before its clock starts.
        time_answer(gateway, questions.pop()[0], hospital["name"])
    alone = _drop_abstentions([time_answer(gateway, *questions.pop()) for _ in range(_ALONE)])
    with ThreadPoolExecutor(_CLIENTS) as clients:
        started = time.perf_counter()
        together = _drop_abstentions(
            list(clients.map(lambda question: time_answer(gateway, *question), questions[:_TOGETHER]))
        )
        rate = 60 * len(together) / (time.perf_counter() - started)

    release = demo.home / "network" / "hospitals" / _HOSPITAL / "releases" / demo.get_status()["release"]
    personal = release / "personal" if (release / "personal").exists() else release / "global"
    return Answered(alone, together, rate, {"global": release / "global", _HOSPITAL: personal})


def measure_rows(workload: Workload, ours: Answered) -> Iterator[Row]:
    documents = {document["id"]: document["text"] for document in workload.documents}
    first, whole, rate = run_in_subprocess(
        _measure_baseline, workload.model_directory, ours.adapters, documents, ours.alone, ours.together
    )
    yield Row("An answer's first checked sentence", mean(a.first_seconds for a in ours.alone), "s", first, 2.5)
    yield Row("The whole answer", mean(a.seconds for a in ours.alone), "s", whole, 2.5)
    yield Row("Eight askers, two adapters", ours.per_minute, "answers/min", rate, 4, more_is_better=True)


def time_answer(gateway: OpenAI, question: str, model: str = "auto") -> Answer:
    started, first, text = time.perf_counter(), 0.0, ""
    messages = [{"role": "user", "content": question}]
    for chunk in gateway.chat.completions.create(model=model, messages=messages, stream=True):
        text += "".join(choice.delta.content or "" for choice in chunk.choices)
        if not first and "[1]" in text:
            first = time.perf_counter() - started
    body = text.rpartition("\nSources")[0]
    return Answer(question, model, first, time.perf_counter() - started, body, chunk.fedbridge["retrieved"])


def _drop_abstentions(answers: list[Answer]) -> list[Answer]:
    """An abstention is fast, and would inflate the result."""
    return [answer for answer in answers if answer.first_seconds]


def _measure_baseline(
    model: Path, adapters: dict[str, Path], documents: dict[str, str], alone: list[Answer], together: list[Answer]
) -> tuple[float, float, float]:
    from baseline.answers import Answerer, Request

    answerer = Answerer(model, adapters)

    def count_tokens(text: str) -> int:
        return len(answerer.tokenizer.encode(re.sub(r" \[\d+]", "", text).strip()))

    def build_request(answer: Answer) -> Request:
        sources = [documents[name] for name in answer.retrieved[:4]]
        return Request(answer.question, sources, answer.model, count_tokens(answer.text))

    answerer.generate_batch([build_request(alone[0])])
    times = [answerer.generate_batch([build_request(answer)]) for answer in alone]
    firsts = [
        token_times[count_tokens(a.text.partition(" [1]")[0]) - 1] for a, token_times in zip(alone, times, strict=True)
    ]
    batches = [
        list(map(build_request, together[start : start + _CLIENTS])) for start in range(0, len(together), _CLIENTS)
    ]
    batched = 60 * len(together) / sum(answerer.generate_batch(batch)[-1] for batch in batches)
    whole = mean(token_times[-1] for token_times in times)
    return mean(firsts), whole, max(batched, 60 / whole)
