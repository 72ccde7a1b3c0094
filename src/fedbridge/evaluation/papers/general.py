"""Paper 1's Tables 1 and 4 and its figure 5: the methods on general instructions, at equal and at mixed ranks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fedbridge.evaluation.config import InstructionDatasetName
from fedbridge.evaluation.context import EvaluationContext
from fedbridge.evaluation.datasets.catalog import DatasetCatalog
from fedbridge.evaluation.datasets.closed_benchmarks import ClosedQuestion
from fedbridge.evaluation.metrics.judge_client import require_judges
from fedbridge.evaluation.metrics.summaries import Scores, summarize_accuracy, summarize_difference, summarize_mean
from fedbridge.evaluation.models.candidates import CandidateModel
from fedbridge.evaluation.papers import published
from fedbridge.evaluation.papers.missing_results import MissingResults, load_optional
from fedbridge.evaluation.reporting.report import Cell, Column, Table, format_table_name
from fedbridge.evaluation.scales import LLAMA, UNIFORM_RANK
from fedbridge.evaluation.tasks.closed_questions import SCORER_LABEL, predict_choices, score_choices
from fedbridge.evaluation.tasks.mt_bench import MtBenchTask
from fedbridge.evaluation.training_runs import CohortSpec
from fedbridge.federation.adapters import read_adapter
from fedbridge.simulation.simulate import Simulation, resolve_hospitals


class _Method(NamedTuple):
    strategy: str
    rank: int | None
    """Every hospital's rank, or None for the preset's mixed ranks."""


class _ColumnResult(NamedTuple):
    column: Column
    scores_by_row: dict[str, Scores] | None
    """For the base model and each method. None if a dataset or judge is unavailable."""
    paper_values: Sequence[float]
    """For each of `_PAPER_METHODS`."""


_MIXED_FF_LORA = "FF-LoRA, mixed ranks"
_PAPER_METHODS = {
    "Centralised": _Method("centralised", UNIFORM_RANK),
    "FedIT, equal ranks": _Method("fedit", UNIFORM_RANK),
    "FF-LoRA, equal ranks": _Method("ff-lora", UNIFORM_RANK),
    "FLoRA, mixed ranks": _Method("flora", None),
    _MIXED_FF_LORA: _Method("ff-lora", None),
}
_COMPARISONS = {
    "FF-LoRA over FedIT, equal ranks": ("FF-LoRA, equal ranks", "FedIT, equal ranks"),
    "FF-LoRA over FLoRA, mixed ranks": (_MIXED_FF_LORA, "FLoRA, mixed ranks"),
}
_DATASET_TITLES = {"dolly": "Dolly", "alpaca": "Alpaca", "wizard": "Wizard", "sharegpt": "ShareGPT"}
_MMLU_DATASETS: tuple[InstructionDatasetName, ...] = ("dolly", "alpaca", "wizard")
_MT_BENCH_DATASETS: tuple[InstructionDatasetName, ...] = ("wizard", "sharegpt")


def build_table_1(context: EvaluationContext) -> list[Table]:
    """Return a table for each base model: MMLU and MT-Bench after training on each instruction dataset."""
    models = context.scale.table_1_models
    return [_build_model_table(context, model, number) for number, model in enumerate(models, start=1)]


def build_table_4(context: EvaluationContext) -> list[Table]:
    """Return MMLU accuracy for each method and base model."""
    missing, dataset = MissingResults(), _choose_dataset(context.datasets)
    paper_models = {model: model if model in published.TABLE_4 else LLAMA for model in context.scale.table_4_models}
    results = [
        _ColumnResult(
            _build_mmlu_column(dataset, f": {context.models.get_checkpoint(model)}"),
            missing.try_compute(_score_methods_on_mmlu, context, model, dataset),
            published.TABLE_4[paper_model],
        )
        for model, paper_model in paper_models.items()
    ]
    paper_titles = ", ".join(published.MODEL_TITLES[model] for model in paper_models.values())
    table = Table(
        name="table-4",
        title="Paper 1, Table 4: the methods on each base model",
        columns=[result.column for result in results],
        rows=_build_rows(context, results),
        notes=[f"The paper's figures are for {paper_titles}, after Wizard.", *missing.notes],
    )
    return [table]


def build_figure_5(context: EvaluationContext) -> list[Table]:
    """Return MMLU accuracy for the global model and each hospital's personal model."""
    missing, dataset = MissingResults(), _choose_dataset(context.datasets)
    rows = missing.try_compute(_build_personal_rows, context, dataset) or {"Global": [Cell(), Cell()]}
    note = "The paper's figures are for Llama-7B after Wizard. It prints only its best and worst hospital's."
    table = Table(
        name="figure-5",
        title="Paper 1, figure 5: global and personal models on general questions",
        columns=[_build_mmlu_column(dataset), Column(name="Over global", scorer="paired")],
        rows=rows,
        notes=[note, *missing.notes],
    )
    return [table]


def _build_model_table(context: EvaluationContext, model: str, number: int) -> Table:
    missing, paper_model = MissingResults(), model if model in published.TABLE_1 else LLAMA
    paper_columns = zip(*published.TABLE_1[paper_model], strict=True)
    results = []
    for dataset in _MMLU_DATASETS:
        scores = missing.try_compute(_score_methods_on_mmlu, context, model, dataset)
        results.append(_ColumnResult(_build_mmlu_column(dataset), scores, next(paper_columns)))
    for dataset, paper_values in zip(_MT_BENCH_DATASETS, paper_columns, strict=True):
        scores_by_judge = missing.try_compute(_score_methods_on_mt_bench, context, model, dataset)
        for index, scorer in enumerate([judge.model for judge in context.judges] or ["no judge"]):
            column = Column(name=f"MT-Bench after {_DATASET_TITLES[dataset]}", scorer=scorer, digits=2)
            results.append(_ColumnResult(column, scores_by_judge[index] if scores_by_judge else None, paper_values))
    return Table(
        name=format_table_name("table-1", number),
        title=f"Paper 1, Table 1: general instructions, on {context.models.get_checkpoint(model)}",
        columns=[result.column for result in results],
        rows=_build_rows(context, results),
        notes=[f"The paper's figures are for {published.MODEL_TITLES[paper_model]}.", *missing.notes],
    )


def _build_rows(context: EvaluationContext, results: Sequence[_ColumnResult]) -> dict[str, list[Cell]]:
    model_rows = ("Base", *_get_methods(context))
    rows: dict[str, list[Cell]] = {row: [] for row in (*model_rows, *_COMPARISONS)}
    for column, scores, paper_values in results:
        paper = dict(zip(_PAPER_METHODS, paper_values, strict=True))
        summarize = summarize_accuracy if column.chance else summarize_mean
        for row in model_rows:
            cell = summarize(scores[row]) if scores else Cell()
            cell.paper = paper.get(row)
            rows[row].append(cell)
        for row, (method, baseline) in _COMPARISONS.items():
            cell = summarize_difference([scores[method]], [scores[baseline]]) if scores else Cell(signed=True)
            cell.paper = round(paper[method] - paper[baseline], 2)
            rows[row].append(cell)
    return rows


def _build_personal_rows(context: EvaluationContext, dataset: InstructionDatasetName) -> dict[str, list[Cell]]:
    preset = context.scale.paper_1_secondary
    questions, run = _sample_mmlu(context, dataset), _train_method(context, preset.model, dataset, _MIXED_FF_LORA)
    global_scores = _score_mmlu(context.models.create_candidate(_MIXED_FF_LORA, preset.model, run.adapter), questions)
    paper = dict(published.FIGURE_5)  # Each value is popped, so it is shown for the first hospital of its rank only.
    rows = {"Global": published.attach_values([summarize_accuracy(global_scores), Cell()], [paper["global"], None])}
    for (name, client), rank in zip(run.sites.items(), preset.ranks, strict=True):
        if adapter := read_adapter(client.release_cache.fetch_release(run.release).personal_path):
            scores = _score_mmlu(context.models.create_candidate(name, preset.model, adapter), questions)
            cells = [summarize_accuracy(scores), summarize_difference([scores], [global_scores])]
            paper_values = [paper.pop(f"rank {rank}", None), None]
            rows[f"Personal: {name}, rank {rank}"] = published.attach_values(cells, paper_values)
    return rows


def _get_methods(context: EvaluationContext) -> dict[str, _Method]:
    return _PAPER_METHODS | {strategy: _Method(strategy, UNIFORM_RANK) for strategy in context.options.strategies}


def _choose_dataset(datasets: DatasetCatalog) -> InstructionDatasetName:
    """Return the paper's dataset, Wizard, or if it is unavailable, the most similar one."""
    return "wizard" if load_optional(datasets.load_cases, "wizard") else "alpaca"


def _build_mmlu_column(dataset: InstructionDatasetName, suffix: str = "") -> Column:
    return Column(name=f"MMLU after {_DATASET_TITLES[dataset]}{suffix}", scorer=SCORER_LABEL, chance=25)


def _score_methods_on_mmlu(
    context: EvaluationContext, model: str, dataset: InstructionDatasetName
) -> dict[str, Scores]:
    questions = _sample_mmlu(context, dataset)
    candidates = _train_candidates(context, model, dataset)
    return {row: _score_mmlu(candidate, questions) for row, candidate in candidates.items()}


def _score_methods_on_mt_bench(
    context: EvaluationContext, model: str, dataset: InstructionDatasetName
) -> list[dict[str, Scores]]:
    """Return each judge's scores, by row."""
    seen = {str(dataset): context.datasets.load_cases(dataset)}
    require_judges(context.judges)
    task = MtBenchTask(context.datasets.sample_mt_bench(context.options.limit, seen), context.scale.max_tokens)
    candidates = _train_candidates(context, model, dataset)
    replies = {row: task.generate_replies(candidate) for row, candidate in candidates.items()}
    return [{row: task.score_replies(judge, replies[row]) for row in replies} for judge in context.judges]


def _sample_mmlu(context: EvaluationContext, dataset: InstructionDatasetName) -> list[ClosedQuestion]:
    seen = {str(dataset): context.datasets.load_cases(dataset)}
    return context.datasets.sample_closed_questions("mmlu", context.scale.mmlu_question_limit, seen)


def _score_mmlu(candidate: CandidateModel, questions: Sequence[ClosedQuestion]) -> Scores:
    return score_choices(predict_choices(candidate, "mmlu", questions))


def _train_candidates(
    context: EvaluationContext, model: str, dataset: InstructionDatasetName
) -> dict[str, CandidateModel]:
    adapters = {row: _train_method(context, model, dataset, row).adapter for row in _get_methods(context)}
    return {row: context.models.create_candidate(row, model, adapters.get(row)) for row in ("Base", *adapters)}


def _train_method(
    context: EvaluationContext, model: str | None, dataset: InstructionDatasetName, row: str
) -> Simulation:
    preset, method = context.scale.paper_1_secondary, _get_methods(context)[row]
    hospitals = resolve_hospitals(context.datasets.load_cases(dataset).records, None, replace(preset, sizes=(1,)))
    plan = preset.plan.model_copy(update={"strategy": method.strategy, "rank": method.rank, "evaluation_cases": 1})
    label = f"{row}, on {_DATASET_TITLES[dataset]}"
    return context.training.train_model(label, CohortSpec(preset, hospitals), model, plan)
