"""The Wiener first-passage density compared with that of hddm-wfpt."""

import itertools

import numpy as np
import pandas as pd
import wfpt

from putamen.models.wiener import compute_log_density

TOLERANCE = 1e-6
_SERIES_ERROR = 1e-300
"""hddm-wfpt bounds the absolute error, so its logarithm is exact only with a bound this small."""
_MIN_DENSITY = 1e-250
"""Below this, the terms of hddm-wfpt underflow."""


def compare_densities(point_count: int) -> pd.DataFrame:
    """Return both log densities at the upper boundary, on a grid of ``point_count ** 4`` points.

    Points at which hddm-wfpt underflows have NaN in ``expected``.
    """
    axes = {
        "time": np.geomspace(0.001, 30, point_count),
        "drift": np.linspace(-10, 10, point_count),
        "boundary": np.geomspace(0.2, 8, point_count),
        "start": np.linspace(0.01, 0.99, point_count),
    }
    points = list(itertools.product(*(axis.tolist() for axis in axes.values())))
    densities = pd.Series(
        wfpt.full_pdf(time, drift, 0, boundary, start, 0, 0, 0, _SERIES_ERROR)
        for time, drift, boundary, start in points
    )
    return pd.DataFrame(points, columns=list(axes)).assign(
        actual=[compute_log_density(*point) for point in points],
        expected=np.log(densities.where(densities > _MIN_DENSITY)),
    )
