import numpy as np
import pytest
from scipy import stats

from fedbridge.evaluation.metrics.summaries import summarize_accuracy, summarize_difference, summarize_mean, to_scores


def test_accuracy_has_wilsons_interval():
    cell = summarize_accuracy(to_scores([100] * 3 + [0] * 37 + [None]))

    # Wilson's bounds are the roots in p of (observed - p)^2 = weight * p * (1 - p).
    observed, weight = 3 / 40, stats.norm.ppf(0.975) ** 2 / 40
    expected = sorted(100 * np.roots([1 + weight, -2 * observed - weight, observed**2]))
    assert (cell.value, cell.n, cell.missing) == (7.5, 40, 1)
    assert [cell.low, cell.high] == pytest.approx(expected)


def test_paired_test_on_binary_scores_matches_mcnemars():
    scores = to_scores([100] * 15 + [0] * 6 + [100] * 79 + [None])
    baseline = to_scores([0] * 15 + [100] * 6 + [100] * 79 + [0])

    cell = summarize_difference([scores], [baseline])

    assert (cell.value, cell.n, cell.missing) == (9, 100, 1)
    assert cell.p == pytest.approx(stats.binomtest(15, 21).pvalue, abs=0.01)


def test_average_weights_benchmarks_equally_and_combines_their_standard_errors():
    rng = np.random.default_rng(0)
    small, large = rng.normal(10, 1, 100), rng.normal(0, 2, 900)

    cell = summarize_mean(small, large)

    assert cell.value == pytest.approx((small.mean() + large.mean()) / 2)
    assert cell.high - cell.low == pytest.approx(1.96 * np.hypot(stats.sem(small), stats.sem(large)), rel=0.05)
