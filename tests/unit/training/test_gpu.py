"""The trainer on CUDA, against itself in fp32 on a CPU, which the other tests hold to transformers and PEFT."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import tiny_models
from support.training_runs import EVERY_PROJECTION, compute_loss_and_gradient, compute_weight_deltas, train_adapter
from transformers import AutoModelForCausalLM

from fedbridge.federation import adapters
from fedbridge.training import hardware, worker
from fedbridge.training.job import RetrieverExample, TrainerJob, TrainSpec

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


@pytest.mark.parametrize("recompute", [False, True])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("bf16", 0.04), ("nf4", 0.04)])
@pytest.mark.parametrize(("family", "window"), [("llama", None), ("qwen2", None), ("qwen3", None), ("mistral", 20)])
def test_gradients_equal_a_cpus(tmp_path, examples, random_adapter, family, window, precision, tolerance, recompute):
    model = tiny_models.save_model(tmp_path, family)
    # As published, so that both devices quantise the same numbers.
    AutoModelForCausalLM.from_pretrained(model).bfloat16().save_pretrained(model)
    if window:
        config = model / "config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | {"sliding_window": window}))
    file = random_adapter(model, 4, seed=1, targets=EVERY_PROJECTION)
    exact = replace(hardware.choose_device_config("cpu", "nf4" if precision == "nf4" else "fp32"), dtype=torch.float32)
    expected_loss, expected = compute_loss_and_gradient(model, examples, file, exact)

    config = replace(hardware.choose_device_config("cuda", precision), recompute=recompute)
    loss, gradient = compute_loss_and_gradient(model, examples, file, config)

    assert loss == pytest.approx(expected_loss, abs=tolerance / 4)
    assert (gradient.cpu() - expected).norm() < tolerance * expected.norm()


@pytest.mark.parametrize("precision", ["auto", "nf4"])
def test_training_selects_the_gpu_and_lowers_the_loss(tiny_model, examples, tmp_path, precision):
    result = train_adapter(tiny_model, examples, tmp_path / "trained", precision=precision, device="auto")
    assert result.device == "cuda"
    assert result.losses["after"].loss < result.losses["before"].loss - 0.1


def test_a_gpu_trains_the_retriever_as_a_cpu_does(tiny_llama, examples, random_adapter, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(12, 16)).astype(np.float32)
    np.save(tmp_path / "vectors.npy", vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    positives = {1: examples[0], 2: examples[1]}
    retriever_examples = [
        RetrieverExample(layer=layer, query=0, positives=positives, negatives=[3, 4, 5])
        for layer in adapters.QUERY_LAYERS
    ]
    fields = {
        "frozen": random_adapter(tiny_llama, 6, seed=1),
        "vectors": tmp_path / "vectors.npy",
        "retriever_examples": retriever_examples,
    }
    for device in ("cpu", "cuda"):
        spec = TrainSpec(examples=examples, rank=4, seed=0, output_path=tmp_path / device, **fields)
        worker.execute_job(TrainerJob(model=tiny_llama, device=device, precision="fp32", train_spec=spec))
    on_cpu, on_gpu = (compute_weight_deltas(adapters.read_adapter(tmp_path / device)) for device in ("cpu", "cuda"))
    assert np.linalg.norm(on_gpu - on_cpu) < 0.01 * np.linalg.norm(on_cpu)
