"""Confidence intervals and significance tests for a macro mean: the mean of several samples' means.

Results are seeded, so they are reproducible. scipy is imported on first use, because a node rarely needs it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

type Sample = NDArray[np.float64]

_RESAMPLE_COUNT = 10_000
_BATCH_SIZE = 250
_TIE_DECIMALS = 9


def compute_macro_mean(samples: Sequence[Sample]) -> float:
    """Return the mean of the means of `samples`, so that each has equal weight whatever its size."""
    return float(np.mean([sample.mean() for sample in samples]))


def compute_bootstrap_interval(samples: Sequence[Sample]) -> tuple[float, float]:
    """Return the 95% percentile bootstrap interval of the macro mean. Each sample is resampled independently."""
    from scipy import stats

    def compute_statistic(*resamples: Sample, axis: int) -> Sample:
        return np.asarray(np.mean([resample.mean(axis) for resample in resamples], axis=0))

    # scipy requires two observations. Repeating a single one leaves its bootstrap distribution unchanged.
    padded = [np.resize(sample, max(len(sample), 2)) for sample in samples]
    low, high = stats.bootstrap(
        padded, compute_statistic, n_resamples=_RESAMPLE_COUNT, batch=_BATCH_SIZE, method="percentile", rng=0
    ).confidence_interval
    return float(low), float(high)


def compute_paired_p_value(differences: Sequence[Sample]) -> float:
    """Return the two-sided p-value of a sign-flip permutation test that the macro mean of `differences` is zero.

    On binary scores, this is McNemar's test.
    """
    from scipy import stats

    def compute_statistic(terms: Sample, axis: int) -> Sample:
        # Rounding keeps the summation order from breaking ties with the observed value.
        return np.asarray(np.abs(terms.sum(axis)).round(_TIE_DECIMALS))

    # The macro mean is the sum of these terms. A zero is the same under either sign, so zeros are dropped for speed.
    terms = np.concatenate([sample / len(sample) for sample in differences]) / len(differences)
    terms = terms[terms != 0]
    if len(terms) < 2:
        return 1.0
    result = stats.permutation_test(
        [terms],
        compute_statistic,
        permutation_type="samples",
        n_resamples=_RESAMPLE_COUNT,
        batch=_BATCH_SIZE,
        alternative="greater",
        rng=0,
    )
    return float(result.pvalue)
