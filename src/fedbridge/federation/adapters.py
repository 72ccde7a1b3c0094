"""An adapter is the LoRA factors of each adapted layer. It is always serialised as PEFT's safetensors file."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import DTypeLike

from fedbridge.federation.factors import Factors, stack_factors

Adapter = dict[str, Factors]
"""Keyed by the layer's name in the base model, such as "model.layers.0.self_attn.q_proj". Empty: the base model."""
type LayerShapes = Mapping[str, tuple[int, int]]
"""Each layer's (out_features, in_features)."""

SUBJECT_LAYER, SYMPTOMS_LAYER = QUERY_LAYERS = ("query.subject", "query.symptoms")
"""The retriever's layers, one per query type. An update contains them together with the language model's layers."""

PEFT_WEIGHTS_FILE = "adapter_model.safetensors"
_KEY_PREFIX, _A_SUFFIX, _B_SUFFIX = "base_model.model.", ".lora_A.weight", ".lora_B.weight"


def get_query_layer_shapes(dimensions: int) -> dict[str, tuple[int, int]]:
    """Return the shapes of the retriever's layers, for an encoder whose vectors have length `dimensions`."""
    return dict.fromkeys(QUERY_LAYERS, (dimensions, dimensions))


def initialize_adapter(shapes: LayerShapes, rank: int, rng: np.random.Generator) -> Adapter:
    """Return a new adapter of `rank` for `shapes`, initialised as in PEFT: A is uniform from `rng`, and B is zero."""
    return {
        layer: Factors(
            b=np.zeros((out_features, rank), np.float32),
            a=(rng.uniform(-1, 1, (rank, in_features)) / np.sqrt(in_features)).astype(np.float32),
        )
        for layer, (out_features, in_features) in shapes.items()
    }


def split_adapter(adapter: Adapter) -> tuple[Adapter, Adapter]:
    """Split `adapter` into (the language model's layers, the retriever's layers)."""
    retriever = {layer: factors for layer, factors in adapter.items() if layer in QUERY_LAYERS}
    return {layer: factors for layer, factors in adapter.items() if layer not in retriever}, retriever


def sum_adapters(adapters: Iterable[Adapter]) -> Adapter:
    """Return the exact sum of `adapters`, by stacking each layer's factors."""
    terms: dict[str, list[Factors]] = {}
    for adapter in adapters:
        for layer, factors in adapter.items():
            terms.setdefault(layer, []).append(factors)
    return {layer: stack_factors(factors) for layer, factors in terms.items()}


def scale_adapter(adapter: Adapter, factor: float) -> Adapter:
    """Return `adapter` with each layer's weight delta multiplied by `factor`."""
    return {layer: factors.scale_by(factor) for layer, factors in adapter.items()}


def pad_adapter(adapter: Adapter) -> Adapter:
    """Return `adapter` with every layer padded to its highest rank."""
    rank = max(factors.rank for factors in adapter.values())
    return {layer: factors.pad_to_rank(rank) for layer, factors in adapter.items()}


def encode_adapter(adapter: Adapter, dtype: DTypeLike = np.float32) -> bytes:
    """Serialise `adapter` as safetensors of `dtype`, under PEFT's tensor names."""
    tensors = {}
    for layer, factors in adapter.items():
        tensors[_KEY_PREFIX + layer + _A_SUFFIX] = np.ascontiguousarray(factors.a, dtype)
        tensors[_KEY_PREFIX + layer + _B_SUFFIX] = np.ascontiguousarray(factors.b, dtype)
    return safetensors.numpy.save(tensors, metadata={"format": "pt"})


def decode_adapter(blob: bytes) -> Adapter:
    """Parse a safetensors `blob` into a float32 adapter.

    Raises:
        ValueError: `blob` contains anything but pairs of finite factors with matching ranks.
    """
    try:
        tensors = {name: tensor.astype(np.float32) for name, tensor in safetensors.numpy.load(blob).items()}
        a_names = (name for name in tensors if name.endswith(_A_SUFFIX))
        adapter = {
            layer: Factors(b=tensors[_KEY_PREFIX + layer + _B_SUFFIX], a=tensors[_KEY_PREFIX + layer + _A_SUFFIX])
            for layer in sorted(name.removeprefix(_KEY_PREFIX).removesuffix(_A_SUFFIX) for name in a_names)
        }
    except (safetensors.SafetensorError, KeyError, TypeError) as error:
        raise ValueError("not a LoRA adapter in safetensors") from error
    are_paired = all(f.a.ndim == f.b.ndim == 2 and f.b.shape[1] == f.rank for f in adapter.values())
    if not are_paired or len(tensors) != 2 * len(adapter):
        raise ValueError("its tensors are not pairs of factors")
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise ValueError("its factors are not finite")
    return adapter


def read_adapter(path: Path | None) -> Adapter:
    """Read the adapter at `path`, or return the empty adapter if `path` is None."""
    return decode_adapter(path.read_bytes()) if path else {}


def read_layer(path: Path, layer: str) -> Factors:
    """Read only `layer` from the file at `path`, which `decode_adapter` must already have validated."""
    with safetensors.safe_open(path, "np") as file:
        b, a = (file.get_tensor(_KEY_PREFIX + layer + suffix).astype(np.float32) for suffix in (_B_SUFFIX, _A_SUFFIX))
    return Factors(b=b, a=a)


def write_peft_adapter(adapter: Adapter, output_directory: Path, base_model: str, revision: str | None = None) -> None:
    """Write `adapter` to `output_directory`, in the layout that `PeftModel.from_pretrained` and vLLM load.

    All layers are padded to the highest rank. `base_model` and its `revision` are recorded in the config.
    """
    rank = max(factors.rank for factors in adapter.values())
    config = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": base_model,
        "revision": revision,
        "target_modules": sorted({layer.rpartition(".")[2] for layer in adapter}),
        "r": rank,
        "lora_alpha": rank,  # alpha/r = 1, because B already includes the scale.
        "inference_mode": True,
    }
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / PEFT_WEIGHTS_FILE).write_bytes(encode_adapter(pad_adapter(adapter)))
    (output_directory / "adapter_config.json").write_text(json.dumps(config, indent=2) + "\n")
