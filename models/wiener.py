"""First passage of a Wiener process with unit variance between 0 and an upper boundary."""

import math

import numpy as np

from putamen.models.compilation import jit_inline, jit_nonallocating

_SERIES_SWITCH = 0.4
"""The standardised time at which both truncated series have a relative error below 1e-11."""
_SERIES_TERM_COUNT = 16


@jit_inline
def _sum_small_time_series(time: float, distance: float) -> tuple[float, float]:
    """Return the terms -2 to 2 as a factor and an exponent; two exponentials give them all."""
    below = math.exp(2 * (distance - 1) / time)
    above = math.exp(-2 * (distance + 1) / time)
    outer_terms = (distance - 4) * below * below + (distance + 4) * above * above
    total = distance + (distance - 2) * below + (distance + 2) * above + below * above * outer_terms
    return total / (time * math.sqrt(2 * math.pi * time)), -0.5 * distance * distance / time


@jit_inline
def _sum_large_time_series(time: float, distance: float) -> tuple[float, float]:
    """Return the terms 1 to 3 as a factor and an exponent, by the multiple-angle formulas."""
    exponent = -0.5 * math.pi**2 * time
    decay = math.exp(exponent)
    decay_cubed = decay * decay * decay
    cosine = math.cos(math.pi * distance)
    third_term = 3 * (4 * cosine * cosine - 1) * decay_cubed * decay * decay
    total = 1 + decay_cubed * (4 * cosine + third_term)
    return math.pi * math.sin(math.pi * distance) * total, exponent


@jit_inline
def compute_log_density(time: float, drift: float, boundary: float, start: float) -> float:
    """Return the log density of absorption at the upper boundary (Navarro & Fuss 2009).

    Parameters
    ----------
    time : float
        The decision time in seconds; positive.
    drift : float
        Towards the upper boundary, per second.
    boundary : float
        The distance between the boundaries.
    start : float
        The starting point, as a fraction of that distance.
    """
    distance = 1 - start
    standardized_time = time / (boundary * boundary)
    if standardized_time < _SERIES_SWITCH:
        factor, exponent = _sum_small_time_series(standardized_time, distance)
    else:
        factor, exponent = _sum_large_time_series(standardized_time, distance)
    exponent += drift * (boundary * distance - 0.5 * drift * time)
    return exponent + math.log(factor / (boundary * boundary))


@jit_inline
def compute_absorption_probability(drift: float, boundary: float, start: float) -> float:
    """Return the probability of reaching the upper boundary, at any time."""
    exponent = -2 * drift * boundary
    if abs(exponent) < 1e-6:
        return start * (1 - 0.5 * exponent * (1 - start))
    if exponent < 0:
        return math.expm1(exponent * start) / math.expm1(exponent)
    ratio = math.expm1(-exponent * start) / math.expm1(-exponent)
    return math.exp(exponent * (start - 1)) * ratio


@jit_nonallocating
def _draw_exit_time(drift: float, radius: float, rng: np.random.Generator) -> float:
    """Return the time to leave an interval from its centre, which is a sum of exponentials.

    The terms beyond the first few vary little, and are replaced by their mean.
    """
    time = radius * math.tanh(drift * radius) / drift if drift else radius**2
    for k in range(_SERIES_TERM_COUNT):
        rate = 0.5 * (drift**2 + ((k + 0.5) * math.pi / radius) ** 2)
        time += (-math.log1p(-rng.random()) - 1) / rate
    return time


@jit_nonallocating
def draw_first_passage(
    drift: float, boundary: float, start: float, rng: np.random.Generator
) -> tuple[bool, float]:
    """Return whether the upper boundary is reached, and when.

    The process moves between the ends of the widest intervals centred on it (Tuerlinckx et al.
    2001), so there is no time step.
    """
    position = start
    time = 0.0
    while 1e-12 < position < 1 - 1e-12:
        radius = min(position, 1 - position)
        time += _draw_exit_time(drift, radius * boundary, rng)
        rises = rng.random() < 0.5 + 0.5 * math.tanh(drift * radius * boundary)
        position += radius if rises else -radius
    return position > 0.5, time
