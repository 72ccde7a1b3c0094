"""`fedbridge train` beside TRL, on the same examples. Plain PEFT scores both adapters on others."""

import json
from collections.abc import Iterator
from pathlib import Path

from fedbridge.records import Case
from fedbridge.training.job import Example
from fedbridge.training.standalone import split_examples
from speed import limits
from speed.table import Row
from speed.workload import Workload, run_fedbridge, run_in_subprocess

_CASES = 1_300  # About five minutes of FedBridge on two cores.
_TEST = 64


def measure_rows(workload: Workload) -> Iterator[Row]:
    pairs = list(dict.fromkeys((case["question"], case["answer"]) for case in workload.consultations))
    test = [Example(prompt=question, answer=answer) for question, answer in pairs[:_TEST]]
    cases = [
        Case(question=question, answer=answer) for question, answer in pairs[_TEST:][: workload.scale_count(_CASES)]
    ]
    ours, theirs = workload.scratch / "our-adapter", workload.scratch / "their-adapter"

    file = workload.write_jsonl("training", (case.model_dump() for case in cases))
    result = json.loads(run_fedbridge("train", "--cases", file, "--out", ours, "--model", workload.model, "--json"))
    yield Row("The limit of training, from matrix products alone", limits.estimate_training_limit(workload), "tokens/s")
    tokens, seconds = run_in_subprocess(_train_with_trl, workload.model_directory, split_examples(cases)[0], theirs)

    name = f"Training on {result['tokens']:,} tokens, in {result['precision']}"
    yield Row(name, result["tokens"] / result["seconds"], "tokens/s", tokens / seconds, 3, more_is_better=True)
    our_loss, their_loss = (
        run_in_subprocess(_score_adapter, workload.model_directory, adapter, test) for adapter in (ours, theirs)
    )
    yield Row("Test loss after it", our_loss, "", their_loss, 0.99)


def _train_with_trl(model: Path, examples: list[Example], out: Path) -> tuple[int, float]:
    from baseline import trainer
    from transformers import AutoModelForCausalLM

    loaded = AutoModelForCausalLM.from_pretrained(model, dtype=trainer.CPU_DTYPE)
    return trainer.train_adapter(loaded, trainer.tokenize_examples(model, examples), out, **trainer.ON_CPU)


def _score_adapter(model: Path, adapter: Path, examples: list[Example]) -> float:
    from baseline import trainer

    return trainer.score_adapter(model, adapter, examples, dtype="float32")
