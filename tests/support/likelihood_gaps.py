"""The maximum-likelihood fit compared with an independent dense search."""

import numpy as np
import pandas as pd
from support.reference_q_learning import encode_reference_trials, run_dense_search

from putamen.models.choices import encode_choices
from putamen.models.family.catalogue import parse_model_name
from putamen.models.fitting.likelihood import fit_maximum_likelihood
from putamen.models.instance import ModelInstance

LOG_LIKELIHOOD_TOLERANCE = 0.01


def compute_log_likelihood_gaps(
    decisions: pd.DataFrame, model: str, **settings: object
) -> np.ndarray:
    """Return the dense search's log likelihood minus the fitted one, for each participant."""
    instance = ModelInstance(encode_choices(decisions, **settings), parse_model_name(model))
    fit = fit_maximum_likelihood(instance)
    option_rules = {name: settings.get(name) for name in ("fixed", "go")}
    reference_maxima = [
        run_dense_search(
            encode_reference_trials(
                trials,
                start=instance.initial_value,
                middle=instance.outcome_midpoint,
                **option_rules,
            ),
            instance.free_names,
            instance.outcome_range,
        )
        for _, trials in decisions.groupby("participant_id", sort=False)
    ]
    return np.array(reference_maxima) - fit.log_likelihood
