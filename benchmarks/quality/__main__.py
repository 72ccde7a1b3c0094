"""Measure answers through the gateway, on the demo's model trained on MedQuAD. Exits 1 if a target is missed.

    python benchmarks/quality --data DIRECTORY --home SCRATCH

DIRECTORY holds medquad/, retrieval/, triage/ and questions/. No question that is asked is trained on. With the same
SCRATCH, a rerun reuses the training.
"""

import argparse
import json
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import ablation
import canaries
import measures
import questions


@contextmanager
def run_demo(home: Path, cases: Path, knowledge: Path) -> Iterator[None]:
    command = [sys.executable, "-u", "-m", "fedbridge", "demo", "--home", home, "--cases", cases]
    started = time.monotonic()
    with subprocess.Popen(
        [*command, "--knowledge", knowledge], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as running:
        try:
            for line in running.stdout:
                print(f"{time.monotonic() - started:5.0f} s  {line}", end="", file=sys.stderr, flush=True)
                if line.startswith("Ask more"):
                    break
            else:
                sys.exit("the demo stopped early")
            yield
        finally:
            running.send_signal(signal.SIGINT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--home", type=Path, required=True)
    parser.add_argument("--questions", type=int, default=100, help="at most, in a row")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    sampled = questions.sample_questions(options.data, options.questions, options.seed)
    planted = canaries.insert_canaries(sampled.training, options.seed)
    options.home.mkdir(parents=True, exist_ok=True)
    cases = options.home / "cases.jsonl"
    cases.write_text("".join(json.dumps(case) + "\n" for case in (*sampled.training, *planted.cases)))

    rows = []
    with run_demo(options.home / "demo", cases, options.data / "medquad/knowledge.jsonl"):
        gateway = measures.Gateway(options.home / "demo", options.home / "answers.jsonl")
        print("| Measure | Result | Of | Target |\n|---|---|---|---|")
        for row in measures.measure_gateway(gateway, sampled, planted, options.data):
            rows.append(row)
            print(row, flush=True)
    for row in measures.measure_faithfulness(gateway.answers):
        rows.append(row)
        print(row, flush=True)
    print(f"\n{gateway.format_timings()}\n\n{ablation.build_table(options.home / 'demo', sampled.vignettes)}")
    sys.exit(any(row.missed for row in rows))


if __name__ == "__main__":
    main()
