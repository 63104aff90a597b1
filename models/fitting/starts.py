"""Random starting points for the search, as unscaled parameters of shape (starts, parameters)."""

import numpy as np

from putamen.models.arrays import Floats, Mask
from putamen.models.fitting.transforms import (
    create_identity_transform,
    create_prior_transform,
    get_group_priors,
)
from putamen.models.instance import ModelInstance
from putamen.models.parameters import LEARNING_RATE


def _get_parameter_mask(instance: ModelInstance, flag: str) -> Mask:
    return np.array([bool(getattr(parameter, flag)) for parameter in instance.free_parameters])


def _scale_fractions(instance: ModelInstance, fractions: Floats) -> Floats:
    """Map fractions of the range, or of the upper bound for a weight of either sign."""
    identity = create_identity_transform(instance)
    origin = np.where(_get_parameter_mask(instance, "unbounded"), 0, identity.lower)
    return origin + (identity.upper - origin) * fractions


def draw_prior_starts(instance: ModelInstance, count: int, rng: np.random.Generator) -> Floats:
    """Draw from the prior, at widths from half to twice its own."""
    mean, sd, between_participant_scale = get_group_priors(instance)
    widths = np.geomspace(0.5, 2, count)[:, None] * np.hypot(sd, between_participant_scale)
    return create_prior_transform(instance).decode(rng.normal(mean, widths))


def draw_scattered_starts(instance: ModelInstance, count: int, rng: np.random.Generator) -> Floats:
    """Draw over the whole space, more densely towards zero."""
    uniforms = rng.random((count, len(instance.free_names)))
    signed = (2 * uniforms - 1) * rng.random((count, 1)) ** 2
    is_signed = _get_parameter_mask(instance, "unbounded")
    return _scale_fractions(instance, np.where(is_signed, signed, uniforms**2))


def draw_threshold_starts(instance: ModelInstance, count: int, rng: np.random.Generator) -> Floats:
    """Draw points that choose by a sharp threshold and attribute every exception to a lapse.

    Each threshold that separates the choices well is a narrow maximum, usually with a linear
    parameter at its bound.
    """
    uniforms = rng.random((count, len(instance.free_names)))
    has_grid = _get_parameter_mask(instance, "grid")
    is_signed = _get_parameter_mask(instance, "unbounded")
    weights = np.where(is_signed, 2 * uniforms - 1, uniforms**1.5) * ~has_grid
    largest = np.abs(weights).max(axis=1, keepdims=True, initial=1e-9)
    weights *= np.minimum(1.5 * rng.random((count, 1)), 1) ** 2 / largest
    rates = np.clip(1.2 * uniforms - 0.1, 0, 1) ** 2
    rates = np.where(np.array(instance.free_names) == "lapse", 0.2 + 0.8 * uniforms, rates)
    return _scale_fractions(instance, np.where(has_grid, rates, weights))


def scale_linear_parameters(instance: ModelInstance, values: Floats, factor: float) -> Floats:
    """Multiply the linear parameters by ``factor``, or by as much as their bounds allow."""
    is_linear = ~_get_parameter_mask(instance, "grid")
    fractions = np.abs(values / create_identity_transform(instance).upper) * is_linear
    max_factor = 1 / fractions.max(axis=-1, keepdims=True, initial=1e-9)
    return np.where(is_linear, values * np.minimum(factor, max_factor), values)


def move_to_ridge_end(instance: ModelInstance, values: Floats) -> Floats:
    """Raise ``beta`` to its bound and lower the rates in proportion, where the maximum can lie."""
    parameters = instance.free_parameters
    beta = instance.free_names.index("beta")
    ends = values.copy()
    ends[:, beta] = parameters[beta].upper
    is_rate = [parameter.grid == LEARNING_RATE.grid for parameter in parameters]
    ends[:, is_rate] *= values[:, [beta]] / ends[:, [beta]]
    return ends
