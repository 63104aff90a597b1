"""Prospect valence learning with the delta rule, for Iowa gambling (Ahn et al. 2008)."""

from dataclasses import replace

from putamen.models.base import Latent, LearningModel, Softmax, Values
from putamen.models.parameters import INVERSE_TEMPERATURE, LEARNING_RATE, Parameter


def compute_utility(parameters: Values, state: Values, trial: Values, option: int) -> float:
    return parameters.beta * state.value[trial.state, option]


def compute_valence(parameters: Values, trial: Values) -> float:
    """Return the outcome's subjective value, in the outcome's unit whatever the curvature."""
    if trial.outcome == 0:
        return 0.0
    fraction = abs(trial.outcome) / trial.outcome_range
    magnitude = trial.outcome_range * fraction**parameters.curvature
    return magnitude if trial.outcome > 0 else -parameters.loss_aversion * magnitude


def update_values(parameters: Values, state: Values, trial: Values) -> float:
    error = compute_valence(parameters, trial) - state.value[trial.state, trial.choice]
    state.value[trial.state, trial.choice] += parameters.alpha * error
    return error


PVL_DELTA = LearningModel(
    "pvl_delta",
    parameters={
        "alpha": LEARNING_RATE,
        "curvature": Parameter(0, 2, prior_median=0.6, prior_sd=1),
        "loss_aversion": Parameter(0, 10, prior_median=1, prior_sd=1),
        # Typical outcomes are a small fraction of a range that rare losses set.
        "beta": replace(INVERSE_TEMPERATURE, upper=1000),
    },
    state={"value": Latent(0.0)},
    choice_rule=Softmax(compute_utility),
    update=update_values,
    signals={"predictionError": "outcome"},
    description="prospect valence learning with the delta rule [@ahn2008]",
    equations="""\
utility(a) = beta * Q(a)
valence = R * (|outcome| / R)^curvature, where R is the outcome range
valence *= -loss_aversion, if outcome < 0
Q(choice) += alpha * (valence - Q(choice))""",
)
