"""The step of a trust-region method within bounds, and the update of its curvature."""

from typing import NamedTuple

import numpy as np

from putamen.models.arrays import Floats
from putamen.models.compilation import jit_allocating, jit_inline, jit_nonallocating
from putamen.models.fitting.transforms import ParameterTransform

_RIDGE = 1e-9
_MIN_CURVATURE_FACTOR = 1e-4


class OptimizerWorkspace(NamedTuple):
    """An optimisation's vectors and matrices, allocated once for all starts."""

    gradient: Floats
    candidate: Floats
    candidate_gradient: Floats
    step: Floats
    residual_gradient: Floats  # of the quadratic model, after the step
    search_direction: Floats
    active_set: Floats  # 1 or -1 for a coordinate at its upper or lower limit, else 0
    curvature: Floats
    system: Floats


@jit_allocating
def create_optimizer_workspace(size: int) -> OptimizerWorkspace:
    v = np.zeros((7, size))
    m = np.zeros((2, size, size))
    return OptimizerWorkspace(v[0], v[1], v[2], v[3], v[4], v[5], v[6], m[0], m[1])


@jit_inline
def _solve_newton_direction(workspace: OptimizerWorkspace) -> None:
    """Solve for the Newton direction over the coordinates that are not in ``active_set``."""
    system = workspace.system
    direction = workspace.search_direction
    active_set = workspace.active_set
    size = direction.size
    for j in range(size):
        direction[j] = workspace.residual_gradient[j] if active_set[j] == 0 else 0.0
        for k in range(size):
            is_inactive = active_set[j] == 0 and active_set[k] == 0
            system[j, k] = workspace.curvature[j, k] if is_inactive else 0.0
        system[j, j] += _RIDGE * (1 + system[j, j])
    # Gauss-Jordan elimination; a positive definite matrix needs no pivoting.
    for j in range(size):
        for row in range(size):
            if row != j and active_set[j] == 0 and active_set[row] == 0:
                factor = system[row, j] / system[j, j]
                direction[row] -= factor * direction[j]
                for k in range(j, size):
                    system[row, k] -= factor * system[j, k]
    for j in range(size):
        direction[j] /= system[j, j]


@jit_inline
def _find_blocking_limit(
    transform: ParameterTransform, z: Floats, radius: float, step: Floats, direction: Floats
) -> tuple[float, int]:
    """Return the feasible fraction of ``direction``, and the coordinate that limits it, or -1."""
    fraction = 1.0
    blocking = -1
    for j in range(z.size):
        is_rising = direction[j] > 0
        distance = transform.upper[j] - z[j] if is_rising else z[j] - transform.lower[j]
        distance = min(distance, radius * transform.max_step[j])
        distance = max(distance - (step[j] if is_rising else -step[j]), 0)
        if distance < fraction * abs(direction[j]):
            fraction = distance / abs(direction[j])
            blocking = j
    return fraction, blocking


@jit_inline
def _release_constraint(
    transform: ParameterTransform, gradient: Floats, active_set: Floats
) -> bool:
    """Remove from ``active_set`` the first coordinate whose gradient points inwards."""
    for j in range(gradient.size):
        if active_set[j] * gradient[j] < -1e-12 and transform.lower[j] < transform.upper[j]:
            active_set[j] = 0.0
            return True
    return False


@jit_nonallocating
def propose_step(
    transform: ParameterTransform, z: Floats, radius: float, workspace: OptimizerWorkspace
) -> float:
    """Maximise the quadratic model by an active-set method; fill ``step`` and return its gain."""
    step = workspace.step
    residual = workspace.residual_gradient
    direction = workspace.search_direction
    active_set = workspace.active_set
    for j in range(z.size):
        step[j] = 0.0
        residual[j] = workspace.gradient[j]
        is_at_lower = z[j] <= transform.lower[j]
        active_set[j] = 1.0 if z[j] >= transform.upper[j] else -1.0 if is_at_lower else 0.0
    for _ in range(4 * z.size):
        _solve_newton_direction(workspace)
        fraction, blocking = _find_blocking_limit(transform, z, radius, step, direction)
        for j in range(z.size):
            step[j] += fraction * direction[j]
            for k in range(z.size):
                residual[k] -= fraction * direction[j] * workspace.curvature[j, k]
        if blocking >= 0:
            active_set[blocking] = 1.0 if direction[blocking] > 0 else -1.0
        elif not _release_constraint(transform, residual, active_set):
            break
    gain = 0.0
    for j in range(z.size):
        gain += 0.5 * step[j] * (workspace.gradient[j] + residual[j])
    return gain


@jit_nonallocating
def update_curvature(workspace: OptimizerWorkspace) -> None:
    """Apply Powell's damped BFGS update, which keeps the curvature positive definite."""
    curvature = workspace.curvature
    step = workspace.step
    predicted = workspace.search_direction
    observed = workspace.residual_gradient
    predicted_product = 0.0
    observed_product = 0.0
    for j in range(step.size):
        predicted[j] = 0.0
        for k in range(step.size):
            predicted[j] += curvature[j, k] * step[k]
        observed[j] = workspace.gradient[j] - workspace.candidate_gradient[j]
        predicted_product += step[j] * predicted[j]
        observed_product += step[j] * observed[j]
    if not predicted_product > 1e-14:
        return
    weight = 1.0
    if observed_product <= 0.2 * predicted_product:
        weight = 0.8 * predicted_product / (predicted_product - observed_product)
    observed_product = weight * observed_product + (1 - weight) * predicted_product
    for j in range(step.size):
        observed[j] = weight * observed[j] + (1 - weight) * predicted[j]
    for j in range(step.size):
        for k in range(step.size):
            curvature[j, k] += observed[j] * observed[k] / observed_product
            curvature[j, k] -= predicted[j] * predicted[k] / predicted_product


@jit_nonallocating
def rescale_curvature(workspace: OptimizerWorkspace) -> None:
    """Reduce the curvature to that observed along the last step (Oren and Luenberger 1974)."""
    curvature = workspace.curvature
    step = workspace.step
    predicted = 0.0
    observed = 0.0
    for j in range(step.size):
        observed += step[j] * (workspace.gradient[j] - workspace.candidate_gradient[j])
        for k in range(step.size):
            predicted += step[j] * curvature[j, k] * step[k]
    if observed < predicted:
        factor = max(observed / predicted, _MIN_CURVATURE_FACTOR)
        for j in range(step.size):
            for k in range(step.size):
                curvature[j, k] *= factor
