"""The inner loop of the group posterior: weighted sums at many between-participant variances."""

import numpy as np
from numba import njit

from putamen.pipeline.arrays import Floats


def compute_weighted_sums(
    effects: Floats, variances: Floats, design: Floats, harmonic_means: Floats, nodes: Floats
) -> tuple[Floats, Floats]:
    """Sum over participants with weights 1 / (s² + τ²), where τ² = s₀² · (exp(u) − 1).

    Parameters
    ----------
    effects, variances : ndarray of shape (n_participants, n_voxels)
        An infinite variance s² marks missing data.
    design : ndarray of shape (n_participants, n_regressors)
    harmonic_means : ndarray of shape (n_voxels,)
        s₀², the harmonic mean of ``variances``.
    nodes : ndarray of shape (n_nodes, n_voxels)
        The values of u.

    Returns
    -------
    gram : ndarray of shape (n_regressors + 1, n_regressors + 1, n_nodes, n_voxels)
        The lower triangle of the weighted cross-products of the effects (first) and ``design``.
    log_weight_sums : ndarray of shape (n_nodes, n_voxels)
        The sum of the log weights, up to a constant for each voxel.
    """
    gram = np.zeros((design.shape[1] + 1, design.shape[1] + 1, *nodes.shape))
    products = np.ones(nodes.shape)
    log_sums = -nodes * np.isfinite(variances).sum(axis=0)
    _accumulate_sums(
        np.ascontiguousarray(effects),
        np.ascontiguousarray(variances),
        np.ascontiguousarray(design),
        harmonic_means,
        harmonic_means * np.expm1(nodes),
        np.empty(len(harmonic_means)),
        gram,
        products,
        log_sums,
    )
    return gram, log_sums + np.log(products)


@njit(cache=True, error_model="numpy")
def _accumulate_sums(
    effects: Floats,
    variances: Floats,
    design: Floats,
    harmonic_means: Floats,
    tau_squared: Floats,
    weights: Floats,
    gram: Floats,
    products: Floats,
    log_sums: Floats,
) -> None:
    """Fill ``gram``. Relative weights are multiplied into ``products`` to avoid logarithms."""
    voxel_count = len(weights)
    for node in range(len(tau_squared)):
        for row in range(len(design)):
            for v in range(voxel_count):
                weights[v] = 1 / (variances[row, v] + tau_squared[node, v])
                relative_weight = weights[v] * (harmonic_means[v] + tau_squared[node, v])
                products[node, v] *= relative_weight if weights[v] > 0 else 1.0
            for v in range(voxel_count):
                gram[0, 0, node, v] += weights[v] * effects[row, v] * effects[row, v]
            for j in range(design.shape[1]):
                regressor = design[row, j]
                for v in range(voxel_count):
                    gram[j + 1, 0, node, v] += regressor * weights[v] * effects[row, v]
                for k in range(j + 1):
                    cross_product = regressor * design[row, k]
                    for v in range(voxel_count):
                        gram[j + 1, k + 1, node, v] += cross_product * weights[v]
            if row % 8 == 7:
                _rescale_products(products[node], log_sums[node])


@njit(cache=True, error_model="numpy")
def _rescale_products(products: Floats, log_sums: Floats) -> None:
    """Move each product that approaches underflow or overflow into ``log_sums``."""
    for v in range(len(products)):
        if not 1e-60 < products[v] < 1e60:
            log_sums[v] += np.log(products[v])
            products[v] = 1
