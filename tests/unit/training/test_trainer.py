import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model, set_peft_model_state_dict
from safetensors.torch import load_file
from support.training_runs import (
    EVERY_PROJECTION,
    FAST_RECIPE,
    compute_loss_and_gradient,
    compute_weight_deltas,
    tokenize_examples,
    train_adapter,
)
from transformers import AutoModelForCausalLM

from fedbridge.errors import FedBridgeError, InputError
from fedbridge.federation import adapters
from fedbridge.federation.adapters import read_adapter
from fedbridge.federation.recipe import Recipe
from fedbridge.models.chat_template import ChatTemplate
from fedbridge.training import hardware, trainer, worker
from fedbridge.training.job import EvalSpec, Example, TrainerJob, TrainSpec

needs_vnni = pytest.mark.skipif(not hardware.has_int8(), reason="this CPU has no VNNI")


def load_in_peft(model, files, directory):
    adapters.write_peft_adapter(adapters.sum_adapters(map(read_adapter, files)), directory, str(model))
    return PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(model), directory)


def compute_padded_loss(reference, tokens):
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(t.ids) for t in tokens], batch_first=True)
    labels = torch.full_like(ids, -100)
    for row, t in enumerate(tokens):
        labels[row, t.answer_start : len(t.ids)] = ids[row, t.answer_start : len(t.ids)]
    return reference(input_ids=ids, labels=labels).loss


@pytest.mark.parametrize("on_global", [False, True])
def test_a_saved_adapter_gives_the_trainers_logits_in_peft(tiny_model, examples, random_adapter, tmp_path, on_global):
    frozen = random_adapter(tiny_model, rank=6, seed=1) if on_global else None
    train_adapter(tiny_model, examples, tmp_path / "trained", frozen=frozen)
    assert {factors.rank for factors in read_adapter(tmp_path / "trained").values()} == {4}

    files = [frozen, tmp_path / "trained"] if frozen else [tmp_path / "trained"]
    ids = tokenize_examples(tiny_model, examples)[3].ids
    expected = load_in_peft(tiny_model, files, tmp_path / "peft")(torch.tensor([ids])).logits[0].detach()
    np.testing.assert_allclose(worker.compute_logits(tiny_model, ids, files), expected, atol=2e-4)
    assert np.abs(worker.compute_logits(tiny_model, ids, files[:-1]) - expected.numpy()).max() > 0.1


def test_evaluation_gives_the_loss_of_transformers(tiny_model, examples, random_adapter, tmp_path):
    files = [random_adapter(tiny_model, 3, seed=1), random_adapter(tiny_model, 5, seed=2)]
    eval_specs = {"sum": EvalSpec(examples=examples, adapters=files)}
    result = worker.execute_job(TrainerJob(model=tiny_model, device="cpu", precision="fp32", eval_specs=eval_specs))
    expected = compute_padded_loss(
        load_in_peft(tiny_model, files, tmp_path / "peft"), tokenize_examples(tiny_model, examples)
    )
    assert result.losses["sum"].loss == pytest.approx(expected.item(), abs=1e-4)


def test_training_takes_the_steps_of_peft_and_adam(tiny_model, examples, random_adapter, tmp_path):
    recipe = Recipe(targets=EVERY_PROJECTION, batch_size=len(examples), epochs=3)
    frozen = random_adapter(tiny_model, rank=6, seed=1)
    resume = random_adapter(tiny_model, rank=4, seed=2, targets=EVERY_PROJECTION)
    result = train_adapter(tiny_model, examples, tmp_path / "trained", recipe, frozen=frozen, resume=resume)

    base = load_in_peft(tiny_model, [frozen], tmp_path / "peft").merge_and_unload()
    reference = get_peft_model(base, LoraConfig(r=4, lora_alpha=8, target_modules=list(EVERY_PROJECTION)))
    set_peft_model_state_dict(reference, {k: w / 2 if "lora_B" in k else w for k, w in load_file(resume).items()})
    optimiser, losses = torch.optim.Adam(reference.parameters(), recipe.learning_rate), []
    for _ in range(recipe.epochs):
        optimiser.zero_grad()
        loss = compute_padded_loss(reference, tokenize_examples(tiny_model, examples))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(reference.parameters(), 1.0)
        optimiser.step()
        losses.append(loss.item())

    assert result.training.loss == pytest.approx(np.mean(losses), abs=1e-4)
    assert result.training.tokens == 3 * sum(len(t.ids) for t in tokenize_examples(tiny_model, examples))
    for name, factors in read_adapter(tmp_path / "trained").items():
        expected = reference.base_model.model.get_submodule(name).get_delta_weight("default")
        np.testing.assert_allclose(factors.b @ factors.a, expected.detach(), atol=1e-4)


@pytest.mark.parametrize(
    "change", [{"token_budget": 1}, {"token_budget": 9999, "head_rows": 7}, {"recompute": True}, {"worker_count": 3}]
)
def test_loss_and_gradient_do_not_depend_on_memory_settings(tiny_model, examples, random_adapter, change):
    file, config = random_adapter(tiny_model, 4, seed=1), hardware.choose_device_config("cpu", "fp32")
    expected = compute_loss_and_gradient(tiny_model, examples, file, config)
    changed = compute_loss_and_gradient(tiny_model, examples, file, replace(config, **change))
    torch.testing.assert_close(changed, expected, atol=1e-5, rtol=1e-4)


def test_the_model_learns_to_stop(tiny_llama, tmp_path):
    examples = [Example(prompt="Is it asthma?", answer="Call the clinic.")]
    recipe = Recipe(targets=EVERY_PROJECTION, epochs=30, learning_rate=1e-2)
    train_adapter(tiny_llama, examples, tmp_path / "trained", recipe)
    ids, stop = tokenize_examples(tiny_llama, examples)[0].ids[:-1], ChatTemplate(tiny_llama).stop_token
    assert worker.compute_logits(tiny_llama, ids)[-1].argmax() != stop
    assert worker.compute_logits(tiny_llama, ids, [tmp_path / "trained"])[-1].argmax() == stop


@pytest.mark.parametrize("rank", [4, 8])
def test_resuming_keeps_the_change_that_was_saved(tiny_llama, examples, random_adapter, rank):
    file = random_adapter(tiny_llama, rank=4, seed=1)
    before = read_adapter(file)
    train_adapter(tiny_llama, examples, file, Recipe(scale=4, learning_rate=1e-9), resume=file, rank=rank)
    assert {factors.rank for factors in read_adapter(file).values()} == {rank}
    np.testing.assert_allclose(compute_weight_deltas(read_adapter(file)), compute_weight_deltas(before), atol=1e-6)


def test_every_bit_of_the_seed_counts(tiny_llama, examples, tmp_path):
    for name, seed in {"first": 7, "again": 7, "other": 7 + 2**100}.items():
        train_adapter(tiny_llama, examples, tmp_path / name, seed=seed)
    first, again, other = (compute_weight_deltas(read_adapter(tmp_path / name)) for name in ("first", "again", "other"))
    np.testing.assert_allclose(first, again, atol=1e-6)
    assert not np.allclose(first, other, atol=1e-4)


@needs_vnni
def test_int8_gradients_agree_with_fp32(tiny_model, examples, random_adapter):
    file = random_adapter(tiny_model, 4, seed=1)
    loss, gradient = compute_loss_and_gradient(tiny_model, examples, file, hardware.choose_device_config("cpu", "int8"))
    exact_loss, exact = compute_loss_and_gradient(
        tiny_model, examples, file, hardware.choose_device_config("cpu", "fp32")
    )
    assert loss == pytest.approx(exact_loss, abs=0.02)
    assert (gradient - exact).norm() < 0.1 * exact.norm()


@pytest.mark.parametrize("precision", ["bf16", "nf4", pytest.param("int8", marks=needs_vnni)])
def test_training_lowers_the_loss_in_low_precision(tiny_model, examples, tmp_path, precision):
    result = train_adapter(tiny_model, examples, tmp_path / "trained", precision=precision)
    assert result.precision == precision
    assert result.losses["after"].loss < result.losses["before"].loss - 0.1


def test_evaluation_in_the_automatic_precision_is_close_to_fp32(tiny_model, examples):
    job = TrainerJob(model=tiny_model, device="cpu", eval_specs={"base": EvalSpec(examples=examples)})
    exact = worker.execute_job(job.model_copy(update={"precision": "fp32"}))
    assert worker.execute_job(job).losses["base"].loss == pytest.approx(exact.losses["base"].loss, abs=0.003)


def test_a_trainer_that_the_kernel_kills_for_memory_tries_again_with_smaller_micro_batches(
    tiny_llama, examples, tmp_path
):
    train_adapter(tiny_llama, examples, tmp_path / "whole")
    spec = TrainSpec(examples=examples, rank=4, seed=0, output_path=tmp_path / "halved")
    halvings = {}

    def kill_first_worker():
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if str(tmp_path) in " ".join(command := child.cmdline()):
                    halvings[child.pid] = TrainerJob.model_validate_json(Path(command[-1]).read_bytes()).halvings
                    if len(halvings) == 1:
                        child.kill()

    job = TrainerJob(model=tiny_llama, recipe=FAST_RECIPE, device="cpu", precision="fp32", train_spec=spec)
    trainer.run_job(job, tmp_path, raise_if_cancelled=kill_first_worker)

    assert list(halvings.values()) == [0, 1]
    np.testing.assert_allclose(
        compute_weight_deltas(read_adapter(spec.output_path)),
        compute_weight_deltas(read_adapter(tmp_path / "whole")),
        atol=1e-4,
    )


def test_training_that_diverges_saves_nothing(tiny_llama, examples, random_adapter, tmp_path):
    frozen = tmp_path / "huge"
    huge = {
        name: replace(f, a=f.a * 1e30, b=f.b * 1e30)
        for name, f in read_adapter(random_adapter(tiny_llama, 4, seed=1)).items()
    }
    frozen.write_bytes(adapters.encode_adapter(huge))
    with pytest.raises(FedBridgeError, match="diverged"):
        train_adapter(tiny_llama, examples, tmp_path / "trained", precision="auto", frozen=frozen)
    assert not (tmp_path / "trained").exists()


def test_another_models_adapter_is_refused(tiny_llama, tiny_qwen3, examples, random_adapter, tmp_path):
    with pytest.raises(InputError, match="another base model"):
        train_adapter(tiny_llama, examples, tmp_path / "trained", frozen=random_adapter(tiny_qwen3, 4, seed=1))


def test_nf4_without_bitsandbytes_names_the_extra(tiny_llama, examples, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)
    with pytest.raises(InputError, match=r"fedbridge\[nf4\]"):
        train_adapter(tiny_llama, examples, tmp_path / "trained", precision="nf4")


@pytest.mark.parametrize("flags", [{}, {"avx2": True}, {"neon": True}])
def test_a_cpu_without_vnni_or_bf16_trains_in_fp32(monkeypatch, flags):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: flags)
    assert hardware.choose_device_config("cpu", "auto").precision == "fp32"
    with pytest.raises(InputError, match="VNNI"):
        hardware.choose_device_config("cpu", "int8")
