"""The three-level hierarchical Gaussian filter for binary outcomes (Mathys et al. 2011).

Level 2 is the logit of the probability that a state's option 0, not its option 1, is rewarded.
Level 3 is the log volatility of level 2.
"""

import math

from putamen.models.base import Latent, LearningModel, Signal, Softmax, Values
from putamen.models.errors import ModelError
from putamen.models.family.scales import BINARY_INVERSE_TEMPERATURE, binarize_outcome
from putamen.models.parameters import Parameter, expit

# Where the variational update fails, it gives a negative precision or a diverging volatility.
_MIN_PRECISION_RATIO = 0.5
_MAX_LOG_STEP_VARIANCE = 5.0


def predict_reward(parameters: Values, state: Values, trial: Values, option: int) -> float:
    if option > 1:
        raise ModelError("hgf needs two options in each state; check [decisions].state")
    return expit((1 - 2 * option) * state.mean2[trial.state])


def compute_utility(parameters: Values, state: Values, trial: Values, option: int) -> float:
    return parameters.beta * predict_reward(parameters, state, trial, option)


def compute_step_variance(parameters: Values, state: Values, trial: Values) -> float:
    exponent = parameters.coupling * state.mean3[trial.state] + parameters.tonic_volatility
    return math.exp(min(exponent, _MAX_LOG_STEP_VARIANCE))


def compute_uncertainty(parameters: Values, state: Values, trial: Values) -> float:
    return math.sqrt(state.variance2[trial.state] + compute_step_variance(parameters, state, trial))


def get_volatility(parameters: Values, state: Values, trial: Values) -> float:
    return state.mean3[trial.state]


def update_beliefs(parameters: Values, state: Values, trial: Values) -> tuple[float, float, float]:
    expected_reward = predict_reward(parameters, state, trial, trial.choice)
    error = binarize_outcome(trial) - expected_reward
    step_variance = compute_step_variance(parameters, state, trial)
    prior_precision2 = 1 / (state.variance2[trial.state] + step_variance)
    variance2 = 1 / (prior_precision2 + expected_reward * (1 - expected_reward))
    weighted_error = variance2 * error
    state.mean2[trial.state] += (1 - 2 * trial.choice) * weighted_error
    state.variance2[trial.state] = variance2

    error2 = (variance2 + weighted_error * weighted_error) * prior_precision2 - 1
    weight = step_variance * prior_precision2
    prior_precision3 = 1 / (state.variance3[trial.state] + math.exp(parameters.meta_volatility))
    half_weight = 0.5 * parameters.coupling * weight
    information = half_weight * parameters.coupling * (weight + (2 * weight - 1) * error2)
    variance3 = 1 / max(prior_precision3 + information, _MIN_PRECISION_RATIO * prior_precision3)
    state.mean3[trial.state] += variance3 * half_weight * error2
    state.variance3[trial.state] = variance3
    return error, weighted_error, variance3 * prior_precision2 * error2


HGF = LearningModel(
    "hgf",
    parameters={
        "tonic_volatility": Parameter(
            -10,
            2,
            prior_median=-3,
            prior_sd=1,
            grid=(-10, -8, -6.5, -5, -4, -3.25, -2.5, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2),
        ),
        "meta_volatility": Parameter(
            -10, 0, prior_median=-6, prior_sd=1, free=False, default=-6, grid=(-9, -6, -3, -1)
        ),
        "coupling": Parameter(0, 2, prior_sd=1, free=False, default=1, grid=(0.3, 1, 1.7)),
        "beta": BINARY_INVERSE_TEMPERATURE,
    },
    state={
        "mean2": Latent(0.0, ("state",)),
        "variance2": Latent(1.0, ("state",)),
        "mean3": Latent(1.0, ("state",)),
        "variance3": Latent(1.0, ("state",)),
    },
    choice_rule=Softmax(compute_utility),
    update=update_beliefs,
    value=predict_reward,
    signals={
        "predictionError": "outcome",
        "weightedError": "outcome",
        "weightedVolatilityError": "outcome",
        "uncertainty": Signal("choice", compute_uncertainty),
        "volatility": Signal("choice", get_volatility),
    },
    description="a three-level binary hierarchical Gaussian filter [@mathys2011; @iglesias2013]",
    equations="""\
p = logistic(m2), the probability that the first of two options is rewarded (u = 1)
utility = beta * p for the first option, and beta * (1 - p) for the second
s = exp(coupling * m3 + tonic_volatility); prior = v2 + s; w = s / prior
v2 = 1 / (1 / prior + p * (1 - p)); m2 += v2 * (u - p)
d = (v2 + (v2 * (u - p))^2) / prior - 1
v3 = 1 / (1 / (v3 + exp(meta_volatility)) + coupling^2 * w * (w + (2 * w - 1) * d) / 2)
m3 += v3 * coupling * w * d / 2""",
)
