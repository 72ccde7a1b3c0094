"""A frozen weight matrix, held in floating point or in NF4. It passes gradients through and takes none itself."""

from typing import Any, Protocol

import torch
from torch import Tensor

from fedbridge.errors import InputError

# torch sends fp32 products to MKL, which leaves AVX-512 unused on AMD's CPUs. oneDNN uses it on anyone's.
_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


class Matrix(Protocol):
    def forward(self, x: Tensor) -> Tensor:
        """(tokens, in) to (tokens, out)."""

    def backward(self, gradient: Tensor) -> Tensor:
        """(tokens, out) to (tokens, in)."""


class Dense:
    def __init__(self, weight: Tensor, dtype: torch.dtype) -> None:
        self.weight = weight.to(dtype)  # (out, in)

    def forward(self, x: Tensor) -> Tensor:
        return _linear(x, self.weight)

    def backward(self, gradient: Tensor) -> Tensor:
        return _linear(gradient, self.weight.T)


def _linear(x: Tensor, weight: Tensor) -> Tensor:
    x = x.to(weight.dtype)
    if _ONEDNN and x.is_cpu and x.dtype == torch.float32:
        product: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], "")
        return product
    return x @ weight.T


class Nf4:
    """QLoRA's 4-bit storage. Each product expands the matrix to `dtype` and then drops it."""

    def __init__(self, weight: Tensor, dtype: torch.dtype) -> None:
        try:
            from bitsandbytes import functional
        except ImportError:
            raise InputError("nf4 needs bitsandbytes; run: pip install 'fedbridge[nf4]'") from None
        self._dequantize = functional.dequantize_4bit
        self._packed, self._state = functional.quantize_4bit(weight.to(dtype), quant_type="nf4")

    def forward(self, x: Tensor) -> Tensor:
        return self._expanded().forward(x)

    def backward(self, gradient: Tensor) -> Tensor:
        return self._expanded().backward(gradient)

    def _expanded(self) -> Dense:
        weight = self._dequantize(self._packed, self._state)
        return Dense(weight, weight.dtype)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: Matrix) -> Tensor:
        ctx.matrix = matrix
        return matrix.forward(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.backward(gradient), None


def multiply(x: Tensor, matrix: Matrix) -> Tensor:
    product: Tensor = _Product.apply(x, matrix)
    return product
