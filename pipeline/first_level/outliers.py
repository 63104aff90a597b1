"""Volumes and voxels whose values cannot be BOLD signal, found from the image alone."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from putamen.pipeline.arrays import Floats, Ints, Mask
from putamen.pipeline.first_level.default_specs import RunModel

OUTLIER_RATIO = 3.0
"""The multiple of their run's median that an outlier's RMS deviation and DVARS both exceed."""
BACKGROUND_THRESHOLD = 0.1
"""A voxel below this fraction of the 98th percentile of intensity holds no tissue signal."""

_DIM_THRESHOLD = 1 / 3
_DIM_NOISE_RATIO = 4.0
_MAX_NON_FINITE_FRACTION = 0.01


def select_evenly(length: int, max_count: int) -> Ints:
    """Return up to ``max_count`` evenly spaced indices below ``length``."""
    count = min(length, max_count)
    return (2 * np.arange(count) + 1) * length // (2 * count)


def find_non_finite_volumes(non_finite_counts: Ints, voxel_count: int) -> Mask:
    """Return the volumes that lack over 1% of the voxels, beyond those that every volume lacks."""
    excess = non_finite_counts - non_finite_counts.min()
    is_non_finite = excess > max(1, _MAX_NON_FINITE_FRACTION * voxel_count)
    # The first volume has no predecessor to fill a gap from before smoothing.
    is_non_finite[0] = excess[0] > 0
    return is_non_finite


def compute_dvars(series: Floats) -> Floats:
    """Return the RMS change between successive columns of an (n_voxels, n_volumes) array."""
    return np.sqrt(np.square(np.diff(series)).mean(axis=0))


def find_spike_volumes(series: Floats) -> Mask:
    """Return the stretches of volumes that depart abruptly from the run's median volume.

    Every volume of such a stretch has an RMS deviation from the median volume above
    ``OUTLIER_RATIO`` times the run's median, and the DVARS into, within or out of the stretch
    exceeds the same multiple. Drifts and haemodynamic responses are too slow for the second test.

    Parameters
    ----------
    series : ndarray of shape (n_voxels, n_volumes)
        Unsmoothed, finite values.
    """
    if series.shape[1] < 3:
        return np.zeros(series.shape[1], bool)
    deviation = np.sqrt(np.square(series - np.median(series, axis=1, keepdims=True)).mean(axis=0))
    dvars = compute_dvars(series)
    is_jump = dvars > OUTLIER_RATIO * np.median(dvars)
    stretches, _ = ndimage.label(deviation > OUTLIER_RATIO * np.median(deviation))
    abrupt_stretches = np.append(stretches[1:][is_jump], stretches[:-1][is_jump])
    return (stretches > 0) & np.isin(stretches, abrupt_stretches)


def find_background_voxels(intensity: Floats) -> Mask:
    """Return the voxels whose ``intensity`` is too low to be tissue."""
    return intensity < BACKGROUND_THRESHOLD * np.percentile(intensity, 98)


def find_dropout_voxels(intensity: Floats, percent_sd: Floats) -> Mask:
    """Return the voxels whose low intensity makes their percent signal change mostly noise.

    Parameters
    ----------
    intensity : ndarray of shape (n_voxels,)
        Unsmoothed intensity.
    percent_sd : ndarray of shape (n_voxels,)
        The temporal standard deviation of the analysed series, in percent of its mean.
    """
    is_dim = intensity < _DIM_THRESHOLD * np.percentile(intensity, 98)
    if is_dim.all():
        return is_dim
    is_noisy = percent_sd > _DIM_NOISE_RATIO * np.median(percent_sd[~is_dim])
    return find_background_voxels(intensity) | (is_dim & is_noisy)


def censor_volumes(run: RunModel, volumes: Mask) -> RunModel:
    """Return ``run`` with a spike regressor for each of ``volumes``."""
    if not volumes.any():
        return run
    indices = np.arange(len(volumes))
    spikes = {f"nuisance_spike{index:04d}": 1.0 * (indices == index) for index in indices[volumes]}
    return replace(run, design=replace(run.design, nuisance={**run.design.nuisance, **spikes}))
