"""Outcome-representation learning, for Iowa gambling (Haines et al. 2018)."""

from dataclasses import replace

import numpy as np

from putamen.models.base import Latent, LearningModel, Softmax, Values
from putamen.models.parameters import INVERSE_TEMPERATURE, LEARNING_RATE, WEIGHT, Parameter

_RATE = replace(LEARNING_RATE, prior_median=0.15)


def compute_utility(parameters: Values, state: Values, trial: Values, option: int) -> float:
    index = (trial.state, option)
    return (
        parameters.beta * state.value[index]
        + parameters.frequency_weight * state.frequency[index]
        + parameters.stickiness * state.choice_trace[index]
    )


def update_values(parameters: Values, state: Values, trial: Values) -> tuple[float, float]:
    is_gain = trial.outcome >= 0
    rate = parameters.alpha_gain if is_gain else parameters.alpha_loss
    fictive_rate = parameters.alpha_loss if is_gain else parameters.alpha_gain
    sign = np.sign(trial.outcome)
    for option in trial.options:
        if option != trial.choice:
            index = (trial.state, option)
            fictive_error = -sign / (len(trial.options) - 1) - state.frequency[index]
            state.frequency[index] += fictive_rate * fictive_error
            state.choice_trace[index] *= 1 - parameters.trace_decay

    chosen = (trial.state, trial.choice)
    error = trial.outcome - state.value[chosen]
    frequency_error = sign - state.frequency[chosen]
    state.value[chosen] += rate * error
    state.frequency[chosen] += rate * frequency_error
    state.choice_trace[chosen] = 1.0
    return error, frequency_error


ORL = LearningModel(
    "orl",
    parameters={
        "alpha_gain": _RATE,
        "alpha_loss": _RATE,
        "trace_decay": Parameter(0, 1),
        "beta": INVERSE_TEMPERATURE,
        "frequency_weight": WEIGHT,
        "stickiness": WEIGHT,
    },
    state={"value": Latent(0.0), "frequency": Latent(0.0), "choice_trace": Latent(0.0)},
    choice_rule=Softmax(compute_utility),
    update=update_values,
    signals={"predictionError": "outcome", "frequencyError": "outcome"},
    description="outcome-representation learning [@haines2018]",
    equations="""\
utility(a) = beta * Q(a) + frequency_weight * F(a) + stickiness * C(a)
(rate, fictive rate) = (alpha_gain, alpha_loss) if outcome >= 0, else (alpha_loss, alpha_gain)
Q(choice) += rate * (outcome - Q(choice))
F(choice) += rate * (sign(outcome) - F(choice))
F(a) += fictive rate * (-sign(outcome) / (n - 1) - F(a)), for each of the n - 1 other options
C(choice) = 1; C(a) *= 1 - trace_decay, for the other options""",
)
