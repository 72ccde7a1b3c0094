"""transformers with PEFT. It gets the retrieved documents as input, and generates a fixed number of tokens."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

from baseline.trainer import CPU_DTYPE

_DOCUMENT_CHARACTERS = 1_000


@dataclass(frozen=True)
class Request:
    question: str
    documents: Sequence[str]
    adapter: str
    tokens: int


class Answerer:
    def __init__(self, directory: Path, adapters: Mapping[str, Path]) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(directory, padding_side="left")
        (name, path), *others = adapters.items()
        base = AutoModelForCausalLM.from_pretrained(directory, dtype=CPU_DTYPE)
        self._model = PeftModel.from_pretrained(base, path, name, autocast_adapter_dtype=False)
        for name, path in others:
            self._model.load_adapter(path, name, autocast_adapter_dtype=False)

    def generate_batch(self, requests: Sequence[Request]) -> list[float]:
        """Generate one batch, and return the seconds that had passed at each token."""
        started, times = time.perf_counter(), []

        def record_time(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            times.append(time.perf_counter() - started)
            return scores

        inputs = self.tokenizer.apply_chat_template(
            [[{"role": "user", "content": _build_prompt(request)}] for request in requests],
            add_generation_prompt=True,
            padding=True,
            return_tensors="pt",
        )
        tokens, names = max(request.tokens for request in requests), [request.adapter for request in requests]
        self._model.set_adapter(names[0], inference_mode=True)
        mixed = {"adapter_names": names} if len(set(names)) > 1 else {}
        self._model.generate(
            **inputs, **mixed, min_new_tokens=tokens, max_new_tokens=tokens, logits_processor=[record_time]
        )
        return times


def _build_prompt(request: Request) -> str:
    sources = [f"[{n}] {text[:_DOCUMENT_CHARACTERS]}" for n, text in enumerate(request.documents, start=1)]
    return "\n\n".join([*sources, f"Answer from these sources: {request.question}"])
