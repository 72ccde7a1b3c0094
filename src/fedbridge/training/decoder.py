"""The decoder that Llama, Mistral and Qwen share, over packed examples and frozen weights.

transformers has the same arithmetic, and the tests compare with it. But importing its models takes a short job
longer than loading the weights does, and they can neither join projections nor attend within each packed example.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from fedbridge.training.attention import attend
from fedbridge.training.batches import PackedBatch
from fedbridge.training.frozen import Matrix, multiply
from fedbridge.training.head import Head
from fedbridge.training.lora import Lora
from fedbridge.training.pointwise import RmsNorm, SwiGlu


@dataclass(frozen=True)
class Norm:
    weight: Tensor
    epsilon: float

    def __call__(self, x: Tensor) -> Tensor:
        if x.is_cuda:  # Only there does torch have a fused kernel.
            return torch.nn.functional.rms_norm(x, self.weight.shape, self.weight, self.epsilon)
        normed: Tensor = RmsNorm.apply(x.float(), self.weight, self.epsilon)
        return normed


@dataclass(frozen=True)
class Projections:
    """Projections of one input, stacked into one matrix."""

    matrix: Matrix
    bias: Tensor | None
    shapes: Mapping[str, tuple[int, int]]

    def __call__(self, x: Tensor, loras: Sequence[Lora]) -> Tensor:
        """Return the outputs side by side."""
        if any(name in lora for name in self.shapes for lora in loras):
            return torch.cat(self.apart(x, loras), -1)
        return self._frozen(x)

    def apart(self, x: Tensor, loras: Sequence[Lora]) -> list[Tensor]:
        joined = self._frozen(x)
        outputs = list(joined.split([width for width, _ in self.shapes.values()], -1))
        x = x.to(joined.dtype)
        for n, name in enumerate(self.shapes):
            for lora in loras:
                if name in lora:
                    outputs[n] = lora[name].add_to(outputs[n], x)
        return outputs

    def _frozen(self, x: Tensor) -> Tensor:
        product = multiply(x, self.matrix)
        return product if self.bias is None else product + self.bias.to(product.dtype)


@dataclass(frozen=True)
class Layer:
    attention_norm: Norm
    qkv: Projections
    q_norm: Norm | None
    k_norm: Norm | None
    o: Projections
    mlp_norm: Norm
    gate_up: Projections
    down: Projections
    window: int | None
    dtype: torch.dtype

    def __call__(self, x: Tensor, cos: Tensor, sin: Tensor, batch: PackedBatch, loras: Sequence[Lora]) -> Tensor:
        q, k, v = (y.unflatten(-1, (-1, cos.shape[-1])) for y in self.qkv.apart(self.attention_norm(x), loras))
        if self.q_norm and self.k_norm:
            q, k = self.q_norm(q), self.k_norm(k)
        q, k, v = (y.to(self.dtype) for y in (_rotate(q, cos, sin), _rotate(k, cos, sin), v))
        x = x + self.o(attend(q, k, v, batch, self.window), loras)
        gated = SwiGlu.apply(self.gate_up(self.mlp_norm(x), loras))
        return x + self.down(gated, loras)


@dataclass(frozen=True)
class Decoder:
    embeddings: Tensor
    frequencies: Tensor
    rotary_gain: float
    layers: list[Layer]
    norm: Norm
    head: Head

    @property
    def device(self) -> torch.device:
        return self.embeddings.device

    @property
    def shapes(self) -> dict[str, tuple[int, int]]:
        groups = [group for layer in self.layers for group in (layer.qkv, layer.o, layer.gate_up, layer.down)]
        return {name: shape for group in groups for name, shape in group.shapes.items()}

    def __call__(self, batch: PackedBatch, loras: Sequence[Lora], recompute: bool = False) -> Tensor:
        """Return the head's input at `batch.answer_rows`. With `recompute`, each layer saves only its input."""
        angles = batch.positions[:, None, None] * self.frequencies  # (tokens, 1, head size / 2)
        cos, sin = angles.cos() * self.rotary_gain, angles.sin() * self.rotary_gain
        x = self.embeddings[batch.ids].to(self.norm.weight.dtype)
        context = (torch.cat([cos, cos], -1).to(x.dtype), torch.cat([-sin, sin], -1).to(x.dtype), batch, loras)
        for layer in self.layers:
            x = checkpoint(layer, x, *context, use_reentrant=False) if recompute else layer(x, *context)
        return self.norm(x[batch.answer_rows])


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return torch.addcmul(x * cos, x.roll(x.shape[-1] // 2, -1), sin)
