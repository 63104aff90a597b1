"""The model ``none`` for each choice rule: the same prediction on every trial."""

import math

from putamen.models.base import Gaussian, LearningModel, Signal, Softmax, Values, Wiener
from putamen.models.parameters import Parameter

BOUNDARY = Parameter(0.2, 6, prior_median=1.6, prior_sd=1, between_participant_scale=0.5)
NON_DECISION_TIME = Parameter(0, 2, prior_median=0.35, prior_sd=1, between_participant_scale=0.5)


def get_initial_value(parameters: Values, state: Values, trial: Values, option: int) -> float:
    fixed_value = trial.fixed_value[option]
    return trial.initial_value if math.isnan(fixed_value) else fixed_value


def compute_error(parameters: Values, state: Values, trial: Values) -> float:
    return trial.outcome - get_initial_value(parameters, state, trial, trial.choice)


def predict_utility(parameters: Values, state: Values, trial: Values, option: int) -> float:
    return 0.0


def predict_diffusion(parameters: Values, state: Values, trial: Values) -> tuple[float, ...]:
    return parameters.drift, parameters.boundary, parameters.non_decision_time


def predict_response(parameters: Values, state: Values, trial: Values) -> tuple[float, float]:
    return trial.response_mean + parameters.intercept, parameters.response_sd


def _create_baseline(
    rule: Softmax | Wiener | Gaussian, equations: str, **parameters: Parameter
) -> LearningModel:
    return LearningModel(
        "none",
        parameters=parameters,
        choice_rule=rule,
        value=get_initial_value,
        signals={"predictionError": Signal("outcome", compute_error)},
        option_inputs=("fixed_value",),
        description="a model without learning",
        equations=equations,
    )


BASELINES = {
    Softmax: _create_baseline(Softmax(predict_utility), "U(a) = 0"),
    Wiener: _create_baseline(
        Wiener(predict_diffusion),
        "v = drift",
        drift=Parameter(-10, 10, unbounded=True),
        boundary=BOUNDARY,
        non_decision_time=NON_DECISION_TIME,
    ),
    Gaussian: _create_baseline(
        Gaussian(predict_response),
        "μ = the cohort's mean response + intercept\nσ = response_sd",
        intercept=Parameter(-2, 2, 0, 0.5, 0.25, response_power=1, unbounded=True),
        response_sd=Parameter(0.001, 2, prior_median=0.15, response_power=1),
    ),
}
