import json
import math
import re

import pytest

from fedbridge.evaluation.datasets.catalog import Consultation
from fedbridge.evaluation.models.rag import GeneratedAnswer
from fedbridge.evaluation.tasks.consultations import (
    build_metric_columns,
    compute_metrics,
    create_scorers,
    score_with_judges,
)

GOUT = Consultation("What helps gout?", "Rest eases an attack of gout. Beer makes gout worse.")
FIRST_SENTENCE = "Rest eases an attack of gout."


def score_with_position_bias(prompt):
    """Score each answer, which is a number, as that number, and add 10 to the first."""
    scores = [int(number) for number in re.findall(r"<answer-\d>\n(\d+)", prompt)]
    scores[0] += 10
    return f"Scores: [[{', '.join(map(str, scores))}]]"


def compute_rounded_metrics(context, *answers):
    (scorer,) = create_scorers(context.judges, context.models)
    metrics = compute_metrics(scorer, context.results, [GOUT] * len(answers), answers, "row")
    return {
        column.name: [None if math.isnan(score) else round(score, 2) for score in scores]
        for column, scores in zip(build_metric_columns(scorer), metrics, strict=True)
    }


def test_judging_both_orders_cancels_position_bias(create_context, start_judge):
    biased, unbiased = start_judge("biased"), start_judge("unbiased")
    biased.reply = score_with_position_bias
    answers = {"weak": [GeneratedAnswer(text="20")], "strong": [GeneratedAnswer(text="60")]}

    scores = score_with_judges(create_context(biased, unbiased).judges, [GOUT], answers, seed=0)

    assert {row: [float(column[0]) for column in columns] for row, columns in scores.items()} == {
        "weak": [25, 70, 47.5],
        "strong": [65, 70, 67.5],
    }


def test_a_prompt_holds_at_most_four_answers(create_context, judge):
    judge.reply = score_with_position_bias
    answers = {row: [GeneratedAnswer(text=f"{row}0")] for row in "123456"}

    scores = score_with_judges(create_context(judge).judges, [GOUT], answers, seed=0)

    assert [len(re.findall(r"<answer-\d>", prompt)) for prompt in judge.prompts] == [3] * 4
    assert [scores[row][0][0] // 10 for row in "123456"] == [1, 2, 3, 4, 5, 6]


def test_local_scorer_distinguishes_entailment_contradiction_and_abstention(create_context):
    metrics = compute_rounded_metrics(
        create_context(),
        GeneratedAnswer(text=GOUT.reference, contexts=[GOUT.reference]),
        GeneratedAnswer(
            text="An attack of gout is eased by rest. Beer never makes gout worse.", contexts=[FIRST_SENTENCE]
        ),
        GeneratedAnswer(text="I can't answer that.", contexts=[], abstained=True),
    )

    assert metrics["Context recall"] == [1, 0.5, 0]
    assert metrics["Factual correctness"] == [1, 0.5, 0]
    assert metrics["Faithfulness"] == [1, 0.5, None]
    assert metrics["Answered"] == [1, 1, 0]
    identical, paraphrased, abstained = metrics["Semantic similarity"]
    assert identical == 1 and 1 > paraphrased > 0.5 and abstained == 0


def test_ragas_scores_with_the_judge_and_a_malformed_verdict_is_missing(create_context, judge):
    pytest.importorskip("ragas", reason="needs pip install 'fedbridge[ragas]'")

    def format_ragas_reply(prompt):
        if "Snakes" in prompt:
            return '{"claims": [], "statements": "none"}'
        verdicts = [
            {"statement": "s", "reason": "r", "verdict": index % 2, "attributed": int(index < 1)} for index in range(4)
        ]
        replies = {
            "ContextRecallOutput": {"classifications": verdicts},
            "NLIStatementOutput": {"statements": verdicts},
            "StatementGeneratorOutput": {"statements": ["s"]},
            "ClaimDecompositionOutput": {"claims": ["s"]},
            "AnswerRelevanceOutput": {"question": GOUT.question, "noncommittal": 0},
        }
        return next(f"```json\n{json.dumps(reply)}\n```" for schema, reply in replies.items() if schema in prompt)

    judge.reply = format_ragas_reply
    context = create_context(judge)

    metrics = compute_rounded_metrics(
        context,
        GeneratedAnswer(text=GOUT.reference, contexts=[FIRST_SENTENCE]),
        GeneratedAnswer(text="Snakes help.", contexts=[FIRST_SENTENCE]),
    )

    assert metrics["Context recall"] == [0.25, 0.25]
    assert metrics["Factual correctness"] == metrics["Faithfulness"] == [0.5, None]
    assert metrics["Answer relevancy"] == [1, None]
    assert metrics["Semantic similarity"][0] == 1
    assert build_metric_columns(*create_scorers(context.judges, context.models))[0].scorer == "ragas with arbiter"
