"""`fedbridge evaluate`: benchmarks and the papers' tables. They run in a child process, which alone imports torch."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from fedbridge.cli.evaluate_node import compare_models
from fedbridge.cli.options import JsonOption, validate_options
from fedbridge.cli.output import log_progress
from fedbridge.defaults import TABLE_NAMES, ClosedBenchmarkName, Device, EvaluationSize, OpenBenchmarkName, Precision
from fedbridge.errors import FedBridgeError, InputError

if TYPE_CHECKING:
    from fedbridge.evaluation.reporting.report import Report
    from fedbridge.runtime.children import ChildProcess

DataOption = Annotated[
    str | None, Option(metavar="PATH", help="A file or directory, or hf:NAME.  [default: from the hub]")
]
ModelOption = Annotated[
    str | None, Option(help="A causal language model's hub name or directory.  [default: the demo's]")
]
AdapterOption = Annotated[Path | None, Option(help="A PEFT directory, as `train` and `releases export` write.")]
CompareOption = Annotated[list[str] | None, Option(help="Another model, as a row of its own. Repeatable.")]
KnowledgeOption = Annotated[str | None, Option(metavar="PATH", help="Documents to retrieve from.")]
CasesOption = Annotated[
    str | None, Option(metavar="PATH", help="The model's training cases. Retrieval searches them too.")
]
JudgesOption = Annotated[
    list[str] | None, Option("--judge", metavar="MODEL@URL[#VARIABLE]", help="VARIABLE holds its key. Repeatable.")
]
PublicOption = Annotated[bool, Option("--public", help="The cases are published, so a remote judge may see them.")]
LimitOption = Annotated[int | None, Option(min=1, help="Sample this many questions from each benchmark.")]
ShotsOption = Annotated[int, Option(min=0, max=5, help="Few-shot examples before each MMLU question.")]
MaxTokensOption = Annotated[int | None, Option(min=1, help="The maximum length of an answer without retrieval.")]
SeedOption = Annotated[int, Option(min=0, help="The seed of all sampling.")]
DeviceOption = Annotated[Device, Option(help="auto selects a GPU if there is one.")]
PrecisionOption = Annotated[Precision, Option(help="auto selects 16 bits where they are faster.")]
OutOption = Annotated[Path | None, Option(help="The report's directory. A rerun with the same one resumes.")]

app = Typer(invoke_without_command=True, callback=compare_models)


@app.command("closed")
def evaluate_closed(
    benchmark: Annotated[ClosedBenchmarkName, Argument(case_sensitive=False)],
    data: DataOption = None,
    model: ModelOption = None,
    adapter: AdapterOption = None,
    compare: CompareOption = None,
    limit: LimitOption = None,
    shots: ShotsOption = 0,
    retrieval: Annotated[
        bool, Option("--retrieval", help="Retrieve PubMedQA's abstracts instead of including them in the prompt.")
    ] = False,
    knowledge: KnowledgeOption = None,
    cases: CasesOption = None,
    public: PublicOption = False,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a benchmark of closed questions by likelihood, with lm-evaluation-harness's prompts."""
    _run_evaluation(
        [benchmark],
        as_json=as_json,
        data=_drop_none_values({benchmark: data, "knowledge": knowledge, "cases": cases}),
        model=model,
        adapter=adapter,
        compare=compare,
        limit=limit,
        shots=shots,
        retrieval=retrieval,
        public=public,
        seed=seed,
        device=device,
        precision=precision,
        out=out,
    )


@app.command("open")
def evaluate_open(
    benchmark: Annotated[OpenBenchmarkName, Argument(case_sensitive=False)],
    data: DataOption = None,
    model: ModelOption = None,
    adapter: AdapterOption = None,
    compare: CompareOption = None,
    judges: JudgesOption = None,
    limit: LimitOption = None,
    max_tokens: MaxTokensOption = None,
    knowledge: KnowledgeOption = None,
    cases: CasesOption = None,
    public: PublicOption = False,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score written answers: by judges, and for consultations by paper 2's five measures."""
    _run_evaluation(
        [benchmark],
        as_json=as_json,
        data=_drop_none_values({benchmark: data, "knowledge": knowledge, "cases": cases}),
        model=model,
        adapter=adapter,
        compare=compare,
        judges=judges or [],
        limit=limit,
        max_tokens=max_tokens,
        public=public,
        seed=seed,
        device=device,
        precision=precision,
        out=out,
    )


@app.command("tables")
def evaluate_tables(
    names: Annotated[list[str] | None, Argument(help=f"Any of {', '.join(TABLE_NAMES)}.  [default: all]")] = None,
    size: Annotated[
        EvaluationSize, Option(help="small runs on a CPU; full has the papers' models and settings.")
    ] = "small",
    data: Annotated[
        list[str] | None, Option(metavar="NAME=PATH", help="A dataset, instead of the hub's. Repeatable.")
    ] = None,
    hub: Annotated[bool, Option(help="Download the datasets that --data lacks, or leave their cells empty.")] = True,
    public: PublicOption = False,
    model: Annotated[str | None, Option(help="The base model. Overrides --size.")] = None,
    backbones: Annotated[
        list[str] | None, Option("--backbone", help="A base model for Tables 1 and 4. Repeatable.")
    ] = None,
    compare: CompareOption = None,
    strategies: Annotated[
        list[str] | None, Option("--strategy", help="An installed strategy, as a row. Repeatable.")
    ] = None,
    encoder: Annotated[str | None, Option(help="The retrieval encoder. Overrides --size.")] = None,
    judges: JudgesOption = None,
    limit: LimitOption = None,
    shots: ShotsOption = 0,
    max_tokens: MaxTokensOption = None,
    hospitals: Annotated[int | None, Option(min=3, help="Hospitals, instead of the papers' 10 and 20.")] = None,
    rounds: Annotated[int | None, Option(min=1, help="Training rounds. Overrides --size.")] = None,
    examples: Annotated[int | None, Option(min=1, help="Examples for each hospital in each round.")] = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
    out: OutOption = Path("evaluation"),
    as_json: JsonOption = False,
) -> None:
    """Train and score the papers' tables."""
    _run_evaluation(
        names or list(TABLE_NAMES),
        as_json=as_json,
        size=size,
        data=_parse_data_options(data or []),
        hub=hub,
        public=public,
        model=model,
        backbones=backbones,
        compare=compare,
        strategies=strategies or [],
        encoder=encoder,
        judges=judges or [],
        limit=limit,
        shots=shots,
        max_tokens=max_tokens,
        hospitals=hospitals,
        plan=_drop_none_values({"rounds": rounds, "examples_each": examples}),
        seed=seed,
        device=device,
        precision=precision,
        out=out,
    )


def _drop_none_values[T](values: dict[str, T | None]) -> dict[str, T]:
    return {name: value for name, value in values.items() if value is not None}


def _parse_data_options(assignments: list[str]) -> dict[str, str]:
    parts = [assignment.partition("=") for assignment in assignments]
    if not all(path for _, _, path in parts):
        raise InputError("write --data as NAME=PATH, such as medqa=questions.jsonl")
    return {name: path for name, _, path in parts}


def _run_evaluation(names: list[str], *, as_json: bool, **fields: object) -> None:
    """Run `names` and print the report. `fields` are those of `EvaluationOptions`, which rejects an unknown one."""
    from fedbridge.evaluation.config import EvaluationOptions, EvaluationRequest
    from fedbridge.runtime.children import ChildProcess
    from fedbridge.training.trainer import MALLOC_ENVIRONMENT, OPENMP_ENVIRONMENT

    options = validate_options(EvaluationOptions, **fields)
    request = validate_options(EvaluationRequest, names=names, options=options)
    request_json = request.model_dump_json(exclude_unset=True)  # Only the plan's set fields override the preset.
    environment = MALLOC_ENVIRONMENT | OPENMP_ENVIRONMENT
    with ChildProcess("fedbridge.evaluation.api:run_in_child", request_json, env=environment) as child:
        report = _wait_for_report(child)
    if as_json:
        print(report.model_dump_json())
    else:
        _print_report(report)
    if options.out:
        log_progress(f"The report is in {options.out / 'report.html'}, with Markdown and JSON beside it.")


def _wait_for_report(child: ChildProcess) -> Report:
    """Show the progress tuples that `child` sends, and return its final message."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress_bar:
        task, last_description = progress_bar.add_task("Starting", total=None), ""
        try:
            while isinstance(message := child.receive_message(), tuple):
                description, completed, total = message
                if description != last_description:
                    last_description = description
                    progress_bar.reset(task, description=escape(description))
                progress_bar.update(task, completed=completed, total=total)
                if not console.is_terminal:
                    log_progress(f"{description}: {completed:,} of {total:,}")
        except EOFError:
            status = child.process.wait()
            raise FedBridgeError(f"the evaluation stopped with status {status}; with --out, a rerun resumes") from None
    report: Report = message
    return report


def _print_report(report: Report) -> None:
    from fedbridge.cli.tables import print_table
    from fedbridge.evaluation.reporting import formatting

    for table in report.tables:
        headings = ["\n".join(formatting.format_heading(column)) for column in table.columns]
        rows = [[row, *map("\n".join, cells)] for row, cells in formatting.format_rows(table).items()]
        print_table(table.title, ["", *headings], rows)
        print(*formatting.list_notes(table), "", sep="\n")
    print(*formatting.list_warnings(report), *formatting.list_caveats(report), sep="\n")
