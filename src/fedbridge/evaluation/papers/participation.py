"""Paper 2's Tables I and II: centralised training against 2, 4 and 6 hospitals a round, with and without retrieval."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, median
from typing import Any, NamedTuple

from fedbridge.evaluation.context import EvaluationContext
from fedbridge.evaluation.datasets.catalog import Consultation, RecordSet
from fedbridge.evaluation.metrics.summaries import Scores, summarize_difference, summarize_mean, to_scores
from fedbridge.evaluation.models.rag import RagModel
from fedbridge.evaluation.papers import published
from fedbridge.evaluation.papers.missing_results import MissingResults, load_optional
from fedbridge.evaluation.reporting.report import Cell, Column, Table, format_table_name
from fedbridge.evaluation.result_cache import compute_cache_key
from fedbridge.evaluation.scales import EvaluationScale
from fedbridge.evaluation.tasks import consultations
from fedbridge.evaluation.training_runs import CohortSpec
from fedbridge.simulation.simulate import Simulation, resolve_hospitals

_LOSS_STATISTICS: dict[str, Callable[[list[float]], float]] = {
    "Maximum": max,
    "Minimum": min,
    "Mean": fmean,
    "Median": median,
}


class _Variant(NamedTuple):
    per_round: int | None
    """The number of hospitals sampled in each round, or None for centralised training."""
    retrieval: bool = False

    @property
    def label(self) -> str:
        training = f"{self.per_round} hospitals a round" if self.per_round else "Centralised"
        return f"{training} + retrieval" if self.retrieval else training


def build_table_i(context: EvaluationContext) -> list[Table]:
    """Return the statistics and curve of the training loss, for each number of hospitals a round."""
    missing, rows, curves = MissingResults(), {}, {}
    for per_round in _list_per_round_counts(context.scale):
        label, cells = _Variant(per_round).label, [Cell()] * len(_LOSS_STATISTICS)
        if run := missing.try_compute(_train_model, context, per_round):
            curves[label] = losses = run.training_losses
            cells = [Cell(value=statistic(losses), n=len(losses)) for statistic in _LOSS_STATISTICS.values()]
        rows[label] = published.attach_values(cells, published.TABLE_I[per_round])
    note = (
        "Over the rounds, of each round's mean. Centralised training has the examples of the largest draw. "
        "The paper's losses are Mistral-7B's on flashcards, so only their order can be compared."
    )
    table = Table(
        name="table-i",
        title="Paper 2, Table I: training loss",
        columns=[Column(name=name, scorer="training loss", digits=3) for name in _LOSS_STATISTICS],
        rows=rows,
        curves=curves,
        notes=[note, *missing.notes],
    )
    return [table]


def build_table_ii(context: EvaluationContext) -> list[Table]:
    """Return the five answer metrics with and without retrieval, in a table for each scorer."""
    missing, per_round_counts = MissingResults(), _list_per_round_counts(context.scale)
    questions = missing.try_compute(_sample_test_cases, context) or []
    variants = [_Variant(per_round, retrieval) for per_round in per_round_counts for retrieval in (False, True)]
    answers = {variant: missing.try_compute(_generate_answers, context, variant, questions) for variant in variants}
    test_set_note = "The paper names no test set; these are the hospitals' test cases."
    tables = []
    for number, scorer in enumerate(consultations.create_scorers(context.judges, context.models), start=1):
        columns = consultations.build_metric_columns(scorer)
        scores = {
            variant: consultations.compute_metrics(scorer, context.results, questions, variant_answers, variant.label)
            if variant_answers
            else [to_scores([])] * len(columns)
            for variant, variant_answers in answers.items()
        }
        table = Table(
            name=format_table_name("table-ii", number),
            title="Paper 2, Table II: answers to open questions",
            columns=columns,
            rows=_build_metric_rows(scores, per_round_counts),
            notes=[scorer.note, consultations.ABSTENTION_NOTE, test_set_note, *missing.notes],
        )
        tables.append(table)
    return tables


def _build_metric_rows(
    scores: Mapping[_Variant, Sequence[Scores]], per_round_counts: Sequence[int | None]
) -> dict[str, list[Cell]]:
    """Return a row for each variant, and then the paired differences behind the paper's two claims."""

    def compare_variants(variant: _Variant, baseline: _Variant) -> list[Cell]:
        pairs = zip(scores[variant], scores[baseline], strict=True)
        return [summarize_difference([left], [right]) for left, right in pairs]

    rows = {}
    for variant, columns in scores.items():
        paper_values = [*published.TABLE_II[variant.per_round][variant.retrieval], None]
        rows[variant.label] = published.attach_values(list(map(summarize_mean, columns)), paper_values)
    for per_round in per_round_counts:
        baseline = _Variant(per_round)
        rows[f"Retrieval's gain: {baseline.label.lower()}"] = compare_variants(_Variant(per_round, True), baseline)
    for retrieval in (False, True):
        federated = _Variant(per_round_counts[-1], retrieval)
        rows[f"{federated.label}, over centralised"] = compare_variants(federated, _Variant(None, retrieval))
    return rows


def _list_per_round_counts(scale: EvaluationScale) -> list[int | None]:
    return [per_round for per_round in published.TABLE_I if (per_round or 0) <= len(scale.paper_2.ranks)]


def _build_cohort_spec(context: EvaluationContext) -> CohortSpec:
    datasets, preset = context.datasets, context.scale.paper_2
    hospitals = resolve_hospitals(datasets.load_cases("flashcards").records, None, preset)
    return CohortSpec(preset, hospitals, load_optional(datasets.load_all_knowledge), datasets.is_private("flashcards"))


def _train_model(context: EvaluationContext, per_round: int | None) -> Simulation:
    """Train on questions and answers only, without the grounded tasks, as in the paper."""
    preset = context.scale.paper_2
    overrides = {
        "strategy": "fedit" if per_round else "centralised",
        "per_round": per_round or _list_per_round_counts(context.scale)[-1],
        "evaluation_cases": 1,
    }
    plan = preset.plan.model_copy(update=overrides)
    return context.training.train_model(_Variant(per_round).label, _build_cohort_spec(context), preset.model, plan)


def _generate_answers(
    context: EvaluationContext, variant: _Variant, questions: Sequence[Consultation]
) -> consultations.Answers:
    adapter = _train_model(context, variant.per_round).adapter
    candidate = context.models.create_candidate(variant.label, context.scale.paper_2.model, adapter)
    if not variant.retrieval:
        return consultations.generate_answers(candidate, questions, context.scale.max_tokens)
    context.datasets.load_all_knowledge()  # Without documents this raises, which leaves the row empty.
    corpora = context.training.get_retrieval_context(_build_cohort_spec(context))
    # The hospital's cases contain the test questions, and the paper retrieves only documents.
    model = RagModel(candidate, corpora, retriever={}, use_cases=False)
    return consultations.generate_answers(model, questions, context.scale.max_tokens)


def _sample_test_cases(context: EvaluationContext) -> list[Consultation]:
    spec = _build_cohort_spec(context)
    hospital_data = context.training.get_cohort(spec).hospital_data
    test_examples = [example for data in hospital_data.values() for example in data.cases.list_examples("test", -1)]
    training_cases = [
        case
        for hospital in spec.hospitals
        for case in hospital_data[hospital.name].select_training_cases(hospital.cases)
    ]
    seen: dict[str, RecordSet[Any]] = {
        "flashcards": RecordSet(training_cases, compute_cache_key(spec.cache_key, context.options.seed))
    }
    if spec.knowledge:
        seen["knowledge"] = spec.knowledge
    by_id = {str(index): Consultation(example.prompt, example.answer) for index, example in enumerate(test_examples)}
    texts = {question_id: consultation.question for question_id, consultation in by_id.items()}
    sampled_ids = context.datasets.sample_question_ids("the test cases", texts, context.scale.open_question_limit, seen)
    return [by_id[question_id] for question_id in sampled_ids]
