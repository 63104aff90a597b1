"""Coordinates for the free parameters that suit a search or a hierarchical prior."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from putamen.models.arrays import Floats, Ints
from putamen.models.instance import ModelInstance


class ParameterTransform(NamedTuple):
    """A parameter is ``offset + span * expit(z)``, or ``z`` itself where ``span`` is 0.

    That is in the units of its ``Parameter``; ``scale`` converts it to those of the data.
    """

    slot_sources: Ints
    scale: Floats
    offset: Floats
    span: Floats
    lower: Floats  # bounds of z
    upper: Floats
    max_step: Floats  # in z
    prior_mean: Floats  # of a normal prior on z
    prior_precision: Floats

    def decode(self, z: Floats) -> Floats:
        """Return the parameters at ``z``, before scaling."""
        return np.where(self.span > 0, self.offset + self.span * expit(z), z)

    def encode(self, values: Floats) -> Floats:
        """Return the coordinates of unscaled parameters."""
        fraction = (values - self.offset) / np.where(self.span > 0, self.span, 1)
        return np.where(self.span > 0, logit(np.clip(fraction, 1e-6, 1 - 1e-6)), values)

    def compute_points(self, z: Floats) -> Floats:
        """Return the parameters at ``z``, in the data's units."""
        return self.decode(z) * self.scale


def create_identity_transform(instance: ModelInstance) -> ParameterTransform:
    """Return the parameters themselves, in which the likelihood is concave along linear ones."""
    lower = np.array([parameter.lower for parameter in instance.free_parameters], float)
    upper = np.array([parameter.upper for parameter in instance.free_parameters], float)
    max_step = np.where(upper > 20, upper, 3.0)
    zeros = np.zeros_like(lower)
    return ParameterTransform(
        instance.slot_sources, instance.scales, lower, zeros, lower, upper, max_step, zeros, zeros
    )


def _create_logit_transform(
    instance: ModelInstance, lower_margin: float, upper_margin: float
) -> ParameterTransform:
    identity = create_identity_transform(instance)
    is_unbounded = np.array([parameter.unbounded for parameter in instance.free_parameters], bool)
    width = np.where(is_unbounded, 0, identity.upper - identity.lower)
    return identity._replace(
        offset=identity.lower - lower_margin * width,
        span=(1 + lower_margin + upper_margin) * width,
        max_step=np.where(is_unbounded, identity.max_step, 1.5),
    )


def create_search_transform(instance: ModelInstance) -> ParameterTransform:
    """Return near-logarithms, which straighten the ridge of rate and beta yet reach the bounds."""
    transform = _create_logit_transform(instance, 0.002, 2)
    return transform._replace(
        lower=transform.encode(transform.lower), upper=transform.encode(transform.upper)
    )


def create_prior_transform(instance: ModelInstance) -> ParameterTransform:
    """Return the unbounded coordinates on which participants vary normally."""
    transform = _create_logit_transform(instance, 0, 0)
    limit = np.where(transform.span > 0, 30.0, np.inf)
    return transform._replace(lower=-limit, upper=limit)


def get_group_priors(instance: ModelInstance) -> Floats:
    """Return the rows ``prior_mean``, ``prior_sd`` and ``between_participant_scale``."""
    priors = [
        (parameter.prior_mean, parameter.prior_sd, parameter.between_participant_scale)
        for parameter in instance.free_parameters
    ]
    return np.array(priors, float).reshape(-1, 3).T.copy()
