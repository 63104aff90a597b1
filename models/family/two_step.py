"""The hybrid of model-based and model-free learning for two-stage tasks (Daw et al. 2011)."""

import math
from dataclasses import replace

from putamen.models.base import Latent, LearningModel, Signal, Softmax, Values
from putamen.models.parameters import INVERSE_TEMPERATURE, LEARNING_RATE, WEIGHT, Parameter

_RATE = replace(LEARNING_RATE, grid=(0.002, 0.02, 0.1, 0.3, 0.6, 0.95))


def compute_model_based_value(
    parameters: Values, state: Values, trial: Values, option: int
) -> float:
    """A rare transition leads to the state that is common after one of the other options."""
    rare_probability = (1 - parameters.common_probability) / max(len(trial.options) - 1, 1)
    common_value = state.best_value[int(trial.common_state[option])]
    value = common_value
    for other in trial.options:
        if other != option:
            rare_value = state.best_value[int(trial.common_state[other])]
            value += rare_probability * (rare_value - common_value)
    return value


def compute_value(parameters: Values, state: Values, trial: Values, option: int) -> float:
    model_free = state.model_free[trial.state, option]
    if trial.stage == 2:
        return model_free
    model_based = compute_model_based_value(parameters, state, trial, option)
    # Stored for `update_values`, which runs at stage 2 and lacks stage 1's `common_state`.
    state.model_based[option] = model_based
    return model_free + parameters.w * (model_based - model_free)


def compute_utility(parameters: Values, state: Values, trial: Values, option: int) -> float:
    value = compute_value(parameters, state, trial, option)
    if trial.stage == 2:
        return parameters.beta_second * value
    return parameters.beta * value + parameters.stickiness * state.previous[trial.state, option]


def get_second_value(parameters: Values, state: Values, trial: Values) -> float:
    return state.model_free[trial.state, trial.choice]


def update_values(parameters: Values, state: Values, trial: Values) -> tuple[float, float, float]:
    first = (trial.first_state, trial.first_choice)
    second_value = state.model_free[trial.state, trial.choice]
    model_free_error = second_value - state.model_free[first]
    error = trial.outcome - second_value
    first_error = model_free_error + parameters.eligibility * error
    state.model_free[first] += parameters.alpha * first_error
    state.model_free[trial.state, trial.choice] += parameters.alpha_second * error

    best_value = -math.inf
    for option in trial.options:
        best_value = max(best_value, state.model_free[trial.state, option])
    state.best_value[trial.state] = best_value
    for option in range(state.previous.shape[1]):
        state.previous[trial.first_state, option] = 1.0 if option == trial.first_choice else 0.0
    return error, model_free_error, second_value - state.model_based[trial.first_choice]


TWO_STEP = LearningModel(
    "two_step",
    parameters={
        "alpha": _RATE,
        "alpha_second": replace(_RATE, free=False, default="alpha"),
        "eligibility": Parameter(0, 1, grid=(0, 1)),
        "w": Parameter(0, 1, grid=(0, 0.5, 1)),
        "beta": INVERSE_TEMPERATURE,
        "beta_second": replace(INVERSE_TEMPERATURE, free=False, default="beta"),
        "stickiness": WEIGHT,
        "common_probability": Parameter(
            0.5, 1, prior_median=0.7, free=False, default=0.7, grid=(0.7,)
        ),
    },
    state={
        "model_free": Latent(),
        "model_based": Latent(shape=("option",)),
        "best_value": Latent(shape=("state",)),
        "previous": Latent(0.0),
    },
    choice_rule=Softmax(compute_utility),
    update=update_values,
    value=compute_value,
    signals={
        "predictionError": "outcome",
        "modelFreeError": "second_stage",
        "modelBasedError": "second_stage",
        "secondValue": Signal("second_stage", get_second_value),
    },
    option_inputs=("common_state",),
    stage_count=2,
    description="a hybrid of model-based and model-free learning [@daw2011]",
    equations="""\
QMB(a) = sum over states s of P(s | a) * max Q2(s), with P = common_probability if s is common
first utility(a) = beta * (w * QMB(a) + (1 - w) * Q1(a)) + stickiness * [a was the last choice]
second utility(a) = beta_second * Q2(s, a)
modelFreeError = Q2(s, second choice) - Q1(first choice)
modelBasedError = Q2(s, second choice) - QMB(first choice)
predictionError = outcome - Q2(s, second choice)
Q1(first choice) += alpha * (modelFreeError + eligibility * predictionError)
Q2(s, second choice) += alpha_second * predictionError""",
)
