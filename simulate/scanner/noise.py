"""Thermal, autoregressive, physiological and drift noise, as fixed fractions of the variance."""

from collections.abc import Iterator

import numpy as np

from putamen.simulate.arrays import Floats
from putamen.simulate.scanner.sensors import Sensor

THERMAL_FRACTION = 0.45
AUTOREGRESSIVE_FRACTION = 0.30
PHYSIOLOGICAL_FRACTION = 0.15
DRIFT_FRACTION = 0.10
AUTOCORRELATION = 0.3

_RESPIRATORY_AND_CARDIAC_HZ = np.array([0.2, 1.17])
_MIN_DRIFT_PERIOD = 150.0
_VOLUMES_PER_BLOCK = 32


def build_cosine_basis(volume_count: int, cosine_count: int) -> Floats:
    """Return the slowest unit-variance discrete cosines, shape (volume_count, cosine_count)."""
    orders = np.arange(1, cosine_count + 1)
    phase = np.pi * np.outer(np.arange(volume_count) + 0.5, orders) / volume_count
    return np.sqrt(2) * np.cos(phase)


def _draw_physiological_rhythms(rng: np.random.Generator, volume_count: int, tr: float) -> Floats:
    """Draw respiratory and cardiac quadrature pairs whose frequencies vary by run and by volume."""
    run_frequencies = _RESPIRATORY_AND_CARDIAC_HZ * rng.normal(1, 0.1, 2)
    frequencies = run_frequencies * rng.normal(1, 0.03, (volume_count, 2))
    phase = 2 * np.pi * tr * frequencies.cumsum(axis=0)
    return np.hstack([np.sin(phase), np.cos(phase)]) / np.sqrt(2)


def apply_autoregression(innovations: Floats, previous: Floats) -> Floats:
    """Filter independent samples into an AR(1) series with the same variance.

    Parameters
    ----------
    innovations : ndarray, shape (n_volumes, n_channels)
        Samples that are independent between volumes.
    previous : ndarray, shape (n_channels,)
        Value of the series in the preceding volume.

    Returns
    -------
    ndarray, shape (n_volumes, n_channels)
    """
    series = innovations * (1 - AUTOCORRELATION**2) ** 0.5
    for row in series:
        row += AUTOCORRELATION * previous
        previous = row
    return series


def generate_noise_blocks(
    sensor: Sensor, volume_count: int, tr: float, rng: np.random.Generator
) -> Iterator[tuple[slice, Floats]]:
    """Generate a run's noise in blocks of volumes, which bounds the memory of a long run.

    Parameters
    ----------
    sensor : Sensor
        Determines the variance of the channels and their spatial covariance.
    volume_count : int
        Number of volumes in the run.
    tr : float
        Repetition time in seconds.
    rng : Generator
        Source of the noise.

    Yields
    ------
    rows : slice
        The block's volumes within the run.
    noise : ndarray, shape (n_block_volumes, n_channels)
        In percent signal change.
    """
    drift_count = max(1, int(2 * volume_count * tr / _MIN_DRIFT_PERIOD))
    time_courses = np.hstack(
        [
            PHYSIOLOGICAL_FRACTION**0.5 * _draw_physiological_rhythms(rng, volume_count, tr),
            (DRIFT_FRACTION / drift_count) ** 0.5 * build_cosine_basis(volume_count, drift_count),
        ]
    )
    spatial_patterns = sensor.draw_smooth_noise(rng, time_courses.shape[1])
    previous = sensor.draw_smooth_noise(rng, 1)[0]
    for start in range(0, volume_count, _VOLUMES_PER_BLOCK):
        rows = slice(start, min(start + _VOLUMES_PER_BLOCK, volume_count))
        innovations = sensor.draw_smooth_noise(rng, rows.stop - start)
        autoregressive = apply_autoregression(innovations, previous)
        previous = autoregressive[-1]
        noise = time_courses[rows].astype(spatial_patterns.dtype) @ spatial_patterns
        noise += AUTOREGRESSIVE_FRACTION**0.5 * autoregressive
        noise += THERMAL_FRACTION**0.5 * sensor.draw_white_noise(rng, len(noise))
        yield rows, noise
