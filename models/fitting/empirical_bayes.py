"""Empirical Bayes: each participant's most probable parameters under the group's distribution.

Expectation-maximisation with a Laplace approximation (Huys et al. 2011). The priors on the group
keep it stable for a few participants, or one.
"""

from dataclasses import dataclass

import numpy as np

from putamen.models.arrays import Floats
from putamen.models.fitting.likelihood import Fit
from putamen.models.fitting.optimizer import TOLERANCE, compute_derivatives, maximize_objective
from putamen.models.fitting.transforms import (
    ParameterTransform,
    create_prior_transform,
    get_group_priors,
)
from putamen.models.instance import ModelInstance

_MAX_ITERATION_COUNT = 500
_CONVERGENCE_TOLERANCE = 1e-3
_PRIOR_WEIGHT = 2
"""The prior on the SD between participants counts as this many of them."""


@dataclass(frozen=True)
class Population:
    """Participants' posteriors, and the normal distribution of their unbounded coordinates."""

    instance: ModelInstance
    modes: Floats
    covariances: Floats
    mean: Floats
    sd: Floats
    converged: bool

    @property
    def points(self) -> Floats:
        """Each participant's posterior mode."""
        return self._compute_points(self.modes)

    @property
    def group_point(self) -> Floats:
        """The group's median."""
        return self._compute_points(self.mean)

    def draw_participants(self, count: int, rng: np.random.Generator) -> Floats:
        """Return the points of ``count`` new participants from the same group."""
        return self._compute_points(rng.normal(self.mean, self.sd, (count, self.sd.size)))

    def draw_posteriors(self, count: int, rng: np.random.Generator) -> Floats:
        """Return (draws, participants, parameters) from the normal approximation at each mode."""
        noise = rng.standard_normal((count, *self.modes.shape, 1))
        deviations = (np.linalg.cholesky(self.covariances) @ noise)[..., 0]
        return self._compute_points(self.modes + deviations)

    def _compute_points(self, z: Floats) -> Floats:
        return create_prior_transform(self.instance).compute_points(z)


def _add_prior(transform: ParameterTransform, mean: Floats, sd: Floats) -> ParameterTransform:
    return transform._replace(prior_mean=mean, prior_precision=sd**-2.0)


def _find_best_modes(fit: Fit, transform: ParameterTransform, *further_starts: Floats) -> Floats:
    """Return the best maxima from the group's mean, each participant's own fit and other starts."""
    mean = transform.prior_mean
    radius = 4 / np.sqrt(transform.prior_precision)
    fitted_z = transform.encode(fit.points / transform.scale)
    clipped = np.clip(fitted_z, mean - radius, mean + radius)
    z = np.array([np.broadcast_to(mean, fitted_z.shape), clipped, *further_starts], order="C")
    values = np.array([maximize_objective(fit.instance, transform, x, TOLERANCE)[0] for x in z])
    modes = z[values.argmax(axis=0), np.arange(len(fitted_z))]
    # A model can be undefined at every start but the participant's own fit.
    return np.where(np.isfinite(values.max(axis=0))[:, None], modes, fitted_z)


def _compute_covariances(
    instance: ModelInstance, transform: ParameterTransform, z: Floats
) -> Floats:
    return np.linalg.inv(compute_derivatives(instance, transform, z)[1]).astype(float)


def fit_empirical_bayes(fit: Fit) -> Population:
    """Estimate the group's distribution and each participant's mode, starting from ``fit``."""
    instance = fit.instance
    prior_mean, prior_sd, between_scale = get_group_priors(instance)
    has_data = instance.choices.observation_counts > 0
    count = int(has_data.sum())
    unbounded = create_prior_transform(instance)
    mean = prior_mean
    sd = between_scale
    converged = False
    z = _find_best_modes(fit, _add_prior(unbounded, mean, np.hypot(prior_sd, between_scale)))
    for _ in range(_MAX_ITERATION_COUNT):
        transform = _add_prior(unbounded, mean, sd)
        maximize_objective(instance, transform, z, TOLERANCE)
        variances = _compute_covariances(instance, transform, z).diagonal(axis1=1, axis2=2)
        previous = np.array([mean, sd])
        weighted_sum = z[has_data].sum(axis=0) / sd**2 + prior_mean / prior_sd**2
        mean = weighted_sum / (count / sd**2 + prior_sd**-2)
        sum_of_squares = ((z - mean) ** 2 + variances)[has_data].sum(axis=0)
        sd = np.sqrt((sum_of_squares + _PRIOR_WEIGHT * between_scale**2) / (count + _PRIOR_WEIGHT))
        if converged := bool(np.all(np.abs([mean, sd] - previous) < _CONVERGENCE_TOLERANCE)):
            break
    transform = _add_prior(unbounded, mean, sd)
    z = _find_best_modes(fit, transform, z)
    return Population(
        instance, z, _compute_covariances(instance, transform, z), mean, sd, converged
    )
