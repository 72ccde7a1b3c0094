"""Inference engines: ONNX Runtime in the process, or vLLM beside the node."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from fedbridge.federation.adapters import Adapter
from fedbridge.models.chat_template import ChatTemplate


class Engine[Loaded](Protocol):
    """Greedy decoding on one base model, with any adapter. Threads may share an engine."""

    chat_template: ChatTemplate

    def load_adapter(self, adapter: Adapter) -> Loaded:
        """Return a handle for `adapter`, or raise now if it can't be served. An empty adapter is the base model."""

    def generate_tokens(self, prompt: Sequence[int], adapter: Loaded, max_tokens: int) -> Iterator[int]:
        """Yield the most likely tokens after `prompt`, until the stop token, `max_tokens` or the context limit."""
