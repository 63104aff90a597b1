"""Prospect theory for choices between gambles, with no learning (Tom et al. 2007)."""

from putamen.models.base import LearningModel, Softmax, Values
from putamen.models.errors import ModelError
from putamen.models.family.scales import AMOUNT_INVERSE_TEMPERATURE
from putamen.models.parameters import Parameter


def compute_value(parameters: Values, state: Values, trial: Values, option: int) -> float:
    probability = trial.probability[option]
    if trial.gain[option] < 0 or not 0 <= probability <= 1:
        raise ModelError("prospect needs inputs with gain >= 0 and 0 <= probability <= 1")
    gain = trial.gain[option] ** parameters.curvature
    loss = abs(trial.loss[option]) ** parameters.curvature
    return probability * gain - (1 - probability) * parameters.loss_aversion * loss


def compute_utility(parameters: Values, state: Values, trial: Values, option: int) -> float:
    return parameters.beta * compute_value(parameters, state, trial, option)


PROSPECT = LearningModel(
    "prospect",
    parameters={
        "loss_aversion": Parameter(
            0,
            10,
            prior_median=1.5,
            prior_sd=1,
            between_participant_scale=0.75,
            grid=(0.3, 0.7, 1, 1.4, 2, 3, 6),
        ),
        "curvature": Parameter(
            0.1,
            2,
            prior_median=0.9,
            prior_sd=1,
            between_participant_scale=0.5,
            free=False,
            default=1,
            grid=(0.3, 0.7, 1, 1.4),
        ),
        "beta": AMOUNT_INVERSE_TEMPERATURE,
    },
    choice_rule=Softmax(compute_utility),
    value=compute_value,
    option_inputs=("gain", "loss", "probability"),
    description="a prospect-theory model of risky choice [@tom2007; @sokolhessner2009]",
    equations="""\
value = probability * gain^curvature - (1 - probability) * loss_aversion * |loss|^curvature
utility = beta * value""",
)
