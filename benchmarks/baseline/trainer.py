"""TRL's `SFTTrainer`, tuned, with FedBridge's default recipe. No FedBridge code shapes its examples or its score."""

import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

import torch
from datasets import Dataset
from peft import LoraConfig, PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer, set_seed
from trl import SFTConfig, SFTTrainer

from fedbridge.federation.recipe import Recipe
from fedbridge.training.hardware import has_bf16
from fedbridge.training.job import Example

RANK = 16
RECIPE = Recipe()
LORA = LoraConfig(task_type="CAUSAL_LM", r=RANK, lora_alpha=int(RANK * RECIPE.scale), target_modules=RECIPE.targets)
CPU_DTYPE = torch.bfloat16 if has_bf16() else torch.float32
# A CPU gains less from a batch than it loses to padding, even when that is grouped by length.
ON_CPU = {"use_cpu": True, "bf16": False, "gradient_checkpointing": False, "micro_batch": 1}

Rows = list[dict[str, list[int]]]


def train_adapter(
    model: torch.nn.Module,
    rows: Rows,
    output_directory: Path,
    micro_batch: int,
    batch_size: int = RECIPE.batch_size,
    **options: object,
) -> tuple[int, float]:
    """Train `model`'s LoRA, or a new one, and save it in `output_directory`. Return the tokens and the seconds."""
    set_seed(0)
    config = SFTConfig(
        output_dir=str(output_directory),
        train_sampling_strategy="group_by_length",
        per_device_train_batch_size=micro_batch,
        gradient_accumulation_steps=batch_size // micro_batch,
        num_train_epochs=RECIPE.epochs,
        learning_rate=RECIPE.learning_rate,
        lr_scheduler_type="constant",
        max_length=None,  # The rows are cut already.
        completion_only_loss=True,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **options,
    )
    lora = None if isinstance(model, PeftModel) else LORA
    trainer = SFTTrainer(model, config, train_dataset=Dataset.from_list(rows), peft_config=lora)
    with redirect_stdout(sys.stderr):
        started = time.perf_counter()
        trainer.train()
        seconds = time.perf_counter() - started
    trainer.model.save_pretrained(output_directory)
    return RECIPE.epochs * sum(len(row["input_ids"]) for row in rows), seconds


def score_adapter(model: Path, adapter: Path, examples: Sequence[Example], **loading: object) -> float:
    """Return an adapter's loss in plain transformers and PEFT."""
    adapted = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(model, **loading), adapter)
    return compute_loss(adapted, tokenize_examples(model, examples))


def compute_loss(adapted: PeftModel, rows: Rows) -> float:
    """Per answer token. One example at a time has no padding."""
    total = count = 0
    for row in rows:
        ids, mask = (torch.tensor([row[name]], device=adapted.device) for name in ("input_ids", "completion_mask"))
        with torch.no_grad():
            total += adapted(input_ids=ids, labels=ids.where(mask == 1, -100)).loss.item() * mask.sum().item()
        count += mask.sum().item()
    return total / count


def tokenize_examples(model: Path, examples: Sequence[Example]) -> Rows:
    tokenizer = AutoTokenizer.from_pretrained(model)
    rows = []
    for example in examples:
        turn = [{"role": "user", "content": example.prompt}]
        prompt = tokenizer.apply_chat_template(turn, add_generation_prompt=True, return_dict=False)
        answer = [*tokenizer.encode(example.answer, add_special_tokens=False), tokenizer.eos_token_id]
        ids = (prompt + answer)[: RECIPE.max_tokens]
        if len(ids) > len(prompt):
            rows.append({"input_ids": ids, "completion_mask": [int(n >= len(prompt)) for n in range(len(ids))]})
    return rows
