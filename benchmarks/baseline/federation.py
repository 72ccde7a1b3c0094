"""A round as Flower's LLM example simulates it, with a hospital on each core, less all that would slow it.

There is no transport, and each worker loads its model once, before the clock starts.
"""

import multiprocessing
import tempfile
import time
from collections.abc import Sequence
from functools import cache
from multiprocessing.synchronize import Barrier
from pathlib import Path

import torch
from flwr.app import ArrayRecord, MetricRecord, RecordDict
from flwr.serverapp.strategy.strategy_utils import aggregate_arrayrecords
from peft import PeftModel, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from transformers import AutoModelForCausalLM

from baseline import trainer
from fedbridge.runtime.machine import count_cores
from fedbridge.training.job import Example

Hospital = tuple[Sequence[Example], Sequence[Example]]
"""What it trains on, and what it measures the new model on."""
Weights = dict[str, torch.Tensor]


def run_round(directory: Path, hospitals: Sequence[Hospital], batch_size: int) -> tuple[float, float]:
    """Return the seconds until every hospital had trained, and until each had measured the result."""
    context, workers = multiprocessing.get_context("spawn"), min(count_cores(), len(hospitals))
    global_weights, loaded = get_peft_model_state_dict(_load_model(directory)), context.Barrier(workers + 1)
    with context.Pool(workers, _initialize_worker, (directory, count_cores() // workers, loaded)) as pool:
        loaded.wait()
        started = time.perf_counter()
        updates = pool.starmap(
            _train_hospital,
            [(directory, global_weights, training, batch_size) for training, _ in hospitals],
            chunksize=1,
        )
        trained = time.perf_counter() - started
        replies = [
            RecordDict({"arrays": ArrayRecord(update), "metrics": MetricRecord({"examples": len(training)})})
            for update, (training, _) in zip(updates, hospitals, strict=True)
        ]
        global_weights = aggregate_arrayrecords(replies, "examples").to_torch_state_dict()
        pool.starmap(
            _evaluate_hospital, [(directory, global_weights, held_out) for _, held_out in hospitals], chunksize=1
        )
        return trained, time.perf_counter() - started


@cache
def _load_model(directory: Path) -> PeftModel:
    return get_peft_model(AutoModelForCausalLM.from_pretrained(directory, dtype=trainer.CPU_DTYPE), trainer.LORA)


def _initialize_worker(directory: Path, threads: int, loaded: Barrier) -> None:
    torch.set_num_threads(threads)
    _load_model(directory)
    loaded.wait()


def _train_hospital(directory: Path, global_weights: Weights, examples: Sequence[Example], batch_size: int) -> Weights:
    set_peft_model_state_dict(model := _load_model(directory), global_weights)
    with tempfile.TemporaryDirectory() as out:
        trainer.train_adapter(
            model, trainer.tokenize_examples(directory, examples), Path(out), batch_size=batch_size, **trainer.ON_CPU
        )
    return {name: weight.clone() for name, weight in get_peft_model_state_dict(model).items()}


def _evaluate_hospital(directory: Path, global_weights: Weights, examples: Sequence[Example]) -> float:
    set_peft_model_state_dict(model := _load_model(directory), global_weights)
    return trainer.compute_loss(model, trainer.tokenize_examples(directory, examples))
