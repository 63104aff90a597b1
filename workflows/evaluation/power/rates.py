"""Rates with 95% intervals, from independent trials or from overlapping cohorts of one pool."""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from putamen.pipeline.arrays import Ints, Mask

BAG_COUNT = 40
"""The number of random half-samples of the pool. Each supplies the same number of cohorts."""

_Z_975 = 1.959964


class Rate(NamedTuple):
    """A proportion and the limits of its 95% confidence interval."""

    mean: float
    lower: float
    upper: float

    def __str__(self) -> str:
        return f"{self.mean:.1%} [{100 * self.lower:.1f}, {100 * self.upper:.1f}]"


def compute_wilson_interval(proportion: float, sample_size: float) -> Rate:
    """Return ``proportion`` with Wilson's interval for ``sample_size`` independent trials."""
    centre = proportion * sample_size + _Z_975**2 / 2
    margin = _Z_975 * (proportion * (1 - proportion) * sample_size + _Z_975**2 / 4) ** 0.5
    lower = (centre - margin) / (sample_size + _Z_975**2)
    upper = (centre + margin) / (sample_size + _Z_975**2)
    return Rate(proportion, min(max(lower, 0.0), proportion), max(min(upper, 1.0), proportion))


def estimate_independent_rate(successes: ArrayLike) -> Rate:
    """Return the rate of independent boolean ``successes``."""
    return compute_wilson_interval(float(np.asarray(successes).mean()), np.size(successes))


def draw_cohorts(
    strata: Mask, cohort_size: int, cohort_count: int, rng: np.random.Generator
) -> Iterator[Ints]:
    """Draw stratified cohorts without replacement, from ``BAG_COUNT`` half-samples of the pool.

    Every cohort is a random sample of the population, so a rate over cohorts is unbiased.

    Parameters
    ----------
    strata : ndarray of bool, shape (n_pool,)
        Each participant's stratum. Every cohort has the pool's proportion of True.
    cohort_size : int
    cohort_count : int
        The minimum number of cohorts. It is rounded up to two or more per bag.
    rng : Generator

    Yields
    ------
    ndarray of int, shape (cohort_size,)
        Indices into the pool. The cohorts of a bag are consecutive.
    """
    stratum_indices = (np.flatnonzero(strata), np.flatnonzero(~strata))
    first_size = round(cohort_size * len(stratum_indices[0]) / len(strata))
    stratum_sizes = (first_size, cohort_size - first_size)
    cohorts_per_bag = max(ceil(cohort_count / BAG_COUNT), 2)
    for _ in range(BAG_COUNT):
        half_samples = [
            rng.permutation(indices)[: max(len(indices) // 2, size)]
            for indices, size in zip(stratum_indices, stratum_sizes, strict=True)
        ]
        for _ in range(cohorts_per_bag):
            samples = [
                rng.permutation(indices)[:size]
                for indices, size in zip(half_samples, stratum_sizes, strict=True)
            ]
            yield np.concatenate(samples)


def estimate_pooled_rate(successes: ArrayLike, disjoint_cohort_count: float) -> Rate:
    """Estimate a rate over overlapping cohorts, with an interval that allows for the overlap.

    Half-samples vary about the pool as the pool varies about the population, so the between-bag
    variance estimates the pool's sampling variance. That estimate is floored at its Monte Carlo
    standard error. It is zero when all bags agree, so the effective sample size is also capped at
    ``1.25 * disjoint_cohort_count**2``.

    Parameters
    ----------
    successes : array-like of bool, shape (n_cohorts,)
        In the order of :func:`draw_cohorts`.
    disjoint_cohort_count : float
        The pool size divided by the cohort size.

    Returns
    -------
    Rate
    """
    bags = np.reshape(successes, (BAG_COUNT, -1)).astype(float)
    proportion = float(bags.mean())
    between_variance = bags.mean(axis=1).var(ddof=1)
    monte_carlo_variance = bags.var(axis=1, ddof=1).mean() / bags.shape[1]
    variance_floor = monte_carlo_variance * (2 / (BAG_COUNT - 1)) ** 0.5
    pool_variance = max(between_variance - monte_carlo_variance, variance_floor)
    variance = pool_variance + between_variance / BAG_COUNT
    effective_sample_size = proportion * (1 - proportion) / variance if variance > 0 else np.inf
    effective_sample_size = min(effective_sample_size, bags.size, 1.25 * disjoint_cohort_count**2)
    return compute_wilson_interval(proportion, float(effective_sample_size))
