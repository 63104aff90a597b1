"""Covariances of x, m and y, and the paths that follow from them.

A covariance is a stack of six entries (xx, xm, xy, mm, my, yy); any further axes are broadcast.
With the 2 × 2 minors D = xx·mm − xm², B = xx·my − xm·xy and C = mm·xy − xm·my, the paths are
a = xm / xx, c = xy / xx, b = B / D and c' = C / D.
"""

import numpy as np

from putamen.pipeline.arrays import Floats

PATHS = ("a", "b", "c", "c'", "ab")
UPPER_INDICES = np.triu_indices(3)
# The entries that are multiplied in the minors' first terms, and then in their second.
_LEFT_FACTORS = np.array([0, 0, 3, 1, 1, 1])
_RIGHT_FACTORS = np.array([3, 4, 2, 1, 2, 4])


def compute_minors(first: Floats, second: Floats) -> Floats:
    """Compute D, B and C, taking one factor of each product from either covariance.

    If the two are independent and unbiased, so are the minors. Those of one noisy covariance
    with itself are biased.

    Parameters
    ----------
    first, second : ndarray of shape (6, ...)

    Returns
    -------
    ndarray of shape (3, ...)
    """
    products = (
        first[_LEFT_FACTORS] * second[_RIGHT_FACTORS]
        + second[_LEFT_FACTORS] * first[_RIGHT_FACTORS]
    )
    return (products[:3] - products[3:]) / 2


def compute_paths(terms: Floats) -> Floats:
    """Compute ``PATHS``, of shape (5, ...), from xx, xm, xy, D, B and C, of shape (6, ...).

    A path whose denominator, xx or D, is not positive is ±infinity.
    """
    xx, xm, xy, determinant, b_minor, direct_minor = terms
    with np.errstate(divide="ignore", invalid="ignore"):
        a, c = np.stack([xm, xy]) / np.where(xx > 0, xx, 0.0)
        b, c_prime = np.stack([b_minor, direct_minor]) / np.where(determinant > 0, determinant, 0.0)
        return np.stack([a, b, c, c_prime, a * b])


def compute_least_squares_paths(covariance: Floats) -> Floats:
    """Compute ``PATHS``, of shape (5, ...), from one ``covariance`` of shape (6, ...)."""
    return compute_paths(np.concatenate([covariance[:3], compute_minors(covariance, covariance)]))
