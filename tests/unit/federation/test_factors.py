import numpy as np
import pytest
from support.dense_matrices import to_dense, truncate_svd

from fedbridge.federation.factors import Factors, truncate_rank


@pytest.mark.parametrize(("input_rank", "max_rank"), [(12, 5), (40, 5), (40, 64), (3, 64)])
def test_truncate_rank_matches_the_dense_truncated_svd(input_rank, max_rank):
    normal = np.random.default_rng(0).standard_normal
    factors = Factors(normal((24, input_rank), np.float32), normal((input_rank, 16), np.float32))

    truncated = truncate_rank(factors, max_rank)

    assert truncated.rank <= max_rank
    np.testing.assert_allclose(to_dense(truncated), truncate_svd(to_dense(factors), min(max_rank, 16)), atol=1e-3)


def test_sketched_truncation_of_a_hundred_updates_is_nearly_optimal():
    normal = np.random.default_rng(0).standard_normal
    scales = np.arange(1, 1_601, dtype=np.float32) ** -0.5
    factors = Factors(normal((300, 1_600), np.float32) * scales, normal((1_600, 200), np.float32))
    exact = to_dense(factors)

    error = np.linalg.norm(exact - to_dense(truncate_rank(factors, 32)))

    assert error < 1.005 * np.linalg.norm(exact - truncate_svd(exact, 32))
