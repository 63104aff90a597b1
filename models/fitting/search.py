"""The global search for each participant's maximum of the likelihood.

Every participant gets the same random numbers, so that a fit does not depend on who else is fitted.
"""

import math

import numpy as np

from putamen.models.arrays import Floats, Ints
from putamen.models.fitting import starts
from putamen.models.fitting.grid_search import (
    build_grid,
    find_grid_starts,
    rank_values,
    select_grid_axes,
)
from putamen.models.fitting.optimizer import TOLERANCE, maximize_objective
from putamen.models.fitting.transforms import (
    ParameterTransform,
    create_identity_transform,
    create_search_transform,
)
from putamen.models.instance import ModelInstance
from putamen.models.parameters import LEARNING_RATE

_COARSE_TOLERANCE = 1e-4
_STARTS_PER_BATCH = 2**17
# Random starts for each free parameter.
_PRIOR_STARTS = 5
_SCATTERED_STARTS = 10
_THRESHOLD_STARTS = 40
_HOPS = 10
_HOP_ROUND_COUNT = 4
_RETAINED_COUNT = 8


def _has_lapses(instance: ModelInstance) -> bool:
    """With lapses, the likelihood is not concave in the linear parameters."""
    lapse_slot = list(instance.slots).index("lapse")
    return "lapse" in instance.free_names or bool(instance.constant_slots[:, lapse_slot].any())


def _needs_random_starts(instance: ModelInstance) -> bool:
    """Whether a maximum can lie unseen between the nodes of a coarse grid."""
    axes = select_grid_axes(instance) or ()
    is_coarse = any(0 < len(axis) < len(LEARNING_RATE.grid) for axis in axes)
    return bool(instance.free_names) and (is_coarse or _has_lapses(instance))


def _clip_coordinates(transform: ParameterTransform, z: Floats) -> Floats:
    return np.ascontiguousarray(np.clip(z, transform.lower, transform.upper))


def _refine_best(
    instance: ModelInstance, transform: ParameterTransform, participants: Ints, z: Floats
) -> Floats:
    """Return each participant's best row. An outdated Hessian can stop a run, so it restarts."""
    z = _clip_coordinates(transform, z)
    values = maximize_objective(
        instance, transform, z, _COARSE_TOLERANCE, participants=participants
    )[0]
    pending = np.flatnonzero(np.isfinite(values))
    while pending.size:
        moved = z[pending]
        new_values = maximize_objective(
            instance, transform, moved, TOLERANCE, participants=participants[pending]
        )[0]
        gains = new_values - values[pending]
        z[pending] = moved
        values[pending] = new_values
        pending = pending[gains > _COARSE_TOLERANCE]
    order = np.lexsort((-values, participants))
    return z[order[np.unique(participants[order], return_index=True)[1]]]


def _find_local_maxima(
    instance: ModelInstance, transform: ParameterTransform, participants: Ints, *start_sets: Floats
) -> Floats:
    """Return the best distinct maxima. All arrays are (participants, starts, coordinates)."""
    broadcast = [np.broadcast_to(z, (len(participants), *z.shape[-2:])) for z in start_sets]
    z = _clip_coordinates(transform, np.concatenate(broadcast, axis=1))
    row_participants = participants.repeat(z.shape[1])
    rows = z.reshape(len(row_participants), -1)
    values = maximize_objective(
        instance, transform, rows, 10 * _COARSE_TOLERANCE, participants=row_participants
    )[0]
    order, is_distinct = rank_values(values.reshape(len(participants), -1), 0.01)
    distinct_first = np.argsort(~is_distinct, axis=1, kind="stable")[:, :_RETAINED_COUNT]
    return np.take_along_axis(z, np.take_along_axis(order, distinct_first, 1)[..., None], axis=1)


def _mutate_maxima(maxima: Floats, random_starts: Floats, rng: np.random.Generator) -> Floats:
    """Replace each coordinate of a maximum by that of ``random_starts``, with probability 1/3."""
    parents = maxima[:, np.arange(len(random_starts)) % maxima.shape[1]]
    return np.where(rng.random(random_starts.shape) < 1 / 3, random_starts, parents)


def _hop_between_thresholds(
    instance: ModelInstance,
    transform: ParameterTransform,
    participants: Ints,
    maxima: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Restart from mutated maxima and from sharpened ones, where narrow maxima lie close by."""
    size = len(instance.free_names)
    random_starts = transform.encode(starts.draw_threshold_starts(instance, _HOPS * size, rng))
    hops = _mutate_maxima(maxima, random_starts, rng)
    hops += rng.normal(0, 0.2, random_starts.shape) * transform.max_step
    sharper, sharpest = (
        transform.encode(starts.scale_linear_parameters(instance, transform.decode(maxima), factor))
        for factor in (rng.uniform(1.5, 4), np.inf)
    )
    nearby = [
        sharpest + rng.normal(0, sd, (_RETAINED_COUNT, size)) * transform.max_step
        for sd in (0.03, 0.1)
    ]
    start_sets = (maxima, hops, sharper, sharpest, *nearby)
    return _find_local_maxima(instance, transform, participants, *start_sets)


def _explore_beyond_grid(
    instance: ModelInstance, transform: ParameterTransform, participants: Ints, best: Floats
) -> Floats:
    rng = np.random.default_rng(0)
    size = len(instance.free_names)
    scattered = starts.draw_scattered_starts(instance, _SCATTERED_STARTS * size, rng)
    is_binary_q_learning = not instance.model.definition and instance.is_binary
    if not is_binary_q_learning and not _has_lapses(instance):
        # The information can far exceed the curvature where the fit is very poor, which makes steps
        # tiny. The likelihood is concave in the linear parameters, so one start serves for them.
        is_linear = [not parameter.grid for parameter in instance.free_parameters]
        scattered = np.where(is_linear, instance.prior_point / instance.scales, scattered)
    start_sets = [best[:, None], transform.encode(scattered)]
    if not _has_lapses(instance):
        return _find_local_maxima(instance, transform, participants, *start_sets)
    thresholds = starts.draw_threshold_starts(instance, _THRESHOLD_STARTS * size, rng)
    start_sets.append(transform.encode(thresholds))
    maxima = _find_local_maxima(instance, transform, participants, *start_sets)
    for _ in range(_HOP_ROUND_COUNT):
        maxima = _hop_between_thresholds(instance, transform, participants, maxima, rng)
    return maxima


def _refine_maxima(
    instance: ModelInstance, transform: ParameterTransform, participants: Ints, maxima: Floats
) -> Floats:
    row_participants = participants.repeat(maxima.shape[1])
    return _refine_best(instance, transform, row_participants, np.concatenate(maxima))


def _search_from_prior(
    instance: ModelInstance, transform: ParameterTransform, participants: Ints
) -> Floats:
    """Start from draws of the prior, then from the best maxima with some coordinates redrawn."""
    rng = np.random.default_rng(0)
    count = _PRIOR_STARTS * len(instance.free_names)
    median = transform.encode(instance.prior_point / instance.scales)[None]
    draws = transform.encode(starts.draw_prior_starts(instance, count, rng))
    maxima = _find_local_maxima(instance, transform, participants, median, draws)
    random_starts = transform.encode(starts.draw_scattered_starts(instance, count, rng))
    hops = _mutate_maxima(maxima[:, :3], random_starts, rng)
    maxima = _find_local_maxima(instance, transform, participants, maxima, hops)
    return _refine_maxima(instance, transform, participants, maxima[:, :4])


def _search_batch(
    instance: ModelInstance, transform: ParameterTransform, participants: Ints
) -> Floats:
    if (axes := select_grid_axes(instance)) is None:
        return _search_from_prior(instance, transform, participants)
    row_participants, values = find_grid_starts(instance, axes, participants)
    best = _refine_best(instance, transform, row_participants, transform.encode(values))
    if "beta" in instance.free_names:
        ends = transform.encode(starts.move_to_ridge_end(instance, transform.decode(best)))
        best = _refine_best(instance, transform, np.tile(participants, 2), np.vstack([best, ends]))
    if not _needs_random_starts(instance):
        return best
    maxima = _explore_beyond_grid(instance, transform, participants, best)
    return _refine_maxima(instance, transform, participants, maxima)


def estimate_evaluation_count(instance: ModelInstance) -> int:
    """Return roughly how often a fit evaluates one participant's likelihood."""
    size = len(instance.free_names)
    if (axes := select_grid_axes(instance)) is None:
        return 20 * 2 * _PRIOR_STARTS * size
    start_count = 4
    if _needs_random_starts(instance):
        start_count += _SCATTERED_STARTS
    if _has_lapses(instance):
        start_count += _THRESHOLD_STARTS + 2 * _HOP_ROUND_COUNT * _HOPS
    return 2 * len(build_grid(axes)[0]) + 20 * start_count * size


def find_maximum_likelihood_points(instance: ModelInstance) -> Floats:
    """Return the points of greatest likelihood, with shape (participants, free parameters)."""
    identity = create_identity_transform(instance)
    transform = create_search_transform(instance)
    batch_size = math.ceil(_STARTS_PER_BATCH / len(build_grid(select_grid_axes(instance) or ())[0]))
    count = instance.participant_count
    batches = np.split(np.arange(count), range(batch_size, count, batch_size))
    z = np.vstack([_search_batch(instance, transform, batch) for batch in batches])
    # Rounding must not leave a rate of 1e-19, whose signal would not look constant.
    values = np.minimum(transform.decode(z), identity.upper)
    return np.where(z < transform.lower + 1e-9, identity.lower, values) * instance.scales
