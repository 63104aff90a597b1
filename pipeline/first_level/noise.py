"""Autoregressive noise: its estimation from residuals, and prewhitening."""

from typing import NamedTuple

import numpy as np
from numba import njit

from putamen.pipeline.arrays import Floats, Ints

AR_SPAN_SECONDS = 6.0
"""The default model has as many lags as fit in this time."""

_MAX_AR_ORDER = 12
_MIN_DOF_PER_LAG = 15
_FIRST_ORDER_GRID = np.linspace(-0.6, 0.9, 31)
_FIRST_ORDER_LAGS = 20
_MAX_PARTIAL_CORRELATION = 0.95
_CLASS_WIDTH = 0.04
_BLOCK_VOXELS = 512


class NoiseModel(NamedTuple):
    """Whitening filters, and the index of the filter that each voxel uses.

    ``filters`` has shape (n_classes, order + 1, order + 1). Row t of a filter weights volumes
    t, t - 1, ...; its last row serves every later volume.
    """

    filters: Floats
    labels: Ints


def create_white_noise_model(voxel_count: int) -> NoiseModel:
    return NoiseModel(np.ones((1, 1, 1)), np.zeros(voxel_count, int))


def choose_ar_order(repetition_time: float, dof: int) -> int:
    """Return the lags that span ``AR_SPAN_SECONDS``, or as many as ``dof`` can support."""
    order = min(round(AR_SPAN_SECONDS / repetition_time), dof // _MIN_DOF_PER_LAG, _MAX_AR_ORDER)
    return max(order, 1)


def build_whitening_filter(partial_correlations: Floats) -> Floats:
    """Return the exact whitening filter of the AR process with these partial autocorrelations."""
    order = len(partial_correlations)
    rows = np.zeros((order + 1, order + 1))
    rows[:, 0] = 1
    for lag, partial in enumerate(partial_correlations, start=1):
        previous = rows[lag - 1, : lag + 1]
        rows[lag, : lag + 1] = previous - partial * previous[::-1]
    variances = np.cumprod(np.append(1, 1 - partial_correlations**2))
    return rows * np.sqrt(variances[-1] / variances)[:, None]


@njit(cache=True, fastmath=True)
def _apply_filter(data: Floats, indices: Ints, rows: Floats, whitened: Floats) -> None:
    order = len(rows) - 1
    for position, index in enumerate(indices):
        source = data[index]
        target = whitened[position]
        for volume in range(min(order, len(source))):
            for lag in range(volume + 1):
                target[volume] += rows[volume, lag] * source[volume - lag]
        later = target[order:]
        for lag in range(order + 1):
            weight = rows[order, lag]
            lagged = source[order - lag :]
            for volume in range(len(later)):
                later[volume] += weight * lagged[volume]


def whiten_rows(data: Floats, whitening_filter: Floats, indices: Ints | None = None) -> Floats:
    """Whiten the rows of ``data``, of shape (n_series, n_volumes), or only those at ``indices``."""
    indices = np.arange(len(data)) if indices is None else indices
    whitened = np.zeros((len(indices), data.shape[1]), data.dtype)
    _apply_filter(
        np.ascontiguousarray(data), indices, whitening_filter.astype(data.dtype), whitened
    )
    return whitened


def _compute_lagged_products(data: Floats, basis: Floats, max_lag: int) -> Floats:
    """Return each row's sums of residual products, of shape (max_lag + 1, n_voxels)."""
    basis = basis.astype(data.dtype)
    products = np.empty((max_lag + 1, len(data)))
    for start in range(0, len(data), _BLOCK_VOXELS):
        span = slice(start, start + _BLOCK_VOXELS)
        residuals = data[span] - (data[span] @ basis) @ basis.T
        for lag in range(max_lag + 1):
            products[lag, span] = np.vecdot(residuals[:, lag:], residuals[:, : len(basis) - lag])
    return products


def compute_bias_matrix(basis: Floats, max_lag: int) -> Floats:
    """Return the matrix that maps autocovariances to the residuals' expected lagged products.

    Entry (l, j) is tr(R D_l R S_j) (Worsley et al. 2002), where R removes the orthonormal
    ``basis``, D_l is the symmetric part of a shift by l, and S_j has ones at lags ±j.
    """
    lags = np.arange(max_lag + 1)
    shifted = np.zeros((len(lags), *basis.shape))
    for lag in lags:
        shifted[lag, lag:] += basis[: len(basis) - lag] / 2
        shifted[lag, : len(basis) - lag] += basis[lag:] / 2
    projected = (basis.T @ shifted).reshape(len(lags), -1)
    shifted = shifted.reshape(len(lags), -1)
    multiplicity = np.where(lags > 0, 2, 1)
    traces = np.diag((len(basis) - lags) / multiplicity)
    return (traces - 2 * shifted @ shifted.T + projected @ projected.T) * multiplicity


def compute_partial_correlations(autocovariances: Floats) -> Floats:
    """Apply the Levinson-Durbin recursion to an array of shape (order + 1, n_voxels)."""
    variance = np.where(autocovariances[0] > 0, autocovariances[0], np.inf)
    coefficients, partials = np.zeros((2, *autocovariances[1:].shape))
    for lag in range(len(partials)):
        previous = coefficients[:lag]
        predicted = (previous * autocovariances[lag:0:-1]).sum(axis=0)
        partial = (autocovariances[lag + 1] - predicted) / variance
        partials[lag] = partial.clip(-_MAX_PARTIAL_CORRELATION, _MAX_PARTIAL_CORRELATION)
        coefficients[:lag] = previous - partials[lag] * previous[::-1]
        coefficients[lag] = partials[lag]
        variance = variance * (1 - partials[lag] ** 2)
    return partials


def _estimate_first_order(products: Floats, basis: Floats) -> Floats:
    """Invert the lag-1 autocorrelation that residuals of AR(1) noise are expected to show.

    A correction over one lag alone would underestimate a high coefficient.
    """
    lags = np.arange(min(_FIRST_ORDER_LAGS, len(basis)))
    expected = compute_bias_matrix(basis, lags[-1])[:2] @ _FIRST_ORDER_GRID ** lags[:, None]
    observed = products[1:] / np.where(products[0] > 0, products[0], np.inf)
    return np.interp(observed, np.maximum.accumulate(expected[1] / expected[0]), _FIRST_ORDER_GRID)


def _classify_voxels(partials: Floats, dof: int) -> NoiseModel:
    """Shrink partial correlations towards the run's mean, and bin them on their first component."""
    mean = partials.mean(axis=1, keepdims=True)
    sampling_variance = (1 - mean**2) / dof
    total_variance = np.maximum(partials.var(axis=1, keepdims=True), sampling_variance)
    deviations = (1 - sampling_variance / total_variance) * (partials - mean)
    direction = np.linalg.eigh(deviations @ deviations.T).eigenvectors[:, -1]
    scores = direction @ deviations
    # Each class costs a factorization of every model, which a few series do not repay.
    bins = np.rint(scores / max(_CLASS_WIDTH, np.ptp(scores) / np.sqrt(len(scores))))
    _, labels, counts = np.unique(bins, return_inverse=True, return_counts=True)
    centres = mean + np.array([np.bincount(labels, row) for row in deviations]) / counts
    return NoiseModel(np.array([build_whitening_filter(centre) for centre in centres.T]), labels)


def estimate_noise_model(data: Floats, basis: Floats, order: int) -> NoiseModel:
    """Estimate AR noise from least-squares residuals, corrected for the design's bias.

    Parameters
    ----------
    data : ndarray of shape (n_voxels, n_volumes)
    basis : ndarray of shape (n_volumes, rank)
        An orthonormal basis of the design.
    order : int
        The number of lags.
    """
    dof = basis.shape[0] - basis.shape[1]
    products = _compute_lagged_products(data, basis, order)
    # A ratio of sums is itself biased towards zero, by about 2 rho / dof.
    products[1:] *= 1 + 2 / dof
    if order == 1:
        return _classify_voxels(_estimate_first_order(products, basis), dof)
    autocovariances = np.linalg.pinv(compute_bias_matrix(basis, order)) @ products
    return _classify_voxels(compute_partial_correlations(autocovariances), dof)
