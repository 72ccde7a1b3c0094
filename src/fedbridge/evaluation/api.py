"""`evaluate`: run one benchmark, or any of the papers' tables, and return the report."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path

from pydantic import ValidationError

from fedbridge.defaults import TABLE_NAMES, Device, EvaluationSize, Precision
from fedbridge.errors import InputError, describe_validation_error
from fedbridge.evaluation.config import (
    CLOSED_BENCHMARK_NAMES,
    EvaluationOptions,
    EvaluationRequest,
    Judge,
    apply_plan_overrides,
)
from fedbridge.evaluation.context import EvaluationContext
from fedbridge.evaluation.datasets.catalog import CLINICAL_DATASET_NAMES
from fedbridge.evaluation.datasets.sources import DatasetSource
from fedbridge.evaluation.papers import costs, general, medical, participation, personal
from fedbridge.evaluation.reporting.provenance import collect_provenance
from fedbridge.evaluation.reporting.report import ClosedReport, Report, Table
from fedbridge.evaluation.reporting.writer import write_report
from fedbridge.evaluation.result_cache import ProgressCallback
from fedbridge.evaluation.tasks import single_benchmark
from fedbridge.federation.plan import Plan
from fedbridge.federation.strategies.registry import load_strategy
from fedbridge.runtime.files import lock_home

_TABLE_BUILDERS: dict[str, Callable[[EvaluationContext], list[Table]]] = {
    "table-2": medical.build_table_2,
    "ablations": medical.build_ablations,
    "table-1": general.build_table_1,
    "table-4": general.build_table_4,
    "figure-5": general.build_figure_5,
    "figure-6": personal.build_figure_6,
    "table-3": costs.build_table_3,
    "table-i": participation.build_table_i,
    "table-ii": participation.build_table_ii,
}


def evaluate(
    what: str | Sequence[str] = TABLE_NAMES,
    data: Path | str | Mapping[str, Path | str] | None = None,
    *,
    knowledge: Path | str | None = None,
    cases: Path | str | None = None,
    hub: bool = True,
    public: bool = False,
    model: Path | str | None = None,
    adapter: Path | str | None = None,
    compare: Sequence[Path | str] | None = None,
    backbones: Sequence[Path | str] | None = None,
    strategies: Sequence[str] = (),
    encoder: Path | str | None = None,
    judges: Sequence[Judge | str] = (),
    size: EvaluationSize = "small",
    limit: int | None = None,
    shots: int = 0,
    retrieval: bool = False,
    max_tokens: int | None = None,
    hospitals: int | None = None,
    plan: Plan | None = None,
    rounds: int | None = None,
    examples: int | None = None,
    seed: int = 0,
    device: Device = "auto",
    precision: Precision = "auto",
    out: Path | str | None = None,
    on_progress: ProgressCallback = lambda description, completed, total: None,
) -> Report:
    """Run one benchmark, or any of the papers' tables. docs/evaluation.md lists their names and datasets.

    Args:
        what: A benchmark's name, or the names of one or more tables. By default, every table.
        data: The benchmark's path or "hf:NAME", or a mapping from dataset names to those.
        knowledge: Documents to retrieve from. Short for `data["knowledge"]`.
        cases: The training cases, which retrieval also searches. Short for `data["cases"]`.
        hub: Download the datasets that `data` lacks. Otherwise the cells that need them stay empty.
        public: The clinical data and the adapter are published: skip de-identification, and allow remote judges.
        model: The base model's hub name or directory.
        adapter: For a benchmark, a PEFT directory with a plain LoRA, and optionally an exported retriever.
        compare: Other models, each a row with a paired difference.
        backbones: The base models of Tables 1 and 4.
        strategies: Installed strategies to add as rows of Tables 1, 2 and 4.
        encoder: The retrieval encoder's hub name or directory.
        judges: The LLM judges of open questions, each a `Judge`, "MODEL@URL" or "MODEL@URL#VARIABLE".
        size: For the tables, "small" runs on a CPU, and "full" uses the papers' models and settings.
        limit: The number of questions to sample from each benchmark.
        shots: The number of few-shot examples before each MMLU question, at most 5.
        retrieval: For PubMedQA, retrieve the abstracts instead of including them in the prompt.
        max_tokens: The maximum length of an answer without retrieval.
        hospitals: The number of simulated hospitals, instead of the papers' 10 and 20.
        plan: Overrides for any part of the training plan.
        rounds: The number of training rounds. Overrides `plan.rounds`.
        examples: The number of examples for each hospital in each round. Overrides `plan.examples_each`.
        seed: The seed of sampling and training.
        device: "auto" selects a GPU if there is one.
        precision: "auto" selects 16 bits where they are faster. Nothing is scored in int8.
        out: The directory for the report and cached results. A rerun with the same directory resumes.
        on_progress: Called with each step's description, completed count and total count.

    Returns:
        The report. For a closed benchmark, it also has `accuracy`, `interval`, `chance`, `n` and `choices`.

    Raises:
        InputError: An option, dataset, model or judge is invalid.
    """
    names = [what] if isinstance(what, str) else list(what)
    locations = {names[0]: data} if isinstance(data, Path | str) else dict(data or {})
    locations |= {name: path for name, path in (("knowledge", knowledge), ("cases", cases)) if path is not None}
    fields = {
        "data": {name: os.fspath(location) for name, location in locations.items()},
        "hub": hub,
        "public": public,
        "model": model,
        "adapter": adapter,
        "compare": compare,
        "backbones": backbones,
        "strategies": strategies,
        "encoder": encoder,
        "judges": judges,
        "size": size,
        "limit": limit,
        "shots": shots,
        "retrieval": retrieval,
        "max_tokens": max_tokens,
        "hospitals": hospitals,
        "plan": plan,
        "seed": seed,
        "device": device,
        "precision": precision,
        "out": out,
    }
    try:
        options = EvaluationOptions.model_validate(fields)
        options.plan = apply_plan_overrides(options.plan, rounds, examples)
        request = EvaluationRequest(names=names, options=options)
    except ValidationError as error:
        raise InputError(describe_validation_error(error.errors())) from None
    return _run_request(request, on_progress)


def run_in_child(pipe: Connection, request_json: str) -> None:
    """Run an `EvaluationRequest` for the CLI. Send progress tuples on `pipe`, and then the report."""
    request = EvaluationRequest.model_validate_json(request_json)
    pipe.send(_run_request(request, lambda *progress: pipe.send(progress)))


def _run_request(request: EvaluationRequest, on_progress: ProgressCallback) -> Report:
    is_benchmark = request.names[0] not in TABLE_NAMES
    options = request.options.model_copy(update={"size": "full"}) if is_benchmark else request.options
    with ExitStack() as stack:
        output_directory = options.out or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fedbridge-")))
        work_directory = output_directory.resolve() / "work"
        try:
            stack.enter_context(lock_home(work_directory, "evaluation"))
        except InputError as error:
            raise InputError(str(error).replace("--home", "--out")) from None
        context = EvaluationContext.from_options(options, work_directory, on_progress)
        stack.callback(context.models.runners.unload_model)
        _reject_remote_judges_for_private_data(context)
        for judge in context.judges:
            judge.check_connection()
        report = _run_benchmark(context, request.names[0]) if is_benchmark else _run_tables(context, request.names)
        if options.out:
            write_report(report, options.out)
    return report


def _reject_remote_judges_for_private_data(context: EvaluationContext) -> None:
    """An adapter counts as private too, because a model's output may repeat a case that it was trained on."""
    options = context.options
    private_flags = [f"--data {name}" for name in CLINICAL_DATASET_NAMES if context.datasets.is_private(name)]
    if options.adapter and not options.public:
        private_flags.append("--adapter")
    remote_judges = [judge.model for judge in options.judges if judge.is_remote]
    if private_flags and remote_judges:
        raise InputError(
            f"the judge {remote_judges[0]} isn't on this machine, and {private_flags[0]} may hold a hospital's cases; "
            "run a judge on loopback, or add --public if that data is published"
        )


def _run_benchmark(context: EvaluationContext, name: str) -> Report:
    if name == "mt-bench":
        return _build_report(context, [single_benchmark.run_mt_bench(context)])
    if name == "consultations":
        return _build_report(context, single_benchmark.run_consultations(context))
    assert name in CLOSED_BENCHMARK_NAMES
    table, choices = single_benchmark.run_closed_benchmark(context, name)
    (cell,), (column,) = next(iter(table.rows.values())), table.columns
    accuracy, low, high, chance = ((percent or 0) / 100 for percent in (cell.value, cell.low, cell.high, column.chance))
    report = _build_report(context, [table])
    return ClosedReport(
        **dict(report), accuracy=accuracy, interval=(low, high), chance=chance, n=cell.n, choices=choices
    )


def _run_tables(context: EvaluationContext, names: Sequence[str]) -> Report:
    _check_table_inputs(context, names)
    options = context.options
    tables: list[Table] = []
    for name in dict.fromkeys(names):
        tables += _TABLE_BUILDERS[name](context)
        if options.out:  # A long run has a partial report after each table.
            write_report(_build_report(context, tables, options.size), options.out)
    return _build_report(context, tables, options.size)


def _check_table_inputs(context: EvaluationContext, names: Sequence[str]) -> None:
    """Fail on a mistyped path, strategy or model now, and not hours later when its table starts."""
    for dataset_name, location in context.options.data.items():
        if (path := DatasetSource(dataset_name, location).path) and not path.exists():
            raise InputError(f"{path} doesn't exist; correct --data {dataset_name}")
    for strategy in context.options.strategies:
        load_strategy(strategy)
    scale = context.scale
    models_by_table: dict[str, Sequence[str | None]] = {
        "table-1": scale.table_1_models,
        "table-4": scale.table_4_models,
        "table-2": [scale.paper_1.model, *scale.compared_models],
        "table-i": [scale.paper_2.model],
        "table-ii": [scale.paper_2.model],
    }
    for name in names:
        for model in models_by_table.get(name, [scale.paper_1.model]):
            context.models.get_checkpoint(model)


def _build_report(context: EvaluationContext, tables: list[Table], size: EvaluationSize | None = None) -> Report:
    return Report(
        tables=tables,
        left_out=context.datasets.leaked_questions,
        failures={judge.model: dict(judge.failure_counts) for judge in context.judges if judge.failure_counts},
        provenance=collect_provenance(context, size),
    )
