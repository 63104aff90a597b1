"""Random Go: three exploration rules that force a closed gate open."""

from typing import NamedTuple

import numpy as np

from putamen.models.compilation import compile_cached
from putamen.simulate.arrays import Floats, Ints, Mask
from putamen.simulate.circuits.pbwm.settings import Settings

_ERROR_RATE, _STREAK, _LONGEST_STREAK = range(3)


class ExplorationState(NamedTuple):
    """The running statistics that the exploration rules use.

    Attributes
    ----------
    performance : ndarray, shape (3,)
        The recent error rate, and the current and the longest streak of correct responses.
    go_dopamine : ndarray, shape (n_gates,)
        Running mean of dopamine on the trials on which each gate opened.
    idle_trials : ndarray of int, shape (n_gates,)
        Number of trials since each gate last opened.
    forced : ndarray of bool, shape (n_gates,)
        The gates that were forced open on this trial.
    """

    performance: Floats
    go_dopamine: Floats
    idle_trials: Ints
    forced: Mask


def create_exploration_state(n_gates: int) -> ExplorationState:
    """Create the initial state, with an error rate of 0.5."""
    performance = np.array([0.5, 0.0, 0.0])
    return ExplorationState(
        performance, np.zeros(n_gates), np.zeros(n_gates, np.int64), np.zeros(n_gates, np.bool_)
    )


@compile_cached()
def compute_go_probability(go_dopamine: Floats, idle_trials: Ints, gate: int) -> float:
    """Return the 2006 rule's probability of random Go.

    It is high if ``gate`` is idle with negative mean dopamine, or has less than the other gates.
    """
    gate_mean = go_dopamine[gate]
    other_gates_mean = (go_dopamine.sum() - gate_mean) / max(len(go_dopamine) - 1, 1)
    if gate_mean < 0 and idle_trials[gate] >= 10:
        return 0.1
    if gate_mean < 0.1 and gate_mean < other_gates_mean - 0.05:
        return 0.1
    return 0.0001


@compile_cached()
def force_gates(
    state: ExplorationState, opened: Mask, settings: Settings, rng: np.random.Generator
) -> None:
    """Open gates at random before the response, by the ``error_go`` and ``dopamine_go`` rules."""
    performance, go_dopamine, idle_trials, forced = state
    for gate in range(len(opened)):
        probability = settings.error_go * performance[_ERROR_RATE]
        if settings.dopamine_go:
            probability += compute_go_probability(go_dopamine, idle_trials, gate)
        forced[gate] = not opened[gate] and rng.random() < probability
        opened[gate] |= forced[gate]


@compile_cached()
def force_update(
    state: ExplorationState, opened: Mask, settings: Settings, rng: np.random.Generator
) -> None:
    """Open the maintenance gates after an error, once there has been a streak of five successes.

    This is the ``streak_go`` rule. It must directly follow the feedback, because a trial later it
    could overwrite the correct rule.
    """
    if settings.streak_go < 0 or state.performance[_LONGEST_STREAK] < 5:
        return
    if not opened.any() or rng.random() < settings.streak_go:
        opened[: settings.stripes] = True


@compile_cached()
def record_outcome(state: ExplorationState, opened: Mask, reward: float, dopamine: float) -> None:
    """Update the running statistics in ``state``. ``reward`` is NaN without feedback."""
    performance, go_dopamine, idle_trials, _ = state
    for gate in range(len(opened)):
        idle_trials[gate] = 0 if opened[gate] else idle_trials[gate] + 1
        if opened[gate]:
            go_dopamine[gate] += 0.1 * (dopamine - go_dopamine[gate])
    if not np.isnan(reward):
        is_error = reward < 0.5
        performance[_ERROR_RATE] += 0.05 * (is_error - performance[_ERROR_RATE])
        performance[_STREAK] = 0 if is_error else performance[_STREAK] + 1
        performance[_LONGEST_STREAK] = max(performance[_LONGEST_STREAK], performance[_STREAK])
