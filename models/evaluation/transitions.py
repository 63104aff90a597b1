"""The transitions of a two-stage task, estimated from the recorded ones."""

import numpy as np

from putamen.models.arrays import Floats, Ints
from putamen.models.choices import Choices

_COHORT_WEIGHT = 20
"""The cohort's rate of common transitions counts as this many of a block's own."""


def get_common_states(choices: Choices) -> Ints:
    """Return the usual successor of each first-stage option, as (decisions, positions)."""
    return choices.decisions.inputs[..., choices.input_names.index("common_state")].astype(np.int64)


def _find_nearest_decisions(choices: Choices, second: Ints) -> Ints:
    """Return, for each second stage and state, the block's nearest one in that state, or -1."""
    decisions = choices.decisions
    nearest = np.full((len(second), decisions.states.max() + 1), -1)
    for state in np.unique(decisions.states[second]):
        visits = second[decisions.states[second] == state]
        following = np.searchsorted(visits, second)
        candidates = visits[np.clip([following - 1, following], 0, len(visits) - 1)]
        is_in_block = decisions.blocks[candidates] == decisions.blocks[second]
        distances = np.where(is_in_block, np.abs(candidates - second), np.inf)
        best = np.choose(distances.argmin(axis=0), candidates)
        nearest[:, state] = np.where(is_in_block.any(axis=0), best, -1)
    return nearest


def _estimate_probabilities(choices: Choices, second: Ints, is_reachable: np.ndarray) -> Floats:
    """Return unnormalised probabilities of shape (second stages, first-stage positions, states)."""
    decisions = choices.decisions
    first = second - 1
    state_count = is_reachable.shape[1]
    common_states = get_common_states(choices)[first]
    reached = decisions.states[second]
    common_rate = np.mean(common_states[np.arange(len(first)), decisions.chosen[first]] == reached)
    rare_rates = (1 - common_rate) / np.maximum(is_reachable.sum(axis=1) - 1, 1)
    is_common = np.arange(state_count) == common_states[..., None]
    pooled = np.where(is_common, common_rate, rare_rates[:, None, None])

    contexts = decisions.blocks[first] * state_count + decisions.states[first]
    keys = contexts[:, None] * (decisions.options.max() + 1) + decisions.options[first]
    keys = np.unique(keys, return_inverse=True)[1]
    counts = np.zeros((keys.max() + 1, state_count))
    np.add.at(counts, (keys[np.arange(len(first)), decisions.chosen[first]], reached), 1)
    return (counts[keys] + _COHORT_WEIGHT * pooled + 1e-9) * is_reachable[:, None]


class Transitions:
    """Draws of the second stage that would have followed each first-stage option."""

    def __init__(self, choices: Choices) -> None:
        self._choices = choices
        second = np.flatnonzero(choices.decisions.stages == 2)
        self._nearest = _find_nearest_decisions(choices, second)
        cumulative = _estimate_probabilities(choices, second, self._nearest >= 0).cumsum(axis=2)
        self._cumulative = cumulative / cumulative[..., -1:]
        self._second = second

    def draw_successors(self, decision_indices: Ints, rng: np.random.Generator) -> Ints:
        """Return ``successors`` for these decisions; a recorded choice keeps its own."""
        decisions = self._choices.decisions
        successors = np.zeros((len(decision_indices), decisions.options.shape[1]), np.int64)
        targets = np.flatnonzero(decisions.stages[decision_indices] == 2)
        recorded = decision_indices[targets]
        rows = np.searchsorted(self._second, recorded)
        cumulative = self._cumulative[rows]
        states = (cumulative <= rng.random((*cumulative.shape[:2], 1))).sum(axis=2)
        shifts = self._nearest[rows[:, None], states] - recorded[:, None]
        shifts[np.arange(len(rows)), decisions.chosen[recorded - 1]] = 0
        successors[targets - 1] = targets[:, None] + shifts
        return successors
