import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from support import tiny_models
from transformers import AutoModelForCausalLM

from fedbridge.errors import InputError
from fedbridge.models.chat_template import ChatTemplate, TokenizedExample
from fedbridge.training import hardware, worker
from fedbridge.training.batches import pack_examples, split_micro_batches
from fedbridge.training.loading import load_decoder

IDS = np.random.default_rng(0).integers(3, 384, 200).tolist()
LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}
YARN = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 2048}
WINDOW = {"use_sliding_window": True, "sliding_window": 20, "max_window_layers": 1, "layer_types": None}


def update_config(model, **changes):
    config = json.loads((model / "config.json").read_text()) | changes
    (model / "config.json").write_text(json.dumps({key: value for key, value in config.items() if value is not None}))


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("llama", {}),
        ("llama", {"rope_parameters": None, "rope_theta": 500_000}),
        ("llama", {"rope_parameters": {"rope_type": "llama3", "rope_theta": 500_000.0, **LLAMA3}}),
        ("mistral", {}),
        ("mistral", {"sliding_window": 20}),
        ("qwen2", {}),
        ("qwen2", WINDOW),
        ("qwen3", {}),
        ("qwen3", {"rope_parameters": None, "rope_theta": 1e6, "rope_scaling": YARN}),
    ],
)
def test_logits_equal_those_of_transformers(tmp_path, family, changes):
    model = tiny_models.save_model(tmp_path, family)
    update_config(model, **changes)
    # A new model's biases are zero and its norms one, which would hide their being left out.
    weights = load_file(model / "model.safetensors")
    weights = {name: w + 0.2 * torch.randn_like(w) if w.ndim == 1 else w.clone() for name, w in weights.items()}
    save_file(weights, model / "model.safetensors", {"format": "pt"})

    expected = AutoModelForCausalLM.from_pretrained(model)(torch.tensor([IDS])).logits[0]
    np.testing.assert_allclose(worker.compute_logits(model, IDS), expected.detach(), atol=2e-4)


def test_a_sharded_model_loads(tiny_qwen3, tmp_path):
    AutoModelForCausalLM.from_pretrained(tiny_qwen3).save_pretrained(tmp_path, max_shard_size="100KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    np.testing.assert_allclose(worker.compute_logits(tmp_path, IDS), worker.compute_logits(tiny_qwen3, IDS), atol=1e-5)


@pytest.mark.parametrize("longest", [0, 1100], ids=["in blocks", "flash"])
def test_packed_examples_do_not_see_each_other(tiny_model, examples, longest):
    decoder, chat = load_decoder(tiny_model, hardware.choose_device_config("cpu", "fp32")), ChatTemplate(tiny_model)
    tokens = [chat.encode_example(example.prompt, example.answer, 512) for example in examples]
    tokens += [tokens[0], TokenizedExample(ids=(IDS * 6)[: longest or 2], answer_start=1)]
    for together in (tokens, tokens[:-1], [tokens[0], tokens[0]]):
        alone = torch.cat([decoder(pack_examples([example], decoder.device), []) for example in together])
        torch.testing.assert_close(decoder(pack_examples(together, decoder.device), []), alone, atol=1e-4, rtol=0)


def test_micro_batches_keep_to_their_budget_and_lose_no_example():
    lengths = [700, 300, 250, 200, 90, 30, 30]
    groups = split_micro_batches([TokenizedExample(ids=[1] * n, answer_start=1) for n in lengths], token_budget=512)
    sizes = [[len(example.ids) for example in group] for group in groups]
    assert sorted((n for group in sizes for n in group), reverse=True) == lengths
    assert all(sum(group) <= 512 or group == [700] for group in sizes)


def test_micro_batches_give_each_worker_an_even_share():
    groups = split_micro_batches(
        [TokenizedExample(ids=[1] * n, answer_start=1) for n in (60, 120, 80, 100)], token_budget=512, worker_count=2
    )
    assert [sum(len(example.ids) for example in group) for group in groups] == [180, 180]


def test_pickled_weights_are_never_loaded(tiny_llama, tmp_path):
    shutil.copy(tiny_llama / "config.json", tmp_path)
    torch.save(load_file(tiny_llama / "model.safetensors"), tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="no safetensors file"):
        worker.compute_logits(tmp_path, IDS)


def test_an_already_quantised_model_is_refused(tiny_llama, tmp_path):
    shutil.copytree(tiny_llama, tmp_path, dirs_exist_ok=True)
    update_config(tmp_path, quantization_config={"quant_method": "fp8"})
    with pytest.raises(InputError, match="already quantised"):
        worker.compute_logits(tmp_path, IDS)
