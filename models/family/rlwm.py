"""Reinforcement learning beside a limited working memory (Collins and Frank 2012)."""

import math
from dataclasses import replace

from putamen.models.base import Latent, LearningModel, Signal, Softmax, Values
from putamen.models.errors import ModelError
from putamen.models.family.scales import BINARY_INVERSE_TEMPERATURE, binarize_outcome
from putamen.models.parameters import LEARNING_RATE, Parameter


def compute_chance_level(parameters: Values, trial: Values) -> float:
    return 1 / len(trial.options)


def compute_memory_weight(parameters: Values, state: Values, trial: Values) -> float:
    if trial.set_size < 1:
        raise ModelError("rlwm needs the input set_size >= 1")
    return parameters.memory_reliance * min(parameters.capacity / trial.set_size, 1.0)


def compute_policy(
    parameters: Values, state: Values, trial: Values, values: Values, option: int
) -> float:
    """Return the softmax probability of ``option`` in one system, whose ``values`` are given."""
    total = 1.0
    for other in trial.options:
        if other != option:
            difference = values[trial.state, other] - values[trial.state, option]
            repeat = state.previous[other] - state.previous[option]
            total += math.exp(parameters.beta * difference + parameters.stickiness * repeat)
    return 1 / total


def compute_utility(parameters: Values, state: Values, trial: Values, option: int) -> float:
    """Return the log probability of ``option``, which the softmax maps back to itself."""
    incremental = compute_policy(parameters, state, trial, state.value, option)
    memory = compute_policy(parameters, state, trial, state.memory, option)
    weight = compute_memory_weight(parameters, state, trial)
    mixture = weight * memory + (1 - weight) * incremental
    chance = compute_chance_level(parameters, trial)
    return math.log((1 - parameters.noise) * mixture + parameters.noise * chance)


def update_values(parameters: Values, state: Values, trial: Values) -> float:
    chance = compute_chance_level(parameters, trial)
    for option in range(state.memory.shape[1]):
        state.previous[option] = 1.0 if option == trial.choice else 0.0
        for stimulus in range(trial.state_count):
            memory = state.memory[stimulus, option]
            state.memory[stimulus, option] = memory + parameters.decay * (chance - memory)

    chosen = (trial.state, trial.choice)
    reward = binarize_outcome(trial)
    memory_rate = 1.0 if reward > 0 else parameters.memory_loss_ratio
    state.memory[chosen] += memory_rate * (reward - state.memory[chosen])
    rate = parameters.alpha if reward > 0 else parameters.alpha * parameters.loss_ratio
    error = (reward if reward > 0 else parameters.loss_outcome) - state.value[chosen]
    state.value[chosen] += rate * error
    return error


RLWM = LearningModel(
    "rlwm",
    parameters={
        "alpha": replace(LEARNING_RATE, prior_median=0.05, grid=()),
        "loss_ratio": Parameter(0, 1),
        "memory_loss_ratio": Parameter(0, 1, free=False, default="loss_ratio"),
        "loss_outcome": Parameter(0, 1, free=False),
        "memory_reliance": Parameter(0, 1, prior_median=0.85),
        # Below the smallest set size, usually 2, capacity is confounded with memory_reliance.
        "capacity": Parameter(2, 6, prior_median=3.5),
        "decay": Parameter(0, 1, prior_median=0.15),
        "stickiness": Parameter(-25, 25, unbounded=True),
        "noise": Parameter(0, 1, prior_median=0.03),
        "beta": replace(BINARY_INVERSE_TEMPERATURE, linear=False, free=False, default=25),
    },
    state={
        "value": Latent(compute_chance_level),
        "memory": Latent(compute_chance_level),
        "previous": Latent(0.0, ("option",)),
    },
    choice_rule=Softmax(compute_utility),
    update=update_values,
    signals={"predictionError": "outcome", "memoryWeight": Signal("choice", compute_memory_weight)},
    inputs=("set_size",),
    description="reinforcement learning with working memory [@collins2012; @collins2014]",
    equations="""\
memoryWeight = memory_reliance * min(1, capacity / set size)
policy(X) = softmax(beta * X + stickiness * [the action was the last choice])
P = (1 - noise) * (memoryWeight * policy(W) + (1 - memoryWeight) * policy(Q)) + noise / n
W += decay * (1 / n - W), for every stimulus and each of n actions
after a reward: W(choice) = 1; Q(choice) += alpha * (1 - Q(choice))
otherwise: W(choice) *= 1 - memory_loss_ratio
otherwise: Q(choice) += loss_ratio * alpha * (loss_outcome - Q(choice))""",
)
