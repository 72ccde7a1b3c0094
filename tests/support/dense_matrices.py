"""Dense float64 references for low-rank operations."""

import numpy as np


def to_dense(factors):
    return factors.b.astype(np.float64) @ factors.a


def truncate_svd(matrix, rank):
    u, s, vt = np.linalg.svd(matrix)
    return u[:, :rank] * s[:rank] @ vt[:rank]
