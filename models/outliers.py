"""The range of a sample without its isolated extremes."""

import numpy as np

from putamen.models.arrays import Floats

_MIN_SAMPLE_SIZE = 30


def compute_inlier_range(values: Floats, min_gap: float = 0.25) -> tuple[float, float]:
    """Return the range of ``values`` without the rare values that a gap separates from the rest.

    The gap is measured as in Dixon's ratio test. At each end, at most 1% of the values can be
    outliers; in a small sample, one in 30 up to three.

    Parameters
    ----------
    values : ndarray of shape (n,)
        Finite numbers; at least one.
    min_gap : float
        The smallest gap that separates outliers, as a fraction of the range of the rest.

    Returns
    -------
    minimum, maximum : float
        The smallest and the largest inlier.
    """
    ordered = np.sort(values)
    tail_size = max(min(3, len(ordered) // _MIN_SAMPLE_SIZE), len(ordered) // 100)
    core_minimum = ordered[tail_size]
    core_maximum = ordered[-tail_size - 1]
    if core_minimum == core_maximum:
        return float(ordered[0]), float(ordered[-1])
    minimum = -_find_last_inlier(-ordered[tail_size::-1], -core_maximum, min_gap)
    maximum = _find_last_inlier(ordered[-tail_size - 1 :], core_minimum, min_gap)
    return minimum, maximum


def _find_last_inlier(tail: Floats, opposite_end: float, min_gap: float) -> float:
    """Return the last value of the ascending ``tail`` before its first large gap."""
    gap_indices = np.flatnonzero(np.diff(tail) >= min_gap * (tail[:-1] - opposite_end))
    return float(tail[gap_indices[0] if gap_indices.size else -1])
