"""The behavioural fit, scored against the true learners and their circuits' signals."""

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Mask
from putamen.pipeline.report.scorecard import ScoreRow
from putamen.workflows.evaluation.power.rates import Rate, estimate_independent_rate
from putamen.workflows.evaluation.validation.scores import (
    RateCriterion,
    RatesByMethod,
    create_rate_row,
)

TRUE_LEARNERS = "Learners found"
FALSE_LEARNERS = "Nonlearners called learners"
_MIN_CORRELATION = 0.8
_SIGNAL_COLUMNS = {
    f"Learners whose fitted value follows the striatal weights (r ≥ {_MIN_CORRELATION})": (
        "value",
        "advantage",
    ),
    f"Learners whose fitted error follows dopamine (r ≥ {_MIN_CORRELATION})": (
        "predictionError",
        "dopamine",
    ),
}
"""The fitted and the true signal of each measure."""


def estimate_classification_rates(participants: pd.DataFrame, is_learner: Mask) -> dict[str, Rate]:
    """Return the learner rule's true and false positive rates, over independent participants."""
    is_classified = participants["learner"].astype("boolean").fillna(False).to_numpy(bool)
    groups = {TRUE_LEARNERS: is_classified[is_learner], FALSE_LEARNERS: is_classified[~is_learner]}
    return {name: estimate_independent_rate(group) for name, group in groups.items() if len(group)}


def estimate_signal_recovery_rates(
    trials: pd.DataFrame, true_signals: pd.DataFrame, learner_ids: pd.Series
) -> dict[str, Rate]:
    """Return the proportion of learners whose fitted signals correlate with the true ones.

    ``true_signals`` has a row for each row of ``trials``. A constant signal counts as a failure.
    """
    trials = trials.reset_index(drop=True).join(true_signals[["advantage", "dopamine"]])
    trials = trials[trials["of_interest"] & trials["participant_id"].isin(learner_ids)]
    rates = {}
    for name, (fitted_column, true_column) in _SIGNAL_COLUMNS.items():
        with np.errstate(invalid="ignore", divide="ignore"):
            correlations = [
                participant_trials[fitted_column].corr(participant_trials[true_column])
                for _, participant_trials in trials.groupby("participant_id")
            ]
        rates[name] = estimate_independent_rate(np.array(correlations) >= _MIN_CORRELATION)
    return rates


def create_behaviour_rows(
    rates: RatesByMethod, title: str, section: str, *, scored: bool
) -> list[ScoreRow]:
    """Return a scorecard row for each behavioural measure in ``rates``."""
    return [
        create_rate_row(
            f"{title}: {measure[0].lower()}{measure[1:]}",
            rates,
            measure,
            RateCriterion.FALSE_POSITIVE if measure == FALSE_LEARNERS else RateCriterion.RECOVERY,
            section,
            scored=scored,
        )
        for measure in rates["default"]
    ]
