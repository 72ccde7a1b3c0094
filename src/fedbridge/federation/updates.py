"""Validate and merge hospitals' updates. They are spooled to files, so memory doesn't grow with their number."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low

import numpy as np

from fedbridge.federation.adapters import Adapter, LayerShapes, decode_adapter, read_layer, split_adapter
from fedbridge.federation.reasons import InvalidUpdateError
from fedbridge.federation.strategies.base import Strategy

MAX_QUERY_NORM = 10  # The retriever maps unit vectors, so its scale is known.
_MAX_ENTRY = 64  # Trained entries are at most about 1. Huge ones could cancel within an update, but not in a mean.
_MAX_NORM_RATIO = 20  # Relative to the round's median norm.
_LAYER_HEADER_BYTES = 1024


@dataclass(frozen=True)
class SpooledUpdate:
    """A hospital's update, in a safetensors file."""

    path: Path
    digest: str
    example_count: int


def compute_max_update_bytes(shapes: LayerShapes, rank: int) -> int:
    """Return an upper bound on the file size of a valid update of `rank` for `shapes`."""
    return sum(4 * rank * (rows + columns) + _LAYER_HEADER_BYTES for rows, columns in shapes.values())


def validate_update(update: SpooledUpdate, shapes: LayerShapes, rank: int) -> float:
    """Check `update` against the expected `shapes` and `rank`, and return its Frobenius norm.

    Raises:
        InvalidUpdateError: Its size, format, shapes, rank or values are invalid.
    """
    if update.path.stat().st_size > compute_max_update_bytes(shapes, rank):
        raise InvalidUpdateError(f"it is larger than rank {rank} allows")
    try:
        adapter = decode_adapter(update.path.read_bytes())
    except ValueError as error:
        raise InvalidUpdateError(str(error)) from error
    if {layer: factors.shape for layer, factors in adapter.items()} != shapes:
        raise InvalidUpdateError("its shapes are not the base model's")
    if any(factors.rank != rank for factors in adapter.values()):
        raise InvalidUpdateError(f"its rank is not {rank}")
    max_entry = max(np.abs(matrix).max() for factors in adapter.values() for matrix in (factors.a, factors.b))
    _, retriever = split_adapter(adapter)
    if max_entry > _MAX_ENTRY or any(factors.norm > MAX_QUERY_NORM for factors in retriever.values()):
        raise InvalidUpdateError("its values are far larger than training gives")
    return math.hypot(*(factors.norm for factors in adapter.values()))


def find_outliers(norms: Mapping[str, float]) -> dict[str, float]:
    """Return the hospitals in `norms` whose updates would dominate the merge, with each norm's ratio to the median."""
    median_norm = median_low([norm for norm in norms.values() if norm] or [1])
    return {name: norm / median_norm for name, norm in norms.items() if norm > _MAX_NORM_RATIO * median_norm}


def merge_updates(
    strategy: Strategy,
    global_adapter: Adapter,
    weighted_paths: Sequence[tuple[float, Path]],
    shapes: LayerShapes,
    rank: int,
) -> Adapter:
    """Return the next global adapter, reading one layer of the updates at a time.

    Args:
        strategy: Merges each layer.
        global_adapter: The current global adapter. Its layers that are not in `shapes` are copied unchanged.
        weighted_paths: Each validated update's weight and file.
        shapes: The layers that were trained.
        rank: The plan's maximum rank for the global adapter.
    """
    merged = dict(global_adapter)
    for layer in shapes:
        layer_updates = [(weight, read_layer(path, layer)) for weight, path in weighted_paths]
        if factors := strategy.merge(global_adapter.get(layer), layer_updates, rank):
            merged[layer] = factors
    return merged
