"""One streamed reading of a run: smoothed, masked and scaled, with its regional means."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from putamen.pipeline.arrays import Floats, Ints, Mask
from putamen.pipeline.errors import InputError
from putamen.pipeline.first_level.outliers import (
    find_background_voxels,
    find_dropout_voxels,
    find_non_finite_volumes,
    find_spike_volumes,
    select_evenly,
)
from putamen.pipeline.first_level.smoothing import Smoother
from putamen.pipeline.io.images import (
    Grid,
    ImageSource,
    get_image_path,
    open_image,
    read_image,
    stream_volumes,
)

_TILE_VOXELS = 256
_SAMPLE_VOXELS = 1024
_REFERENCE_VOLUMES = 7
_CONSTANT_REASON = "no voxel inside the brain mask varies over time"


class UnusableRunError(InputError):
    """A readable image without usable data. ``reason`` omits the file name and the advice."""

    reason = ""


@dataclass(frozen=True)
class RunData:
    """A run's usable voxels, each about its own mean.

    Attributes
    ----------
    data : ndarray of shape (n_voxels, n_volumes)
    voxels : ndarray of shape (n_voxels,)
        Positions in the file's order (first axis fastest).
    regions : DataFrame
        The unsmoothed mean of each region that the run covers.
    outlier_volumes : ndarray of shape (n_volumes,)
        Non-finite, blank and spike volumes. They are 0 in every series, and must be censored.
    sample : ndarray of shape (n_sampled_voxels, n_volumes)
        Unsmoothed series of evenly spaced usable voxels, scaled like ``data``.
    dropout_count : int
        The voxels of the mask that are left out for low intensity.
    """

    data: Floats
    voxels: Ints
    regions: pd.DataFrame
    outlier_volumes: Mask
    sample: Floats
    dropout_count: int


class _VoxelValidityTracker:
    """Which of ``voxels`` have changed so far, and in which volumes they were not finite."""

    def __init__(self, voxels: Ints) -> None:
        self._voxels = voxels
        self._still = np.arange(len(voxels))
        self._first: Floats | None = None
        self._previous: Floats | float = 0.0
        self._volume_count = 0
        self._non_finite_bits: dict[int, NDArray[np.uint8]] = {}

    def add(self, volumes: Floats) -> None:
        """Record volumes by voxels, and replace each non-finite value by the voxel's last one."""
        # One quick pass: a sum of squares is finite only if every value is.
        if not np.isfinite(np.vdot(volumes, volumes)):
            for index, volume in enumerate(volumes, self._volume_count):
                is_non_finite = ~np.isfinite(volume)
                self._non_finite_bits[index] = np.packbits(is_non_finite[self._voxels])
                np.copyto(volume, self._previous, where=is_non_finite)
                self._previous = volume
        self._previous = volumes[-1]
        self._volume_count += len(volumes)
        if self._first is None:
            self._first = volumes[0].copy()
        # Nearly all change at once, and need not be looked at again.
        watched = self._voxels[self._still]
        self._still = self._still[(volumes[:, watched] == self._first[watched]).all(axis=0)]

    def find_non_finite_volumes(self) -> Mask:
        counts = np.zeros(self._volume_count, int)
        for index, bits in self._non_finite_bits.items():
            counts[index] = np.bitwise_count(bits).sum()
        return find_non_finite_volumes(counts, len(self._voxels))

    def find_valid_voxels(self, ignored_volumes: Mask) -> Mask:
        """Return the voxels that vary, and are finite outside ``ignored_volumes``."""
        is_valid = np.ones(len(self._voxels), bool)
        for index, bits in self._non_finite_bits.items():
            if not ignored_volumes[index]:
                is_valid &= np.unpackbits(bits, count=len(is_valid)) == 0
        is_valid[self._still] = False
        return is_valid


@dataclass(frozen=True)
class _LoadedSeries:
    """``references`` has a few unsmoothed volumes by their index. The arrays are voxels by time."""

    smoothed: Floats
    unsmoothed: Floats
    references: dict[int, Floats]
    validity: _VoxelValidityTracker


def _create_unusable_error(bold: ImageSource, reason: str, advice: str) -> UnusableRunError:
    error = UnusableRunError(f"{get_image_path(bold) or 'The image'}: {reason}. {advice}")
    error.reason = reason
    return error


def _create_zero_mean_error(bold: ImageSource) -> InputError:
    return _create_unusable_error(
        bold,
        "the signal's mean is near zero, so percent change is undefined",
        'Set scaling = "none" under [imaging] for series that are already centred or scaled.',
    )


def check_scaling(bold: ImageSource) -> None:
    """Refuse percent scaling from the first volumes alone, if they are plainly centred."""
    first = next(stream_volumes(bold))
    magnitude = np.abs(first[np.isfinite(first)]).sum(dtype=float)
    if -first[first < 0].sum(dtype=float) > 0.2 * magnitude:
        raise _create_zero_mean_error(bold)


def _find_candidate_voxels(
    bold: ImageSource, mask: ImageSource | None, grid: Grid, percent: bool
) -> Ints:
    """Return the mask's voxels or, by an extra pass over the image, those with signal."""
    if mask is not None:
        return np.flatnonzero(read_image(mask)[0].ravel(order="F") > 0)
    low = np.full(np.prod(grid.shape), np.inf, np.float32)
    high = -low
    reference_indices = set(select_evenly(open_image(bold).shape[3], _REFERENCE_VOLUMES))
    references = []
    volumes = (volume.ravel() for chunk in stream_volumes(bold) for volume in chunk)
    for index, volume in enumerate(volumes):
        np.fmin(low, volume, out=low)
        np.fmax(high, volume, out=high)
        if index in reference_indices:
            references.append(np.nan_to_num(volume, posinf=0, neginf=0))
    voxels = np.flatnonzero(high > low)
    if percent and len(voxels):
        intensity = np.median([volume[voxels] for volume in references], axis=0)
        return voxels[~find_background_voxels(intensity)]
    return voxels


def _load_series(bold: ImageSource, voxels: Ints, raw: Ints, fwhm: float) -> _LoadedSeries:
    """Read smoothed series of ``voxels``, and unsmoothed ones of ``raw``."""
    image = open_image(bold)
    grid = Grid.from_image(image)
    n_volumes = image.shape[3]
    # Volumes become voxels' series one tile at a time, in place and within the cache.
    tiles = np.empty((-(-len(voxels) // _TILE_VOXELS), n_volumes, _TILE_VOXELS), np.float32)
    smoother = Smoother(grid, voxels, fwhm)
    smoothed = np.zeros_like(tiles[:, 0])
    seen = _VoxelValidityTracker(voxels)
    unsmoothed = []
    done = 0
    reference_indices = set(select_evenly(n_volumes, _REFERENCE_VOLUMES))
    references = {}
    for chunk in stream_volumes(bold):
        volumes = chunk.reshape(len(chunk), -1)
        seen.add(volumes)
        unsmoothed.append(volumes.take(raw, axis=1))
        for volume in chunk:
            smoother.fill(smoothed.ravel(), volume)
            tiles[:, done] = smoothed
            if done in reference_indices:
                references[done] = volume.take(voxels)
            done += 1
    for tile in tiles:
        tile.ravel()[:] = tile.T.ravel()
    data = tiles.reshape(-1, n_volumes)[: len(voxels)]
    return _LoadedSeries(data, np.concatenate(unsmoothed).T, references, seen)


def _find_outlier_volumes(sample: Floats, non_finite: Mask, censor_spikes: bool) -> Mask:
    outliers = non_finite.copy()
    if censor_spikes:
        outliers |= ~sample.any(axis=0)
        outliers[~outliers] = find_spike_volumes(sample[:, ~outliers])
    return outliers


def _centre_rows(rows: Floats, percent: bool, outlier_volumes: Mask) -> Floats:
    """Remove each row's mean in place, scale it if ``percent``, and zero ``outlier_volumes``.

    Returns each row's standard deviation, which is infinite if its mean is too near zero to take
    percentages of.
    """
    volume_count = int(np.count_nonzero(~outlier_volumes))
    rows[:, outlier_volumes] = 0
    mean = rows.sum(axis=1, keepdims=True) / volume_count
    rows -= mean
    rows[:, outlier_volumes] = 0
    sd = np.sqrt(np.vecdot(rows, rows) / volume_count)
    if not percent:
        return sd
    is_scalable = mean[:, 0] > 2 * sd
    factors = 100 / np.where(is_scalable[:, None], mean, np.inf)
    rows *= factors
    return np.multiply(sd, factors[:, 0], out=np.full_like(sd, np.inf), where=is_scalable)


def _find_dropout(series: _LoadedSeries, sd: Floats, is_valid: Mask, outlier_volumes: Mask) -> Mask:
    is_dropout = np.zeros(len(sd), bool)
    references = [volume for i, volume in series.references.items() if not outlier_volumes[i]]
    if references:
        intensity = np.mean(references, axis=0)
        is_dropout[is_valid] = find_dropout_voxels(intensity[is_valid], sd[is_valid])
    return is_dropout


def _average_regions(
    series: Floats, members: Mapping[str, Mask], percent: bool, outlier_volumes: Mask
) -> pd.DataFrame:
    means = {}
    for name, member in members.items():
        if member.any():
            mean = series[member].mean(axis=0, dtype=float, keepdims=True)
            if np.isfinite(_centre_rows(mean, percent, outlier_volumes)[0]):
                means[name] = mean[0]
    return pd.DataFrame(means)


def read_run(
    bold: ImageSource,
    mask: ImageSource | None,
    regions: Mapping[str, Mask],
    *,
    fwhm: float,
    percent: bool,
    censor_spikes: bool = True,
) -> RunData:
    """Read a run once, without its constant, non-finite and dropout voxels.

    Parameters
    ----------
    bold : path or image
    mask : path, image or None
    regions : mapping of str to ndarray of the grid's shape
        The regions whose mean series are needed.
    fwhm : float
        Smoothing, in millimetres.
    percent : bool
        Whether to scale to percent of each voxel's mean. Dropout needs this and a mask.
    censor_spikes : bool
        Whether blank and spike volumes are outliers, as non-finite ones always are.

    Raises
    ------
    UnusableRunError
        If no voxel varies, or ``percent`` is undefined for most voxels.
    """
    voxels = _find_candidate_voxels(bold, mask, Grid.from_image(open_image(bold)), percent)
    constant_error = _create_unusable_error(bold, _CONSTANT_REASON, "Check both files.")
    if not len(voxels):
        raise constant_error
    members = {name: region.ravel(order="F")[voxels] for name, region in regions.items()}
    is_sampled = np.zeros(len(voxels), bool)
    is_sampled[select_evenly(len(voxels), _SAMPLE_VOXELS)] = True
    is_raw = np.any([is_sampled, *members.values()], axis=0)
    series = _load_series(bold, voxels, voxels[is_raw], fwhm)
    non_finite = series.validity.find_non_finite_volumes()
    is_valid = series.validity.find_valid_voxels(non_finite)
    if not (is_valid & is_sampled).any():
        raise constant_error
    sample = series.unsmoothed[(is_valid & is_sampled)[is_raw]].astype(float)
    outliers = _find_outlier_volumes(sample, non_finite, censor_spikes)
    if outliers.all() or not np.ptp(sample[:, ~outliers], axis=1).any():
        raise constant_error
    data = series.smoothed
    sd = _centre_rows(data, percent, outliers)
    is_dropout = np.zeros(len(voxels), bool)
    if percent and mask is not None:
        is_dropout = _find_dropout(series, sd, is_valid, outliers)
    has_signal = is_valid & ~is_dropout
    usable = has_signal & np.isfinite(sd)
    if usable.sum() < 0.5 * has_signal.sum() or not usable[is_sampled].any():
        raise _create_zero_mean_error(bold)
    sample = sample[usable[is_valid & is_sampled]]
    _centre_rows(sample, percent, outliers)
    members = {name: (member & has_signal)[is_raw] for name, member in members.items()}
    return RunData(
        data if usable.all() else data[usable],
        voxels[usable],
        _average_regions(series.unsmoothed, members, percent, outliers),
        outliers,
        sample,
        int(is_dropout.sum()),
    )
