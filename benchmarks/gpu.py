"""Time the trainer beside TRL's QLoRA on one GPU, at Qwen3-8B's shapes with seeded random weights.

    python benchmarks/gpu.py --cases consultations.jsonl --home /tmp/gpu

Each trainer runs in a fresh process with an empty kernel cache. No time includes loading the model. TRL is
padding-free, takes a step at once, and gets FlashAttention from torch's own copy of it, so that flash-attn need not be
built. Liger's row needs liger-kernel.
"""

import argparse
import json
import os
import random
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from speed.workload import run_in_subprocess

from fedbridge.defaults import Precision
from fedbridge.federation import adapters
from fedbridge.models import hub
from fedbridge.training import worker
from fedbridge.training.job import Example, TrainerJob, TrainSpec

QWEN3_8B = {
    "vocab_size": 151_936,
    "hidden_size": 4096,
    "intermediate_size": 12_288,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
}
TEST_EXAMPLES = 32
Trainer = Callable[[Path, list[Example], Path], tuple[int, float]]


def train_fedbridge(
    model: Path, examples: list[Example], output_directory: Path, precision: Precision
) -> tuple[int, float]:
    spec = TrainSpec(examples=examples, rank=16, seed=0, output_path=output_directory.with_suffix(".safetensors"))
    training = worker.execute_job(TrainerJob(model=model, device="cuda", precision=precision, train_spec=spec)).training
    adapters.write_peft_adapter(adapters.read_adapter(spec.output_path), output_directory, str(model))
    return training.tokens, training.seconds


def train_trl(model: Path, examples: list[Example], output_directory: Path, **options: object) -> tuple[int, float]:
    from baseline import trainer
    from transformers import AttentionInterface, AutoModelForCausalLM

    AttentionInterface.register("packed", compute_packed_attention)
    loaded = AutoModelForCausalLM.from_pretrained(model, attn_implementation="packed", **get_nf4_options())
    return trainer.train_adapter(
        loaded,
        trainer.tokenize_examples(model, examples),
        output_directory,
        16,
        bf16=True,
        padding_free=True,
        **options,
    )


def get_nf4_options() -> dict[str, object]:
    from transformers import BitsAndBytesConfig

    nf4 = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=torch.bfloat16)
    return {"quantization_config": nf4, "dtype": torch.bfloat16, "device_map": "cuda"}


def compute_packed_attention(_, q, k, v, __, position_ids, **___):
    if not hasattr(position_ids, "bounds"):  # Finding them waits for the GPU, so it is done once for all layers.
        starts = (position_ids[0] == 0).nonzero()[:, 0]
        position_ids.bounds = torch.cat([starts, starts.new_tensor([q.shape[2]])]).int()
        position_ids.longest = int(position_ids.max()) + 1
    q, k, v = (x[0].transpose(0, 1).bfloat16() for x in (q, k, v))
    spans = [position_ids.bounds] * 2 + [position_ids.longest] * 2
    return torch.ops.aten._flash_attention_forward(q, k, v, *spans, 0.0, True, False)[0][None], None


TRAINERS: dict[str, Trainer] = {
    "FedBridge, nf4": partial(train_fedbridge, precision="nf4"),
    "FedBridge, bf16": partial(train_fedbridge, precision="bf16"),
    "TRL": train_trl,
    "TRL with Liger": partial(train_trl, use_liger_kernel=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=Path, required=True, help='JSON Lines with "question" and "answer"')
    parser.add_argument("--home", type=Path, required=True, help="where to keep the model, which takes 16 GB")
    parser.add_argument("--tokenizer", default=hub.DEFAULT_BASE_MODEL, help="a model's name or directory")
    parser.add_argument("--examples", type=int, default=640)
    parser.add_argument("--trainers", nargs="+", choices=TRAINERS, default=list(TRAINERS))
    options = parser.parse_args()

    rows = [json.loads(line) for line in options.cases.read_bytes().splitlines()]
    sampled = random.Random(0).sample(rows, TEST_EXAMPLES + options.examples)
    examples = [Example(prompt=row["question"], answer=row["answer"]) for row in sampled]
    model = options.home / "model"
    if not model.exists():
        run_in_subprocess(make_model, model, options.tokenizer)
    print(f"{options.examples} examples\n\n| Trainer | Tokens | Seconds | Tokens/s | Peak GB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        trained = {name: Path(scratch, str(number)) for number, name in enumerate(options.trainers)}
        for name, output_directory in trained.items():
            os.environ["TRITON_CACHE_DIR"] = os.environ["PYTORCH_KERNEL_CACHE_PATH"] = tempfile.mkdtemp(dir=scratch)
            cells = run_in_subprocess(
                measure_trainer, TRAINERS[name], model, examples[TEST_EXAMPLES:], output_directory
            )
            print(f"| {name} | {cells} |", flush=True)
        print("\n| Adapter | Test loss, in PEFT on NF4 |\n|---|---|")
        run_in_subprocess(score_adapters, model, trained, examples[:TEST_EXAMPLES])


def measure_trainer(train: Trainer, model: Path, examples: list[Example], output_directory: Path) -> str:
    tokens, seconds = train(model, examples, output_directory)
    return f"{tokens:,} | {seconds:.1f} | {tokens / seconds:,.0f} | {torch.cuda.max_memory_allocated() / 1e9:.1f}"


def score_adapters(model: Path, trained: dict[str, Path], examples: list[Example]) -> None:
    from baseline import trainer
    from peft import PeftModel
    from transformers import AutoModelForCausalLM

    base, rows = (
        AutoModelForCausalLM.from_pretrained(model, **get_nf4_options()),
        trainer.tokenize_examples(model, examples),
    )
    for name, directory in trained.items():
        adapted = PeftModel.from_pretrained(base, directory)
        print(f"| {name} | {trainer.compute_loss(adapted, rows):.3f} |", flush=True)
        base = adapted.unload()


def make_model(directory: Path, tokenizer: str) -> None:
    from transformers import AutoModelForCausalLM, AutoTokenizer, Qwen3Config

    draft = directory.with_suffix(".draft")
    AutoTokenizer.from_pretrained(tokenizer).save_pretrained(draft)
    torch.manual_seed(0)
    with torch.device("cuda"):
        AutoModelForCausalLM.from_config(Qwen3Config(**QWEN3_8B), dtype=torch.bfloat16).save_pretrained(draft)
    shutil.move(draft, directory)


if __name__ == "__main__":
    main()
