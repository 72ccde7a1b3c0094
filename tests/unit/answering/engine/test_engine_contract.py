"""The contract of every engine. docs/engines.md explains how to test a real vLLM, with TEST_VLLM_URL."""

import os
from pathlib import Path

import pytest
import torch
from peft import PeftModel
from support.fake_vllm import FakeVllm
from support.tiny_models import TARGETS, make_random_adapter
from transformers import AutoModelForCausalLM

from fedbridge.answering.engine.onnx_engine import OnnxEngine
from fedbridge.answering.engine.vllm import VllmEngine
from fedbridge.errors import FedBridgeError
from fedbridge.federation import adapters
from fedbridge.models import hub

QUESTION = "Will chemotherapy shrink a tumor? " * 12
ROUNDING = 0.25  # A GPU works in 16 bits, so of two logits this close it may take either.


@pytest.fixture
def fake_vllm(tmp_path):
    fake_vllm = FakeVllm(tmp_path / "shared" / "base", TARGETS)
    with fake_vllm.run_server() as fake_vllm.url:
        yield fake_vllm


@pytest.fixture
def vllm(fake_vllm, tiny_llama):
    return VllmEngine(tiny_llama, fake_vllm.url, fake_vllm.base.parent)


@pytest.fixture(params=["ONNX", "fake vLLM", "vLLM"])
def served(request, tiny_llama):
    """An engine, its base model, and two adapters that change that model's answers."""
    if request.param != "vLLM":
        engine = OnnxEngine(tiny_llama, TARGETS, "fp32") if request.param == "ONNX" else request.getfixturevalue("vllm")
        return engine, tiny_llama, [make_random_adapter(tiny_llama, rank, seed=rank) for rank in (4, 80)]
    if not (url := os.environ.get("TEST_VLLM_URL")):
        pytest.skip("TEST_VLLM_URL is not set")
    model = hub.DEFAULT_SOURCE.fetch_language_model(hub.DEFAULT_SOURCE.pin_model(hub.DEFAULT_BASE_MODEL))
    engine = VllmEngine(model, url, Path(os.environ["TEST_VLLM_FOLDER"]))
    return engine, model, [make_random_adapter(model, rank, seed=rank, size=0.05) for rank in (4, 80)]


def test_each_token_is_pefts_most_likely(served, tmp_path):
    engine, model, lora_adapters = served
    prompt = engine.chat_template.encode_prompt(QUESTION)

    for adapter in [*lora_adapters, {}]:
        reference = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
        if adapter:
            adapters.write_peft_adapter(adapter, tmp_path, str(model))
            reference = PeftModel.from_pretrained(reference, tmp_path)
        tokens = list(engine.generate_tokens(prompt, engine.load_adapter(adapter), 10))
        logits = reference(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 : -1]

        assert len(tokens) == 10
        assert (logits.max(-1).values - logits[range(10), tokens]).max() < ROUNDING


def test_interleaved_answers_keep_their_own_adapters(served):
    engine, _, lora_adapters = served
    prompt, loaded = (
        engine.chat_template.encode_prompt(QUESTION),
        [engine.load_adapter(adapter) for adapter in lora_adapters],
    )
    alone = [list(engine.generate_tokens(prompt, adapter, 4)) for adapter in loaded]

    together = list(zip(*(engine.generate_tokens(prompt, adapter, 4) for adapter in loaded), strict=True))

    assert alone[0] != alone[1]
    assert together == list(zip(*alone, strict=True))


def test_a_prompt_that_fills_the_context_gets_no_tokens(served):
    engine = served[0]

    assert list(engine.generate_tokens([5] * 8192, engine.load_adapter({}), 4)) == []


def test_vllm_is_given_its_adapter_again_after_a_restart(fake_vllm, vllm, tiny_llama):
    prompt, adapter = (
        vllm.chat_template.encode_prompt(QUESTION),
        vllm.load_adapter(make_random_adapter(tiny_llama, 4, seed=1)),
    )
    before = list(vllm.generate_tokens(prompt, adapter, 6))

    fake_vllm.loaded.clear()

    assert list(vllm.generate_tokens(prompt, adapter, 6)) == before


def test_vllm_keeps_only_the_last_two_releases_adapters(fake_vllm, vllm, tiny_llama):
    names = [vllm.load_adapter(make_random_adapter(tiny_llama, 4, seed)) for seed in range(7)]

    assert (
        set(fake_vllm.loaded) == {path.name for path in fake_vllm.base.parent.glob("adapters/[!.]*")} == set(names[-4:])
    )


def test_a_vllm_on_another_model_is_refused(fake_vllm, tiny_llama, tmp_path):
    with pytest.raises(FedBridgeError, match="another model"):
        VllmEngine(tiny_llama, fake_vllm.url, tmp_path / "elsewhere")


def test_vllms_error_is_not_repeated(fake_vllm, vllm):
    fake_vllm.context = 4

    with pytest.raises(FedBridgeError, match=r"status 400; see its log$"):
        list(vllm.generate_tokens([101, 102, 103], "base", 8))
