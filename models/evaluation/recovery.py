"""Recovery of parameters and models from agents who face the real decisions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from putamen.models.arrays import Floats
from putamen.models.base import Softmax
from putamen.models.evaluation.comparison import find_lowest
from putamen.models.evaluation.counterfactuals import CounterfactualOutcomes
from putamen.models.fitting.empirical_bayes import Population, fit_empirical_bayes
from putamen.models.fitting.likelihood import Fit, fit_maximum_likelihood
from putamen.models.fitting.search import estimate_evaluation_count
from putamen.models.instance import ModelInstance

if TYPE_CHECKING:
    from putamen.models.family.catalogue import Model

MIN_AGENT_COUNT = 20
MAX_AGENT_COUNT = 100
_DECISION_BUDGET = 3e8
"""Decisions evaluated under the simplest model: a few seconds."""


@dataclass(frozen=True)
class RecoveryFits:
    """Agents drawn from one model's fitted population, and every model's fit to them."""

    true_points: Floats
    own_fit: Fit
    fits: list[Fit]


def _estimate_relative_cost(instance: ModelInstance) -> float:
    """Return the cost of evaluating one decision, relative to the delta rule on two options."""
    definition = instance.definition
    is_simple = len(definition.parameters) <= 4 and instance.choices.decisions.options.shape[1] == 2
    rule_cost = 1 if isinstance(definition.choice_rule, Softmax) else 4
    return rule_cost * (1 if is_simple else 2)


def choose_agent_count(instances: Sequence[ModelInstance]) -> int:
    """Return how many agents of each model can be fitted by all models within the budget."""
    cost = sum(estimate_evaluation_count(x) * _estimate_relative_cost(x) for x in instances)
    decision_count = len(instances) * cost * instances[0].choices.decision_counts.mean()
    return int(np.clip(_DECISION_BUDGET / max(decision_count, 1), MIN_AGENT_COUNT, MAX_AGENT_COUNT))


def simulate_and_refit(
    population: Population,
    models: Sequence[Model],
    counterfactuals: CounterfactualOutcomes,
    agent_count: int,
    rng: np.random.Generator,
) -> RecoveryFits:
    """Draw agents from ``population``, and fit their own model and each of ``models`` to them."""
    instance = population.instance
    points = population.draw_participants(agent_count, rng)
    with_data = np.flatnonzero(instance.choices.observation_counts)
    participants = np.resize(rng.permutation(with_data), agent_count)
    choices = counterfactuals.simulate(instance, participants, points, rng)
    by_label = {model.label: model for model in (*models, instance.model)}
    fits = {
        label: fit_maximum_likelihood(ModelInstance(choices, model))
        for label, model in by_label.items()
    }
    return RecoveryFits(points, fits[instance.model.label], [fits[model.label] for model in models])


def tabulate_confusion(recovery: RecoveryFits) -> pd.DataFrame:
    """Return the fraction of the agents for whom each model wins."""
    table = pd.DataFrame({"fitted": [fit.label for fit in recovery.fits]})
    table.insert(0, "simulated", recovery.own_fit.label)
    for criterion in ("aic", "bic"):
        best = find_lowest(np.column_stack([getattr(fit, criterion) for fit in recovery.fits]))
        table[f"share_{criterion}"] = np.bincount(best, minlength=len(table)) / len(best)
    return table.assign(n_agents=len(recovery.true_points))


def _correlate_by_group(first: pd.Series, second: pd.Series, groups: np.ndarray) -> pd.Series:
    """Return Pearson's r within each group; NaN where either series is constant."""
    pairs = pd.DataFrame({"x": first.to_numpy(), "y": second.to_numpy()})
    x, y = (pairs - pairs.groupby(groups).transform("mean")).to_numpy().T
    sums = pd.DataFrame({"xy": x * y, "xx": x * x, "yy": y * y}).groupby(groups).sum()
    return sums["xy"] / np.sqrt(sums["xx"] * sums["yy"]).where(lambda norm: norm > 0)


def score_parameters(names: Sequence[str], true: Floats, estimated: Floats) -> pd.DataFrame:
    """Return each parameter's correlations, bias and error, from (agents, parameters) arrays."""
    truth = pd.DataFrame(true, columns=names)
    estimates = pd.DataFrame(estimated, columns=names)
    errors = estimates - truth
    with np.errstate(invalid="ignore", divide="ignore"):
        scores = {
            "correlation": truth.corrwith(estimates),
            "rank_correlation": truth.rank().corrwith(estimates.rank()),
            "bias": errors.mean(),
            "rmse": np.sqrt((errors**2).mean()),
        }
    return pd.DataFrame(scores).rename_axis("quantity").reset_index()


def _score_signals(
    instance: ModelInstance, true: Floats, estimated: Floats, names: Sequence[str]
) -> Iterator[dict[str, object]]:
    truth = instance.compute_signals(true)
    estimates = instance.compute_signals(estimated)
    participants = instance.choices.participant_indices[instance.choices.decisions.stages == 1]
    for name in names:
        correlations = _correlate_by_group(truth[name], estimates[name], participants)
        yield {"quantity": name, "correlation": correlations.fillna(0).median()}


def tabulate_recovery(
    recovery: RecoveryFits, signal_names: Sequence[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a summary by parameter and by signal (for the median agent), and the estimates."""
    instance = recovery.own_fit.instance
    true = recovery.true_points
    estimates = {"ml": recovery.own_fit.points, "map": fit_empirical_bayes(recovery.own_fit).points}
    summaries = {
        (instance.model.label, estimator): pd.DataFrame(
            score_parameters(instance.free_names, true, points).to_dict("records")
            + list(_score_signals(instance, true, points, signal_names))
        )
        for estimator, points in estimates.items()
    }
    summary = pd.concat(summaries, names=["model", "estimator"]).reset_index(["model", "estimator"])
    identifiers = {"model": instance.model.label, "parameter": instance.free_names * len(true)}
    columns = {name: points.ravel() for name, points in {"simulated": true, **estimates}.items()}
    return summary.reset_index(drop=True), pd.DataFrame(identifiers | columns)
