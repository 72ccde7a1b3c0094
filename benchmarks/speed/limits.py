"""What this machine could do if training were only matrix products, and decoding only the reading of weights."""

import timeit
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np

from fedbridge.answering.engine import onnx_engine
from fedbridge.federation.recipe import Recipe
from fedbridge.models import hub
from fedbridge.runtime.machine import count_cores
from speed.table import Row, time_call
from speed.workload import Workload, run_in_subprocess

_SHAPE = (512, 576, 3072)  # tokens, in, out
_BYTES_PER_WEIGHT = 1 + 4 / 32  # With a scale for each block of 32.
_TOKENS = 128


def estimate_training_limit(workload: Workload) -> float:
    """Return tokens per second. Each weight is multiplied and added once forward, and once backward."""
    return run_in_subprocess(_measure_operation_rate) / (
        4 * hub.DEFAULT_SOURCE.count_parameters(hub.DEFAULT_SOURCE.pin_model(workload.model))
    )


def measure_decoding(workload: Workload) -> Iterator[Row]:
    weights = _BYTES_PER_WEIGHT * hub.DEFAULT_SOURCE.count_parameters(hub.DEFAULT_SOURCE.pin_model(workload.model))
    yield Row("Decoding, without draft tokens", _measure_decoding_rate(workload.model_directory), "tokens/s")
    yield Row("The limit, from reading the weights alone", _measure_memory_bandwidth() / weights, "tokens/s")


def _measure_operation_rate() -> float:
    import torch

    from fedbridge.training import hardware, int8

    tokens, inputs, outputs = _SHAPE
    if hardware.has_int8():
        weight, steps = int8._pack(torch.ones(outputs, inputs, dtype=torch.int8)), torch.ones(outputs)
        arguments, multiply = (torch.ones(tokens, inputs, dtype=torch.uint8), weight, steps), int8._multiply
    else:
        dtype = hardware.choose_device_config("cpu", "auto").dtype
        arguments, multiply = (
            (torch.ones(tokens, inputs, dtype=dtype), torch.ones(inputs, outputs, dtype=dtype)),
            torch.mm,
        )
    return 100 * 2 * np.prod(_SHAPE) / np.median(timeit.repeat(lambda: multiply(*arguments), number=100))


def _measure_memory_bandwidth() -> float:
    parts = np.ones((count_cores(), (1 << 30) // count_cores()), np.uint8)
    with ThreadPoolExecutor(count_cores()) as pool:
        return parts.nbytes / np.median(timeit.repeat(lambda: list(pool.map(np.max, parts)), number=1))


def _measure_decoding_rate(model: Path) -> float:
    engine = onnx_engine.OnnxEngine(model, Recipe().targets)
    engine.chat_template.stop_token = -1
    with mock.patch.object(onnx_engine, "propose_draft_tokens", lambda *_: []):
        tokens = engine.generate_tokens(
            engine.chat_template.encode_prompt("What is asthma?"), engine.load_adapter({}), _TOKENS + 1
        )
        next(tokens)
        return _TOKENS / time_call(list, tokens)
