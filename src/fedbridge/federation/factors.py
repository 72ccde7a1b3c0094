"""A low-rank delta of one weight matrix, and operations on it that never form the dense matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_MAX_EXACT_RANK = 512
_POWER_ITERATIONS = 3


@dataclass(frozen=True, eq=False)
class Factors:
    """The weight delta `b @ a`. `b` already includes LoRA's alpha/r."""

    b: NDArray[np.float32]  # (out, rank)
    a: NDArray[np.float32]  # (rank, in)

    @property
    def rank(self) -> int:
        return len(self.a)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.b), self.a.shape[1]

    @property
    def norm(self) -> float:
        """The Frobenius norm of `b @ a`."""
        return float(np.sqrt(abs(((self.b.T @ self.b) * (self.a @ self.a.T)).sum())))

    def __matmul__(self, other: Factors) -> Factors:
        return Factors(b=self.b @ (self.a @ other.b), a=other.a)

    def scale_by(self, factor: float) -> Factors:
        """Return the delta multiplied by `factor`."""
        return Factors(b=self.b * np.float32(factor), a=self.a)

    def pad_to_rank(self, rank: int) -> Factors:
        """Return the same delta, with its factors zero-padded to `rank`."""
        padding = (0, rank - self.rank)
        return Factors(b=np.pad(self.b, ((0, 0), padding)), a=np.pad(self.a, (padding, (0, 0))))


def stack_factors(terms: Sequence[Factors]) -> Factors:
    """Return the exact sum of `terms`, whose ranks may differ. Its rank is the sum of their ranks."""
    return Factors(b=np.hstack([term.b for term in terms]), a=np.vstack([term.a for term in terms]))


def truncate_rank(delta: Factors, rank: int) -> Factors:
    """Return the best approximation of `delta` whose rank is at most `rank`.

    A very large stack, as from dozens of hospitals, is sketched first, so its result is nearly optimal.
    """
    if delta.rank > max(_MAX_EXACT_RANK, 4 * rank):
        delta = _compute_sketch(delta, 2 * rank)
    out_basis, b_core = np.linalg.qr(delta.b)  # (out, k), (k, k)
    in_basis, a_core = np.linalg.qr(delta.a.T)  # (in, k), (k, k)
    u, singular_values, vt = np.linalg.svd(b_core @ a_core.T, full_matrices=False)
    # Split each singular value evenly, so that both factors fit float16.
    scale = np.sqrt(singular_values[:rank])
    return Factors(b=out_basis @ (u[:, :rank] * scale), a=(scale[:, None] * vt[:rank]) @ in_basis.T)


def _compute_sketch(delta: Factors, rank: int) -> Factors:
    """Project `delta` onto its `rank` dominant directions by power iteration, which unlike QR is linear in its rank."""
    probes = np.random.default_rng(0).standard_normal((delta.shape[1], rank), np.float32)
    for _ in range(_POWER_ITERATIONS):
        basis = np.linalg.qr(delta.b @ (delta.a @ probes)).Q  # (out, rank)
        probes = delta.a.T @ (delta.b.T @ basis)  # (in, rank)
    return Factors(b=basis, a=probes.T)
