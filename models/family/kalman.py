"""A Kalman filter for restless bandits, with an exploration bonus (Daw et al. 2006)."""

import math
from dataclasses import replace

from putamen.models.base import Latent, LearningModel, Signal, Softmax, Values
from putamen.models.parameters import INVERSE_TEMPERATURE, Parameter

_SD = Parameter(0.001, 1, prior_median=0.04, outcome_power=1)


def compute_utility(parameters: Values, state: Values, trial: Values, option: int) -> float:
    bonus = parameters.exploration * math.sqrt(state.variance[trial.state, option])
    return parameters.beta * state.value[trial.state, option] + bonus


def compute_uncertainty(parameters: Values, state: Values, trial: Values) -> float:
    return math.sqrt(state.variance[trial.state, trial.choice])


def update_beliefs(parameters: Values, state: Values, trial: Values) -> tuple[float, float]:
    chosen = (trial.state, trial.choice)
    error = trial.outcome - state.value[chosen]
    gain = state.variance[chosen] / (state.variance[chosen] + parameters.outcome_sd**2)
    state.value[chosen] += gain * error
    state.variance[chosen] *= 1 - gain

    center = trial.initial_value + parameters.center_offset
    variance_retention = (1 - parameters.decay) ** 2
    diffusion_variance = parameters.diffusion_sd**2
    for option in range(state.value.shape[1]):
        index = (trial.state, option)
        state.value[index] += parameters.decay * (center - state.value[index])
        state.variance[index] = variance_retention * state.variance[index] + diffusion_variance
    return error, gain


KALMAN = LearningModel(
    "kalman",
    parameters={
        "diffusion_sd": _SD,
        "decay": Parameter(0, 1, prior_median=0.05),
        "beta": INVERSE_TEMPERATURE,
        "exploration": Parameter(
            -500,
            500,
            prior_sd=10,
            between_participant_scale=5,
            outcome_power=-1,
            unbounded=True,
            linear=True,
        ),
        # Choices identify only the ratios of the three SDs, so one must be held.
        "outcome_sd": replace(_SD, free=False, default=0.04),
        "initial_sd": replace(_SD, free=False, default="outcome_sd"),
        "center_offset": Parameter(
            -1,
            1,
            prior_sd=0.25,
            between_participant_scale=0.15,
            outcome_power=1,
            free=False,
            unbounded=True,
        ),
    },
    state={
        "value": Latent(),
        "variance": Latent(lambda parameters, trial: parameters.initial_sd**2),
    },
    choice_rule=Softmax(compute_utility),
    update=update_beliefs,
    signals={
        "predictionError": "outcome",
        "learningRate": "outcome",
        "uncertainty": Signal("choice", compute_uncertainty),
    },
    description="a Kalman filter with an exploration bonus [@daw2006]",
    equations="""\
utility(a) = beta * m(a) + exploration * sqrt(v(a))
learningRate = v(choice) / (v(choice) + outcome_sd^2)
m(choice) += learningRate * (outcome - m(choice))
v(choice) *= 1 - learningRate
m(a) += decay * (initial value + center_offset - m(a)), for every a
v(a) = (1 - decay)^2 * v(a) + diffusion_sd^2, for every a""",
)
