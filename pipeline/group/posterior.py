"""The hierarchical normal model of each voxel, integrated over the between-participant variance.

Participant i's estimate is y_i ~ N(x_i'β, s_i² + τ²), with s_i² known from the first level. β has
a flat prior. So has u = log(1 + τ²/s₀²) on u ≥ 0, where s₀² is the harmonic mean of the s_i².
Neither depends on the data's units, and where τ dominates the posterior is Student's t.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtr

from putamen.pipeline.arrays import Floats
from putamen.pipeline.stats.samples import VOXEL_BLOCK_SIZE, Comparison, iterate_slices

_LEGENDRE_ROOTS, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(12)
_UNIT_NODES = (_LEGENDRE_ROOTS + 1) / 2
_UNIT_EDGES = np.r_[0.0, _UNIT_NODES, 1.0]
_MAX_REFINEMENTS = 8
# The quadrature is refined where fewer than about three nodes carry the weight.
_MAX_SQUARED_WEIGHT_SUM = 0.36


@dataclass(frozen=True)
class VoxelPosterior:
    """The posterior of the tested coefficient.

    Attributes
    ----------
    mean, sd : ndarray of shape (n_voxels,)
        In the unit of the effects.
    probability : ndarray of shape (n_voxels,)
        The probability that the coefficient is positive.
    """

    mean: Floats
    sd: Floats
    probability: Floats


class _ConditionalFit(NamedTuple):
    """A fit given u, in arrays of shape (n_nodes, n_voxels).

    ``log_determinant_ratio`` is log(|W| / |X'WX|) up to a constant. ``mean`` and ``variance`` are
    those of the tested coefficient.
    """

    log_determinant_ratio: Floats
    residual_sum_of_squares: Floats
    mean: Floats
    variance: Floats


def compute_posterior(
    effects: Floats, variances: Floats, samples: Comparison, *, random_effects: bool = True
) -> VoxelPosterior:
    """Compute the posterior of the tested coefficient at each voxel.

    Parameters
    ----------
    effects : ndarray of shape (n_participants, n_voxels)
    variances : ndarray of shape (n_participants, n_voxels)
        First-level variances, in the squared unit of ``effects``; 0 marks missing data.
    samples : sequence of GroupSample
        Two samples are fitted separately, and the second is subtracted from the first.
    random_effects : bool, default True
        False fixes τ at 0, which is precision weighting.

    Returns
    -------
    VoxelPosterior
    """
    mean, variance, probability = np.zeros((3, effects.shape[1]))
    for voxels in iterate_slices(effects.shape[1], VOXEL_BLOCK_SIZE):
        mixtures = [
            _compute_mixture(
                effects[sample.rows, voxels],
                variances[sample.rows, voxels],
                sample.design,
                random_effects,
            )
            for sample in samples
        ]
        for sign, (weights, node_means, node_variances) in zip((1, -1), mixtures, strict=False):
            sample_mean = (weights * node_means).sum(axis=0)
            second_moments = node_variances + (node_means - sample_mean) ** 2
            mean[voxels] += sign * sample_mean
            variance[voxels] += (weights * second_moments).sum(axis=0)
        probability[voxels] = _compute_exceedance_probability(*mixtures)
    return VoxelPosterior(mean, np.sqrt(variance), probability.clip(0, 1))


def _compute_exceedance_probability(first: Floats, second: Floats | None = None) -> Floats:
    """Return the probability that the mixture ``first`` exceeds ``second``, or else zero."""
    weights, means, variances = first
    second_nodes = [(1, 0, 0)] if second is None else second.swapaxes(0, 1)
    probability = np.zeros(weights.shape[1])
    for second_weight, second_mean, second_variance in second_nodes:
        conditional = ndtr((means - second_mean) / np.sqrt(variances + second_variance))
        probability += second_weight * np.einsum("nv,nv->v", weights, conditional)
    return probability


def _compute_mixture(
    effects: Floats, variances: Floats, design: Floats, random_effects: bool
) -> Floats:
    """Return a normal mixture's weights, means and variances, of shape (3, n_nodes, n_voxels)."""
    present = variances > 0
    effects = np.where(present, effects, 0).astype(float)
    variances = np.where(present, variances, np.inf).astype(float)
    counts = present.sum(axis=0)
    harmonic_means = counts / (1 / variances).sum(axis=0)
    zero_node = np.zeros((1, effects.shape[1]))
    if not random_effects:
        fit = _fit_at_nodes(effects, variances, design, harmonic_means, zero_node)
        return np.stack([np.ones_like(fit.mean), fit.mean, fit.variance])
    # The upper limit of u is the unweighted fit's upper confidence limit, plus a margin.
    unit_variances = np.where(present, 1, np.inf)
    fit = _fit_at_nodes(effects, unit_variances, design, np.ones_like(harmonic_means), zero_node)
    sum_of_squares = fit.residual_sum_of_squares[0].clip(0)
    dfs = np.arange(1, len(design) + 1)
    df_indices = counts - design.shape[1] - 1
    chi_squared = chdtri(dfs, 1 - 1e-4)[df_indices]
    upper = np.log1p(sum_of_squares / harmonic_means / chi_squared) + 8 / dfs[df_indices]
    lower = np.zeros_like(upper)
    return _integrate_variance(effects, variances, design, harmonic_means, lower, upper)


def _integrate_variance(
    effects: Floats,
    variances: Floats,
    design: Floats,
    harmonic_means: Floats,
    lower: Floats,
    upper: Floats,
    max_refinements: int = _MAX_REFINEMENTS,
) -> Floats:
    """Apply Gauss-Legendre quadrature over u, and again on a shorter interval where too coarse."""
    nodes = lower + np.outer(_UNIT_NODES, upper - lower)
    fit = _fit_at_nodes(effects, variances, design, harmonic_means, nodes)
    # The restricted log likelihood of τ².
    log_likelihood = (fit.log_determinant_ratio - fit.residual_sum_of_squares) / 2
    weights = np.exp(log_likelihood - log_likelihood.max(axis=0)) * _NODE_WEIGHTS[:, None]
    weights /= weights.sum(axis=0)
    mixture = np.stack([weights, fit.mean, fit.variance])
    coarse = (weights**2).sum(axis=0) > _MAX_SQUARED_WEIGHT_SUM
    if max_refinements and coarse.any():
        has_weight = weights[:, coarse] > 1e-4
        first_edge = has_weight.argmax(axis=0)
        last_edge = len(has_weight) + 1 - has_weight[::-1].argmax(axis=0)
        width = (upper - lower)[coarse]
        mixture[..., coarse] = _integrate_variance(
            effects.compress(coarse, axis=1),
            variances.compress(coarse, axis=1),
            design,
            harmonic_means[coarse],
            lower[coarse] + width * _UNIT_EDGES[first_edge],
            lower[coarse] + width * _UNIT_EDGES[last_edge],
            max_refinements - 1,
        )
    return mixture


def _fit_at_nodes(
    effects: Floats, variances: Floats, design: Floats, harmonic_means: Floats, nodes: Floats
) -> _ConditionalFit:
    """Fit weighted least squares at each value of u in ``nodes``, by Gaussian elimination."""
    from putamen.pipeline.stats.weighted_sums import compute_weighted_sums

    gram, log_ratio = compute_weighted_sums(effects, variances, design, harmonic_means, nodes)
    # Row 0 is the effects. Row 1, the tested column, is eliminated last.
    for k in range(design.shape[1], 0, -1):
        log_ratio -= np.log(gram[k, k])
        for j in range(k):
            gram[j, : j + 1] -= gram[k, j] / gram[k, k] * gram[k, : j + 1]
    return _ConditionalFit(log_ratio, gram[0, 0], gram[1, 0] / gram[1, 1], 1 / gram[1, 1])
