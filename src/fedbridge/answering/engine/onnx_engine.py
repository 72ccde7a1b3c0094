"""The default engine: ONNX Runtime on the CPU, with LoRA factors as inputs, so one graph serves every adapter."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from fedbridge.answering.engine.draft_tokens import propose_draft_tokens
from fedbridge.errors import FedBridgeError
from fedbridge.federation.adapters import Adapter
from fedbridge.models.chat_template import ChatTemplate, find_shared_prefix
from fedbridge.models.onnx_sessions import convert_in_child, open_prepacked

OnnxPrecision = Literal["int8", "fp32"]

_PREFILL_TOKENS = 64  # Feeding a prompt in chunks bounds the memory that attention takes.


@dataclass(frozen=True)
class LoadedAdapter:
    factors: dict[str, ort.OrtValue]
    prefix_cache: dict[str, NDArray[np.float32]]
    """The adapter's keys and values for the prefix that every prompt shares."""


def convert_model(model_directory: Path, targets: Collection[str], precision: OnnxPrecision = "int8") -> Path:
    """Return the directory of the ONNX graph that takes adapters on `targets`. It is built on first use."""
    return convert_in_child("fedbridge.answering.engine.convert:main", model_directory, precision, *sorted(targets))


class OnnxEngine:
    def __init__(self, model_directory: Path, targets: Collection[str], precision: OnnxPrecision = "int8") -> None:
        graph_directory = convert_model(model_directory, targets, precision)
        self.chat_template = ChatTemplate(model_directory)
        self._session = open_prepacked(graph_directory)
        self._shape = json.loads((graph_directory / "shape.json").read_bytes())
        self._shared_prefix = find_shared_prefix(
            [self.chat_template.encode_prompt("1"), self.chat_template.encode_prompt("a")]
        )
        self._factor_shapes = {i.name: i.shape for i in self._session.get_inputs() if i.name.endswith((".a", ".b"))}

    def load_adapter(self, adapter: Adapter) -> LoadedAdapter:
        """Return `adapter` as the graph's inputs, with zeros for the layers that it does not adapt."""
        arrays = {
            name: np.zeros([size if isinstance(size, int) else 1 for size in shape], np.float32)
            for name, shape in self._factor_shapes.items()
        }
        for layer, factors in adapter.items():
            a, b = f"{layer}.a", f"{layer}.b"
            if a not in arrays or (len(arrays[a]), arrays[b].shape[1]) != factors.shape[::-1]:
                raise FedBridgeError(f"the adapter doesn't fit the base model at {layer}")
            arrays[a], arrays[b] = np.ascontiguousarray(factors.a.T), np.ascontiguousarray(factors.b.T)
        inputs = {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in arrays.items()}
        (kv_cache := _KvCache(self._session, self._shape, len(self._shared_prefix), inputs)).append_tokens(
            self._shared_prefix, 1
        )
        return LoadedAdapter(inputs, kv_cache.caches)

    def compute_next_logits(self, prompt: Sequence[int], adapter: LoadedAdapter) -> NDArray[np.float32]:
        """Return the logits of the token after `prompt`."""
        kv_cache = self._create_cache(prompt, adapter, remaining=0)
        logits: NDArray[np.float32] = kv_cache.append_tokens(prompt[kv_cache.length :], 1)[0]
        return logits

    def generate_tokens(self, prompt: Sequence[int], adapter: LoadedAdapter, max_tokens: int) -> Iterator[int]:
        """Decode greedily, as `Engine` specifies. Draft tokens are verified, so they change no output."""
        max_tokens = min(max_tokens, self._shape["context"] - len(prompt))
        kv_cache = self._create_cache(prompt, adapter, max_tokens)
        newline_ids = {token for token in set(prompt) if "\n" in self.chat_template.decode_tokens([token])}
        generated: list[int] = []
        while (remaining := max_tokens - len(generated)) > 0:
            draft = propose_draft_tokens(prompt, generated, newline_ids)[: remaining - 1]
            pending = generated[-1:] or prompt[kv_cache.length :]
            predicted = kv_cache.append_tokens([*pending, *draft], 1 + len(draft)).argmax(1).tolist()
            accepted_count = next((n for n, token in enumerate(draft) if token != predicted[n]), len(draft))
            kv_cache.length -= len(draft) - accepted_count
            for token in predicted[: accepted_count + 1]:
                if token == self.chat_template.stop_token:
                    return
                generated.append(token)
                yield token

    def _create_cache(self, prompt: Sequence[int], adapter: LoadedAdapter, remaining: int) -> _KvCache:
        kv_cache = _KvCache(self._session, self._shape, len(prompt) + remaining, adapter.factors)
        if remaining >= 0 and list(prompt[:-1][: len(self._shared_prefix)]) == self._shared_prefix:
            kv_cache.length = len(self._shared_prefix)
            for name, cache in kv_cache.caches.items():
                cache[:, :, : kv_cache.length] = adapter.prefix_cache[name]
        return kv_cache


class _KvCache:
    """The keys and values of one sequence. Lowering `length` discards its last tokens."""

    def __init__(
        self, session: ort.InferenceSession, shape: dict[str, int], capacity: int, factors: dict[str, ort.OrtValue]
    ) -> None:
        self.length = 0
        self._session, self._binding = session, session.io_binding()
        for name, factor in factors.items():
            self._binding.bind_ortvalue_input(name, factor)
        size = (1, shape["num_key_value_heads"], capacity, shape["head_size"])
        self.caches = {
            f"{layer}.{kind}": np.zeros(size, np.float32)
            for layer in range(shape["num_hidden_layers"])
            for kind in ("key", "value")
        }
        self._binding.bind_output("logits")  # It is the first output.
        for name, array in self.caches.items():
            cache = ort.OrtValue.ortvalue_from_numpy(array)
            # One buffer is both past and present, so attention appends in place.
            self._binding.bind_ortvalue_input(f"past_key_values.{name}", cache)
            self._binding.bind_ortvalue_output(f"present.{name}", cache)

    def append_tokens(self, tokens: Sequence[int], logit_count: int) -> NDArray[np.float32]:
        """Append `tokens`, and return the logits after each of the last `logit_count`, which must fit one chunk."""
        for end in reversed(range(len(tokens), 0, -_PREFILL_TOKENS)):
            chunk = tokens[max(0, end - _PREFILL_TOKENS) : end]
            self.length += len(chunk)
            inputs = {
                "input_ids": np.array([chunk], np.int64),
                "attention_mask": np.ones((1, self.length), np.int64),
                "scored": np.arange(-logit_count if end == len(tokens) else 0, 0),
            }
            for name, array in inputs.items():
                self._binding.bind_cpu_input(name, array)
            self._binding.bind_output("logits")  # Bound again, since its shape changes.
            self._session.run_with_iobinding(self._binding)
        logits: NDArray[np.float32] = self._binding.get_outputs()[0].numpy()[0]
        return logits
