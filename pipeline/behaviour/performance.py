"""Each participant's accuracy and rate of reward, in the first and the second half of learning."""

import numpy as np
import pandas as pd

from putamen.models.arrays import Ints
from putamen.models.choices import Choices, tabulate_options
from putamen.models.evaluation.counterfactuals import CounterfactualOutcomes
from putamen.models.evaluation.predictive import find_best_options
from putamen.pipeline.behaviour.columns import find_label
from putamen.pipeline.config.learning import LearnersSection


def _find_correct_options(answered: pd.DataFrame, settings: LearnersSection) -> dict[str, str]:
    """Return the correct option by state: from ``settings``, or the one choice of interest."""
    if settings.correct:
        states = answered["state"].unique()
        labels = {label for option_set in answered["options"].unique() for label in option_set}
        return {
            str(find_label(state, states)): str(find_label(option, labels))
            for state, option in settings.correct.items()
        }
    of_interest = answered[answered["of_interest"]]
    if len(of_interest) < len(answered) and of_interest["choice"].nunique() == 1:
        return dict.fromkeys(of_interest["state"].unique(), of_interest["choice"].iloc[0])
    return {}


def find_correct_positions(
    trials: pd.DataFrame, counterfactuals: CounterfactualOutcomes, settings: LearnersSection
) -> tuple[Ints, str]:
    """Return each answered decision's correct position (-1: not scored), and its definition.

    A run's last decision is never scored. If a run ends on a success, that one is correct by
    construction, while the ones before it are as likely to be correct early as late.
    """
    answered = trials.iloc[counterfactuals.choices.decisions.rows]
    targets = _find_correct_options(answered, settings)
    if targets and not counterfactuals.choices.has_second_stage:
        expected = answered["state"].map(targets).to_numpy(object)
        is_expected = tabulate_options(answered["options"]) == expected[:, None]
        positions = np.where(is_expected.any(axis=1), is_expected.argmax(axis=1), -1)
        pairs = (f"{option} in {state}" if state else option for state, option in targets.items())
        meaning = ", ".join(pairs)
    else:
        positions = find_best_options(counterfactuals)
        meaning = "the option that paid best on nearby trials"
    is_before_last = answered.duplicated(["participant_id", "run"], keep="last").to_numpy()
    return np.where(is_before_last, positions, -1), meaning


def compute_half_means(trials: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """Return each participant's mean in halves 1 and 2 of the blocks, without a middle value."""
    participants = trials["participant_id"]
    present = values.dropna()
    grouped = present.groupby([participants, trials["reset"].groupby(participants).cumsum()])
    half = np.sign(2 * grouped.cumcount() + 1 - grouped.transform("size"))
    means = present.groupby([participants, half]).mean().unstack()
    return means.reindex(columns=[-1, 1]).set_axis([1, 2], axis=1).astype(float)


def compute_value_change(trials: pd.DataFrame) -> pd.Series:
    means = compute_half_means(trials, trials["value"].where(trials["of_interest"]))
    return means[2] - means[1]


def _compute_reward_intervals(trials: pd.DataFrame) -> pd.Series:
    """Return the seconds between successive outcomes above the midpoint, within each run."""
    outcome = trials["outcome"]
    runs = [trials["participant_id"], trials["run"]]
    rewarded = trials["outcome_onset"][outcome > (outcome.min() + outcome.max()) / 2].dropna()
    return rewarded.groupby(runs).diff()


def summarize_performance(trials: pd.DataFrame, choices: Choices, correct: Ints) -> pd.DataFrame:
    """Return a row for each participant.

    ``accuracy_change`` leaves out the change that a fixed preference would show merely because
    the correct option stands more often in the favoured position in one half.
    """
    decisions = choices.decisions
    participant_indices = choices.participant_indices
    is_scored = correct >= 0

    def average_by_half(values: np.ndarray) -> pd.DataFrame:
        return compute_half_means(
            trials, pd.Series(values, decisions.rows, dtype=float)[is_scored].sort_index()
        )

    choice_counts = np.zeros((len(choices.participants), decisions.options.shape[1]))
    np.add.at(choice_counts, (participant_indices[is_scored], decisions.chosen[is_scored]), 1)
    preference = (
        choice_counts[participant_indices, correct]
        / np.maximum(choice_counts.sum(axis=1), 1)[participant_indices]
    )
    accuracy = average_by_half(decisions.chosen == correct)
    preference_accuracy = average_by_half(preference)
    # Without choices, an outcome is something to predict, and not a reward that was earned.
    times = compute_half_means(
        trials, _compute_reward_intervals(trials if choices.has_options else trials[:0])
    )
    columns = {
        "accuracy_first": accuracy[1],
        "accuracy_second": accuracy[2],
        "accuracy_change": (accuracy - preference_accuracy).diff(axis=1)[2],
        "accuracy_chance": average_by_half(1 / decisions.option_counts)[2],
        "time_to_reward_first": times[1],
        "time_to_reward_second": times[2],
        "time_to_reward_change": times[2] - times[1],
        "value_change": compute_value_change(trials),
    }
    return pd.DataFrame(columns).reindex(choices.participants)
