"""Tiny seeded language models, saved as a hub would serve them."""

import numpy as np
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from fedbridge.federation.factors import Factors
from fedbridge.models.hub import DEFAULT_SOURCE

TARGETS = ("q_proj", "v_proj", "o_proj", "down_proj")
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n"
    "{% if enable_thinking is not defined or enable_thinking %}<think>{% endif %}{% endif %}"
)
CORPUS = [
    "user assistant What are the symptoms of cancer, diabetes, asthma and heart disease?",
    "Your doctor can treat the pain with medicine, and will check your blood pressure and blood sugar.",
    "Chemotherapy and radiation shrink a tumor. Call the clinic if you have a fever or trouble breathing.",
]


def make_random_adapter(model, rank, seed, size=0.1):
    normal = np.random.default_rng(seed).normal
    shapes = DEFAULT_SOURCE.get_layer_shapes(DEFAULT_SOURCE.pin_model(str(model)), TARGETS)
    return {
        layer: Factors(normal(0, size, (out, rank)).astype(np.float32), normal(0, size, (rank, in_)).astype(np.float32))
        for layer, (out, in_) in shapes.items()
    }


def save_model(directory, family="llama", seed=0):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=384,
        special_tokens=["<|pad|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(CORPUS, trainer)
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|im_end|>", pad_token="<|pad|>", chat_template=TEMPLATE
    ).save_pretrained(directory)
    config = AutoConfig.for_model(
        family,
        vocab_size=384,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=32 if family == "qwen3" else 16,  # Qwen3's heads are wider than its hidden size implies.
        max_position_embeddings=8192,
        initializer_range=0.1,
        tie_word_embeddings=family == "llama",
        pad_token_id=0,
        bos_token_id=1,
        eos_token_id=2,
    )
    torch.manual_seed(seed)
    AutoModelForCausalLM.from_config(config).save_pretrained(directory)
    return directory
