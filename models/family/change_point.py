"""The reduced Bayesian predictor of a mean that changes abruptly (McGuire et al. 2014)."""

import math

from putamen.models.base import Gaussian, Latent, LearningModel, Signal, Values
from putamen.models.errors import ModelError
from putamen.models.family.scales import RESPONSE_SD
from putamen.models.parameters import Parameter


def predict_response(parameters: Values, state: Values, trial: Values) -> tuple[float, float]:
    return state.value[trial.state], parameters.response_sd


def get_uncertainty(parameters: Values, state: Values, trial: Values) -> float:
    return state.uncertainty[trial.state]


def update_beliefs(parameters: Values, state: Values, trial: Values) -> tuple[float, float, float]:
    if trial.outcome_sd <= 0:
        raise ModelError("change_point needs the input outcome_sd > 0")
    uncertainty = state.uncertainty[trial.state]
    noise_variance = (parameters.noise_scale * trial.outcome_sd) ** 2
    variance = noise_variance / (1 - uncertainty)
    error = trial.outcome - state.value[trial.state]
    density = math.exp(-0.5 * error * error / variance) / math.sqrt(2 * math.pi * variance)
    if_changed = parameters.hazard_rate / trial.outcome_range
    change = if_changed / (if_changed + (1 - parameters.hazard_rate) * density)
    rate = change + (1 - change) * uncertainty
    state.value[trial.state] += rate * error

    # The posterior variance of the mean, as a multiple of `noise_variance`.
    ratio = rate + change * (1 - change) * (error * (1 - uncertainty)) ** 2 / noise_variance
    state.uncertainty[trial.state] = ratio / (1 + ratio)
    return error, change, rate


CHANGE_POINT = LearningModel(
    "change_point",
    parameters={
        "hazard_rate": Parameter(0.0001, 1, prior_median=0.1),
        "noise_scale": Parameter(0.1, 10, prior_median=1, prior_sd=1, free=False, default=1),
        "response_sd": RESPONSE_SD,
    },
    state={"value": Latent(shape=("state",)), "uncertainty": Latent(0.5, ("state",))},
    choice_rule=Gaussian(predict_response),
    update=update_beliefs,
    signals={
        "predictionError": "outcome",
        "changePointProbability": "outcome",
        "learningRate": "outcome",
        "uncertainty": Signal("outcome", get_uncertainty),
    },
    inputs=("outcome_sd",),
    description="a reduced Bayesian change-point model [@nassar2012; @mcguire2014]",
    equations="""\
response ~ Normal(B, response_sd); d = outcome - B; s = noise_scale * outcome_sd
odds = hazard_rate / outcome range / ((1 - hazard_rate) * Normal(d; 0, s / sqrt(1 - u)))
c = odds / (1 + odds), the change-point probability
learningRate = c + (1 - c) * u; B += learningRate * d
v = learningRate * s^2 + c * (1 - c) * (d * (1 - u))^2
u = v / (v + s^2), the relative uncertainty""",
)
