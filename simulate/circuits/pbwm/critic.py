"""The dopamine critics: Rescorla-Wagner, and primary value learned value (PVLV)."""

from typing import NamedTuple

import numpy as np

from putamen.models.compilation import compile_cached
from putamen.simulate.arrays import Floats

NEUTRAL_VALUE = 0.5
"""PVLV's primary value when there is neither reward (1) nor punishment (0)."""

_PV_RATE = 0.01
_LV_FAST_RATE = 0.05
_LV_SLOW_RATE = 0.001


class Critic(NamedTuple):
    """The inputs and weights of a critic.

    Attributes
    ----------
    inputs : ndarray, shape (n_units + n_timers,)
        Current input activity.
    previous_inputs : ndarray, shape (n_units,)
        Input activity on the previous trial.
    primary_weights : ndarray, shape (n_units + n_timers,)
        Weights of Rescorla-Wagner, or of PVLV's PVi.
    fast_weights, slow_weights : ndarray, shape (n_units,)
        Weights of PVLV's LVe and LVi.
    """

    inputs: Floats
    previous_inputs: Floats
    primary_weights: Floats
    fast_weights: Floats
    slow_weights: Floats


def create_critic(n_units: int, n_timers: int = 0) -> Critic:
    """Create an untrained critic. Timer units come last and project only to the primary value."""
    inputs, primary_weights = np.zeros((2, n_units + n_timers))
    previous_inputs, fast_weights, slow_weights = np.zeros((3, n_units))
    return Critic(inputs, previous_inputs, primary_weights, fast_weights, slow_weights)


@compile_cached(fastmath=True)
def _compute_net_input(weights: Floats, inputs: Floats) -> float:
    total = 0.0
    for unit in range(len(weights)):
        total += weights[unit] * inputs[unit]
    return total


@compile_cached(fastmath=True)
def _update_active_weights(weights: Floats, inputs: Floats, change: float) -> None:
    for unit in range(len(weights)):
        if inputs[unit] > 0:
            weights[unit] += change


@compile_cached()
def update_rescorla_wagner(critic: Critic, reward: float, rate: float) -> tuple[float, float]:
    """Learn from ``reward``, which is NaN without feedback; return the value and its error."""
    raw_value = _compute_net_input(critic.primary_weights, critic.inputs) / critic.inputs.sum()
    value = min(max(raw_value, 0.02), 0.95)
    if np.isnan(reward):
        return value, 0.0
    error = reward - value
    if (raw_value - value) * error <= 0:  # Skip updates that would increase saturation.
        _update_active_weights(critic.primary_weights, critic.inputs, rate * error)
    return value, error


@compile_cached()
def _predict_value(weights: Floats, inputs: Floats) -> float:
    return min(max(NEUTRAL_VALUE + _compute_net_input(weights, inputs), 0.0), 1.0)


@compile_cached()
def update_pvlv(critic: Critic, reward: float) -> tuple[float, float]:
    """Learn from ``reward``, which is NaN without feedback; return PVi and the dopamine PVe - PVi.

    The learned values are trained only when a reward or punishment is received or expected.
    """
    inputs = critic.inputs
    received = NEUTRAL_VALUE if np.isnan(reward) else reward
    expected = _predict_value(critic.primary_weights, inputs)
    _update_active_weights(critic.primary_weights, inputs, _PV_RATE * (received - expected))
    if 0.2 <= received <= 0.8 and 0.2 <= expected <= 0.8:
        return expected, 0.0
    fast_error = received - _predict_value(critic.fast_weights, inputs)
    _update_active_weights(critic.fast_weights, inputs, _LV_FAST_RATE * fast_error)
    slow_error = received - _predict_value(critic.slow_weights, inputs)
    _update_active_weights(critic.slow_weights, inputs, _LV_SLOW_RATE * slow_error)
    return expected, received - expected


@compile_cached()
def step_learned_value(critic: Critic) -> float:
    """Return the dopamine LVe - LVi for the input onsets, and store the inputs as previous."""
    onsets = critic.previous_inputs  # Reused as a buffer until the final loop.
    for unit in range(len(onsets)):
        onsets[unit] = critic.inputs[unit] * (1.0 - onsets[unit])
    fast_value = _predict_value(critic.fast_weights, onsets)
    slow_value = _predict_value(critic.slow_weights, onsets)
    for unit in range(len(onsets)):
        critic.previous_inputs[unit] = critic.inputs[unit]
    return fast_value - max(slow_value, 0.1)


def simulate_conditioning(rewards: Floats, delay: int) -> Floats:
    """Simulate Pavlovian delay conditioning with the PVLV critic.

    Parameters
    ----------
    rewards : ndarray, shape (n_trials,)
        The reward on each trial. NaN is an omission.
    delay : int
        Time steps from cue onset to reward. The cue stays on throughout.

    Returns
    -------
    ndarray, shape (n_trials, 2)
        Dopamine at cue onset and at the time of reward.
    """
    critic = create_critic(1, n_timers=delay + 1)
    dopamine = np.zeros((len(rewards), delay + 1))
    for trial, reward in enumerate(rewards):
        for step in range(delay + 1):
            critic.inputs[[0, 1 + step]] = 1.0
            _, primary_dopamine = update_pvlv(critic, reward if step == delay else np.nan)
            dopamine[trial, step] = primary_dopamine + step_learned_value(critic)
            critic.inputs[:] = 0.0
        step_learned_value(critic)  # An inter-trial step without input makes the next cue an onset.
    return dopamine[:, [0, delay]]
