"""Coordinates in which the hierarchical posterior is nearly a standard normal.

Were a participant's likelihood normal, their parameters given the group's mean and SD would be
normal too, with a known mean and covariance. The sampler moves each participant's *offsets* from
that mean, in units of that covariance. This is non-centred where the prior dominates, centred where
the data do, and free of the ridge between rate and beta. It is a change of variables: a poor
approximation slows the sampler, but leaves the posterior as it is.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import cfunc, float64, typeof, types

from putamen.models.arrays import Floats, make_read_only
from putamen.models.compilation import compile_cached, jit_allocating, jit_entry_point, jit_inline
from putamen.models.fitting.empirical_bayes import Population
from putamen.models.fitting.objective import compute_log_posterior, create_workspace
from putamen.models.fitting.transforms import ParameterTransform, create_prior_transform
from putamen.models.kernel.layout import CohortArrays


class LikelihoodApproximation(NamedTuple):
    """Each participant's log likelihood as ``information_vector @ z - z @ precision @ z / 2``."""

    precision: Floats
    information_vector: Floats


def approximate_likelihoods(population: Population) -> LikelihoodApproximation:
    """Divide each empirical-Bayes posterior by the group's distribution."""
    precision = np.linalg.inv(population.covariances)
    information_vector = np.einsum("pjk,pk->pj", precision, population.modes)
    return LikelihoodApproximation(
        make_read_only(precision - np.diag(population.sd**-2.0)),
        make_read_only(information_vector - population.mean / population.sd**2),
    )


class SamplerConstants(NamedTuple):
    """All that stays the same while sampling."""

    cohort: CohortArrays
    constant_slots: Floats
    transform: ParameterTransform
    approximation: LikelihoodApproximation


def collect_constants(population: Population, cohort: CohortArrays) -> SamplerConstants:
    """Return read-only arrays, as compiled code sees its constants."""
    instance = population.instance
    transform = ParameterTransform(*map(make_read_only, create_prior_transform(instance)))
    slots = make_read_only(instance.constant_slots)
    return SamplerConstants(cohort, slots, transform, approximate_likelihoods(population))


class _Conditional(NamedTuple):
    """One participant's approximate distribution given the group's, and their coordinates."""

    root: Floats  # lower triangular; the covariance is `root.T @ root`
    mean: Floats
    z: Floats


@jit_allocating
def _create_conditional(size: int) -> _Conditional:
    return _Conditional(np.zeros((size, size)), np.zeros(size), np.zeros(size))


@jit_inline
def _invert_cholesky(precision: Floats, sd: Floats, root: Floats) -> float:
    """Fill ``root`` with the inverse Cholesky factor of the precision; return its determinant."""
    determinant = 1.0
    for j in range(sd.size):
        pivot = precision[j, j] + 1 / sd[j] ** 2
        for k in range(j + 1):
            root[j, k] = k == j
        for k in range(j):
            factor = 0.0
            for m in range(k + 1):
                factor += root[k, m] * precision[j, m]
            pivot -= factor**2
            for m in range(k + 1):
                root[j, m] -= factor * root[k, m]
        for k in range(j + 1):
            root[j, k] /= math.sqrt(pivot)
        determinant *= root[j, j]
    return determinant


@jit_inline
def _fill_conditional(
    approximation: LikelihoodApproximation,
    participant: int,
    mean: Floats,
    sd: Floats,
    offsets: Floats,
    conditional: _Conditional,
) -> float:
    """Fill ``conditional``, and return the log Jacobian of its ``z`` by the offsets."""
    root = conditional.root
    information_vector = approximation.information_vector[participant]
    determinant = _invert_cholesky(approximation.precision[participant], sd, root)
    for row in range(mean.size):
        conditional.mean[row] = conditional.z[row] = 0.0
        whitened = 0.0
        for j in range(row + 1):
            whitened += root[row, j] * (information_vector[j] + mean[j] / sd[j] ** 2)
        for j in range(row + 1):
            conditional.mean[j] += root[row, j] * whitened
            conditional.z[j] += root[row, j] * (whitened + offsets[row])
    return math.log(determinant)


@jit_entry_point
def convert_offsets(
    approximation: LikelihoodApproximation, mean: Floats, sd: Floats, offsets: Floats
) -> Floats:
    """Return the coordinates ``z`` for ``offsets`` of shape (draws, participants, parameters)."""
    draw_count, participant_count, size = offsets.shape
    z = np.empty((draw_count, participant_count, size))
    conditional = _create_conditional(size)
    for draw in range(draw_count):
        for participant in range(participant_count):
            own_offsets = offsets[draw, participant]
            _fill_conditional(
                approximation, participant, mean[draw], sd[draw], own_offsets, conditional
            )
            for j in range(size):
                z[draw, participant, j] = conditional.z[j]
    return z


@jit_inline
def _backpropagate(
    conditional: _Conditional,
    mean: Floats,
    sd: Floats,
    offsets: Floats,
    grad_z: Floats,
    grad_group: Floats,
    grad_offsets: Floats,
) -> None:
    """Apply the chain rule from ``z`` to one participant's offsets, and add the group's part.

    An SD moves the conditional mean, the root and the Jacobian. With c a column of the root, the
    root's derivative by that coordinate's precision is minus the lower half of c c' times the root.
    """
    root = conditional.root
    for row in range(mean.size):
        grad_offsets[row] = 0.0
        for j in range(row + 1):
            grad_offsets[row] += root[row, j] * grad_z[j]
    for j in range(mean.size):
        grad_information = 0.0
        grad_precision = 0.0
        for row in range(j, mean.size):
            term = root[row, j] * grad_offsets[row]
            through_root = offsets[row] * (grad_information + term / 2)
            grad_precision -= root[row, j] * (through_root + root[row, j] / 2)
            grad_information += term
        grad_precision += grad_information * (mean[j] - conditional.mean[j])
        grad_group[0, j] += grad_information / sd[j] ** 2
        grad_group[1, j] -= 2 * grad_precision / sd[j] ** 3


@jit_entry_point
def compute_log_density(
    constants: SamplerConstants, mean: Floats, sd: Floats, offsets: Floats
) -> tuple[float, Floats, Floats, Floats]:
    """Return the log density of all offsets and choices, and its gradient by the three arrays."""
    cohort, slots, transform, approximation = constants
    participant_count, size = offsets.shape
    workspace = create_workspace(cohort, transform)
    conditional = _create_conditional(size)
    grad_z = np.zeros(size)
    grad_group = np.zeros((2, size))
    grad_offsets = np.zeros((participant_count, size))
    total = 0.0
    for j in range(size):
        total -= participant_count * math.log(sd[j])
    for participant in range(participant_count):
        own_offsets = offsets[participant]
        total += _fill_conditional(approximation, participant, mean, sd, own_offsets, conditional)
        total += compute_log_posterior(
            cohort, participant, slots, transform, conditional.z, workspace, grad_z, False
        )
        for j in range(size):
            score = (conditional.z[j] - mean[j]) / sd[j]
            total -= score**2 / 2
            grad_z[j] -= score / sd[j]
            grad_group[0, j] += score / sd[j]
            grad_group[1, j] += (score**2 - 1) / sd[j]
        _backpropagate(
            conditional, mean, sd, own_offsets, grad_z, grad_group, grad_offsets[participant]
        )
    return total, grad_group[0], grad_group[1], grad_offsets


def _forward_call(constants: SamplerConstants, mean: Floats, sd: Floats, offsets: Floats) -> Any:
    return compute_log_density(constants, mean, sd, offsets)


def get_log_density_pointer(constants: SamplerConstants) -> Any:
    """Return ``compute_log_density`` for other compiled code, which would else compile a copy."""
    inputs = float64[::1], float64[::1], float64[:, ::1]
    signature = types.Tuple((float64, *inputs))(typeof(constants), *inputs)
    return compile_cached(signature, compiler=cfunc)(_forward_call)
