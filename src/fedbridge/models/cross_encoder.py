"""A classifier of text pairs, used for reranking and for entailment."""

from pathlib import Path

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray
from tokenizers import Tokenizer

from fedbridge.models import hub
from fedbridge.models.labels import read_labels
from fedbridge.models.onnx_sessions import convert_in_child, open_prepacked
from fedbridge.runtime.background import LazyResource

_MAX_TOKENS = 384


class CrossEncoder:
    def __init__(self, model: hub.ModelRef, source: hub.ModelSource = hub.DEFAULT_SOURCE) -> None:
        model_directory = source.fetch_classifier(model)
        graph_directory = convert_in_child("fedbridge.models.export:export_cross_encoder", model_directory)
        self.labels = read_labels(model_directory)
        self._model = LazyResource(lambda: _load_model(model_directory, graph_directory))

    def compute_logits(self, first: str, second: str) -> NDArray[np.float32]:
        """Return one logit for each of `self.labels`, for the pair (`first`, `second`)."""
        tokenizer, session = self._model.get_value()
        pair = tokenizer.encode(first, second)
        logits: NDArray[np.float32] = session.run(None, {"ids": [pair.ids], "types": [pair.type_ids]})[0]
        return logits


def _load_model(model_directory: Path, graph_directory: Path) -> tuple[Tokenizer, ort.InferenceSession]:
    tokenizer = Tokenizer.from_file(str(model_directory / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MAX_TOKENS)
    return tokenizer, open_prepacked(graph_directory)
