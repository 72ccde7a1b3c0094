"""A causal language model of any architecture, by hub name or directory. Code that ships with it is never run."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from fedbridge.errors import InputError
from fedbridge.evaluation.result_cache import compute_cache_key
from fedbridge.federation.adapters import PEFT_WEIGHTS_FILE, Adapter, read_adapter, scale_adapter
from fedbridge.models.chat_template import ChatTemplate
from fedbridge.models.hub import DEFAULT_SOURCE, ModelRef
from fedbridge.training.architecture import read_architecture

_CONTEXT_LENGTH_KEYS = ("n_positions", "max_position_embeddings", "n_ctx")
_DEFAULT_CONTEXT_LENGTH = 2048


class MultiTurnChatTemplate(ChatTemplate):
    def encode_conversation(self, turns: Sequence[str]) -> list[int]:
        """Return the token ids of `turns`, which alternate user and assistant, up to the start of the next answer."""
        messages = list(zip(cycle(("user", "assistant")), map(self._escape_control_tokens, turns)))
        text = self._render_turns(messages, add_generation_prompt=True)
        if len(messages) > 1 and text == self._render_turns(messages[:2], add_generation_prompt=True):
            # The fallback template renders only one exchange, so render each separately.
            exchanges = (messages[start : start + 2] for start in range(0, len(messages), 2))
            text = "".join(self._render_turns(exchange, add_generation_prompt=True) for exchange in exchanges)
        return self._encode_text(text)


@dataclass(frozen=True)
class ModelCheckpoint:
    model: ModelRef

    def __str__(self) -> str:
        return self.model.name if self.model.revision else Path(self.model.name).name

    @cached_property
    def version(self) -> str:
        """The hub commit, or for a directory, a digest of its files' names, sizes and modification times."""
        if self.model.revision:
            return self.model.revision
        files = sorted(path for path in Path(self.model.name).iterdir() if path.is_file())
        return compute_cache_key([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])

    @cached_property
    def native_directory(self) -> Path | None:
        """The model's files if FedBridge's decoder supports it, or None if it needs transformers."""
        try:
            directory = DEFAULT_SOURCE.fetch_language_model(self.model)
            read_architecture(directory)
        except InputError:
            return None
        return directory

    @cached_property
    def context_length(self) -> int:
        if self.native_directory:
            config = DEFAULT_SOURCE.read_config(self.model)
        else:
            config = self.load_pretrained("AutoConfig").get_text_config().to_dict()
        return int(next((config[key] for key in _CONTEXT_LENGTH_KEYS if config.get(key)), _DEFAULT_CONTEXT_LENGTH))

    @cached_property
    def tokenizer(self) -> Tokenizer:
        if self.native_directory:
            tokenizer = Tokenizer.from_file(str(self.native_directory / "tokenizer.json"))
        else:
            tokenizer = self.load_pretrained("AutoTokenizer").backend_tokenizer
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    @cached_property
    def chat_template(self) -> MultiTurnChatTemplate:
        if self.native_directory:
            return MultiTurnChatTemplate(self.native_directory)
        with tempfile.TemporaryDirectory() as directory:
            self.load_pretrained("AutoTokenizer").save_pretrained(directory)
            return MultiTurnChatTemplate(Path(directory))

    def load_pretrained(self, auto_class: str, **options: object) -> Any:
        """Call `from_pretrained` with `options` on the transformers class named `auto_class`."""
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        name = self.native_directory or self.model.name
        revision = None if self.native_directory else self.model.revision
        try:
            loader = getattr(transformers, auto_class)
            return loader.from_pretrained(name, revision=revision, trust_remote_code=False, **options)
        except (OSError, ValueError, KeyError, ImportError) as error:
            raise InputError(
                f"transformers can't load {self} ({type(error).__name__}); "
                "name a complete causal language model that needs no remote code"
            ) from None


def read_peft_adapter(directory: Path) -> Adapter:
    """Return the plain LoRA in `directory`, as `train` and `releases export` write it, with its scale folded in."""
    try:
        config = json.loads((directory / "adapter_config.json").read_bytes())
        adapter = read_adapter(directory / PEFT_WEIGHTS_FILE)
        if config.get("alpha_pattern") or config.get("rank_pattern"):
            raise ValueError("alpha_pattern and rank_pattern aren't supported")
        return scale_adapter(adapter, config["lora_alpha"] / config["r"] ** (0.5 if config.get("use_rslora") else 1))
    except (OSError, ValueError, KeyError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"can't use the adapter {directory} ({cause}); give a PEFT directory with a plain LoRA"
        ) from None


def read_exported_retriever(directory: Path, dimensions: int) -> Adapter:
    """Return the retriever that `releases export` wrote in `directory` for an encoder of `dimensions`, or {}."""
    try:
        retriever = read_adapter(next(directory.glob("retriever.safetensors"), None))
        if any(factors.shape != (dimensions, dimensions) for factors in retriever.values()):
            raise ValueError("it was trained for another encoder")
    except (OSError, ValueError) as error:
        raise InputError(
            f"can't use the retriever in {directory} ({error}); remove retriever.safetensors to search without it"
        ) from None
    return retriever
