"""LoRA factors as tensors. They are always added to a projection's output, never merged into its weights."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fedbridge.errors import InputError
from fedbridge.federation import adapters
from fedbridge.federation.adapters import Adapter, LayerShapes
from fedbridge.federation.factors import Factors, truncate_rank


@dataclass(frozen=True)
class LoraLayer:
    """The weight update `scale * b @ a`, which `through` multiplies from the left."""

    b: Tensor  # (out, rank)
    a: Tensor  # (rank, in)
    scale: float = 1.0
    through: "LoraLayer | None" = None

    def add_to(self, output: Tensor, x: Tensor) -> Tensor:
        """Return `output` plus this layer's update applied to `x`."""
        b = self.through.b @ (self.through.a @ self.b) if self.through else self.b
        return torch.addmm(output, x @ self.a.to(x.dtype).T, b.to(x.dtype).T, alpha=self.scale)


Lora = dict[str, LoraLayer]


def read_adapters(paths: Iterable[Path | None], shapes: LayerShapes) -> Adapter:
    """Return the sum of the adapters in `paths`. Raise `InputError` if one is unreadable or does not fit `shapes`."""
    loaded = []
    for path in filter(None, paths):
        try:
            loaded.append(adapters.decode_adapter(path.read_bytes()))
        except OSError as error:
            raise InputError(f"can't read the adapter {path}: {error.strerror}") from None
        except ValueError as error:
            raise InputError(f"can't use the adapter {path}: {error}") from None
        if any(shapes.get(layer) != f.shape for layer, f in loaded[-1].items()):
            raise InputError(f"the adapter {path} was made for another base model")
    return adapters.sum_adapters(loaded)


def initialize_adapter(shapes: LayerShapes, rank: int, rng: np.random.Generator, resumed: Adapter) -> Adapter:
    """Return a LoRA of `rank` that starts from `resumed`, truncated or extended with factors drawn from `rng`."""
    adapter = adapters.initialize_adapter(shapes, rank, rng)
    for layer, initial in adapter.items():
        if previous := resumed.get(layer):
            previous = truncate_rank(previous, rank) if previous.rank > rank else previous
            initial.a[: previous.rank], initial.b[:, : previous.rank] = previous.a, previous.b
    return adapter


def from_adapter(adapter: Adapter, device: torch.device, scale: float = 1.0) -> Lora:
    """Return `adapter` as tensors on `device`. B is divided by `scale`, so that the optimiser sees PEFT's B."""
    return {
        layer: LoraLayer(b=torch.tensor(f.b / scale, device=device), a=torch.tensor(f.a, device=device), scale=scale)
        for layer, f in adapter.items()
    }


def make_trainable(adapter: Adapter, device: torch.device, scale: float, through: Lora, trains_a: bool) -> Lora:
    """Return `adapter` as tensors that require gradients: B always, and A if `trains_a`."""
    return {
        layer: LoraLayer(factors.b.requires_grad_(), factors.a.requires_grad_(trains_a), scale, through.get(layer))
        for layer, factors in from_adapter(adapter, device, scale).items()
    }


def list_parameters(layers: Iterable[LoraLayer]) -> list[Tensor]:
    """Return the factors of `layers` that require gradients."""
    return [factor for factors in layers for factor in (factors.a, factors.b) if factor.requires_grad]


def to_adapter(lora: Lora) -> Adapter:
    """Return `lora` as arrays, with its scale folded into B."""
    return {
        layer: Factors(b=factors.b.numpy(force=True), a=factors.a.numpy(force=True)).scale_by(factors.scale)
        for layer, factors in lora.items()
    }
