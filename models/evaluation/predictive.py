"""Posterior predictive checks: participants' behaviour beside that of agents fitted to them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from putamen.models.arrays import Floats, Ints, Mask
from putamen.models.base import Gaussian, Wiener
from putamen.models.choices import Choices
from putamen.models.evaluation.counterfactuals import CounterfactualOutcomes
from putamen.models.evaluation.transitions import get_common_states
from putamen.models.instance import ModelInstance

_MIN_BIN_COUNT = 4
_MAX_BIN_COUNT = 20
_DECISIONS_PER_BIN = 4
_QUANTILES = (0.1, 0.5, 0.9)


def find_best_options(counterfactuals: CounterfactualOutcomes) -> Ints:
    """Return the position of the option that paid best on nearby decisions; -1 for a tie.

    An option that never brings an outcome is worth its fixed value, or the middle outcome.
    """
    choices = counterfactuals.choices
    decisions = choices.decisions
    expected = counterfactuals.compute_expected_outcomes()
    fixed = decisions.inputs[..., choices.input_names.index("fixed_value")]
    defaults = np.nan_to_num(fixed, nan=float(np.mean(choices.outcome_bounds)))
    expected = np.where(np.isnan(expected), defaults, expected)
    expected = np.where(decisions.is_offered, expected, -np.inf)
    is_best = expected == expected.max(axis=1, keepdims=True)
    is_unique = (is_best.sum(axis=1) == 1) & (decisions.option_counts > 1)
    return np.where(is_unique, is_best.argmax(axis=1), -1)


def _list_stay_indicators(choices: Choices, midpoint: float) -> Iterator[tuple[str, np.ndarray]]:
    """Yield whether a first-stage choice was repeated, split by what the previous one brought."""
    decisions = choices.decisions
    first = np.flatnonzero(decisions.stages == 1)
    last = np.append(first[1:], len(decisions.stages)) - 1
    taken = decisions.get_chosen(decisions.option_codes)[first]
    is_same_context = (np.diff(decisions.blocks[first]) == 0) & (
        np.diff(decisions.states[first]) == 0
    )
    stays = (np.diff(taken) == 0)[is_same_context]
    outcomes = decisions.outcomes[last[:-1]][is_same_context]
    transitions = {"": np.ones(len(stays), bool)}
    if choices.has_second_stage:
        common_states = decisions.get_chosen(get_common_states(choices))
        is_common = (common_states[first] == decisions.states[last])[:-1][is_same_context]
        transitions = {", common transition": is_common, ", rare transition": ~is_common}
    for level, has_level in (("high", outcomes > midpoint), ("low", outcomes <= midpoint)):
        for suffix, has_transition in transitions.items():
            yield f"stay after a {level} outcome{suffix}", stays[has_level & has_transition]


def summarize_behaviour(choices: Choices, instance: ModelInstance) -> dict[str, float]:
    """Return statistics of the whole cohort that suit the choice rule of ``instance``."""
    decisions = choices.decisions
    rule = instance.definition.choice_rule
    statistics = {}
    if choices.has_options:
        statistics["first option chosen"] = np.mean(decisions.chosen[decisions.stages == 1] == 0)
        indicators = _list_stay_indicators(choices, float(np.mean(choices.outcome_bounds)))
        statistics |= {name: stays.mean() for name, stays in indicators if stays.size}
    if isinstance(rule, Wiener | Gaussian):
        name = "response time" if isinstance(rule, Wiener) else "response"
        values = decisions.response_times if isinstance(rule, Wiener) else decisions.responses
        for quantile, value in zip(_QUANTILES, np.nanquantile(values, _QUANTILES), strict=True):
            statistics[f"{name}, {quantile:.0%} quantile"] = value
    if isinstance(rule, Gaussian):
        errors = pd.Series(decisions.responses - decisions.outcomes).abs()
        statistics["median distance of response from outcome"] = errors.median()
    return statistics


@dataclass(frozen=True)
class Predictions:
    """What simulated cohorts did.

    Attributes
    ----------
    accuracy : ndarray of shape (draws, decisions)
        1 for a correct choice, 0 for another, and NaN where none is correct.
    statistics : DataFrame
        Observed statistics, with the mean and 95% interval of the simulated ones.
    """

    accuracy: np.ndarray
    statistics: pd.DataFrame


def _score_choices(chosen: Ints, correct: Ints) -> np.ndarray:
    return np.where(correct >= 0, chosen == correct, np.nan).astype(np.float32)


def simulate_predictions(
    instance: ModelInstance,
    draws: Floats,
    counterfactuals: CounterfactualOutcomes,
    correct: Ints,
    rng: np.random.Generator,
) -> Predictions:
    """Simulate a cohort for each of ``draws``, whose agents learn from their own choices.

    ``correct`` is each decision's correct position, or -1.
    """
    participants = np.arange(instance.participant_count)
    accuracy = []
    summaries = []
    for points in draws:
        choices, templates = counterfactuals.simulate_selected(instance, participants, points, rng)
        accuracy.append(_score_choices(choices.decisions.chosen, correct[templates]))
        summaries.append(summarize_behaviour(choices, instance))
    observed = pd.Series(summarize_behaviour(instance.choices, instance), dtype=float)
    simulated = pd.DataFrame(summaries).reindex(columns=observed.index).T
    statistics = pd.DataFrame({"observed": observed, **_summarize_draws(simulated)})
    return Predictions(np.array(accuracy), statistics.rename_axis("statistic").reset_index())


def _summarize_draws(draws: pd.DataFrame) -> dict[str, pd.Series]:
    return {
        "predicted": draws.mean(axis=1),
        "predicted_lower": draws.quantile(0.025, axis=1),
        "predicted_upper": draws.quantile(0.975, axis=1),
    }


def compute_learning_curves(
    choices: Choices, correct: Ints, predicted_accuracy: np.ndarray, groups: Mapping[str, Mask]
) -> pd.DataFrame:
    """Return mean accuracy by group, in bins of the time from one reset to the next.

    ``correct`` is -1 for decisions that are not scored. The predicted band holds 95% of the
    simulated cohorts' means.
    """
    scored = np.flatnonzero(correct >= 0)
    by_block = pd.Series(scored).groupby(choices.decisions.blocks[scored])
    indices = by_block.cumcount().to_numpy()
    bin_count = np.clip(
        by_block.size().median() // _DECISIONS_PER_BIN, _MIN_BIN_COUNT, _MAX_BIN_COUNT
    )
    bins = ((indices + 0.5) / by_block.transform("size").to_numpy() * bin_count).astype(int)
    observed = _score_choices(choices.decisions.chosen, correct)
    accuracy = pd.DataFrame(np.vstack([observed, predicted_accuracy])[:, scored].T)
    by_cell = accuracy.assign(decision=indices + 1).groupby(
        [choices.participant_indices[scored], bins + 1]
    )
    means = by_cell.mean().rename_axis(["participant", "bin"])
    tables = []
    for name, is_member in groups.items():
        by_bin = means[is_member[means.index.get_level_values("participant")]].groupby("bin")
        curves = by_bin.mean()
        columns = {
            "decision": curves["decision"],
            "n_people": by_bin.size(),
            "observed": curves[0],
            "observed_se": by_bin[0].sem(),
            **_summarize_draws(curves.drop(columns=[0, "decision"])),
        }
        tables.append(pd.concat({name: pd.DataFrame(columns)}, names=["group"]).reset_index())
    return pd.concat(tables, ignore_index=True)
