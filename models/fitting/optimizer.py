"""A compiled trust-region optimiser for a few bounded parameters.

Far from a maximum the curvature is Fisher's information. Near it, where that is a poor guide for
participants whom the model fits badly, BFGS updates refine it.
"""

import math
from typing import NamedTuple

import numpy as np

from putamen.models.arrays import Floats, Ints, Mask
from putamen.models.compilation import jit_entry_point, jit_inline
from putamen.models.fitting.objective import (
    ObjectiveWorkspace,
    compute_log_posterior,
    create_workspace,
    fill_information,
)
from putamen.models.fitting.transforms import ParameterTransform
from putamen.models.fitting.trust_region import (
    OptimizerWorkspace,
    create_optimizer_workspace,
    propose_step,
    rescale_curvature,
    update_curvature,
)
from putamen.models.instance import ModelInstance
from putamen.models.kernel.layout import SOFTMAX, CohortArrays

TOLERANCE = 1e-7
_MAX_STEP_COUNT = 300
_LARGE_GAIN = 0.05


class _OptimizerSettings(NamedTuple):
    tolerance: float
    is_linear: bool  # whether the rule inputs are linear in all coordinates that move


@jit_inline
def _fill_candidate(
    transform: ParameterTransform, z: Floats, optimizer: OptimizerWorkspace
) -> float:
    """Fill the candidate, snapped to any bound within rounding; return the step's length."""
    length = 0.0
    for j in range(z.size):
        value = z[j] + optimizer.step[j]
        value = transform.lower[j] if value < transform.lower[j] + 1e-12 else value
        optimizer.candidate[j] = transform.upper[j] if value > transform.upper[j] - 1e-12 else value
        length = max(length, abs(optimizer.step[j]) / transform.max_step[j])
    return length


@jit_inline
def _maximize_from_start(
    cohort: CohortArrays,
    participant: int,
    constant_slots: Floats,
    transform: ParameterTransform,
    z: Floats,
    settings: _OptimizerSettings,
    workspace: ObjectiveWorkspace,
    optimizer: OptimizerWorkspace,
) -> tuple[float, float]:
    """Move ``z`` until the expected gain is below the tolerance; return the value and that gain."""
    target = (cohort, participant, constant_slots, transform)
    value = compute_log_posterior(*target, z, workspace, optimizer.gradient, False)
    if value == -math.inf:
        return value, 0.0
    fill_information(cohort, participant, transform, workspace, optimizer.curvature)
    candidate = optimizer.candidate
    candidate_gradient = optimizer.candidate_gradient
    # Squared scores far exceed the curvature where the fit is poor.
    uses_squared_scores = cohort.rule.kind != SOFTMAX or cohort.rule.is_offered.shape[0] > 1
    radius = 1.0
    expected_gain = 0.0
    for _ in range(_MAX_STEP_COUNT):
        expected_gain = propose_step(transform, z, radius, optimizer)
        if not expected_gain > settings.tolerance:
            break
        length = _fill_candidate(transform, z, optimizer)
        arguments = (candidate, workspace, candidate_gradient, settings.is_linear)
        gain = compute_log_posterior(*(target + arguments)) - value
        if gain > _LARGE_GAIN:
            fill_information(cohort, participant, transform, workspace, optimizer.curvature)
            if uses_squared_scores:
                rescale_curvature(optimizer)
        elif gain > -1:
            update_curvature(optimizer)
        if gain > 0:
            value += gain
            for j in range(z.size):
                z[j] = candidate[j]
                optimizer.gradient[j] = candidate_gradient[j]
        radius = min(1.0, max(radius, 3 * length)) if gain > 0.1 * expected_gain else 0.4 * length
    return value, expected_gain


@jit_entry_point
def _maximize_rows(
    cohort: CohortArrays,
    constant_slots: Floats,
    transform: ParameterTransform,
    participants: Ints,
    z: Floats,
    is_held: Mask,
    settings: _OptimizerSettings,
    gradients: Floats,
    information: Floats,
) -> Floats:
    results = np.empty((2, len(z)))
    workspace = create_workspace(cohort, transform)
    optimizer = create_optimizer_workspace(is_held.size)
    for row in range(len(z)):
        for j in range(is_held.size):
            if math.isnan(z[row, j]):
                z[row, j] = z[row - 1, j]
            if is_held[j]:
                transform.lower[j] = transform.upper[j] = z[row, j]
        participant = participants[row]
        results[0, row], results[1, row] = _maximize_from_start(
            cohort, participant, constant_slots, transform, z[row], settings, workspace, optimizer
        )
        if row < len(information):
            fill_information(cohort, participant, transform, workspace, information[row])
            for j in range(is_held.size):
                gradients[row, j] = optimizer.gradient[j]
    return results


def maximize_objective(
    instance: ModelInstance,
    transform: ParameterTransform,
    z: Floats,
    tolerance: float,
    *,
    participants: Ints | None = None,
    is_held: Mask | None = None,
) -> Floats:
    """Move each row of ``z`` in place to a local maximum of the log posterior.

    Parameters
    ----------
    z : ndarray of shape (starts, free parameters)
        A coordinate that is NaN starts where the previous row ended.
    participants : ndarray of shape (starts,), optional
        Each row's participant. The default is one row for each.
    is_held : ndarray of shape (free parameters,), optional
        The coordinates that do not move. All others must be linear parameters.

    Returns
    -------
    ndarray of shape (2, starts)
        The objective values, and the gains still expected.
    """
    participants = np.arange(len(z)) if participants is None else np.ascontiguousarray(participants)
    has_free_parameters = not set(instance.free_names).isdisjoint(instance.definition.parameters)
    settings = _OptimizerSettings(float(tolerance), is_held is not None or not has_free_parameters)
    is_held = np.zeros(z.shape[1], bool) if is_held is None else is_held
    transform = transform._replace(lower=transform.lower.copy(), upper=transform.upper.copy())
    no_outputs = (np.empty((0, 0)), np.empty((0, 0, 0)))
    with instance.open_arrays() as cohort:
        constants = instance.constant_slots
        return _maximize_rows(
            cohort, constants, transform, participants, z, is_held, settings, *no_outputs
        )


def compute_derivatives(
    instance: ModelInstance, transform: ParameterTransform, z: Floats
) -> tuple[Floats, Floats]:
    """Return each participant's gradient, and Fisher information plus prior precision, at ``z``."""
    participant_count, size = z.shape
    outputs = (np.empty(z.shape), np.empty((participant_count, size, size)))
    rows = (np.arange(participant_count), np.array(z, float, order="C"), np.zeros(size, bool))
    with instance.open_arrays() as cohort:
        constants = instance.constant_slots
        _maximize_rows(
            cohort, constants, transform, *rows, _OptimizerSettings(np.inf, False), *outputs
        )
    return outputs
