"""Gaussian smoothing of a volume, computed only near the requested voxels.

One slice at a time passes through all three axes, so the work stays in the processor's cache.
Beyond its edges a volume is mirrored, as in SciPy and nilearn.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from putamen.pipeline.arrays import Floats, Ints
from putamen.pipeline.io.images import Grid

_FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))
_SPAN_LENGTH = 1024


class _AxisKernel(NamedTuple):
    """The kernel, and where each position of the axis lies once it is padded for that."""

    weights: Floats
    offsets: Ints


def _create_axis_kernel(length: int, sigma: float, stride: int) -> _AxisKernel:
    radius = int(4 * sigma + 0.5)
    weights = np.exp(-((np.arange(-radius, radius + 1) / (sigma or 1)) ** 2) / 2)
    offsets = stride * np.pad(np.arange(length), radius, "symmetric")
    return _AxisKernel((weights / weights.sum()).astype(np.float32), offsets)


@njit(cache=True, fastmath=True, inline="always")
def _convolve_span(
    target: Floats,
    source: Floats,
    weights: Floats,
    offsets: Ints,
    index: int,
    start: int,
    stop: int,
) -> None:
    """Fill ``target[start:stop]`` from that span of ``source``, moved by ``offsets[index:]``."""
    # Unsigned indices cannot wrap around, which lets the loops be vectorised.
    radius = len(weights) // 2
    first = np.uint64(start)
    end = np.uint64(stop)
    weight = weights[radius]
    centre = np.uint64(offsets[index + radius])
    for j in range(first, end):
        target[j] = weight * source[centre + j]
    for tap in range(radius):
        weight = weights[tap]
        before = np.uint64(offsets[index + tap])
        after = np.uint64(offsets[index + 2 * radius - tap])
        for j in range(first, end):
            target[j] += weight * (source[before + j] + source[after + j])


@njit(cache=True, fastmath=True, error_model="numpy")
def _smooth_volume(
    volume: Floats,
    x: _AxisKernel,
    y: _AxisKernel,
    z: _AxisKernel,
    voxels: Ints,
    rows: Ints,
    out: Floats,
) -> None:
    """``rows`` says where in ``voxels`` each row of the volume starts."""
    n_z, n_y, n_x = volume.shape
    flat = volume.ravel()
    radius = len(y.weights) // 2
    steps = np.arange(len(x.weights))
    plane = np.empty(n_y * n_x, np.float32)
    line = np.empty(n_x, np.float32)
    padded = np.empty(len(x.offsets), np.float32)
    for k in range(n_z):
        first = rows[k * n_y]
        last = rows[(k + 1) * n_y] - 1
        if last < first:
            continue
        low = voxels[first] // n_x % n_y
        high = voxels[last] // n_x % n_y + 1
        end = min(high + radius, n_y) * n_x
        for start in range(max(low - radius, 0) * n_x, end, _SPAN_LENGTH):
            _convolve_span(
                plane, flat, z.weights, z.offsets, k, start, min(start + _SPAN_LENGTH, end)
            )
        for row in range(k * n_y + low, k * n_y + high):
            _convolve_span(line, plane, y.weights, y.offsets, row - k * n_y, 0, n_x)
            for j in range(len(padded)):
                padded[j] = line[np.uint64(x.offsets[j])]
            _convolve_span(line, padded, x.weights, steps, 0, 0, n_x)
            for j in range(np.uint64(rows[row]), np.uint64(rows[row + 1])):
                out[j] = line[np.uint64(voxels[j] - row * n_x)]


class Smoother:
    """Smooths by ``fwhm`` millimetres. ``voxels`` are ascending indices in the file's order."""

    def __init__(self, grid: Grid, voxels: Ints, fwhm: float) -> None:
        strides = np.cumprod([1, *grid.shape]).tolist()
        sigmas = fwhm / _FWHM_PER_SIGMA / grid.voxel_size
        self._axes = list(map(_create_axis_kernel, grid.shape, sigmas, strides[:3], strict=True))
        self._voxels = voxels
        self._rows = np.searchsorted(voxels, np.arange(0, strides[3] + 1, strides[1]))

    def fill(self, out: Floats, volume: Floats) -> None:
        """Write the smoothed ``volume`` (z, y, x) at ``voxels`` to the start of ``out``."""
        _smooth_volume(volume, *self._axes, self._voxels, self._rows, out)
