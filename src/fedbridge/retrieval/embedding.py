"""Embed text as unit vectors with a sentence encoder."""

import json
import shutil
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from fastembed import TextEmbedding
from fastembed.common import model_description
from numpy.typing import NDArray

from fedbridge.models.hub import DEFAULT_SOURCE, ModelRef, ModelSource
from fedbridge.models.onnx_sessions import MODEL_FILE, convert_in_child, get_converted_directory, save_prepacked
from fedbridge.runtime.background import LazyResource
from fedbridge.runtime.files import build_directory_once
from fedbridge.runtime.machine import count_cores

Vector = NDArray[np.float32]

_MAX_BATCH_CHARACTERS = 2_000
_MAX_INLINE_BATCHES = 4
# One thread per batch is faster than all cores per batch, especially under load, because threads never synchronise.
_executor = ThreadPoolExecutor(min(count_cores(), 16), "embedding")
_registration_lock = threading.Lock()


class SentenceEncoder:
    """A mean-pooling encoder. It is converted on construction, loaded on first use and unloaded when idle.

    Args:
        model: The encoder to load.
        source: Where its files are fetched from.
    """

    def __init__(self, model: ModelRef, source: ModelSource = DEFAULT_SOURCE) -> None:
        model_directory = source.fetch_encoder(model)
        directory = build_directory_once(
            get_converted_directory(model_directory, "encoder"), partial(_convert_encoder, model_directory)
        )
        self.dimensions: int = json.loads((directory / "config.json").read_bytes())["hidden_size"]
        self._directory = directory
        _register_model(directory.name, model, self.dimensions)
        path = str(directory)
        self._model = LazyResource(
            lambda: TextEmbedding(directory.name, path, threads=1, cuda=False, specific_model_path=path)
        )

    @cached_property
    def _tokens(self) -> frozenset[str]:
        return frozenset(json.loads((self._directory / "tokenizer.json").read_bytes())["model"]["vocab"])

    def has_token(self, word: str) -> bool:
        """Return whether `word` is frequent enough to be a single token in the encoder's vocabulary."""
        return word in self._tokens

    def embed_texts(self, texts: Sequence[str]) -> list[Vector]:
        """Return one unit vector for each of `texts`, in order."""
        if not texts:
            return []
        model, batches = self._model.get_value(), _make_batches(texts)

        def embed_batch(batch: list[str]) -> dict[str, Vector]:
            return {text: np.asarray(row, np.float32) for text, row in zip(batch, model.embed(batch), strict=True)}

        # A small request runs on the calling thread, so that a question doesn't queue behind an import.
        results = (map if len(batches) <= _MAX_INLINE_BATCHES else _executor.map)(embed_batch, filter(None, batches))
        vectors = {text: vector for result in results for text, vector in result.items()}
        return [vectors[text] for text in texts]


_shared_encoders: dict[ModelRef, SentenceEncoder] = {}


def get_shared_encoder(model: ModelRef, source: ModelSource = DEFAULT_SOURCE) -> SentenceEncoder:
    """Return this process's one encoder for `model`. Only the first call for a model uses `source`."""
    if model not in _shared_encoders:
        _shared_encoders.setdefault(model, SentenceEncoder(model, source))
    return _shared_encoders[model]


def encode_vector(vector: Vector) -> bytes:
    """Return `vector` as little-endian float32 bytes."""
    return vector.astype("<f4").tobytes()


def decode_vector(encoded: bytes) -> Vector:
    """Return the read-only vector for `encoded`, a result of `encode_vector`."""
    return np.frombuffer(encoded, "<f4")


def _make_batches(texts: Iterable[str]) -> list[list[str]]:
    """Group the distinct `texts` by length. A batch is padded to its longest text, so this saves time and memory."""
    batches: list[list[str]] = [[]]
    for text in sorted(set(texts), key=lambda text: (len(text), text)):
        if (len(batches[-1]) + 1) * len(text) > _MAX_BATCH_CHARACTERS:
            batches.append([])
        batches[-1].append(text)
    return batches


def _convert_encoder(model_directory: Path, output_directory: Path) -> None:
    graph_directory = model_directory / "onnx"
    if not (graph_directory / MODEL_FILE).exists():
        graph_directory = convert_in_child("fedbridge.models.export:export_encoder", model_directory)
    save_prepacked(graph_directory / MODEL_FILE, output_directory)
    for path in model_directory.glob("*.json"):
        shutil.copyfile(path, output_directory / path.name)


def _register_model(name: str, model: ModelRef, dimensions: int) -> None:
    """Add `model` to fastembed's process-wide registry as `name`, unless it is already there."""
    with _registration_lock:
        if all(registered["model"] != name for registered in TextEmbedding.list_supported_models()):
            origin, pooling = model_description.ModelSource(hf=model.name), model_description.PoolingType.MEAN
            TextEmbedding.add_custom_model(name, pooling, True, origin, dimensions, MODEL_FILE)
