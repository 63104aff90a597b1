"""What the options that were not chosen would have paid, estimated from nearby decisions."""

import numpy as np
import pandas as pd

from putamen.models.arrays import Floats, Ints
from putamen.models.choices import Choices
from putamen.models.evaluation.transitions import Transitions
from putamen.models.instance import ModelInstance

_NEIGHBOR_COUNT = 8


def _find_neighbors(keys: Ints, chosen_keys: Ints) -> Ints:
    """Return, for each option, the nearest other decisions in which its key was chosen; -1 pads."""
    count = len(chosen_keys)
    order = np.argsort(chosen_keys, kind="stable")
    sort_keys = chosen_keys[order] * count + order
    first = np.searchsorted(sort_keys, keys * count)
    stop = np.searchsorted(sort_keys, (keys + 1) * count)
    current = np.searchsorted(sort_keys, keys * count + np.arange(count)[:, None])
    is_chosen = keys == chosen_keys[:, None]
    start = np.minimum(current - _NEIGHBOR_COUNT // 2, stop - is_chosen - _NEIGHBOR_COUNT)
    indices = np.maximum(start, first)[..., None] + np.arange(_NEIGHBOR_COUNT)
    indices += is_chosen[..., None] & (indices >= current[..., None])
    return np.where(indices < stop[..., None], order[np.minimum(indices, count - 1)], -1)


def _combine_codes(by_decision: Ints, by_position: Ints) -> Ints:
    combined = by_decision[:, None] * (by_position.max() + 1) + by_position
    return pd.factorize(combined.ravel())[0].reshape(combined.shape)


class CounterfactualOutcomes:
    """The task as an agent would meet it: an outcome for every option, and any transitions.

    Outcomes come from the participant's nearest choices of the same state and option, or from the
    cohort's if the participant never chose it. A known schedule overrides both.
    """

    def __init__(self, choices: Choices) -> None:
        self.choices = choices
        decisions = choices.decisions
        cohort_keys = _combine_codes(decisions.state_codes, decisions.option_codes)
        own_keys = _combine_codes(decisions.blocks, cohort_keys)
        label_keys = _combine_codes(decisions.stages, decisions.option_codes)
        stage_keys = np.broadcast_to(decisions.stages[:, None], own_keys.shape)
        self._neighbor_indices = _find_neighbors(own_keys, decisions.get_chosen(own_keys))
        for keys in (cohort_keys, label_keys, stage_keys):
            is_missing = (self._neighbor_indices[..., 0] < 0) & decisions.is_offered
            if is_missing.any():
                neighbors = _find_neighbors(keys, decisions.get_chosen(keys))
                self._neighbor_indices[is_missing] = neighbors[is_missing]
        self._transitions = Transitions(choices) if choices.has_second_stage else None

    def compute_expected_outcomes(self) -> Floats:
        """Return each option's mean outcome, without the decision's own; (decisions, positions)."""
        decisions = self.choices.decisions
        neighbors = self._neighbor_indices
        outcomes = np.where(neighbors < 0, np.nan, decisions.outcomes[neighbors])
        means = pd.DataFrame(outcomes.reshape(-1, _NEIGHBOR_COUNT)).mean(axis=1).to_numpy()
        return np.where(decisions.is_offered, means.reshape(decisions.options.shape), np.nan)

    def draw_outcomes(self, participant_indices: Ints, rng: np.random.Generator) -> Floats:
        """Return outcomes for these participants' decisions; a recorded choice keeps its own."""
        decisions = self.choices.decisions
        indices = self.choices.get_decision_indices(participant_indices)
        counts = (self._neighbor_indices >= 0).sum(axis=-1)[indices]
        draws = (rng.random(counts.shape) * counts).astype(np.int64)
        neighbors = self._neighbor_indices[indices[:, None], np.arange(counts.shape[1]), draws]
        known = decisions.schedule[indices]
        outcomes = np.where(np.isnan(known), decisions.outcomes[neighbors], known)
        outcomes[np.arange(len(indices)), decisions.chosen[indices]] = decisions.outcomes[indices]
        return outcomes

    def simulate_selected(
        self,
        agents: ModelInstance,
        participant_indices: Ints,
        points: Floats,
        rng: np.random.Generator,
    ) -> tuple[Choices, Ints]:
        """Return :meth:`ModelInstance.simulate` for ``agents``, a selection of the participants."""
        outcomes = self.draw_outcomes(participant_indices, rng)
        successors = None
        if self._transitions:
            indices = self.choices.get_decision_indices(participant_indices)
            successors = self._transitions.draw_successors(indices, rng)
        return agents.simulate(points, outcomes, rng, successors)

    def simulate(
        self,
        instance: ModelInstance,
        participant_indices: Ints,
        points: Floats,
        rng: np.random.Generator,
    ) -> Choices:
        """Return the choices of an agent for each of ``points``, on that participant's trials."""
        agents = instance.select(participant_indices)
        return self.simulate_selected(agents, participant_indices, points, rng)[0]
