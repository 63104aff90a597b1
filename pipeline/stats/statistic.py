"""The studentized statistic of each voxel, factored so that a sign flip is a dot product.

Each sample is fitted by weighted least squares with a separate residual variance, so two samples
give Welch's t. The weights, and the residuals that are flipped, come from the fit under the null
hypothesis. For one group without covariates neither changes when signs flip: that test is exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from putamen.pipeline.arrays import Floats
from putamen.pipeline.stats.samples import VOXEL_BLOCK_SIZE, Comparison, iterate_slices

_EPSILON = 1e-30
_SAMPLE_SIGNS = (1, -1)


@dataclass(frozen=True)
class StudentizedStatistic:
    """The t statistic of each voxel, and the terms that give it under any sign flip.

    Under the flip f, a sample's sum is ``f @ terms``. t is the first sum minus the second,
    divided by ``sqrt(1 - Σ inverse_df · sum²)``.

    Attributes
    ----------
    estimate, standard_error : ndarray of shape (n_voxels,)
        In the unit of the effects.
    df : ndarray of shape (n_voxels,)
        Welch-Satterthwaite degrees of freedom.
    design_df : ndarray of shape (n_voxels,)
        ``df`` under equal variances, which is the same for every flip.
    terms : list of ndarray of shape (n_members, n_voxels)
        One array for each sample.
    inverse_dfs : ndarray of shape (2, n_voxels)
        The reciprocal of each sample's residual df; 0 if there is no second sample.
    """

    estimate: Floats
    standard_error: Floats
    df: Floats
    design_df: Floats
    terms: list[Floats]
    inverse_dfs: Floats

    @property
    def t(self) -> Floats:
        return self.estimate / self.standard_error


@dataclass(frozen=True)
class _SampleFit:
    """One sample's whitened fit. ``basis`` is orthonormal at each voxel, the tested column last.

    ``scale`` is the standard error of ``estimate`` per unit of residual standard deviation.
    """

    basis: list[Floats]
    residuals: Floats
    estimate: Floats
    scale: Floats
    df: Floats

    def estimate_variance(self, residuals: Floats) -> Floats:
        """Return the sampling variance of ``estimate`` that ``residuals`` imply."""
        return _dot_columns(residuals, residuals) * self.scale**2 / self.df


def compute_studentized_statistic(
    effects: Floats, variances: Floats | None, samples: Comparison
) -> StudentizedStatistic:
    """Compute t for the tested coefficient at each voxel.

    Parameters
    ----------
    effects : ndarray of shape (n_participants, n_voxels)
    variances : ndarray of shape (n_participants, n_voxels) or None
        First-level variances, in the squared unit of ``effects``; 0 marks missing data. If None,
        participants have equal weights and an effect of NaN marks missing data.
    samples : sequence of GroupSample

    Returns
    -------
    StudentizedStatistic
    """
    voxel_count = effects.shape[1]
    statistic = StudentizedStatistic(
        estimate=np.empty(voxel_count),
        standard_error=np.empty(voxel_count),
        df=np.empty(voxel_count),
        design_df=np.empty(voxel_count),
        terms=[np.empty((len(sample.rows), voxel_count), np.float32) for sample in samples],
        inverse_dfs=np.zeros((2, voxel_count), np.float32),
    )
    for voxels in iterate_slices(voxel_count, VOXEL_BLOCK_SIZE):
        block_variances = None if variances is None else variances[:, voxels]
        _store_fits(statistic, voxels, _fit_samples(effects[:, voxels], block_variances, samples))
    return statistic


def convert_t_to_z(t: Floats, df: Floats) -> Floats:
    """Return the normal deviate with the tail area of ``t``, by Wallace's (1959) approximation."""
    return np.copysign((8 * df + 1) / (8 * df + 3) * np.sqrt(df * np.log1p(t * t / df)), t)


def _fit_samples(
    effects: Floats, variances: Floats | None, samples: Comparison
) -> list[_SampleFit]:
    """Fit with equal weights and then, given ``variances``, with weights from the null model."""
    present = ~np.isnan(effects) if variances is None else variances > 0
    effects = np.where(present, effects, 0).astype(float)
    fits = [
        _fit_sample(effects[sample.rows], present[sample.rows].astype(float), sample.design)
        for sample in samples
    ]
    if variances is None:
        return fits
    weighted_fits = []
    for sample, residuals in zip(samples, _compute_null_residuals(fits), strict=True):
        sqrt_weights = _compute_sqrt_weights(residuals, variances[sample.rows])
        weighted_fits.append(_fit_sample(effects[sample.rows], sqrt_weights, sample.design))
    return weighted_fits


def _store_fits(statistic: StudentizedStatistic, voxels: slice, fits: list[_SampleFit]) -> None:
    """Fill the columns ``voxels`` of every array of ``statistic``."""
    null_fits = list(zip(fits, _compute_null_residuals(fits), strict=True))
    null_variance = sum(fit.estimate_variance(residuals) for fit, residuals in null_fits)
    for index, (fit, residuals) in enumerate(null_fits):
        tested_column, independent_residuals = _remove_nuisance_axes([*fit.basis, residuals])
        scale = fit.scale / np.sqrt(null_variance + _EPSILON)
        statistic.terms[index][:, voxels] = tested_column * independent_residuals * scale
        statistic.inverse_dfs[index, voxels] = 1 / fit.df
    variances = [fit.estimate_variance(fit.residuals) + _EPSILON for fit in fits]
    inverse_sizes = [1 / (fit.df + len(fit.basis)) for fit in fits]
    statistic.estimate[voxels] = _compute_contrast(fits)
    statistic.standard_error[voxels] = np.sqrt(sum(variances))
    statistic.df[voxels] = _compute_satterthwaite_df(variances, fits)
    statistic.design_df[voxels] = _compute_satterthwaite_df(inverse_sizes, fits)


def _dot_columns(left: Floats, right: Floats) -> Floats:
    return np.einsum("iv,iv->v", left, right)


def _fit_sample(effects: Floats, sqrt_weights: Floats, design: Floats) -> _SampleFit:
    """Fit weighted least squares by Gram-Schmidt orthogonalization, vectorized over voxels."""
    residuals = effects * sqrt_weights
    basis: list[Floats] = []
    for regressor in design.T[::-1]:
        column = regressor[:, None] * sqrt_weights
        for basis_column in basis:
            column -= basis_column * _dot_columns(basis_column, column)
        scale = 1 / np.sqrt(_dot_columns(column, column))
        column *= scale
        projection = _dot_columns(column, residuals)
        residuals -= column * projection
        basis.append(column)
    df = (sqrt_weights > 0).sum(axis=0) - float(len(basis))
    return _SampleFit(basis, residuals, projection * scale, scale, df)


def _compute_contrast(fits: list[_SampleFit]) -> Floats:
    return fits[0].estimate - fits[1].estimate if len(fits) > 1 else fits[0].estimate


def _compute_null_residuals(fits: list[_SampleFit]) -> list[Floats]:
    """Return each sample's residuals under the constraint that the contrast is zero."""
    variances = [fit.scale**2 for fit in fits]
    multiplier = _compute_contrast(fits) / sum(variances)
    return [
        fit.residuals + fit.basis[-1] * (sign * multiplier * variance / fit.scale)
        for fit, variance, sign in zip(fits, variances, _SAMPLE_SIGNS, strict=False)
    ]


def _remove_nuisance_axes(vectors: list[Floats]) -> list[Floats]:
    """Return the last two ``vectors`` in coordinates where the earlier ones are coordinate axes.

    Residuals of nuisance regressors are correlated, and flipping them is liberal in small groups.
    A Householder reflection of each regressor onto the participant with its largest entry leaves
    independent residuals (Huh & Jhun 2001), each still dominated by one participant.
    """
    while len(vectors) > 2:
        reflector, *vectors = vectors
        pivot = (np.abs(reflector).argmax(axis=0), np.arange(reflector.shape[1]))
        reflector = reflector.copy()
        reflector[pivot] += np.sign(reflector[pivot])
        vectors = [
            vector - reflector * (_dot_columns(reflector, vector) / np.abs(reflector[pivot]))
            for vector in vectors
        ]
    return vectors


def _compute_sqrt_weights(residuals: Floats, variances: Floats) -> Floats:
    """Return 1 / sqrt(s² + τ²), with τ² from three Fisher scoring steps on its likelihood."""
    present = variances > 0
    excess_variances = residuals**2 - variances
    variances = np.where(present, variances, np.inf)
    squared_weights = present.astype(float)
    for _ in range(3):
        tau_squared = _dot_columns(squared_weights, excess_variances) / squared_weights.sum(axis=0)
        weights = 1 / (variances + tau_squared.clip(0))
        squared_weights = weights**2
    return np.sqrt(weights)


def _compute_satterthwaite_df(variances: Sequence[Floats], fits: list[_SampleFit]) -> Floats:
    total = sum(variances)
    terms = [
        (variance / total) ** 2 / fit.df for variance, fit in zip(variances, fits, strict=True)
    ]
    return 1 / np.sum(terms, axis=0)
