import numpy as np
import pytest
import torch
from peft import PeftModel
from support.tiny_models import TARGETS, make_random_adapter
from transformers import AutoModelForCausalLM

from fedbridge.answering.engine import onnx_engine
from fedbridge.answering.engine.draft_tokens import propose_draft_tokens
from fedbridge.answering.engine.onnx_engine import OnnxEngine
from fedbridge.errors import FedBridgeError
from fedbridge.federation import adapters
from fedbridge.federation.strategies.ff_lora import FFLoRA
from fedbridge.training import worker

QUESTION = "Will chemotherapy shrink a tumor? " * 12  # Longer than one prefill chunk.


def test_a_released_adapter_gives_the_trainers_logits_in_peft_and_the_engine(tiny_model, tmp_path):
    updates = [
        (0.5, make_random_adapter(tiny_model, 16, seed=1)),
        (0.3, make_random_adapter(tiny_model, 32, seed=2)),
        (0.2, make_random_adapter(tiny_model, 4, seed=3)),
    ]
    merged = {
        layer: FFLoRA().merge(None, [(weight, update[layer]) for weight, update in updates], 48)
        for layer in updates[0][1]
    }
    (global_path := tmp_path / "shared").write_bytes(adapters.encode_adapter(merged, np.float16))
    (local_path := tmp_path / "own").write_bytes(adapters.encode_adapter(updates[2][1]))
    personal = FFLoRA().personal(adapters.decode_adapter(global_path.read_bytes()), updates[2][1])
    adapters.write_peft_adapter(personal, tmp_path / "personal", str(tiny_model))
    peft = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny_model), tmp_path / "personal")
    engine = OnnxEngine(tiny_model, TARGETS, "fp32")
    served = engine.load_adapter(
        adapters.decode_adapter((tmp_path / "personal" / adapters.PEFT_WEIGHTS_FILE).read_bytes())
    )
    ids = engine.chat_template.encode_prompt(QUESTION)

    trained = worker.compute_logits(tiny_model, ids, [global_path, local_path])

    np.testing.assert_allclose(peft(torch.tensor([ids])).logits[0].detach(), trained, atol=2e-4)
    np.testing.assert_allclose(engine.compute_next_logits(ids, served), trained[-1], atol=2e-4)
    expected = peft.generate(torch.tensor([ids]), max_new_tokens=12, do_sample=False)[0, len(ids) :].tolist()
    assert list(engine.generate_tokens(ids, served, 12)) == [
        token for token in expected if token != engine.chat_template.stop_token
    ]


@pytest.mark.parametrize("accepted_count", [0, 1, 3, 99])
def test_draft_tokens_change_no_output_however_many_are_accepted(tiny_model, monkeypatch, accepted_count):
    engine = OnnxEngine(tiny_model, TARGETS, "fp32")
    ids, adapter = (
        engine.chat_template.encode_prompt(QUESTION),
        engine.load_adapter(make_random_adapter(tiny_model, 4, seed=1)),
    )
    monkeypatch.setattr(onnx_engine, "propose_draft_tokens", lambda *_: [])
    plain = list(engine.generate_tokens(ids, adapter, 30))
    draft_offsets = []

    def propose_partial_draft(_, generated, __):
        draft_offsets.append(len(generated))
        return [*plain[len(generated) :][:accepted_count], 5, 6, 7]

    monkeypatch.setattr(onnx_engine, "propose_draft_tokens", propose_partial_draft)

    assert list(engine.generate_tokens(ids, adapter, 30)) == plain and len(plain) == 30
    assert draft_offsets == list(range(0, 30, accepted_count + 1))


@pytest.mark.parametrize(
    ("generated", "expected"),
    [([], []), ([8], []), ([2], [3, 4]), ([5, 2], [6, 7]), ([7, 1, 2], [3, 4]), ([4], []), ([7], [])],
)
def test_a_draft_continues_the_longest_match_to_the_end_of_its_line(generated, expected):
    assert propose_draft_tokens([1, 2, 3, 4, 0, 5, 2, 6, 7], generated, newline_ids={0}) == expected


def test_the_int8_engine_switches_adapters(tiny_llama):
    engine, exact = OnnxEngine(tiny_llama, TARGETS, "int8"), OnnxEngine(tiny_llama, TARGETS, "fp32")
    ids = engine.chat_template.encode_prompt(QUESTION)
    lora_adapters = [{}, make_random_adapter(tiny_llama, 4, seed=1), make_random_adapter(tiny_llama, 16, seed=2)]
    expected = [exact.compute_next_logits(ids, exact.load_adapter(adapter)) for adapter in lora_adapters]
    loaded = [engine.load_adapter(adapter) for adapter in lora_adapters]

    for chosen in (1, 2, 0, 1):
        errors = [np.linalg.norm(engine.compute_next_logits(ids, loaded[chosen]) - logits) for logits in expected]
        assert errors.pop(chosen) < 0.1 * min(errors)


def test_an_adapter_for_another_model_is_refused(tiny_llama, tiny_qwen3):
    with pytest.raises(FedBridgeError, match="doesn't fit"):
        OnnxEngine(tiny_llama, TARGETS, "int8").load_adapter(make_random_adapter(tiny_qwen3, 4, seed=1))
