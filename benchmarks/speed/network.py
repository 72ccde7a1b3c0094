"""Ten hospitals on MedQuAD: a round, what they cost when idle, their answers, and the commonest commands."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from fedbridge.training.job import Example
from speed import answers
from speed.demo import Demo
from speed.table import Row, time_call
from speed.workload import Workload, run_fedbridge, run_in_subprocess

_CASES = 3_000
_IDLE_SECONDS = 30


def measure_rows(workload: Workload) -> Iterator[Row]:
    questions = set(workload.questions)
    cases = [case for case in workload.consultations if case["question"] not in questions][
        : workload.scale_count(_CASES)
    ]
    inputs = [
        "--cases",
        workload.write_jsonl("cases", cases),
        "--knowledge",
        workload.write_jsonl("knowledge", workload.documents),
    ]
    with Demo(workload.scratch / "network", *inputs, "--model", workload.model, "--rounds", 1) as demo:
        ready = demo.wait_for_line("Ready:")
        trained = max(demo.wait_for_line(" trained on ") for _ in demo.directory["hospitals"])
        released = demo.wait_for_line(" is released as ")
        demo.wait_for_line("Ask more")
        yield from _measure_idle(demo)
        parts = demo.get_status()["rounds"][0]["parts"].values()
        answered = answers.measure_answers(workload, demo)
        yield from _measure_commands(demo)

    # The peer has the machine to itself.
    yield from answers.measure_rows(workload, answered)
    baseline_trained, baseline_evaluated = run_in_subprocess(
        _run_baseline_round, workload.model_directory, _match_example_counts(parts, cases)
    )
    yield Row(
        f"A round of {sum(part['examples'] for part in parts)} examples", released - ready, "s", baseline_evaluated, 3
    )
    yield Row("Until its last hospital has trained", trained - ready, "s", baseline_trained)


def measure_sample_demo(workload: Workload) -> Iterator[Row]:
    """`fedbridge demo` as an evaluator first runs it, once its models are downloaded."""
    with Demo(workload.scratch / "sample", "--model", workload.model) as demo:
        demo.watch_memory()
        yield Row("The demo is ready to answer", demo.wait_for_line("Ready:"), "s")
        yield Row("It has finished two rounds", demo.wait_for_line("Ask more"), "s")
        yield Row("Its peak memory", demo.peak_gigabytes, "GB")
        yield from _measure_idle(demo)


def _measure_idle(demo: Demo) -> Iterator[Row]:
    time.sleep(10)  # Flower's processes end.
    before = demo.measure_cpu_seconds()
    time.sleep(_IDLE_SECONDS)
    yield Row("The idle demo", 100 * (demo.measure_cpu_seconds() - before) / _IDLE_SECONDS, "% of a core", target=15)
    yield Row("Its memory", demo.measure_gigabytes(), "GB", target=4)


def _match_example_counts(parts: list[dict], cases: list[dict]) -> list[tuple[list[Example], list[Example]]]:
    """As many examples for each hospital as FedBridge's trained on, and held out."""
    examples = (Example(prompt=case["question"], answer=case["answer"]) for case in cases)
    sizes = [(part["examples"], sum(losses["cases"] for losses in part["scores"].values() if losses)) for part in parts]
    return [tuple([next(examples) for _ in range(size)] for size in pair) for pair in sizes]


def _run_baseline_round(model: Path, hospitals: list) -> tuple[float, float]:
    from baseline.federation import run_round

    from fedbridge.demo.runner import DEMO_RECIPE

    return run_round(model, hospitals, DEMO_RECIPE.batch_size)


def _measure_commands(demo: Demo) -> Iterator[Row]:
    for target, name, *arguments in ((0.3, "--help"), (1, "status", "--home", demo.home)):
        times = [time_call(run_fedbridge, name, *arguments) for _ in range(5)]
        yield Row(f"`fedbridge {name}`", statistics.median(times), "s", target=target)
