"""Detection of shifted onsets, and of runs without a task-evoked BOLD response.

Each participant's pattern is compared only with the other participants', whose noise is
independent, so the expected agreement is zero at every lag if there is no response.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.first_level.response_patterns import IS_ACCEPTABLE_LAG, LAGS, ResponsePatterns
from putamen.pipeline.first_level.run_quality import MAD_TO_SD

MIN_PARTICIPANTS = 3

_ALPHA = 0.01
_SUPERIORITY_ALPHA = 0.05
_MAX_RELATIVE_FIT = 3 / 4
_RELATIVE_RESPONSE_LIMITS = (1 / 3, 1 / 2)
_MIN_NULL_LAG = 12


@dataclass(frozen=True)
class LagEstimate:
    """The fit of the cohort's mean response at each of ``LAGS``.

    Attributes
    ----------
    agreement : ndarray of shape (n_lags,)
        The mean scaled inner product of two participants' patterns.
    best_lag : int
        The seconds that, added to every onset, maximize ``agreement``.
    has_response : bool
        Whether the agreement at ``best_lag`` is significant, corrected over lags.
    is_shifted : bool
        Whether it is also clearly higher than at every lag of ``IS_ACCEPTABLE_LAG``.
    """

    agreement: Floats
    best_lag: int
    has_response: bool
    is_shifted: bool


def _compute_scale(patterns: ResponsePatterns) -> float:
    """Return the factor that gives every participant's strongest pattern a unit norm."""
    squares = np.square(patterns.by_lag, dtype=np.float32).sum(axis=(1, 2))
    return 1 / float(np.sqrt(squares.max()) or 1)


def _sum_patterns(cohort: Sequence[ResponsePatterns], lags: slice | Mask) -> Floats:
    block_count = 1 + max(int(patterns.blocks[-1]) for patterns in cohort)
    total = np.zeros((*cohort[0].by_lag[lags].shape[:2], block_count))
    for patterns in cohort:
        total[..., patterns.blocks] += _scale_patterns(patterns, lags)
    return total


def _scale_patterns(patterns: ResponsePatterns, lags: slice | Mask) -> Floats:
    return patterns.by_lag[lags].astype(float) * _compute_scale(patterns)


def _is_significantly_positive(values: Floats, alpha: float) -> bool:
    """One-sided t test of every column. Each pair is in two rows, which doubles the variance."""
    error = values.std(axis=0, ddof=1) * np.sqrt(2 / len(values))
    return bool((values.mean(axis=0) > stdtrit(len(values) - 1, 1 - alpha) * error).all())


def estimate_cohort_lag(cohort: Sequence[ResponsePatterns]) -> LagEstimate | None:
    """Find the lag at which participants' responses agree best; None for too few participants."""
    if len(cohort) < MIN_PARTICIPANTS:
        return None
    total = _sum_patterns(cohort, slice(None))
    agreements = np.empty((len(cohort), len(LAGS)))
    for row, patterns in zip(agreements, cohort, strict=True):
        scaled = _scale_patterns(patterns, slice(None))
        row[:] = (scaled * (total[..., patterns.blocks] - scaled)).sum(axis=(1, 2))
    agreements /= len(cohort) - 1
    agreement = agreements.mean(axis=0)
    best = int(agreement.argmax())
    has_response = _is_significantly_positive(agreements[:, best], _ALPHA / len(LAGS))
    gains = agreements[:, [best]] - agreements[:, IS_ACCEPTABLE_LAG]
    is_shifted = (
        has_response
        and bool(agreement[IS_ACCEPTABLE_LAG].max() < _MAX_RELATIVE_FIT * agreement[best])
        and _is_significantly_positive(gains, _SUPERIORITY_ALPHA)
    )
    return LagEstimate(agreement, int(LAGS[best]), has_response, is_shifted)


def score_run_responses(
    cohort: Sequence[ResponsePatterns], volume_counts: Mapping[str, int]
) -> pd.DataFrame:
    """Project each run on the other participants' mean pattern, at the best tolerated lag.

    Parameters
    ----------
    cohort : sequence of ResponsePatterns
        At least ``MIN_PARTICIPANTS``.
    volume_counts : mapping of str to int
        Each run's uncensored volumes, whose square root a response's z grows with.

    Returns
    -------
    DataFrame indexed by run
        ``response_z`` is the projection over its standard deviation at distant lags,
        ``expected_z`` is that of the median run at this run's length, and ``no_response`` marks
        runs far below that: under a third of it, or under half and an outlier among the runs.
    """
    total = _sum_patterns(cohort, IS_ACCEPTABLE_LAG)
    best = np.square(total).sum(axis=(1, 2)).argmax()
    scores: dict[str, float] = {}
    null_scores = []
    for patterns in cohort:
        template = (total[..., patterns.blocks] - _scale_patterns(patterns, IS_ACCEPTABLE_LAG))[
            best
        ]
        template /= np.linalg.norm(template) or 1
        scores |= {run: (values[best] * template).sum() for run, values in patterns.by_run.items()}
        distant = patterns.by_lag[np.abs(LAGS) >= _MIN_NULL_LAG]
        null_scores.append((distant * template).sum(axis=(1, 2)))
    null_sd = MAD_TO_SD * np.median(np.abs(null_scores))
    z = pd.Series(scores) / (null_sd or np.nan)
    lengths = np.sqrt([volume_counts[run] for run in z.index])
    expected = (z / lengths).median() * lengths
    critical = -ndtri(_ALPHA / len(z))
    outlier_limit = expected - critical * MAD_TO_SD * (z - expected).abs().median()
    limit = np.clip(outlier_limit, *np.outer(_RELATIVE_RESPONSE_LIMITS, expected))
    # The shortfall must be significant, which it cannot be if the median is within the noise.
    is_absent = (z < limit) & (expected - z.clip(lower=0) > critical)
    return pd.DataFrame({"response_z": z, "expected_z": expected, "no_response": is_absent})
