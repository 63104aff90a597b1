"""A user's model file, whose parameters and signals have none of the built-in names."""

MODEL_SOURCE = """\
from putamen.models.base import Latent, LearningModel, Softmax
from putamen.models.parameters import Parameter


def compute_utility(parameters, state, trial, option):
    return parameters.beta * state.value[trial.state, option]


def update(parameters, state, trial):
    error = trial.outcome - state.value[trial.state, trial.choice]
    state.value[trial.state, trial.choice] += parameters.step * error
    return abs(error)


model = LearningModel(
    "mine",
    parameters={"step": Parameter(0, 1, 0.3), "beta": Parameter(0, 20, 5)},
    state={"value": Latent()},
    choice_rule=Softmax(compute_utility),
    update=update,
    signals={"surprise": "outcome"},
    equations="V <- V + step * (r - V)\\n<b>surprise</b> = |r - V|",
)
"""


def write_model_file(path, old="", new=""):
    """Write ``MODEL_SOURCE`` to ``path``, with ``old`` replaced by ``new``."""
    assert old in MODEL_SOURCE
    path.write_text(MODEL_SOURCE.replace(old, new))
    return path
