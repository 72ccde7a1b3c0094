"""Locate a model's files by hub name or directory. Only data is fetched: no Python code and no pickled weights."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from fedbridge.defaults import DEFAULT_BASE_MODEL as DEFAULT_BASE_MODEL
from fedbridge.defaults import DEFAULT_ENCODER as DEFAULT_ENCODER
from fedbridge.errors import InputError
from fedbridge.models import offline_store
from fedbridge.runtime.files import get_cache_directory
from fedbridge.runtime.huggingface import configure_huggingface
from fedbridge.runtime.settings import MODELS_VARIABLE

FAMILIES = ("llama", "mistral", "qwen2", "qwen3")

_CONFIG_FILES = ["config.json"]
_TOKENIZER_FILES = ["tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
LANGUAGE_MODEL_FILES = [
    *_CONFIG_FILES,
    *_TOKENIZER_FILES,
    "generation_config.json",
    "chat_template.jinja",
    "model*.safetensors*",
]
ENCODER_FILES = [*_CONFIG_FILES, *_TOKENIZER_FILES, "onnx/model.onnx"]
CLASSIFIER_FILES = [*_CONFIG_FILES, "tokenizer.json", "model.safetensors"]


class ModelRef(BaseModel):
    """A hub model at one commit, or a local directory, which has no revision."""

    model_config = ConfigDict(frozen=True)

    name: str
    revision: str | None = None

    def is_named(self, name: str) -> bool:
        """Return whether `name`, as a hub name or a path, refers to this model."""
        return self.name in (name, str(Path(name).resolve()))


# This package's thresholds and weights were fitted to these models, so their revisions are pinned.
ENCODER = ModelRef(name=DEFAULT_ENCODER, revision="751bff37182d3f1213fa05d7196b954e230abad9")
RERANKER = ModelRef(name="cross-encoder/ms-marco-MiniLM-L6-v2", revision="233902d25c440f23af6f7d6e94d2946bac0bee0a")
ENTAILMENT = ModelRef(name="cross-encoder/nli-MiniLM2-L6-H768", revision="b95119ce93d3e065de6214e38cd4a97b0f2f2c6d")
TAGGER = ModelRef(name="dslim/distilbert-NER", revision="dfa2838a127384aabb82ed7719e16dab84c42a2a")
CLASSIFIERS = (RERANKER, ENTAILMENT, TAGGER)

# A server could weaken de-identification with a tagger of its own, so a relayed copy has to match the hub's.
_TAGGER_DIGEST = "744564fc0a8b61ec01b04728b1da24c00781cddb4572afcf583212482de138e5"

Relay = Callable[[ModelRef, list[str], Path], None]
"""`relay(model, patterns, directory)` writes the model's files that match `patterns` into `directory`."""


@dataclass(frozen=True)
class ModelSource:
    """Resolves models from a local directory, else the offline store in FEDBRIDGE_MODELS, else the hub.

    Each method raises `InputError` if the model is unavailable or incomplete.
    """

    relay: Relay | None = None
    """The fallback for a pinned model that can't be downloaded from the hub."""

    def pin_model(self, name: str) -> ModelRef:
        """Resolve `name` to its current revision, so that every hospital loads the same weights."""
        if name == ENCODER.name:
            return ENCODER
        if Path(name).is_dir():
            return ModelRef(name=str(Path(name).resolve()))
        if root := os.environ.get(MODELS_VARIABLE):
            return ModelRef(name=name, revision=offline_store.read_revision(Path(root), name))
        return ModelRef(name=name, revision=self._fetch_files(ModelRef(name=name), _CONFIG_FILES).name)

    def read_config(self, model: ModelRef) -> dict[str, Any]:
        """Return a language model's config.json, without fetching weights. Reject a family outside `FAMILIES`."""
        config = self._read_config_file(model)
        if (family := config.get("model_type")) not in FAMILIES:
            raise InputError(f"{model.name} is a {family} model; choose one of these families: {', '.join(FAMILIES)}")
        return config

    def get_layer_shapes(self, model: ModelRef, targets: Sequence[str]) -> dict[str, tuple[int, int]]:
        """Return (out, in) by layer name, for each layer of `model` whose name ends in one of `targets`."""
        config = self.read_config(model)
        hidden_size, intermediate_size = config["hidden_size"], config["intermediate_size"]
        head_count = config["num_attention_heads"]
        head_size = config.get("head_dim") or hidden_size // head_count
        query_size, key_size = head_count * head_size, (config.get("num_key_value_heads") or head_count) * head_size
        projections = {
            "self_attn.q_proj": (query_size, hidden_size),
            "self_attn.k_proj": (key_size, hidden_size),
            "self_attn.v_proj": (key_size, hidden_size),
            "self_attn.o_proj": (hidden_size, query_size),
            "mlp.gate_proj": (intermediate_size, hidden_size),
            "mlp.up_proj": (intermediate_size, hidden_size),
            "mlp.down_proj": (hidden_size, intermediate_size),
        }
        return {
            f"model.layers.{layer}.{name}": shape
            for layer in range(config["num_hidden_layers"])
            for name, shape in projections.items()
            if name.endswith(tuple(targets))
        }

    def count_parameters(self, model: ModelRef) -> int:
        """Return the number of weights in `model`'s embeddings and projections."""
        config, shapes = self.read_config(model), self.get_layer_shapes(model, ["_proj"])
        embeddings = config["vocab_size"] * config["hidden_size"] * (1 if config.get("tie_word_embeddings") else 2)
        return int(embeddings + sum(rows * columns for rows, columns in shapes.values()))

    def get_encoder_dimensions(self, model: ModelRef) -> int:
        """Return the length of the vectors that the encoder `model` produces."""
        return int(self._read_config_file(model)["hidden_size"])

    def fetch_language_model(self, model: ModelRef) -> Path:
        """Return the directory with `model`'s weights, tokenizer and chat template."""
        self.read_config(model)
        return self._fetch_files(model, LANGUAGE_MODEL_FILES, required=["tokenizer.json", "model*.safetensors"])

    def fetch_encoder(self, model: ModelRef) -> Path:
        """Return the directory with `model`'s ONNX graph or, if it publishes none, the weights to export one from."""
        directory = self._fetch_files(model, ENCODER_FILES, required=["tokenizer.json"])
        return directory if (directory / "onnx" / "model.onnx").exists() else self.fetch_classifier(model)

    def fetch_classifier(self, model: ModelRef) -> Path:
        """Return the directory with `model`'s weights and tokenizer."""
        return self._fetch_files(model, CLASSIFIER_FILES, required=CLASSIFIER_FILES)

    def _read_config_file(self, model: ModelRef) -> dict[str, Any]:
        config: dict[str, Any] = json.loads((self._fetch_files(model, _CONFIG_FILES) / "config.json").read_bytes())
        return config

    def _fetch_files(self, model: ModelRef, patterns: list[str], required: Sequence[str] = _CONFIG_FILES) -> Path:
        if Path(model.name).is_absolute():
            directory = Path(model.name)
        elif root := os.environ.get(MODELS_VARIABLE):
            directory = offline_store.find_model(Path(root).resolve(), model.name, model.revision, patterns)
        else:
            directory = self._download_or_relay(model, patterns)
        for pattern in required:
            if not any(directory.glob(pattern)):
                raise InputError(f"the model {model.name} has no {pattern}; name a complete model or its directory")
        return directory

    def _download_or_relay(self, model: ModelRef, patterns: list[str]) -> Path:
        directory = get_cache_directory() / "relayed" / hashlib.sha256(repr(model).encode()).hexdigest()[:24]
        completion_marker = directory.with_suffix("." + hashlib.sha256(repr(patterns).encode()).hexdigest()[:8])
        if not completion_marker.exists():
            try:
                return _download_snapshot(model, patterns)
            except InputError:
                if not (self.relay and model.revision):
                    raise
            self.relay(model, patterns, directory)
            if model == TAGGER and _compute_classifier_digest(directory) != _TAGGER_DIGEST:
                raise InputError(f"the server's copy of {model.name} isn't the published one; set {MODELS_VARIABLE}")
            completion_marker.touch()
        return directory


DEFAULT_SOURCE = ModelSource()


def copy_model(root: Path, model: ModelRef, patterns: list[str]) -> None:
    """Add the files of `model` that match `patterns` to the offline store in `root` if absent, and verify them."""
    if not offline_store.get_model_directory(root, model.name).exists():
        try:
            root.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=root).close()
        except OSError as error:
            raise InputError(f"{root} has no {model.name}, and can't be written to: {error.strerror}") from None
        revision = _download_snapshot(model, _CONFIG_FILES).name
        with _use_hub_client(model):
            offline_store.download_model(root, model.name, revision, patterns)
    offline_store.find_model(root, model.name, model.revision, patterns)


def _compute_classifier_digest(directory: Path) -> str:
    digests = offline_store.compute_digests(directory)
    return hashlib.sha256(" ".join(digests.get(file, "") for file in CLASSIFIER_FILES).encode()).hexdigest()


def _download_snapshot(model: ModelRef, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    with _use_hub_client(model):
        return Path(snapshot_download(model.name, revision=model.revision, allow_patterns=patterns))


@contextmanager
def _use_hub_client(model: ModelRef) -> Iterator[None]:
    """Disable progress bars, and report any failure in the block as a failed download of `model`."""
    from huggingface_hub.utils.tqdm import disable_progress_bars

    configure_huggingface()
    try:
        with disable_progress_bars():
            yield
    except InputError:
        raise
    except Exception as error:  # The hub's client raises its own errors, its HTTP library's and the system's.
        raise InputError(
            f"can't download the model {model.name} ({type(error).__name__}); "
            "check its name, the network and HF_TOKEN, or give a local directory"
        ) from None
