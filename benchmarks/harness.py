"""Run `fedbridge evaluate closed` and lm-evaluation-harness on the same model and rows, and compare every choice.

    python benchmarks/harness.py --data DIRECTORY --lm-eval PYTHON

DIRECTORY has medqa/, medmcqa/, pubmedqa/ and mmlu/hendrycks_2020/, as their authors publish them. PYTHON has lm-eval,
which runs its own tasks on those rows, rewritten in the hub's layout. This exits 1 if the two disagree beyond a tie, or
if FedBridge takes more processor time.
"""

import argparse
import csv
import json
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedbridge.models.hub import DEFAULT_BASE_MODEL

TIE = 0.25  # nats. In bf16, logits from 16 to 32 lie 0.125 apart, and either side may round either way.
SUBJECT = "clinical_knowledge"


@dataclass
class Benchmark:
    title: str
    name: str
    ours: Path
    task: str
    """Its file among lm-eval's tasks."""
    splits: dict[str, list[dict]]
    shots: int = 0


def iter_benchmarks(data: Path, count: int, scratch: Path) -> Iterator[Benchmark]:
    def sample_rows(rows: list) -> list:
        return random.Random(0).sample(rows, count)

    def sample_jsonl(name: str, file: str) -> tuple[Path, list[dict]]:
        rows = sample_rows([json.loads(line) for line in (data / name / file).read_bytes().splitlines()])
        return write_jsonl(scratch / f"{name}.jsonl", rows), rows

    path, rows = sample_jsonl("medqa", "phrases_no_exclude_test.jsonl")
    rows = [
        {"sent1": row["question"], "label": "ABCD".index(row["answer_idx"])}
        | {f"ending{n}": row["options"][letter] for n, letter in enumerate("ABCD")}
        for row in rows
    ]
    yield Benchmark("MedQA", "medqa", path, "medqa/medqa.yaml", dict.fromkeys(("train", "validation", "test"), rows))

    path, rows = sample_jsonl("medmcqa", "dev.json")
    rows = [row | {"cop": row["cop"] - 1} for row in rows]
    yield Benchmark("MedMCQA", "medmcqa", path, "medmcqa/medmcqa.yaml", dict.fromkeys(("train", "validation"), rows))

    by_id = dict(sample_rows(list(json.loads((data / "pubmedqa/ori_pqal.json").read_bytes()).items())))
    rows = list(by_id.values())
    splits = dict.fromkeys(("train", "validation", "test"), rows)
    yield Benchmark(
        "PubMedQA", "pubmedqa", write_jsonl(scratch / "pubmedqa.json", [by_id]), "pubmedqa/pubmedqa.yaml", splits
    )

    splits = {}
    for split in ("test", "dev"):
        name = f"{split}/{SUBJECT}_{split}.csv"
        with (data / "mmlu/hendrycks_2020" / name).open(newline="", encoding="utf-8") as file:
            rows = list(csv.reader(file))[:count]
        (copy := scratch / "mmlu" / name).parent.mkdir(parents=True)
        with copy.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
        splits[split] = [{"question": row[0], "choices": row[1:5], "answer": "ABCD".index(row[5])} for row in rows]
    yield Benchmark("MMLU, five-shot", "mmlu", scratch / "mmlu", f"mmlu/default/mmlu_{SUBJECT}.yaml", splits, shots=5)


def write_jsonl(path: Path, rows: list[dict]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def time_command(*command: object) -> tuple[str, float, float]:
    """Its output, its seconds, and its processor seconds, from start to end."""

    def read_clocks() -> np.ndarray:
        return np.array([time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])])

    before = read_clocks()
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout, *(read_clocks() - before)


def run_fedbridge(benchmark: Benchmark, options: argparse.Namespace) -> tuple[np.ndarray, float, float, float]:
    arguments = ["--data", benchmark.ours, "--model", options.model, "--shots", benchmark.shots, "--json"]
    arguments += ["--precision", "fp32"] * options.fp32
    output, *times = time_command(sys.executable, "-m", "fedbridge", "evaluate", "closed", benchmark.name, *arguments)
    report = json.loads(output)
    return np.array([choice["likelihoods"] for choice in report["choices"]]), report["accuracy"], *times


def run_lm_eval(
    benchmark: Benchmark, options: argparse.Namespace, scratch: Path
) -> tuple[np.ndarray, float, float, float]:
    find = "import importlib.util; print(importlib.util.find_spec('lm_eval').submodule_search_locations[0])"
    original = Path(time_command(options.lm_eval, "-c", find)[0].strip(), "tasks", benchmark.task)
    tasks = shutil.copytree(original.parent, scratch / benchmark.name / "tasks")
    files = {
        split: str(write_jsonl(tasks.with_name(f"{split}.jsonl"), rows)) for split, rows in benchmark.splits.items()
    }
    local = {"task": "local", "dataset_path": "json", "dataset_name": None, "dataset_kwargs": {"data_files": files}}
    (task := tasks / "local.yaml").write_text(json.dumps({"include": original.name} | local))
    model = f"pretrained={options.model}" + ",dtype=float32" * options.fp32
    arguments = ["--model_args", model, "--device", "cpu", "--batch_size", options.batch_size, "--tasks", task]
    arguments += ["--num_fewshot", benchmark.shots, "--log_samples", "--output_path", tasks.with_name("out")]
    _, *times = time_command(options.lm_eval, "-m", "lm_eval", *arguments)
    (log,) = tasks.with_name("out").rglob("samples_*.jsonl")
    samples = sorted(map(json.loads, log.read_bytes().splitlines()), key=lambda sample: sample["doc_id"])
    likelihoods = np.array([[float(choice[0]) for choice in sample["filtered_resps"]] for sample in samples])
    return likelihoods, np.mean([sample["acc"] for sample in samples]), *times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--lm-eval", required=True, metavar="PYTHON")
    parser.add_argument("--model", default=DEFAULT_BASE_MODEL)
    parser.add_argument("--questions", type=int, default=100)
    parser.add_argument("--batch-size", type=int, default=1, help="lm-eval's; 1 is its default")
    parser.add_argument("--fp32", action="store_true", help="for both; by default each chooses its own precision")
    parser.add_argument("--only", nargs="+", metavar="BENCHMARK")
    options = parser.parse_args()

    print("| Ours; lm-eval's | Accuracy | Same choice | Largest gap, nats | Seconds | Processor seconds |")
    print("|---" * 6 + "|")
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark in iter_benchmarks(options.data, options.questions, Path(scratch)):
            if options.only and benchmark.name not in options.only:
                continue
            (ours, *mine), (theirs, *others) = (
                run_fedbridge(benchmark, options),
                run_lm_eval(benchmark, options, Path(scratch)),
            )
            behind = theirs.max(1) - theirs[range(len(ours)), ours.argmax(1)]
            failed |= behind.max() > (0.001 if options.fp32 else TIE) or mine[2] > others[2]
            accuracy, *times = (f"{a:.{n}f}; {b:.{n}f}" for a, b, n in zip(mine, others, (3, 0, 0), strict=True))
            same = f"{np.sum(ours.argmax(1) == theirs.argmax(1))} of {len(ours)}"
            cells = [benchmark.title, accuracy, same, f"{np.abs(ours - theirs).max():.2g}", *times]
            print(f"| {' | '.join(cells)} |", flush=True)
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
