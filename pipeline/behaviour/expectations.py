"""What a model subtracts from the outcome to give its prediction error.

Prediction error is ``f(outcome) - expectation``, where ``f`` may be any transformation of outcomes.
The expectation of a trial does not depend on that trial's outcome, so replacing a participant's
last outcome with each of the cohort's outcomes evaluates ``f``, for any model.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from putamen.models.arrays import Floats, Ints
from putamen.models.instance import ModelInstance

_MAX_LEVELS = 16


def compute_expected_outcomes(
    instance: ModelInstance, slot_values: Floats, errors: pd.Series
) -> pd.Series:
    """Return the expectation in each of the model's prediction errors.

    Parameters
    ----------
    instance : ModelInstance
        A model with its own signal ``predictionError``.
    slot_values : ndarray of shape (participants, slots)
    errors : Series
        That signal, indexed by the rows of the trial table.

    Returns
    -------
    Series
        Indexed like ``errors``, on the scale where ``f`` keeps the lowest and highest outcomes.
    """
    decisions = instance.choices.decisions
    decision_errors = errors[decisions.rows].to_numpy()
    indices = np.flatnonzero(~np.isnan(decisions.outcomes + decision_errors))
    expectations = pd.Series(np.nan, errors.index)
    if not indices.size:
        return expectations
    participants = instance.choices.participant_indices[indices]
    groups = np.split(indices, np.flatnonzero(np.diff(participants)) + 1)
    last_indices = np.array([group[-1] for group in groups])
    levels = _select_levels(decisions.outcomes[indices])
    curves = [_compute_errors_at(instance, slot_values, last_indices, level) for level in levels]
    values = [
        _subtract_errors(decisions.outcomes[group], decision_errors[group], levels, curve)
        for group, curve in zip(groups, np.transpose(curves), strict=True)
    ]
    expectations[decisions.rows[indices]] = np.concatenate(values)
    return expectations


def _select_levels(outcomes: Floats) -> Floats:
    """Return the distinct outcomes or, if there are many, some of them and any kink at zero."""
    levels = np.unique(outcomes)
    if len(levels) <= _MAX_LEVELS:
        return levels
    quantiles = np.quantile(levels, np.linspace(0, 1, _MAX_LEVELS), method="nearest")
    return np.union1d(quantiles, np.clip(0, levels[0], levels[-1]))


def _compute_errors_at(
    instance: ModelInstance, slot_values: Floats, indices: Ints, outcome: float
) -> Floats:
    """Return the prediction errors at ``indices``, with those outcomes set to ``outcome``."""
    decisions = instance.choices.decisions
    outcomes = decisions.outcomes.copy()
    outcomes[indices] = outcome
    choices = replace(instance.choices, decisions=replace(decisions, outcomes=outcomes))
    signals = replace(instance, choices=choices).compute_slot_signals(slot_values)
    return signals["predictionError"][decisions.rows[indices]].to_numpy()


def _subtract_errors(outcomes: Floats, errors: Floats, levels: Floats, curve: Floats) -> Floats:
    """``curve`` is ``f`` at ``levels``, up to a constant."""
    span = curve[-1] - curve[0]
    scale = np.ptp(levels) / span if span > 0 else 1.0
    return levels[0] + scale * (np.interp(outcomes, levels, curve) - curve[0] - errors)
