"""A Bayesian observer of which option is correct, for reversal tasks (Hampton et al. 2006)."""

import math

from putamen.models.base import Latent, LearningModel, Signal, Softmax, Values
from putamen.models.family.scales import BINARY_INVERSE_TEMPERATURE, binarize_outcome
from putamen.models.parameters import Parameter

_RELIABILITY_GRID = (0.505, 0.52, 0.56, 0.63, 0.72, 0.82, 0.92, 0.98, 0.999)


def sum_weights(state: Values, trial: Values) -> float:
    """Return the normalizing constant of the beliefs about the options on offer."""
    total = 0.0
    for option in trial.options:
        total += state.weight[trial.state, option]
    return total


def compute_belief(state: Values, trial: Values, option: int) -> float:
    return state.weight[trial.state, option] / sum_weights(state, trial)


def compute_utility(parameters: Values, state: Values, trial: Values, option: int) -> float:
    return parameters.beta * compute_belief(state, trial, option)


def predict_reward(parameters: Values, state: Values, trial: Values, option: int) -> float:
    belief = compute_belief(state, trial, option)
    return belief * parameters.reliability + (1 - belief) * (1 - parameters.loss_reliability)


def compute_entropy(parameters: Values, state: Values, trial: Values) -> float:
    entropy = 0.0
    for option in trial.options:
        belief = compute_belief(state, trial, option)
        entropy -= belief * math.log(belief)
    return entropy


def update_beliefs(parameters: Values, state: Values, trial: Values) -> tuple[float, float]:
    reward = binarize_outcome(trial)
    expected_reward = predict_reward(parameters, state, trial, trial.choice)
    if_correct = 1 - reward + (2 * reward - 1) * parameters.reliability
    if_incorrect = reward - (2 * reward - 1) * parameters.loss_reliability
    evidence = 1 - reward + (2 * reward - 1) * expected_reward
    total = sum_weights(state, trial)
    for option in trial.options:
        likelihood = if_correct if option == trial.choice else if_incorrect
        posterior = state.weight[trial.state, option] * likelihood / evidence
        if len(trial.options) > 1:
            inflow = (total - posterior) / (len(trial.options) - 1)
            posterior += parameters.hazard_rate * (inflow - posterior)
        state.weight[trial.state, option] = posterior
    return reward - expected_reward, -math.log(evidence)


HMM = LearningModel(
    "hmm",
    parameters={
        "hazard_rate": Parameter(
            0.0001, 0.5, prior_median=0.1, grid=(0.0001, 0.003, 0.015, 0.05, 0.12, 0.25, 0.45)
        ),
        "reliability": Parameter(0.5, 0.999, grid=_RELIABILITY_GRID),
        "loss_reliability": Parameter(
            0.5, 0.999, free=False, default="reliability", grid=_RELIABILITY_GRID[::2]
        ),
        "beta": BINARY_INVERSE_TEMPERATURE,
    },
    state={"weight": Latent(1.0)},
    choice_rule=Softmax(compute_utility),
    update=update_beliefs,
    value=predict_reward,
    signals={
        "predictionError": "outcome",
        "surprise": "outcome",
        "uncertainty": Signal("choice", compute_entropy),
    },
    description="a hidden Markov observer of which option is correct [@hampton2006]",
    equations="""\
utility(a) = beta * b(a), where b(a) is the probability that a is the correct one of n options
P(reward | choice is correct) = reliability
P(no reward | choice is incorrect) = loss_reliability
b(a) = b(a) * P(outcome | a is correct) / P(outcome)
b(a) = (1 - hazard_rate) * b(a) + hazard_rate * (1 - b(a)) / (n - 1)""",
)
