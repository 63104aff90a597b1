"""Hyperbolic discounting of delayed rewards, with no learning (Kable and Glimcher 2007)."""

import math

from putamen.models.base import LearningModel, Softmax, Values
from putamen.models.errors import ModelError
from putamen.models.family.scales import AMOUNT_INVERSE_TEMPERATURE
from putamen.models.parameters import Parameter


def compute_value(parameters: Values, state: Values, trial: Values, option: int) -> float:
    if trial.delay[option] < 0:
        raise ModelError("hyperbolic needs inputs with delay >= 0")
    discount_rate = math.exp(parameters.log_discount_rate)
    return trial.amount[option] / (1 + discount_rate * trial.delay[option])


def compute_utility(parameters: Values, state: Values, trial: Values, option: int) -> float:
    return parameters.beta * compute_value(parameters, state, trial, option)


HYPERBOLIC = LearningModel(
    "hyperbolic",
    parameters={
        # The bounds and the prior allow for delays in seconds, days or years.
        "log_discount_rate": Parameter(
            -14,
            6,
            prior_median=-4,
            prior_sd=3,
            between_participant_scale=1.5,
            unbounded=True,
            grid=tuple(range(-14, 7)),
        ),
        "beta": AMOUNT_INVERSE_TEMPERATURE,
    },
    choice_rule=Softmax(compute_utility),
    value=compute_value,
    option_inputs=("amount", "delay"),
    description="hyperbolic discounting [@kable2007]",
    equations="""\
value = amount / (1 + exp(log_discount_rate) * delay)
utility = beta * value""",
)
