"""The log posterior of one participant's free parameters, with its gradient and curvature."""

import math
from typing import NamedTuple

import numpy as np

from putamen.models.arrays import Floats
from putamen.models.choice_rules import evaluate_rule, sum_log_likelihoods
from putamen.models.compilation import jit_allocating, jit_inline, jit_nonallocating
from putamen.models.fitting.transforms import ParameterTransform
from putamen.models.kernel.layout import (
    PREDICT,
    SOFTMAX,
    UPDATE,
    CohortArrays,
    KernelBuffers,
    RuleBuffers,
    create_buffers,
)
from putamen.models.kernel.passes import (
    fill_rule_inputs,
    get_decision_range,
    run_kernel,
    set_parameters,
)


class ObjectiveWorkspace(NamedTuple):
    """Preallocated buffers for ``compute_log_posterior``; they hold the previous call's result."""

    slots: Floats
    kernel: KernelBuffers
    rule: RuleBuffers
    scores: Floats  # each log likelihood's derivative: (coordinates, decisions)
    weights: Floats  # of the decisions in the information


@jit_allocating
def create_workspace(cohort: CohortArrays, transform: ParameterTransform) -> ObjectiveWorkspace:
    kernel_buffers, rule_buffers = create_buffers(cohort)
    length = rule_buffers.likelihoods.size
    slots = np.zeros(transform.slot_sources.size)
    scores = np.zeros((transform.span.size, length))
    return ObjectiveWorkspace(slots, kernel_buffers, rule_buffers, scores, np.zeros(length))


@jit_inline
def _is_movable(transform: ParameterTransform, coordinate: int) -> bool:
    return transform.lower[coordinate] < transform.upper[coordinate]


@jit_inline
def _decode_coordinate(transform: ParameterTransform, z: Floats, j: int) -> tuple[float, float]:
    """Return the parameter in the data's units, and its derivative by the coordinate."""
    if transform.span[j] == 0:
        return transform.scale[j] * z[j], transform.scale[j]
    fraction = 1 / (1 + math.exp(-z[j]))
    value = transform.offset[j] + transform.span[j] * fraction
    # Rounding must not take a rate below its bound of 0.
    value = 0.0 if -1e-12 < value < 0 else value
    slope = transform.span[j] * fraction * (1 - fraction)
    return transform.scale[j] * value, transform.scale[j] * slope


@jit_inline
def _add_scaled(target: Floats, source: Floats, factor: float, count: int) -> None:
    for i in range(count):
        target[i] += factor * source[i]


@jit_inline
def _get_first_slot(transform: ParameterTransform, coordinate: int) -> int:
    slot = 0
    while transform.slot_sources[slot] != coordinate:
        slot += 1
    return slot


@jit_inline
def _extrapolate_inputs(
    cohort: CohortArrays, transform: ParameterTransform, count: int, workspace: ObjectiveWorkspace
) -> None:
    """Move the rule inputs linearly from the parameters of the kernel's last run to the present."""
    for j in range(transform.span.size):
        slot = _get_first_slot(transform, j)
        if slot < cohort.lanes.size and _is_movable(transform, j):
            change = workspace.slots[slot] - workspace.kernel.parameters[slot, 0]
            slopes = workspace.kernel.outputs[cohort.lanes[slot]]
            for row in range(slopes.shape[0]):
                _add_scaled(workspace.rule.inputs[row], slopes[row], change, count)


@jit_inline
def _add_products(
    scores: Floats, first: Floats, second: Floats, factor: float, count: int
) -> float:
    total = 0.0
    for i in range(count):
        score = first[i] * second[i]
        scores[i] += factor * score
        total += score
    return factor * total


@jit_inline
def _fill_scores(
    cohort: CohortArrays,
    participant: int,
    slot: int,
    slope: float,
    workspace: ObjectiveWorkspace,
    scores: Floats,
) -> float:
    """Fill ``scores`` with ``slope`` times each derivative by ``slot``; return their sum."""
    start, count = get_decision_range(cohort, participant)
    lapse_slot = cohort.lanes.size
    total = 0.0
    for i in range(count):
        scores[i] = 0.0
    if slot == lapse_slot:
        for i in range(count):
            scores[i] = slope * workspace.rule.lapse_gradients[i]
            total += scores[i]
        return total
    for row in range(workspace.rule.input_gradients.shape[0]):
        input_gradients = workspace.rule.input_gradients[row]
        if slot < lapse_slot:
            slopes = workspace.kernel.outputs[cohort.lanes[slot], row]
            total += _add_products(scores, input_gradients, slopes, slope, count)
        else:
            feature = cohort.rule.features[slot - lapse_slot - 1, row, start:]
            total += _add_products(scores, input_gradients, feature, slope, count)
    return total


@jit_nonallocating
def compute_log_posterior(
    cohort: CohortArrays,
    participant: int,
    constant_slots: Floats,
    transform: ParameterTransform,
    z: Floats,
    workspace: ObjectiveWorkspace,
    gradient: Floats,
    extrapolate: bool,
) -> float:
    """Return the log posterior up to a constant; -inf if it or its gradient is not finite.

    ``gradient`` is filled for each coordinate whose bounds differ. With ``extrapolate``, the model
    is not run again: ``workspace`` holds a run for this participant, and only linear parameters
    have changed since.
    """
    slots = workspace.slots
    start, count = get_decision_range(cohort, participant)
    for slot in range(slots.size):
        j = transform.slot_sources[slot]
        slots[slot] = (
            constant_slots[participant, slot] if j < 0 else _decode_coordinate(transform, z, j)[0]
        )
    is_valid = True
    if not extrapolate:
        set_parameters(workspace.kernel, slots)
        is_valid = run_kernel(cohort, workspace.kernel, start, start + count, PREDICT | UPDATE)
    fill_rule_inputs(
        cohort, start, count, slots, workspace.kernel.outputs[0], workspace.rule.inputs
    )
    if extrapolate:
        _extrapolate_inputs(cohort, transform, count, workspace)
    evaluate_rule(cohort, start, count, slots[cohort.lanes.size], workspace.rule)
    total = sum_log_likelihoods(cohort.rule.kind, workspace.rule.likelihoods[:count])
    for j in range(z.size):
        gradient[j] = transform.prior_precision[j] * (transform.prior_mean[j] - z[j])
        total -= 0.5 * gradient[j] * (transform.prior_mean[j] - z[j])
        if _is_movable(transform, j):
            slot = _get_first_slot(transform, j)
            slope = _decode_coordinate(transform, z, j)[1]
            scores = workspace.scores[j]
            gradient[j] += _fill_scores(cohort, participant, slot, slope, workspace, scores)
            is_valid &= math.isfinite(gradient[j])
    return total if is_valid and math.isfinite(total) else -math.inf


@jit_nonallocating
def fill_information(
    cohort: CohortArrays,
    participant: int,
    transform: ParameterTransform,
    workspace: ObjectiveWorkspace,
    information: Floats,
) -> None:
    """Fill ``information`` with Fisher's at the last evaluation, plus the prior's precision.

    For a softmax between two options it is the squared score times the odds of the choice made.
    Otherwise the squared score alone has the same expectation.
    """
    start, count = get_decision_range(cohort, participant)
    chance = cohort.rule.lapse_densities[start:]
    binary_chance = 0.5 if cohort.rule.kind == SOFTMAX else -1.0
    probabilities = workspace.rule.likelihoods
    scores = workspace.scores
    weights = workspace.weights
    for i in range(count):
        odds = max(probabilities[i], 1e-3) / max(1 - probabilities[i], 1e-12)
        weights[i] = odds if chance[i] == binary_chance else 1.0
    for j in range(scores.shape[0]):
        for k in range(j + 1):
            total = transform.prior_precision[j] if j == k else 0.0
            if _is_movable(transform, j) and _is_movable(transform, k):
                for i in range(count):
                    total += weights[i] * scores[j, i] * scores[k, i]
            information[j, k] = information[k, j] = total
