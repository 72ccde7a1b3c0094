"""Run one benchmark, with a row for the model and for each model that it is compared with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fedbridge.defaults import DEFAULT_ENCODER, ClosedBenchmarkName
from fedbridge.errors import InputError
from fedbridge.evaluation.config import EvaluationOptions
from fedbridge.evaluation.context import EvaluationContext
from fedbridge.evaluation.datasets.catalog import DatasetCatalog, RecordSet, SeenData
from fedbridge.evaluation.datasets.closed_benchmarks import BENCHMARK_TITLES
from fedbridge.evaluation.metrics.judge_client import require_judges
from fedbridge.evaluation.metrics.summaries import Scores, summarize_accuracy, summarize_difference, summarize_mean
from fedbridge.evaluation.models.candidates import CandidateModel
from fedbridge.evaluation.models.checkpoints import read_exported_retriever, read_peft_adapter
from fedbridge.evaluation.models.model_cache import ModelCache
from fedbridge.evaluation.models.rag import RagModel
from fedbridge.evaluation.reporting.report import Cell, ChoiceLikelihoods, Column, Table, format_table_name
from fedbridge.evaluation.tasks import closed_questions, consultations
from fedbridge.evaluation.tasks.mt_bench import MtBenchTask
from fedbridge.evaluation.training_runs import CohortSpec
from fedbridge.federation.presets import DEFAULT_PRESET
from fedbridge.models.hub import DEFAULT_SOURCE
from fedbridge.simulation.partition import Hospital


def run_closed_benchmark(
    context: EvaluationContext, name: ClosedBenchmarkName
) -> tuple[Table, list[ChoiceLikelihoods]]:
    """Return the accuracy table of the benchmark `name`, and the first row's likelihoods."""
    options = context.options
    seen = _load_seen_data(context.datasets, options, with_abstracts=name == "pubmedqa")
    questions = context.datasets.sample_closed_questions(name, options.limit, seen)
    if options.retrieval:
        questions = closed_questions.remove_contexts(questions)
    models = _create_row_models(context, seen)
    choices = {row: closed_questions.predict_choices(model, name, questions) for row, model in models.items()}
    first_choices = next(iter(choices.values()))
    if not any(choice.likelihoods for choice in first_choices):
        raise InputError("every question exceeds the model's context length; name a model with a longer context")
    scores = {row: [closed_questions.score_choices(row_choices)] for row, row_choices in choices.items()}
    column = closed_questions.build_accuracy_column("Accuracy, in percent", questions)
    return _build_table(name, BENCHMARK_TITLES[name], [column], scores, summarize_accuracy), first_choices


def run_consultations(context: EvaluationContext) -> list[Table]:
    """Return a table of the judges' scores, if there are judges, and one of the five metrics for each scorer."""
    options, judges = context.options, context.judges
    seen = _load_seen_data(context.datasets, options)
    questions = context.datasets.sample_consultations(options.limit, seen)
    answers_by_row = {
        row: consultations.generate_answers(model, questions, context.scale.max_tokens)
        for row, model in _create_row_models(context, seen).items()
    }
    tables = []
    if judges:
        scores = consultations.score_with_judges(judges, questions, answers_by_row, options.seed)
        columns = consultations.build_judge_columns(judges)
        tables.append(_build_table("consultations", "Consultations, out of 100", columns, scores))
    for number, scorer in enumerate(consultations.create_scorers(judges, context.models), start=1):
        scores = {
            row: consultations.compute_metrics(scorer, context.results, questions, answers, row)
            for row, answers in answers_by_row.items()
        }
        columns = consultations.build_metric_columns(scorer)
        table = _build_table(format_table_name("measures", number), "The five measures", columns, scores)
        table.notes = [scorer.note, consultations.ABSTENTION_NOTE]
        tables.append(table)
    return tables


def run_mt_bench(context: EvaluationContext) -> Table:
    """Return each model's MT-Bench rating, and the first model's win rate against each of the others."""
    options, judges = context.options, context.judges
    if options.retrieval:
        raise InputError("MT-Bench isn't medical, and is answered without retrieval; leave out --knowledge")
    require_judges(judges)
    dataset = context.datasets.sample_mt_bench(options.limit, _load_seen_data(context.datasets, options))
    task = MtBenchTask(dataset, context.scale.max_tokens)
    replies = {row: task.generate_replies(model) for row, model in _create_candidates(context.models, options).items()}
    scores = {row: [task.score_replies(judge, replies[row]) for judge in judges] for row in replies}
    columns = [Column(name="Rating, from 1 to 10", scorer=judge.model, digits=2) for judge in judges]
    table = _build_table("mt-bench", "MT-Bench", columns, scores)
    first_row, *other_rows = replies
    for row in other_rows:
        win_rates = [task.compare_replies(judge, replies[first_row], replies[row]) for judge in judges]
        table.rows[f"The first row's wins against {row}, in percent"] = list(map(summarize_mean, win_rates))
    table.notes = [task.note]
    return table


def _build_table(
    name: str,
    title: str,
    columns: list[Column],
    scores_by_row: Mapping[str, Sequence[Scores]],
    summarize: Callable[[Scores], Cell] = summarize_mean,
) -> Table:
    """Summarize each row, and add the first row's paired difference from each of the others."""
    first_row, *other_rows = scores_by_row
    rows = {row: list(map(summarize, scores)) for row, scores in scores_by_row.items()}
    for row in other_rows:
        pairs = zip(scores_by_row[first_row], scores_by_row[row], strict=True)
        rows[f"The first row over {row}"] = [summarize_difference([scores], [baseline]) for scores, baseline in pairs]
    return Table(name=name, title=title, columns=columns, rows=rows)


def _load_seen_data(datasets: DatasetCatalog, options: EvaluationOptions, *, with_abstracts: bool = False) -> SeenData:
    seen: dict[str, RecordSet[Any]] = {}
    if "cases" in options.data:
        seen["cases"] = datasets.load_cases("cases")
    if options.retrieval:
        seen["knowledge"] = datasets.load_knowledge(with_abstracts=with_abstracts)
    return seen


def _create_candidates(models: ModelCache, options: EvaluationOptions) -> dict[str, CandidateModel]:
    """Return each row's model by label. Only the first has the adapter."""
    label, adapter = str(models.get_checkpoint(options.model)), None
    if options.adapter:
        label += f" + {options.adapter.resolve().name}"
        adapter = read_peft_adapter(options.adapter)
    if options.retrieval:
        label += " + retrieval"
    candidates = {label: models.create_candidate(label, options.model, adapter)}
    for name in options.compare or ():
        label = str(models.get_checkpoint(name))
        if label in candidates:
            label += f" ({len(candidates) + 1})"
        candidates[label] = models.create_candidate(label, name)
    return candidates


def _create_row_models(context: EvaluationContext, seen: SeenData) -> Mapping[str, CandidateModel | RagModel]:
    """Return each row's model by label. Only the first retrieves."""
    options = context.options
    candidates = _create_candidates(context.models, options)
    if not options.retrieval:
        return candidates
    label, candidate = next(iter(candidates.items()))
    hospital = Hospital("hospital", None, 1, seen["cases"].records if "cases" in seen else [])
    preset = replace(DEFAULT_PRESET, encoder=options.encoder)
    spec = CohortSpec(preset, [hospital], seen["knowledge"], context.datasets.is_private("cases"))
    encoder = DEFAULT_SOURCE.pin_model(options.encoder or DEFAULT_ENCODER)
    retriever = {}
    if options.adapter:
        retriever = read_exported_retriever(options.adapter, DEFAULT_SOURCE.get_encoder_dimensions(encoder))
    return {**candidates, label: RagModel(candidate, context.training.get_retrieval_context(spec), retriever)}
