"""The checkpoints and cross-encoders of one evaluation, each resolved or loaded once."""

from typing import override

import numpy as np
from numpy.typing import NDArray

from fedbridge.defaults import DEFAULT_BASE_MODEL, Device, Precision
from fedbridge.evaluation.models.candidates import CandidateModel
from fedbridge.evaluation.models.checkpoints import ModelCheckpoint
from fedbridge.evaluation.models.runners import RunnerCache
from fedbridge.evaluation.result_cache import ResultCache
from fedbridge.federation.adapters import Adapter, split_adapter
from fedbridge.models.cross_encoder import CrossEncoder
from fedbridge.models.hub import DEFAULT_SOURCE, ModelRef


class CachedCrossEncoder(CrossEncoder):
    """Caches logits in memory, because the rows of a table score the same pairs repeatedly."""

    def __init__(self, model: ModelRef) -> None:
        super().__init__(model)
        self._logits_by_hash: dict[int, NDArray[np.float32]] = {}

    @override
    def compute_logits(self, first: str, second: str) -> NDArray[np.float32]:
        key = hash((first, second))
        if key not in self._logits_by_hash:
            self._logits_by_hash[key] = super().compute_logits(first, second)
        return self._logits_by_hash[key]


class ModelCache:
    def __init__(self, results: ResultCache, device: Device, precision: Precision) -> None:
        self.runners = RunnerCache(device, precision)
        self.checkpoints: dict[str, ModelCheckpoint] = {}
        self._results = results
        self._cross_encoders: dict[ModelRef, CachedCrossEncoder] = {}

    def get_checkpoint(self, name: str | None) -> ModelCheckpoint:
        """Return the model `name`, or the default for None, pinned to one revision for the whole evaluation."""
        name = name or DEFAULT_BASE_MODEL
        if name not in self.checkpoints:
            self.checkpoints[name] = ModelCheckpoint(DEFAULT_SOURCE.pin_model(name))
        return self.checkpoints[name]

    def get_cross_encoder(self, model: ModelRef) -> CrossEncoder:
        """Return the shared instance of `model`, loading it on first use."""
        if model not in self._cross_encoders:
            self._cross_encoders[model] = CachedCrossEncoder(model)
        return self._cross_encoders[model]

    def create_candidate(self, label: str, model: str | None, adapter: Adapter | None = None) -> CandidateModel:
        """Return `model` with the language-model layers of `adapter`, named `label` in progress reports."""
        language_model_layers, _ = split_adapter(adapter or {})
        return CandidateModel(label, self.get_checkpoint(model), language_model_layers, self.runners, self._results)
