"""Summarize scores as report cells with 95% intervals. A missing score is NaN: counted, but excluded from means."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import stats

from fedbridge.evaluation.reporting.report import Cell
from fedbridge.statistics import Sample, compute_bootstrap_interval, compute_macro_mean, compute_paired_p_value

type Scores = Sample
"""One score for each question."""


def to_scores(values: Iterable[float | None]) -> Scores:
    """Return `values` as an array, with NaN for None."""
    return np.array([np.nan if value is None else value for value in values], np.float64)


def summarize_mean(*benchmarks: Scores) -> Cell:
    """Return the mean and its bootstrap interval. Each of `benchmarks` has equal weight, whatever its size."""
    present = _drop_missing(benchmarks)
    present_count = sum(map(len, present))
    cell = Cell(n=present_count, missing=sum(map(len, benchmarks)) - present_count)
    if all(map(len, present)):
        cell.value = compute_macro_mean(present)
        if present_count > len(present):
            cell.low, cell.high = compute_bootstrap_interval(present)
    return cell


def summarize_accuracy(*benchmarks: Scores) -> Cell:
    """Return the accuracy in percent, from scores of 0 and 100.

    A single benchmark gets Wilson's interval, which stays valid near 0% and 100%.
    """
    cell = summarize_mean(*benchmarks)
    if len(benchmarks) == 1 and cell.value is not None:
        correct_count = int(np.sum(benchmarks[0] == 100))
        low, high = stats.binomtest(correct_count, cell.n).proportion_ci(method="wilson")
        cell.low, cell.high = 100 * float(low), 100 * float(high)
    return cell


def summarize_difference(scores: Sequence[Scores], baseline: Sequence[Scores]) -> Cell:
    """Return the paired difference `scores` minus `baseline`, with its p-value, over the questions that both have.

    Each argument has one array for each benchmark. If either lacks a benchmark, the cell has no value.
    """
    differences = [
        left - right if len(left) == len(right) else to_scores([]) for left, right in zip(scores, baseline, strict=True)
    ]
    cell = summarize_mean(*differences)
    cell.signed = True
    if cell.value is not None:
        cell.p = compute_paired_p_value(_drop_missing(differences))
    return cell


def _drop_missing(benchmarks: Sequence[Scores]) -> list[Scores]:
    return [scores[~np.isnan(scores)] for scores in benchmarks]
