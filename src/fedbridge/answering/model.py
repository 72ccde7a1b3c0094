"""A served model: an inference engine with one adapter loaded."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fedbridge.answering.engine import Engine
from fedbridge.federation.adapters import Adapter
from fedbridge.text.sentences import split_sentences


@dataclass
class TokenUsage:
    prompt_tokens: int = 0
    completion_tokens: int = 0


class DomainModel:
    """The base model of `engine` with `adapter`, which comes from the release whose id is `release`."""

    def __init__(self, engine: Engine[Any], adapter: Adapter, release: str) -> None:
        self.engine = engine
        self.adapter = engine.load_adapter(adapter)
        self.release = release

    def generate_sentences(self, prompt: str, max_tokens: int, usage: TokenUsage) -> Iterator[str]:
        """Stream the completion of `prompt` by sentence, and add the token counts to `usage`.

        A sentence is yielded as soon as the next one begins. The last may be truncated by `max_tokens`.
        """
        chat_template = self.engine.chat_template
        prompt_ids = chat_template.encode_prompt(prompt)
        usage.prompt_tokens += len(prompt_ids)
        generated_ids: list[int] = []
        sentences: list[str] = []
        yielded_count = 0
        for token in self.engine.generate_tokens(prompt_ids, self.adapter, max_tokens):
            generated_ids.append(token)
            usage.completion_tokens += 1
            sentences = split_sentences(chat_template.decode_tokens(generated_ids))
            yield from sentences[yielded_count:-1]
            yielded_count = max(yielded_count, len(sentences) - 1)
        yield from sentences[yielded_count:]
