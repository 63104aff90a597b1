"""Scales of outcomes, amounts and responses that several models share."""

from dataclasses import replace

from putamen.models.base import Values
from putamen.models.parameters import INVERSE_TEMPERATURE, Parameter

BINARY_INVERSE_TEMPERATURE = replace(INVERSE_TEMPERATURE, outcome_power=0)
"""For values on the scale of :func:`binarize_outcome`, which has no unit."""
AMOUNT_INVERSE_TEMPERATURE = replace(
    BINARY_INVERSE_TEMPERATURE, upper=10_000, prior_median=0.5, prior_sd=3
)
"""For amounts that are inputs. Their unit is unknown, so the prior spans orders of magnitude."""
RESPONSE_SD = Parameter(
    0.001, 2, prior_median=0.12, prior_sd=1, between_participant_scale=0.5, response_power=1
)


def binarize_outcome(trial: Values) -> float:
    """Return 1 for an outcome above the cohort's midpoint, 0 for one below it, and else 0.5."""
    if trial.outcome == trial.outcome_midpoint:
        return 0.5
    return 1.0 if trial.outcome > trial.outcome_midpoint else 0.0
