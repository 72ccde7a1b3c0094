"""RMSNorm and SwiGLU with their derivatives written out, which takes fewer passes over memory than autograd's."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import silu


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        inverse = (torch.linalg.vector_norm(x, dim=-1, keepdim=True).square() / x.shape[-1] + epsilon).rsqrt()
        ctx.save_for_backward(x, weight, inverse)
        normed: Tensor = (x * inverse).mul_(weight)
        return normed

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        x, weight, inverse = ctx.saved_tensors
        gradient = (gradient * weight).mul_(inverse)
        along = torch.linalg.vecdot(gradient, x)[..., None] * inverse.square() / x.shape[-1]
        return gradient.addcmul_(x, along, value=-1), None, None


class SwiGlu(torch.autograd.Function):
    """`silu(gate) * up`, from the two side by side."""

    @staticmethod
    def forward(ctx: Any, gate_up: Tensor) -> Tensor:
        ctx.save_for_backward(gate_up)
        gate, up = gate_up.chunk(2, -1)
        return silu(gate).mul_(up)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        (gate_up,) = ctx.saved_tensors
        both = torch.empty_like(gate_up)
        (gate, up), (dgate, dup) = gate_up.chunk(2, -1), both.chunk(2, -1)
        torch.ops.aten.silu_backward(gradient * up, gate, grad_input=dgate)
        torch.mul(silu(gate), gradient, out=dup)
        return both
