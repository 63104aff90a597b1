"""Bias-corrected and accelerated (BCa) bootstrap of any function of column means."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from putamen.pipeline.arrays import Floats, Ints

_MAX_BATCH_ELEMENTS = 2**17

MeanStatistic = Callable[[Floats], Floats]
"""Maps column means of shape (n_columns, n_draws) to results of shape (n_results, n_draws)."""


@dataclass(frozen=True)
class BootstrapIntervals:
    """95% intervals and two-sided p values, in arrays of shape (n_results,).

    ``p`` is the significance level at which an interval's limit would be zero.
    """

    estimate: Floats
    lower: Floats
    upper: Floats
    p: Floats


def compute_bca_intervals(
    values: Floats, statistic: MeanStatistic, resamples: int, rng: np.random.Generator
) -> BootstrapIntervals:
    """Bootstrap a function of the column means of ``values``.

    The bootstrap's intervals are too narrow in small samples, so their normal quantiles are
    replaced by Student's, scaled by sqrt(n / (n - 1)) (Hesterberg 2015).

    Parameters
    ----------
    values : ndarray of shape (n_rows, n_columns)
        The rows are resampled.
    statistic : MeanStatistic
    resamples : int
    rng : Generator

    Returns
    -------
    BootstrapIntervals
    """
    row_count = len(values)
    sums = values.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        estimates = statistic(sums[:, None] / row_count)[:, 0]
        jackknife = statistic(((sums - values) / (row_count - 1)).T)
        draws = np.sort(statistic(_resample_means(values, resamples, rng)), axis=1)
    intervals = list(map(_compute_interval, estimates, draws, jackknife, strict=True))
    return BootstrapIntervals(estimates, *np.transpose(intervals))


def _resample_means(values: Floats, resamples: int, rng: np.random.Generator) -> Floats:
    """Return the column means of each resample, of shape (n_columns, resamples)."""
    row_count = len(values)
    means = np.empty((values.shape[1], resamples))
    batch_size = max(1, _MAX_BATCH_ELEMENTS // row_count)
    state = np.random.SFC64(rng.integers(2**63)).state["state"]["state"]
    # Single precision is twice as fast, and sufficient for deviations from the mean.
    sample_means = values.mean(axis=0)
    scales = np.abs(values - sample_means).max(axis=0).clip(1e-300)
    deviations = ((values - sample_means) / scales).astype(np.float32)
    for start in range(0, resamples, batch_size):
        counts = np.zeros((min(batch_size, resamples - start), row_count), np.float32)
        count_draws(state, counts)
        means[:, start : start + batch_size] = (counts @ deviations).T
    means *= scales[:, None] / row_count
    return np.add(means, sample_means[:, None], out=means)


@njit(cache=True)
def count_draws(state: Ints, counts: Floats) -> None:
    """Add to ``counts``, of shape (n_resamples, n_rows), how often each row is drawn.

    The random words are those of NumPy's SFC64 from ``state``, which is advanced in place. They
    are generated inline because fetching them from NumPy would dominate the run time.
    """
    a, b, c, counter = state
    row_count = np.uint64(counts.shape[1])
    for resample in range(len(counts)):
        for draw in range(0, counts.shape[1], 2):
            word = a + b + counter
            a = b ^ b >> np.uint64(11)
            b = c + (c << np.uint64(3))
            c = (c << np.uint64(24) | c >> np.uint64(40)) + word
            counter += np.uint64(1)
            # Each 32-bit half of the word selects one row.
            low_half = word & np.uint64(2**32 - 1)
            high_half = word >> np.uint64(32)
            counts[resample, low_half * row_count >> np.uint64(32)] += np.float32(1)
            if draw + 1 < counts.shape[1]:
                counts[resample, high_half * row_count >> np.uint64(32)] += np.float32(1)
    state[0] = a
    state[1] = b
    state[2] = c
    state[3] = counter


def _compute_interval(
    estimate: float, sorted_draws: Floats, jackknife: Floats
) -> tuple[float, float, float]:
    """Return the limits and p. Infinite draws count by their sign, and NaN draws are ignored."""
    draws = sorted_draws[: np.searchsorted(sorted_draws, np.nan)]
    if np.isnan(estimate) or not len(draws):
        return np.nan, np.nan, np.nan
    df = len(jackknife) - 1
    acceleration = _compute_acceleration(jackknife)
    bias = _compute_normal_score(draws, estimate) if np.isfinite(estimate) else 0.0
    expansion = np.sqrt((df + 1) / df)
    z = bias + expansion * stdtrit(df, np.array([0.025, 0.975]))
    levels = ndtr(bias + z / np.maximum(1 - acceleration * z, 1e-9))
    lower, upper = draws[np.rint(levels * (len(draws) - 1)).astype(int)]
    # Invert the BCa transformation at zero.
    adjusted_null_z = _compute_normal_score(draws, 0.0) - bias
    null_z = adjusted_null_z / max(1 + acceleration * adjusted_null_z, 1e-9) - bias
    p = 2 * stdtr(df, -abs(null_z) / expansion)
    return lower, upper, max(p, 2 / (len(draws) + 1))


def _compute_normal_score(draws: Floats, value: float) -> float:
    """Return the normal quantile of the mid-rank of ``value`` among the sorted ``draws``."""
    rank = (np.searchsorted(draws, value, "left") + np.searchsorted(draws, value, "right")) / 2
    return float(ndtri((rank + 0.5) / (len(draws) + 1)))


def _compute_acceleration(jackknife: Floats) -> float:
    if not np.isfinite(jackknife).all() or np.ptp(jackknife) == 0:
        return 0.0
    influence = jackknife.mean() - jackknife
    return float((influence**3).sum() / (6 * (influence @ influence) ** 1.5))
