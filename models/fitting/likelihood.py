"""Maximum-likelihood fits, their information criteria, and their poorly determined parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from putamen.models.arrays import Floats, Mask
from putamen.models.errors import ModelError
from putamen.models.fitting.optimizer import compute_derivatives
from putamen.models.fitting.search import find_maximum_likelihood_points
from putamen.models.fitting.transforms import create_identity_transform
from putamen.models.instance import ModelInstance

_MAX_RELATIVE_ERROR = 0.5
"""A parameter is unidentified if its standard error exceeds this fraction of its usual range."""


@dataclass(frozen=True)
class Fit:
    """One model's maximum-likelihood fit to each participant; one without choices scores 0."""

    instance: ModelInstance
    points: Floats
    log_likelihood: Floats

    @property
    def parameter_count(self) -> int:
        return len(self.instance.free_names)

    @property
    def label(self) -> str:
        return self.instance.model.label

    @property
    def aic(self) -> Floats:
        return 2 * self.parameter_count - 2 * self.log_likelihood

    @property
    def bic(self) -> Floats:
        observation_counts = np.maximum(self.instance.choices.observation_counts, 1)
        return self.parameter_count * np.log(observation_counts) - 2 * self.log_likelihood

    @cached_property
    def is_at_bound(self) -> Mask:
        identity = create_identity_transform(self.instance)
        values = self.points / identity.scale
        margin = 1e-6 * (identity.upper - identity.lower)
        return (values < identity.lower + margin) | (values > identity.upper - margin)

    @cached_property
    def is_unidentified(self) -> Mask:
        """Whether the standard error exceeds half a narrow range, or else 2 and the estimate."""
        identity = create_identity_transform(self.instance)
        values = self.points / identity.scale
        information = np.nan_to_num(compute_derivatives(self.instance, identity, values)[1])
        widths = identity.upper - identity.lower
        usual_ranges = np.where(widths <= 4, widths, np.maximum(2 * np.abs(values), 4))
        scaled = information * usual_ranges[:, :, None] * usual_ranges[:, None, :]
        eigenvalues, eigenvectors = np.linalg.eigh(scaled)
        variances = np.einsum("pjk,pk->pj", eigenvectors**2, 1 / np.maximum(eigenvalues, 1e-9))
        return variances > _MAX_RELATIVE_ERROR**2

    def tabulate(self) -> pd.DataFrame:
        """Return a row for each participant; estimates are missing for one without choices."""
        choices = self.instance.choices
        names = np.array(self.instance.free_names, object)
        estimates = pd.DataFrame(
            {"log_likelihood": self.log_likelihood, "aic": self.aic, "bic": self.bic}
        ).join(self.instance.tabulate_parameters(self.points))
        estimates["at_bound"] = [",".join(names[row]) or None for row in self.is_at_bound]
        estimates["unidentified"] = [",".join(names[row]) or None for row in self.is_unidentified]
        identifiers = {
            "participant_id": choices.participants,
            "model": self.label,
            "n_choices": choices.observation_counts,
            "n_params": self.parameter_count,
        }
        return pd.DataFrame(identifiers).join(estimates[choices.observation_counts > 0])


def fit_maximum_likelihood(instance: ModelInstance) -> Fit:
    """Fit each participant alone; the same choices always give the same fit.

    Raises
    ------
    ModelError
        If the model raises an exception, or has no finite likelihood for some participant.
    """
    points = find_maximum_likelihood_points(instance)
    log_probabilities = instance.compute_log_probabilities(points)
    if not (is_finite := np.isfinite(log_probabilities)).all():
        _raise_invalid_likelihood(instance, points, int(np.argmin(is_finite)))
    return Fit(instance, points, instance.choices.sum_by_participant(log_probabilities))


def _raise_invalid_likelihood(instance: ModelInstance, points: Floats, decision: int) -> None:
    choices = instance.choices
    participant = choices.participant_indices[decision]
    instance.run_in_interpreter(participant, points[participant])
    code = instance.definition.choice_rule.predict.__code__
    raise ModelError(
        f"model {instance.model.label!r} has no finite likelihood for "
        f"{choices.participants[participant]} at any starting point: {code.co_name} "
        f"({code.co_filename}, line {code.co_firstlineno}) gives NaN, infinity or an impossible "
        f"prediction at decision {decision - choices.offsets[participant] + 1}"
    )
