"""Frozen matrices multiplied in 8-bit integers, forward and backward, by oneDNN's VNNI kernels."""

from collections.abc import Callable

import torch
from torch import Tensor

_LARGEST = 127
_ZERO = 128  # The fast kernels take unsigned activations.
_TINY = 1e-30
_NO_OFFSET = torch.zeros(1, dtype=torch.long)


class Int8:
    """Each direction is quantised on first use, to suit the input that it then sees."""

    def __init__(self, weight: Tensor, dither: bool = False) -> None:
        self.forward: Callable[[Tensor], Tensor] = _Product(weight)
        self.backward: Callable[[Tensor], Tensor] = _Product(weight.T, dither)


class _Product:
    """`x @ weight.T`, with a scale for each row of both.

    A few channels of `x` are far larger than the rest, and would leave them no precision. As in SmoothQuant, half of
    that imbalance moves into the weight. `dither` is for rows of probabilities instead: most of those are less than
    half a step, and rounding them all to zero would lose their sum, so each channel gets a threshold of its own.
    """

    def __init__(self, weight: Tensor, dither: bool = False) -> None:
        self._weight: Tensor | None = weight
        self._smoothing = torch.ones(weight.shape[1])
        self._dither = dither
        # Casting truncates, so adding a half first rounds.
        self._offset = torch.full(weight.shape[1:], _ZERO + 0.5)
        if dither:
            self._offset.uniform_(_ZERO + 0.001, _ZERO + 0.999, generator=torch.Generator().manual_seed(0))

    def __call__(self, x: Tensor) -> Tensor:
        if self._weight is not None:
            self._quantise(self._weight.to(torch.float32, copy=True), x.float())
            self._weight = None
        x = x * self._smoothing
        largest = _largest(x)
        # torch's cast from float to uint8 isn't vectorised, but these two are.
        levels = torch.addcdiv(self._offset, x, largest, value=_LARGEST, out=x).to(torch.int16).to(torch.uint8)
        return _multiply(levels, self._packed, self._steps).mul_(largest)

    def _quantise(self, weight: Tensor, x: Tensor) -> None:
        if not self._dither:
            # Rows are normalised first, or the one token that soaks up attention would decide for all of them.
            sizes = (x / _largest(x)).square().mean(0).sqrt()
            sizes = sizes.clamp_min(sizes.mean() / 10 + _TINY) / weight.square().mean(0).sqrt().clamp_min(1e-6)
            self._smoothing = (sizes / sizes.mean()).rsqrt()
            weight /= self._smoothing
        steps = _largest(weight) / _LARGEST
        self._packed = _pack(weight.div_(steps).round_().to(torch.int8))
        self._steps = steps.flatten() / _LARGEST  # With the input's own.


def is_exact() -> bool:
    """Without VNNI, oneDNN adds pairs of products in 16 bits, which overflow with no error."""
    levels = torch.full((16, 64), _ZERO + _LARGEST, dtype=torch.uint8)
    weight = torch.full((16, 64), _LARGEST, dtype=torch.int8)
    return bool((_multiply(levels, _pack(weight), torch.ones(16)) == 64 * _LARGEST**2).all())


def _largest(x: Tensor) -> Tensor:
    return torch.maximum(x.amax(-1, keepdim=True), -x.amin(-1, keepdim=True)).clamp_min_(_TINY)


def _pack(weight: Tensor) -> Tensor:
    packed: Tensor = torch.ops.onednn.qlinear_prepack(weight.contiguous(), [512, weight.shape[1]])
    return packed


def _multiply(levels: Tensor, packed: Tensor, steps: Tensor) -> Tensor:
    product: Tensor = torch.ops.onednn.qlinear_pointwise.default(
        levels, 1.0, _ZERO, packed, steps, _NO_OFFSET, None, 1.0, 0, torch.float32, "none", [], ""
    )
    return product
