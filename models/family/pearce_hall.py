"""The hybrid of the Rescorla-Wagner and Pearce-Hall rules (Li et al. 2011)."""

from dataclasses import replace

from putamen.models.base import Latent, LearningModel, Signal, Softmax, Values
from putamen.models.parameters import INVERSE_TEMPERATURE, LEARNING_RATE, Parameter


def compute_utility(parameters: Values, state: Values, trial: Values, option: int) -> float:
    return parameters.beta * state.value[trial.state, option]


def get_associability(parameters: Values, state: Values, trial: Values) -> float:
    return state.associability[trial.state, trial.choice]


def update_values(parameters: Values, state: Values, trial: Values) -> float:
    chosen = (trial.state, trial.choice)
    error = trial.outcome - state.value[chosen]
    state.value[chosen] += parameters.alpha * state.associability[chosen] * error
    # An outlier can lie beyond `outcome_range`; the learning rate must not exceed 1.
    magnitude = min(abs(error) / trial.outcome_range, 1.0)
    change = magnitude - state.associability[chosen]
    state.associability[chosen] += parameters.associability_rate * change
    return error


PEARCE_HALL = LearningModel(
    "pearce_hall",
    parameters={
        "alpha": replace(LEARNING_RATE, prior_median=0.5),
        "associability_rate": Parameter(0, 1, prior_median=0.3, grid=(0, 0.03, 0.15, 0.5, 1)),
        "initial_associability": Parameter(0, 1, free=False, default=1, grid=(0.1, 0.5, 1)),
        "beta": INVERSE_TEMPERATURE,
    },
    state={
        "value": Latent(),
        "associability": Latent(lambda parameters, trial: parameters.initial_associability),
    },
    choice_rule=Softmax(compute_utility),
    update=update_values,
    signals={"predictionError": "outcome", "associability": Signal("outcome", get_associability)},
    description="a hybrid of the Rescorla-Wagner and Pearce-Hall rules [@li2011]",
    equations="""\
utility(a) = beta * Q(a)
predictionError = outcome - Q(choice)
Q(choice) += alpha * A(choice) * predictionError
A(choice) += associability_rate * (|predictionError| / outcome range - A(choice))""",
)
