"""Search with and without the federated retriever, after ten hospitals train it on MedQuAD.

    python benchmarks/retriever.py --data DIRECTORY --home SCRATCH

A test question's relevant documents are those on its topic. Questions whose topic has none are left out.
"""

import argparse
import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from methods import format_difference

from fedbridge import Plan, Recipe, simulate
from fedbridge.answering.conditions import search_conditions
from fedbridge.federation import adapters


def read_jsonl(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def get_top_five(passages) -> set[str]:
    return set(list(dict.fromkeys(passage.document_id for passage in passages))[:5])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--home", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--model")
    options = parser.parse_args()
    cases, knowledge = options.data / "medquad/consultations.jsonl", options.data / "medquad/knowledge.jsonl"
    plan = Plan(rounds=options.rounds, examples_each=16, evaluation_cases=1, recipe=Recipe(batch_size=4))
    run = simulate(
        cases, plan, model=options.model, knowledge=knowledge, gated=False, deidentified=False, home=options.home
    )

    on_topic = defaultdict(set)
    for document in read_jsonl(knowledge):
        on_topic[document["topic"].lower()].add(document["id"])
    relevant = {case["question"].strip(): on_topic[case["topic"].lower()] for case in read_jsonl(cases)}
    tested = (example.prompt for site in run.sites.values() for example in site.cases.list_examples("test", 10**6))
    questions = [question for question in tested if relevant[question]]
    vignettes = read_jsonl(options.data / "retrieval/symptoms.jsonl")
    plain = next(iter(run.sites.values())).indexes.context
    vectors = dict(zip(questions, plain.encoder.embed_texts(questions), strict=True))

    def score_dense(context, question):
        results = context.knowledge.search_dense(context.apply_retriever(adapters.SUBJECT_LAYER, vectors[question]), 40)
        return len(get_top_five(results) & relevant[question]) / len(relevant[question])

    def score_hybrid(context, question):
        results = context.knowledge.search_hybrid(
            question, context.apply_retriever(adapters.SUBJECT_LAYER, vectors[question]), 40
        )
        return len(get_top_five(results) & relevant[question]) / len(relevant[question])

    def score_conditions(context, vignette):
        results = search_conditions(
            context.vocabulary.correct_text(vignette["question"])[0], "", context, with_cases=False
        )
        return float(bool(get_top_five(results.knowledge) & set(vignette["relevant"])))

    tuned = replace(plain, retriever=adapters.split_adapter(run.adapter)[1])
    print("| Recall@5 | Of | Without | With | Difference |\n|---|---|---|---|---|")
    for name, score, queries in (
        ("Test questions, dense", score_dense, questions),
        ("Test questions, hybrid", score_hybrid, questions),
        ("Symptom vignettes", score_conditions, vignettes),
    ):
        before, after = (np.array([score(context, one) for one in queries]) for context in (plain, tuned))
        difference = format_difference(after, before)
        print(f"| {name} | {len(queries)} | {before.mean():.3f} | {after.mean():.3f} | {difference} |")


if __name__ == "__main__":
    main()
