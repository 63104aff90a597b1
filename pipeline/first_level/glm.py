"""Generalized least squares for many voxels and many models in one pass over the data."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from putamen.pipeline.arrays import Floats
from putamen.pipeline.first_level.noise import NoiseModel, whiten_rows

RANK_TOLERANCE = 1e-7
MIN_DOF = 5
"""With fewer residual degrees of freedom, a variance is too imprecise to weight a run by."""

_BLOCK_VOXELS = 2048


class GlmEstimates(NamedTuple):
    """Arrays of shape (n_contrasts, n_voxels). Both are NaN where it is not estimable."""

    effect: Floats
    variance: Floats


Estimator = Callable[[Floats, Floats], GlmEstimates]
"""From whitened data of shape (n_voxels, n_volumes) and each row's sum of squares."""


class VoxelwiseModel(Protocol):
    @property
    def contrast_count(self) -> int: ...

    def create_estimator(self, whitening_filter: Floats, dtype: np.dtype) -> Estimator: ...


class LinearModel:
    """A design matrix of any rank, and contrasts of its coefficients.

    The matrix is reduced to an orthonormal basis once, so that whitening it is well conditioned
    however collinear the regressors are.

    Parameters
    ----------
    matrix : array-like of shape (n_volumes, n_regressors)
    contrasts : array-like of shape (n_contrasts, n_regressors), optional
        A contrast that is zero, or outside the row space of ``matrix``, is not estimable.
    null_contrasts : array-like of shape (n_contrasts, n_regressors), optional
        Each contrast is estimated under the constraint that its row here is zero.
    """

    def __init__(
        self, matrix: ArrayLike, contrasts: ArrayLike = (), null_contrasts: ArrayLike = ()
    ) -> None:
        self.matrix = np.asarray(matrix, dtype=float)
        self.contrasts = np.reshape(contrasts, (-1, self.matrix.shape[1]))
        norms = np.linalg.norm(self.matrix, axis=0)
        norms[norms == 0] = 1
        left, singular_values, right = np.linalg.svd(self.matrix / norms, full_matrices=False)
        rank = int(np.count_nonzero(singular_values > RANK_TOLERANCE * singular_values[0]))
        self.basis: Floats = left[:, :rank]
        self.dof = len(self.matrix) - rank

        def express_in_basis(vectors: ArrayLike) -> Floats:
            scaled = np.reshape(vectors, (-1, len(norms))) / norms
            loadings = scaled @ right[:rank].T
            estimable = np.vecdot(loadings, loadings) > (1 - 1e-6) * np.vecdot(scaled, scaled)
            return np.where(estimable[:, None], loadings / singular_values[:rank], np.nan)

        self._readout = express_in_basis(self.contrasts)
        self._null_readout = np.nan_to_num(express_in_basis(null_contrasts))
        self.estimable = ~np.isnan(self._readout).any(axis=1) & (rank > 0)

    @property
    def contrast_count(self) -> int:
        return len(self.contrasts)

    def compute_vif(self) -> Floats:
        """Return the variance inflation of each contrast that selects one regressor."""
        sums_of_squares = len(self.matrix) * (self.matrix @ self.contrasts.T).var(axis=0)
        readout = _constrain_readout(self._readout, self._null_readout)
        inflation = np.vecdot(readout, readout) * sums_of_squares
        return np.where(self.estimable, inflation, np.inf)

    def whiten(self, whitening_filter: Floats) -> tuple[Floats, Floats]:
        """Return an orthonormal basis of the whitened design, and the contrasts in that basis.

        Returns
        -------
        basis : ndarray of shape (rank, n_volumes)
        readout : ndarray of shape (n_contrasts, rank)
            Maps a whitened series' coordinates in ``basis`` to its contrast estimates.
        """
        whitened = whiten_rows(self.basis.T, whitening_filter)
        inverse_factor = np.linalg.inv(np.linalg.cholesky(whitened @ whitened.T))
        readouts = self._readout @ inverse_factor.T, self._null_readout @ inverse_factor.T
        return inverse_factor @ whitened, _constrain_readout(*readouts)

    def create_estimator(self, whitening_filter: Floats, dtype: np.dtype) -> Estimator:
        return create_least_squares_estimator(*self.whiten(whitening_filter), dtype)


def _constrain_readout(readout: Floats, null_readout: Floats) -> Floats:
    """Project each row of ``readout`` off its row of ``null_readout``, if there are any."""
    if not len(null_readout):
        return readout
    lengths = np.vecdot(null_readout, null_readout)
    loadings = np.vecdot(readout, null_readout) / np.where(lengths > 0, lengths, np.inf)
    return readout - loadings[:, None] * null_readout


def create_least_squares_estimator(basis: Floats, readout: Floats, dtype: np.dtype) -> Estimator:
    """Return the estimator for the results of :meth:`LinearModel.whiten`."""
    dof = basis.shape[1] - basis.shape[0]
    variance_factors = (np.vecdot(readout, readout)[:, None] / (dof or np.nan)).astype(dtype)
    basis = basis.astype(dtype)
    readout = readout.astype(dtype)

    def estimate(whitened: Floats, total_squares: Floats) -> GlmEstimates:
        coordinates = whitened @ basis.T
        explained_squares = np.vecdot(coordinates, coordinates)
        residual_squares = compute_residual_sum_of_squares(total_squares, explained_squares)
        return GlmEstimates(readout @ coordinates.T, variance_factors * residual_squares)

    return estimate


def compute_residual_sum_of_squares(total: Floats, explained: Floats) -> Floats:
    """Return ``total - explained``, floored at the rounding error of that subtraction."""
    return np.maximum(total - explained, 4 * np.finfo(total.dtype).eps * total)


def fit_models(
    data: Floats, noise: NoiseModel, models: Sequence[VoxelwiseModel]
) -> list[GlmEstimates]:
    """Fit every model to ``data``, which is whitened once.

    Parameters
    ----------
    data : ndarray of shape (n_voxels, n_volumes)
        Single-precision rows should be centred first.
    """
    results = [
        GlmEstimates(*np.empty((2, model.contrast_count, len(data)), data.dtype))
        for model in models
    ]
    order = np.argsort(noise.labels, kind="stable")
    edges = np.searchsorted(noise.labels[order], np.arange(len(noise.filters) + 1))
    for whitening_filter, first, end in zip(noise.filters, edges, edges[1:], strict=False):
        estimators = [model.create_estimator(whitening_filter, data.dtype) for model in models]
        for start in range(first, end, _BLOCK_VOXELS):
            span = slice(start, min(start + _BLOCK_VOXELS, end))
            whitened = whiten_rows(data, whitening_filter, order[span])
            total_squares = np.vecdot(whitened, whitened)
            for result, estimate in zip(results, estimators, strict=True):
                result.effect[:, span], result.variance[:, span] = estimate(whitened, total_squares)
    # Restoring the order once, row by row, is several times faster than scattering each block.
    inverse_order = np.argsort(order)
    for row in chain.from_iterable(chain(*results)):
        row[:] = row.take(inverse_order)
    return results
