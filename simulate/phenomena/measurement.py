"""The definition and measurement of a phenomenon, and bootstrap tests of its inequalities."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_RESAMPLE_COUNT = 2000


@dataclass(frozen=True)
class MeasurementPlot:
    """The plot of a measurement's table: ``mean`` and its interval, by ``x`` and ``series``.

    ``reference`` is the y value of a dashed line, such as chance level or the criterion.
    """

    kind: Literal["line", "bar"]
    x_label: str
    y_label: str
    reference: float | None = None


@dataclass(frozen=True)
class Measurement:
    """The result of an experiment.

    Attributes
    ----------
    measured : str
        The measured values, as text for the report.
    passed : bool
        Whether the criterion was met.
    table : DataFrame
        The plotted data, from :func:`summarize_series`.
    plot : MeasurementPlot
        How to plot ``table``.
    """

    measured: str
    passed: bool | np.bool
    table: pd.DataFrame
    plot: MeasurementPlot


@dataclass(frozen=True)
class Replicates:
    """Random streams for phenomenon ``number``; ``replicate_fraction`` scales each sample size."""

    seed: int
    number: int
    replicate_fraction: float = 1.0

    def scale_count(self, full_count: int = 50) -> int:
        """Return ``full_count`` scaled by ``replicate_fraction``, and at least 2."""
        return max(2, round(full_count * self.replicate_fraction))

    def spawn_generators(
        self, full_count: int = 50, condition: int = 0
    ) -> list[np.random.Generator]:
        """Return one generator per replicate, independent between values of ``condition``."""
        parent = np.random.default_rng([self.seed, self.number, condition])
        return parent.spawn(self.scale_count(full_count))


@dataclass(frozen=True)
class Phenomenon:
    """A published result, the criterion for reproducing it, and the experiment that tests it."""

    number: int
    name: str
    source: str
    published: str
    criterion: str
    experiment: Callable[[Replicates], Measurement]

    def measure(self, seed: int, replicate_fraction: float = 1.0) -> Measurement:
        """Run the experiment with a fraction ``replicate_fraction`` of its replicates."""
        return self.experiment(Replicates(seed, self.number, replicate_fraction))


def phenomenon(
    number: int, name: str, source: str, published: str, criterion: str
) -> Callable[[Callable[[Replicates], Measurement]], Phenomenon]:
    """Return a decorator that wraps an experiment function in a :class:`Phenomenon`."""
    return partial(Phenomenon, number, name, source, published, criterion)


class MeanEstimate(NamedTuple):
    """A mean and its 95% percentile bootstrap interval."""

    mean: float
    lower: float
    upper: float


def _bootstrap_means(samples: ArrayLike, seed: int) -> tuple[float, np.ndarray]:
    """Return the mean of the non-NaN ``samples`` and its bootstrap distribution."""
    values = np.asarray(samples, float)
    values = values[~np.isnan(values)]
    if not len(values):
        return np.nan, np.full(_RESAMPLE_COUNT, np.nan)
    indices = np.random.default_rng(seed).integers(len(values), size=(_RESAMPLE_COUNT, len(values)))
    return float(values.mean()), values[indices].mean(axis=1)


def estimate_mean(samples: ArrayLike, baseline: ArrayLike | None = None) -> MeanEstimate:
    """Estimate a mean, or a difference of independent means, with a bootstrap interval.

    Parameters
    ----------
    samples : array_like, shape (n_replicates,)
        NaN is ignored. For paired replicates, pass their differences.
    baseline : array_like, shape (n_baseline_replicates,), optional
        An independent sample whose mean is subtracted.

    Returns
    -------
    MeanEstimate
    """
    mean, distribution = _bootstrap_means(samples, 0)
    if baseline is not None:
        baseline_mean, baseline_distribution = _bootstrap_means(baseline, 1)
        mean -= baseline_mean
        distribution -= baseline_distribution
    lower, upper = np.quantile(distribution, (0.025, 0.975))
    return MeanEstimate(mean, float(lower), float(upper))


def is_significantly_greater(samples: ArrayLike, baseline: ArrayLike | None = None) -> bool:
    """Return whether the interval from :func:`estimate_mean` lies above zero."""
    return estimate_mean(samples, baseline).lower > 0


def is_significantly_decreasing(conditions: Iterable[ArrayLike]) -> bool:
    """Return whether the mean of each condition is significantly greater than that of the next."""
    return all(is_significantly_greater(first, second) for first, second in pairwise(conditions))


def summarize_series(series: Mapping[str, Mapping[Any, ArrayLike]]) -> pd.DataFrame:
    """Tabulate ``series, x, mean, lower, upper`` from the replicates in ``series[name][x]``."""
    rows = [
        (name, x, *estimate_mean(samples))
        for name, points in series.items()
        for x, samples in points.items()
    ]
    return pd.DataFrame(rows, columns=["series", "x", *MeanEstimate._fields])
