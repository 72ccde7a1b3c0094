"""Paper 1's Table 2, the ablations that it lacks, and the breakdown of FedBridge's gain."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fedbridge.defaults import ClosedBenchmarkName
from fedbridge.evaluation.context import EvaluationContext
from fedbridge.evaluation.datasets.catalog import RecordSet
from fedbridge.evaluation.datasets.closed_benchmarks import BENCHMARK_TITLES, ClosedQuestion, get_abstract_id
from fedbridge.evaluation.metrics.judge_client import require_judges
from fedbridge.evaluation.metrics.summaries import (
    Scores,
    summarize_accuracy,
    summarize_difference,
    summarize_mean,
    to_scores,
)
from fedbridge.evaluation.models.candidates import CandidateModel
from fedbridge.evaluation.models.rag import ContextStatement, RagModel
from fedbridge.evaluation.papers import published
from fedbridge.evaluation.papers.missing_results import MissingResults, load_optional
from fedbridge.evaluation.reporting.report import Cell, Column, Table
from fedbridge.evaluation.scales import UNIFORM_RANK
from fedbridge.evaluation.tasks import consultations
from fedbridge.evaluation.tasks.closed_questions import (
    build_accuracy_column,
    predict_choices,
    remove_contexts,
    score_choices,
)
from fedbridge.evaluation.training_runs import CohortSpec
from fedbridge.federation.adapters import Adapter, split_adapter
from fedbridge.simulation.simulate import resolve_hospitals


@dataclass(frozen=True)
class _RowSpec:
    strategy: str | None = None
    """None for an untrained model."""
    retrieval: bool = False
    mining: bool = True
    cases: bool = True
    trained_retriever: bool = True
    model: str | None = None
    """A third-party model, instead of the base model."""


_BENCHMARK_NAMES: tuple[ClosedBenchmarkName, ...] = ("medqa", "medmcqa", "pubmedqa")
_BASE, _FF_LORA, _FEDBRIDGE = "Base", "FF-LoRA", "FedBridge"
_PAPER_ROWS = {
    "Centralised + retrieval": _RowSpec("centralised", retrieval=True),
    "FLoRA": _RowSpec("flora"),
    _FF_LORA: _RowSpec("ff-lora"),
    _FEDBRIDGE: _RowSpec("ff-lora", retrieval=True),
}
_ABLATION_ROWS = {
    "Base + retrieval": _RowSpec(retrieval=True, mining=False),
    "FedIT": _RowSpec("fedit"),
    "FedIT + retrieval": _RowSpec("fedit", retrieval=True, mining=False),
    "FedBridge without mining": _RowSpec("ff-lora", retrieval=True, mining=False),
    "FedBridge without cases": _RowSpec("ff-lora", retrieval=True, cases=False),
    "FedBridge without the federated retriever": _RowSpec("ff-lora", retrieval=True, trained_retriever=False),
}
# Each gain's row and baseline.
_GAINS = {
    "FedBridge over its base model": (_FEDBRIDGE, _BASE),
    "of which tuning: FF-LoRA over base": (_FF_LORA, _BASE),
    "of which retrieval: FedBridge over FF-LoRA": (_FEDBRIDGE, _FF_LORA),
    "Retrieval on the base model": ("Base + retrieval", _BASE),
    "Retrieval on FedIT": ("FedIT + retrieval", "FedIT"),
    "FedBridge over base + retrieval": (_FEDBRIDGE, "Base + retrieval"),
    "FedBridge over FedIT + retrieval": (_FEDBRIDGE, "FedIT + retrieval"),
    "Mining": (_FEDBRIDGE, "FedBridge without mining"),
    "Cases": (_FEDBRIDGE, "FedBridge without cases"),
    "The federated retriever": (_FEDBRIDGE, "FedBridge without the federated retriever"),
}


def build_table_2(context: EvaluationContext) -> list[Table]:
    """Return the medical benchmarks' scores for the paper's rows, the compared models and any extra strategies."""
    specs = {_BASE: _RowSpec()} | {model: _RowSpec(model=model) for model in context.scale.compared_models}
    specs |= _PAPER_ROWS | {strategy: _RowSpec(strategy) for strategy in context.options.strategies}
    note = "The paper's base model is Llama-7B. It calls the centralised row PEFT&RAG."
    experiment = _MedicalExperiment(context, specs)
    return [experiment.build_score_table("table-2", "Paper 1, Table 2: medical questions", list(specs), note)]


def build_ablations(context: EvaluationContext) -> list[Table]:
    """Return three tables: the ablations' scores, the paired gains, and what retrieval found."""
    experiment = _MedicalExperiment(context, {_BASE: _RowSpec()} | _PAPER_ROWS | _ABLATION_ROWS)
    note = "Base and FedIT search the same documents and cases, without mining or the tuned retriever."
    return [
        experiment.build_score_table("ablations", "The rows that paper 1 lacks", list(_ABLATION_ROWS), note),
        experiment.build_gain_table(),
        experiment.build_retrieval_table(),
    ]


class _MedicalExperiment:
    """Scores rows on one sample of questions. A row is trained and scored when a table first needs it."""

    def __init__(self, context: EvaluationContext, specs: Mapping[str, _RowSpec]) -> None:
        self._context, self._specs, self._preset = context, specs, context.scale.paper_1
        self._missing = MissingResults()
        self._scores: dict[str, list[Scores]] = {}
        datasets, limit = context.datasets, context.scale.closed_question_limit
        seen: dict[str, RecordSet[Any] | None] = {
            "cases": load_optional(datasets.load_cases, "cases"),
            "knowledge": load_optional(datasets.load_all_knowledge),
        }
        self._seen = {name: record_set for name, record_set in seen.items() if record_set}
        self._questions = {
            name: self._missing.try_compute(datasets.sample_closed_questions, name, limit, self._seen) or []
            for name in _BENCHMARK_NAMES
        }

    def build_score_table(self, name: str, title: str, rows: Sequence[str], note: str) -> Table:
        """Return the accuracy of each of `rows` on each benchmark and on average, and its consultation scores."""
        scores = {row: self._get_scores(row) for row in rows}
        judge_cells = self._missing.try_compute(self._score_consultations, rows) or {}
        judge_columns = consultations.build_judge_columns(self._context.judges)
        cells_by_row = {}
        for row in rows:
            cells = [*map(summarize_accuracy, scores[row]), summarize_accuracy(*scores[row])]
            cells += judge_cells.get(row, [Cell()] * len(judge_columns))
            # The paper reports only the judges' mean, which is the last column.
            *paper_accuracies, paper_judge_mean = published.TABLE_2.get(row, [None] * 5)
            paper_values = [*paper_accuracies, *[None] * (len(judge_columns) - 1), paper_judge_mean]
            cells_by_row[row] = published.attach_values(cells, paper_values)
        notes = [note, "Accuracy in percent. PubMedQA's questions come without their abstracts."]
        notes += self._describe_majority_baseline() + self._missing.notes
        columns = self._build_accuracy_columns() + judge_columns
        return Table(name=name, title=title, columns=columns, rows=cells_by_row, notes=notes)

    def build_gain_table(self) -> Table:
        """Return the paired difference in accuracy for each of `_GAINS`."""
        return Table(
            name="gain",
            title="FedBridge's gain, and its parts",
            columns=[column.model_copy(update={"chance": None}) for column in self._build_accuracy_columns()],
            rows={name: self._summarize_gain(row, baseline_row) for name, (row, baseline_row) in _GAINS.items()},
            notes=["Points of accuracy. The second and third rows add up to the first."],
        )

    def build_retrieval_table(self) -> Table:
        """Return what FedBridge retrieved, and its accuracy with perfect retrieval of PubMedQA's abstracts."""
        rows: defaultdict[str, list[Cell]] = defaultdict(lambda: [Cell()] * len(_BENCHMARK_NAMES))
        model = self._missing.try_compute(self._create_model, _FEDBRIDGE)
        if isinstance(model, RagModel):
            for index, name in enumerate(_BENCHMARK_NAMES):
                for row, scores in self._iter_retrieval_scores(model, name):
                    rows[row][index] = summarize_accuracy(scores)
        columns = [Column(name=BENCHMARK_TITLES[name], scorer="percent of questions") for name in _BENCHMARK_NAMES]
        return Table(name="retrieval", title="What retrieval found", columns=columns, rows=rows)

    def _summarize_gain(self, row: str, baseline_row: str) -> list[Cell]:
        scores, baseline = self._get_scores(row), self._get_scores(baseline_row)
        cells = [summarize_difference([left], [right]) for left, right in zip(scores, baseline, strict=True)]
        cells.append(summarize_difference(scores, baseline))
        paper_pairs = zip(published.TABLE_2.get(row, ())[:4], published.TABLE_2.get(baseline_row, ()), strict=False)
        return published.attach_values(cells, [round(left - right, 1) for left, right in paper_pairs])

    def _iter_retrieval_scores(self, model: RagModel, name: ClosedBenchmarkName) -> Iterator[tuple[str, Scores]]:
        questions = self._questions[name]
        retrieved = model.retrieve_statements([question.text for question in questions], BENCHMARK_TITLES[name])

        def score_hits(is_hit: Callable[[ClosedQuestion, ContextStatement], bool]) -> Scores:
            return to_scores(
                100 * any(is_hit(question, statement) for statement in statements)
                for question, statements in zip(questions, retrieved, strict=True)
            )

        yield "FedBridge was shown part of a document", score_hits(lambda _, statement: not statement.is_case)
        yield "FedBridge was shown part of a case", score_hits(lambda _, statement: statement.is_case)
        if name == "pubmedqa":
            abstract_hits = score_hits(lambda question, statement: statement.document_id == get_abstract_id(question))
            yield "FedBridge was shown part of the right abstract", abstract_hits
            oracle_choices = predict_choices(model.candidate, name, questions)
            yield "Its accuracy when it is handed that whole abstract", score_choices(oracle_choices)

    def _build_accuracy_columns(self) -> list[Column]:
        columns = [build_accuracy_column(BENCHMARK_TITLES[name], self._questions[name]) for name in _BENCHMARK_NAMES]
        return [*columns, build_accuracy_column("Average", *self._questions.values())]

    def _describe_majority_baseline(self) -> list[str]:
        accuracies = []
        for name, questions in self._questions.items():
            if counts := Counter(question.answer_index for question in questions):
                accuracies.append(f"{100 * max(counts.values()) / counts.total():.1f} on {BENCHMARK_TITLES[name]}")
        return [f"Always giving the commonest answer would score {', '.join(accuracies)}."] if accuracies else []

    def _get_scores(self, row: str) -> list[Scores]:
        """Return the scores of `row` on each benchmark. They are empty if its training data is unavailable."""
        if row not in self._scores:
            model = self._missing.try_compute(self._create_model, row) if any(self._questions.values()) else None
            self._scores[row] = [
                score_choices(predict_choices(model, name, remove_contexts(questions)) if model else [])
                for name, questions in self._questions.items()
            ]
        return self._scores[row]

    def _score_consultations(self, rows: Sequence[str]) -> dict[str, list[Cell]]:
        context = self._context
        require_judges(context.judges)
        questions = context.datasets.sample_consultations(context.scale.open_question_limit, self._seen)
        answers = {
            row: consultations.generate_answers(model, questions, context.scale.max_tokens)
            for row in rows
            if (model := self._missing.try_compute(self._create_model, row))
        }
        scores = consultations.score_with_judges(context.judges, questions, answers, context.options.seed)
        return {row: list(map(summarize_mean, columns)) for row, columns in scores.items()}

    def _create_model(self, row: str) -> CandidateModel | RagModel:
        spec = self._specs[row]
        adapter = self._train_adapter(row, spec.strategy) if spec.strategy else {}
        candidate = self._context.models.create_candidate(row, spec.model or self._preset.model, adapter)
        if not spec.retrieval:
            return candidate
        corpora = self._context.training.get_retrieval_context(self._cohort_spec, pooled=spec.strategy == "centralised")
        retriever = split_adapter(adapter)[1] if spec.trained_retriever else {}
        return RagModel(candidate, corpora, retriever, use_mining=spec.mining, use_cases=spec.cases)

    def _train_adapter(self, row: str, strategy: str) -> Adapter:
        """All strategies get the same tasks and budget. Only FF-LoRA and centralised runs train the retriever."""
        trains_retriever = strategy in ("ff-lora", "centralised")
        overrides = {"strategy": strategy, "rank": UNIFORM_RANK, "retriever": trains_retriever, "evaluation_cases": 1}
        plan = self._preset.plan.model_copy(update=overrides)
        run = self._context.training.train_model(row, self._cohort_spec, self._preset.model, plan, grounded=True)
        return run.adapter

    @cached_property
    def _cohort_spec(self) -> CohortSpec:
        datasets = self._context.datasets
        hospitals = resolve_hospitals(datasets.load_cases("cases").records, None, self._preset)
        return CohortSpec(self._preset, hospitals, datasets.load_all_knowledge(), datasets.is_private("cases"))
