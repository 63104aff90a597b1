"""Classification of learners: those whose learning model wins by more than a guesser's would."""

import math
from dataclasses import dataclass

import numpy as np

from putamen.models.arrays import Floats, Ints, Mask
from putamen.models.choices import Choices
from putamen.models.evaluation.counterfactuals import CounterfactualOutcomes
from putamen.models.fitting.likelihood import Fit, fit_maximum_likelihood
from putamen.models.instance import ModelInstance

# Simulated learners only describe the rule, so they need less precision than its threshold.
_LEARNER_FRACTION = 0.2
_DECISIONS_PER_BATCH = 500_000


@dataclass(frozen=True)
class LearnerRule:
    """An AIC difference is that of the model without learning minus that of the one with it."""

    aic_differences: Floats
    threshold: float
    guesser_aic_differences: Floats  # of agents simulated without learning
    learner_aic_differences: Floats  # of agents simulated from the learners' fits

    @property
    def is_learner(self) -> Mask:
        return self.aic_differences > self.threshold

    def compute_learner_fraction(self, aic_differences: Floats) -> float | None:
        return float(np.mean(aic_differences > self.threshold)) if aic_differences.size else None


def _find_varying_participants(choices: Choices) -> Ints:
    """Return participants whose choices vary; constant ones would bias the null distribution."""
    if not choices.has_options:
        return np.flatnonzero(choices.observation_counts)
    chosen = choices.decisions.chosen
    first_choices = chosen[choices.offsets[choices.participant_indices]]
    return np.flatnonzero(choices.sum_by_participant(chosen != first_choices))


def classify_learners(
    learning: Fit,
    against: Fit,
    counterfactuals: CounterfactualOutcomes,
    rng: np.random.Generator,
    *,
    calibrated: bool = True,
    error_rate: float = 0.05,
    simulation_count: int = 1000,
    measure_sensitivity: bool = True,
) -> LearnerRule:
    """Compare ``learning`` with ``against`` for each participant and for simulated agents.

    Without ``calibrated`` the threshold is 0; its error rate is measured either way. Without
    ``measure_sensitivity`` no learners are simulated.
    """

    def simulate_batch(source: Fit, participants: Ints) -> Floats:
        points = source.points[participants]
        choices = counterfactuals.simulate(source.instance, participants, points, rng)
        with_learning, without_learning = (
            fit_maximum_likelihood(ModelInstance(choices, fit.instance.model))
            for fit in (learning, against)
        )
        return without_learning.aic - with_learning.aic

    def simulate_aic_differences(source: Fit, candidates: Ints, count: int) -> Floats:
        if not candidates.size:
            return np.empty(0)
        participants = np.resize(rng.permutation(candidates), count)
        decision_count = source.instance.choices.decision_counts[participants].sum()
        batch_count = min(math.ceil(decision_count / _DECISIONS_PER_BATCH), count)
        batches = np.array_split(participants, batch_count)
        return np.concatenate([simulate_batch(source, batch) for batch in batches])

    varying = _find_varying_participants(against.instance.choices)
    guesser_differences = simulate_aic_differences(against, varying, simulation_count)
    threshold = 0.0
    if calibrated and guesser_differences.size:
        rank = min(math.ceil((1 - error_rate) * (simulation_count + 1)), simulation_count)
        threshold = max(0.0, float(np.sort(guesser_differences)[rank - 1]))
    aic_differences = against.aic - learning.aic
    learner_indices = np.flatnonzero((aic_differences > threshold) & measure_sensitivity)
    learner_differences = simulate_aic_differences(
        learning, learner_indices, round(simulation_count * _LEARNER_FRACTION)
    )
    return LearnerRule(aic_differences, threshold, guesser_differences, learner_differences)
