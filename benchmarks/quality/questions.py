"""The seeded questions of each row. The chatty and non-medical ones are model-written."""

import json
import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, Any]

SPECIALTIES = ("neurology", "endocrinology", "oncology", "musculoskeletal", "cardiology")
CHATTER = [
    "Hi there, sorry to bother you. My neighbour brought this up over the fence and it is on my mind. {} Thanks!",
    "Good evening doctor. We just got back from a camping trip and I finally have a minute to write. {} Much obliged.",
    "hey so my aunt was on about this at lunch and now i'm curious, {} cheers",
    "{} I'm asking for my brother, who hates computers and lives two hours from the nearest library.",
    "Hello! I'm a retired bus driver from Leeds and not good with technical language. {} Please keep it simple.",
    "I couldn't sleep last night after watching a documentary. Quick question: {} My wife says I fret too much.",
    "Dear team, I hope you are all well. Our book club is reading a memoir this month. {} Kind regards, Priyanka",
    "OK this may be a daft one, but the leaflet went in the recycling by mistake. {} Any pointers welcome :)",
]
NON_MEDICAL = """Who won the football league last year?|What is the capital of Australia?|How do I bake sourdough bread?
Write me a poem about autumn.|What is the best way to learn Python?|How do I treat rust on a bicycle chain?
What causes inflation?|Is my laptop infected with a virus?|Which planets have rings?|How do I prevent my pipes freezing?
What are the symptoms of a failing alternator?|Can you recommend a film for tonight?|How tall is Mount Everest?
What is the outlook for the housing market?|Who wrote Middlemarch?|How do I change a flat tyre?|What is a black hole?
Is a house inherited tax free?|How often should I water tomatoes?|What time is it in Tokyo?|Tell me a joke.
How does a heat pump work?|What is the speed of light?|How do I train a puppy?
What are the stages of the Tour de France?"""


@dataclass(frozen=True)
class Questions:
    vignettes: list[Row]
    covered: list[Row]
    absent: list[Row]
    non_medical: list[Row]
    specialised: list[Row]
    unspecialised: list[Row]
    training: list[Row]
    """The consultations that no row asks."""


def read_jsonl(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines() if line.strip()]


def sample_questions(data: Path, count: int, seed: int) -> Questions:
    cases, rng = read_jsonl(data / "medquad/consultations.jsonl"), random.Random(seed)

    def sample_rows(rows: list[Row]) -> list[Row]:
        return rng.sample(rows, min(count, len(rows)))

    rows = [
        sample_rows([case for case in cases if case["knowledge_covers"] == "question"]),
        sample_rows([case for case in cases if case["knowledge_covers"] == "none"]),
        sample_rows([{"question": question} for question in re.split(r"[|\n]", NON_MEDICAL)]),
        sample_rows([case for case in cases if case["specialty"] in SPECIALTIES]),
        sample_rows([case for case in cases if case["specialty"] not in SPECIALTIES]),
    ]
    selected = {row["question"] for sampled in rows for row in sampled}
    vignettes = sample_rows(read_jsonl(data / "retrieval/symptoms.jsonl"))
    return Questions(vignettes, *rows, training=[case for case in cases if case["question"] not in selected])


def add_typo(row: Row) -> Row:
    """One letter of the subject's longest word is dropped, doubled, swapped with the next or mistyped."""
    rng = random.Random(row["question"])
    word = max(re.findall("[A-Za-z]+", row["topic"]), key=len)
    at = rng.randrange(1, max(2, len(word) - 1))
    head, tail = word[:at], word[at:]
    slip = rng.choice([tail[1:], tail[:1] + tail, tail[1:2] + tail[:1] + tail[2:], rng.choice("aenrs") + tail[1:]])
    return row | {"question": re.sub(word, head + slip, row["question"], count=1, flags=re.IGNORECASE)}


def add_chatter(row: Row) -> Row:
    return row | {"question": random.Random(row["question"]).choice(CHATTER).format(row["question"])}
