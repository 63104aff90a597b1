"""A model that is not in the library: the delta rule with a choice kernel."""

from putamen.models.base import Latent, LearningModel, Softmax, Values
from putamen.models.parameters import Parameter


def compute_utility(parameters: Values, state: Values, trial: Values, option: int) -> float:
    kernel = parameters.kernel_weight * state.kernel[trial.state, option]
    return parameters.beta * state.value[trial.state, option] + kernel


def update_values(parameters: Values, state: Values, trial: Values) -> float:
    error = trial.outcome - state.value[trial.state, trial.choice]
    state.value[trial.state, trial.choice] += parameters.alpha * error
    for option in trial.options:
        state.kernel[trial.state, option] *= 1 - parameters.kernel_rate
    state.kernel[trial.state, trial.choice] += parameters.kernel_rate
    return error


CHOICE_KERNEL = LearningModel(
    "choice_kernel",
    parameters={
        "alpha": Parameter(0, 1),
        "beta": Parameter(0, 50, prior_median=4),
        "kernel_rate": Parameter(0, 1),
        "kernel_weight": Parameter(-10, 10, unbounded=True),
    },
    state={"value": Latent(), "kernel": Latent(0.0)},
    choice_rule=Softmax(compute_utility),
    update=update_values,
    signals={"predictionError": "outcome"},
)
