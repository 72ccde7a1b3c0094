"""Score closed questions by likelihood: a model's answer is its most likely choice."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from fedbridge.evaluation.datasets.closed_benchmarks import BENCHMARK_TITLES, ClosedQuestion
from fedbridge.evaluation.metrics.summaries import Scores, to_scores
from fedbridge.evaluation.models.candidates import CandidateModel
from fedbridge.evaluation.models.rag import RagModel
from fedbridge.evaluation.reporting.report import ChoiceLikelihoods, Column

SCORER_LABEL = "likelihood"


def predict_choices(
    model: CandidateModel | RagModel, benchmark_name: str, questions: Sequence[ClosedQuestion]
) -> list[ChoiceLikelihoods]:
    """Return the likelihoods of each question's choices. For a `RagModel`, retrieval replaces its context."""
    title = BENCHMARK_TITLES[benchmark_name]
    if isinstance(model, RagModel):
        retrieved = model.retrieve_statements([question.text for question in questions], title)
        questions = [
            replace(question, context=tuple(statement.text for statement in statements))
            for question, statements in zip(questions, retrieved, strict=True)
        ]
        model = model.candidate
    return [
        ChoiceLikelihoods(id=question.id, answer=question.answer_index, likelihoods=likelihoods)
        for question, likelihoods in zip(questions, model.compute_log_likelihoods(questions, title), strict=True)
    ]


def score_choices(choices: Sequence[ChoiceLikelihoods]) -> Scores:
    """Return 100 for each correct answer and 0 for each incorrect one. A tie goes to the earlier choice."""
    return to_scores(
        100 * (choice.likelihoods.index(max(choice.likelihoods)) == choice.answer) if choice.likelihoods else None
        for choice in choices
    )


def remove_contexts(questions: Sequence[ClosedQuestion]) -> list[ClosedQuestion]:
    """Return `questions` without the context that they come with, such as PubMedQA's abstracts."""
    return [replace(question, context=()) for question in questions]


def build_accuracy_column(name: str, *benchmarks: Sequence[ClosedQuestion]) -> Column:
    """Return the column `name`, whose chance level is the mean of those of the non-empty `benchmarks`."""
    chances = [fmean(100 / len(question.choices) for question in questions) for questions in benchmarks if questions]
    return Column(name=name, scorer=SCORER_LABEL, chance=fmean(chances) if chances else None)
