"""A model's own chat template and tokenizer, without torch. Training and serving both use this, so they agree."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import takewhile
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from fedbridge.errors import InputError

_ANSWER_PLACEHOLDER = "FEDBRIDGE_ANSWER"
# For a model without a chat template, such as those in the papers.
_PLAIN_TEMPLATE = (
    "{{ bos_token }}### Instruction:\n{{ messages[0].content }}\n\n### Response:\n"
    "{% if messages[1] %}{{ messages[1].content }}{{ eos_token }}{% endif %}"
)


@dataclass(frozen=True)
class TokenizedExample:
    """One training example. The loss counts `ids[answer_start:]`."""

    ids: list[int]
    answer_start: int


def find_shared_prefix(sequences: Iterable[Sequence[int]]) -> list[int]:
    """Return the longest token prefix that all `sequences` share."""
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, zip(*sequences, strict=False))]


class ChatTemplate:
    def __init__(self, model_directory: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(model_directory / "tokenizer.json"))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        config = json.loads((model_directory / "tokenizer_config.json").read_bytes())
        template_file = model_directory / "chat_template.jinja"
        template = template_file.read_text("utf-8") if template_file.exists() else config.get("chat_template")
        if not isinstance(template := template or _PLAIN_TEMPLATE, str):
            raise InputError(f"the model in {model_directory} has several chat templates; choose a model with one")
        # A template comes with the model, so it runs in Jinja's sandbox, as it does in transformers.
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        self._template = jinja.from_string(template, globals=_build_template_globals(config))
        control_tokens = {
            n: t.content for n, t in self._tokenizer.get_added_tokens_decoder().items() if t.content.strip()
        }
        self._control_pattern = re.compile("|".join(map(re.escape, control_tokens.values())))
        turn = self._render_turns([("user", "?"), ("assistant", _ANSWER_PLACEHOLDER)], add_generation_prompt=False)
        self.stop_token: int = next(
            token for token in self._encode_text(turn.partition(_ANSWER_PLACEHOLDER)[2]) if token in control_tokens
        )

    def encode_prompt(self, text: str) -> list[int]:
        """Return the tokens of a user turn containing `text`, followed by the generation prompt."""
        return self._encode_text(
            self._render_turns([("user", self._escape_control_tokens(text))], add_generation_prompt=True)
        )

    def encode_example(self, prompt: str, answer: str, max_tokens: int) -> TokenizedExample:
        """Tokenize `prompt` and `answer` within `max_tokens`.

        An answer gets at least half of that limit if it needs it. A truncated answer has no stop token.
        """
        answer_ids = [*self._encode_text(self._escape_control_tokens(answer)), self.stop_token]
        prompt_ids = self.encode_prompt(prompt)
        prompt_limit = max(max_tokens - len(answer_ids), max_tokens // 2)
        if len(prompt_ids) > prompt_limit:
            text_ids = self._encode_text(self._escape_control_tokens(prompt))
            prompt_ids = self.encode_prompt(
                self.decode_tokens(text_ids[: max(1, len(text_ids) - (len(prompt_ids) - prompt_limit))])
            )
        return TokenizedExample(ids=(prompt_ids + answer_ids)[:max_tokens], answer_start=len(prompt_ids))

    def decode_tokens(self, ids: list[int]) -> str:
        """Return the text of `ids`, without control tokens."""
        return str(self._tokenizer.decode(ids))

    def _encode_text(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _render_turns(self, turns: list[tuple[str, str]], add_generation_prompt: bool) -> str:
        messages = [{"role": role, "content": content} for role, content in turns]
        return self._template.render(messages=messages, add_generation_prompt=add_generation_prompt)

    def _escape_control_tokens(self, text: str) -> str:
        """Break up anything that would tokenize as a control token, so that a question can't end its own turn."""
        return self._control_pattern.sub(lambda control: f"{control[0][0]} {control[0][1:]}", text)


def _build_template_globals(config: dict[str, Any]) -> dict[str, Any]:
    def raise_exception(message: str) -> NoReturn:
        raise TemplateError(message)

    tokens = {name: config.get(name) or "" for name in ("bos_token", "eos_token")}
    return {
        **{name: token["content"] if isinstance(token, dict) else token for name, token in tokens.items()},
        "enable_thinking": False,
        "raise_exception": raise_exception,
        # Llama 3 puts the date in its prompt. A fixed one keeps serving the same as training.
        "strftime_now": date(2024, 7, 26).strftime,
    }
