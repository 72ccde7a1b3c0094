import torch
from peft import PeftModel
from support.tiny_models import make_random_adapter
from transformers import AutoModelForCausalLM, AutoTokenizer

from fedbridge.federation.adapters import write_peft_adapter


def test_batched_replies_match_unbatched_peft_generation(tiny_llama, tmp_path, create_context):
    adapter = make_random_adapter(tiny_llama, 2, seed=0)
    write_peft_adapter(adapter, tmp_path, "llama")
    model = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny_llama), tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tiny_llama)
    conversations = [("Why?",), ("Is it asthma?", "It is.", "And now?")]

    candidate = create_context().models.create_candidate("tuned", str(tiny_llama), adapter)
    replies = candidate.generate_replies(conversations, max_tokens=6)

    for turns, reply in zip(conversations, replies, strict=True):
        messages = [{"role": ("user", "assistant")[index % 2], "content": turn} for index, turn in enumerate(turns)]
        ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True, enable_thinking=False)["input_ids"]
        output = model.generate(input_ids=torch.tensor([ids]), max_new_tokens=6, do_sample=False)
        assert reply == tokenizer.decode(output[0, len(ids) :], skip_special_tokens=True).strip() != ""
