"""Conditioning without choices, by the Rescorla-Wagner rule with one cue on each trial."""

from dataclasses import replace

from putamen.models.base import Gaussian, Latent, LearningModel, Values
from putamen.models.family.scales import RESPONSE_SD
from putamen.models.parameters import LEARNING_RATE, WEIGHT

_RESPONSE_WEIGHT = replace(WEIGHT, prior_sd=0.5, between_participant_scale=0.25, response_power=1)


def predict_response(parameters: Values, state: Values, trial: Values) -> tuple[float, float]:
    centered_value = state.value[trial.state] - trial.outcome_midpoint
    baseline = trial.response_mean + parameters.response_offset
    return baseline + parameters.response_slope * centered_value, parameters.response_sd


def update_values(parameters: Values, state: Values, trial: Values) -> float:
    error = trial.outcome - state.value[trial.state]
    state.value[trial.state] += (parameters.alpha if error > 0 else parameters.alpha_loss) * error
    return error


PAVLOVIAN = LearningModel(
    "pavlovian",
    parameters={
        "alpha": LEARNING_RATE,
        "alpha_loss": replace(LEARNING_RATE, free=False, default="alpha"),
        "response_offset": _RESPONSE_WEIGHT,
        "response_slope": replace(_RESPONSE_WEIGHT, outcome_power=-1),
        "response_sd": RESPONSE_SD,
    },
    state={"value": Latent(shape=("state",))},
    choice_rule=Gaussian(predict_response),
    update=update_values,
    signals={"predictionError": "outcome"},
    description="Rescorla-Wagner learning of each cue's value [@li2011]",
    equations="""\
mean = cohort's mean response + response_offset + response_slope * (V(cue) - outcome midpoint)
response ~ Normal(mean, response_sd)
predictionError = outcome - V(cue)
V(cue) += (alpha if predictionError > 0, else alpha_loss) * predictionError""",
)
