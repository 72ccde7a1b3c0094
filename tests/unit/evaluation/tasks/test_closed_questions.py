import shutil

import pytest
import torch
from peft import LoraConfig, get_peft_model
from support.benchmark_files import BENCHMARK_WRITERS, write_medqa, write_pubmedqa
from support.tiny_models import make_random_adapter
from transformers import AutoModelForCausalLM, AutoTokenizer, GPT2Config, GPT2LMHeadModel

from fedbridge import evaluate
from fedbridge.errors import InputError
from fedbridge.evaluation.datasets.closed_benchmarks import read_closed_benchmark
from fedbridge.evaluation.datasets.sources import DatasetSource
from fedbridge.federation.adapters import write_peft_adapter

GPT2_CONTEXT_LENGTH = 96


def compute_reference_likelihoods(model, model_directory, question):
    """Return each choice's log-likelihood, from a separate forward pass in transformers."""
    tokenizer = AutoTokenizer.from_pretrained(model_directory)
    prompt_length, likelihoods = len(tokenizer.encode(question.prompt)), []
    for choice in question.choices:
        ids = torch.tensor(tokenizer.encode(f"{question.prompt} {choice}"))
        log_probabilities = model(ids[None]).logits[0].log_softmax(-1).detach()
        terms = (log_probabilities[index - 1, ids[index]] for index in range(prompt_length, len(ids)))
        likelihoods.append(float(sum(terms)))
    return pytest.approx(likelihoods, abs=1e-3)


@pytest.fixture(scope="module")
def tiny_gpt2(tiny_llama, tmp_path_factory):
    """An architecture that FedBridge's decoder doesn't support."""
    directory = shutil.copytree(tiny_llama, tmp_path_factory.mktemp("gpt2") / "gpt2")
    torch.manual_seed(0)
    config = GPT2Config(
        vocab_size=384, n_positions=GPT2_CONTEXT_LENGTH, n_embd=32, n_layer=2, n_head=2, initializer_range=0.2
    )
    GPT2LMHeadModel(config).save_pretrained(directory)
    return directory


@pytest.mark.parametrize(("name", "shots"), [("pubmedqa", 0), ("mmlu", 2)])
def test_likelihoods_match_transformers_with_peft(tiny_model, tmp_path, name, shots):
    data, adapter_directory = BENCHMARK_WRITERS[name](tmp_path), tmp_path / "adapter"
    config = LoraConfig(r=4, lora_alpha=12, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(tiny_model), config)
    model.save_pretrained(adapter_directory)

    report = evaluate(name, data, model=tiny_model, adapter=adapter_directory, shots=shots, precision="fp32")

    questions = read_closed_benchmark(DatasetSource(name, str(data)), shots).questions
    assert [choice.likelihoods for choice in report.choices] == [
        compute_reference_likelihoods(model, tiny_model, question) for question in questions
    ]
    is_correct = [
        max(choice.likelihoods) == choice.likelihoods[question.answer_index]
        for choice, question in zip(report.choices, questions, strict=True)
    ]
    assert report.accuracy == pytest.approx(sum(is_correct) / len(is_correct))


def test_long_prompt_truncates_the_context_and_keeps_the_question(tiny_gpt2, tmp_path):
    data = write_pubmedqa(tmp_path, padding=" More was measured." * 50)
    question = read_closed_benchmark(DatasetSource("pubmedqa", str(data))).questions[0]
    tokenizer, truncated = AutoTokenizer.from_pretrained(tiny_gpt2), question
    while len(tokenizer.encode(f"{truncated.prompt} maybe")) > GPT2_CONTEXT_LENGTH + 1:
        truncated = truncated.truncate_prompt()

    report = evaluate("pubmedqa", data, model=tiny_gpt2, precision="fp32")

    model = AutoModelForCausalLM.from_pretrained(tiny_gpt2)
    assert truncated.prompt.startswith("Abstract: We studied") and truncated.prompt.endswith(question.prompt_suffix)
    assert report.choices[0].likelihoods == compute_reference_likelihoods(model, tiny_gpt2, truncated)


def test_question_longer_than_the_context_length_counts_as_missing(tiny_gpt2, tmp_path):
    report = evaluate("medqa", write_medqa(tmp_path, ["Why? " * 100, "Why?"]), model=tiny_gpt2)

    (cell,) = report.tables[0].rows["gpt2"]
    assert (report.choices[0].likelihoods, cell.n, cell.missing) == (None, 1, 1)


def test_adapter_for_another_base_model_is_rejected(tiny_llama, tiny_qwen3, tmp_path):
    write_peft_adapter(make_random_adapter(tiny_qwen3, 2, seed=0), tmp_path, "qwen3")

    with pytest.raises(InputError, match="made for another base model"):
        evaluate("medqa", write_medqa(tmp_path), model=tiny_llama, adapter=tmp_path)
