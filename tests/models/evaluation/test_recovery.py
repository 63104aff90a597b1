import numpy as np
import pytest
from support.agents import Agent, create_bandit, simulate_agents

from putamen.models.choices import encode_choices
from putamen.models.evaluation.counterfactuals import CounterfactualOutcomes
from putamen.models.evaluation.recovery import simulate_and_refit, tabulate_recovery
from putamen.models.family.catalogue import parse_model_name
from putamen.models.fitting.empirical_bayes import fit_empirical_bayes
from putamen.models.fitting.likelihood import fit_maximum_likelihood
from putamen.models.instance import ModelInstance

pytestmark = pytest.mark.slow


def measure_recovery(n_trials):
    agents = [Agent(rate, rate, beta) for rate in (0.15, 0.3, 0.6) for beta in (1.5, 3, 6)]
    instance = ModelInstance(
        encode_choices(simulate_agents(create_bandit(n_trials), agents, 0)),
        parse_model_name("single"),
    )
    population = fit_empirical_bayes(fit_maximum_likelihood(instance))
    rng = np.random.default_rng(0)
    summary, _ = tabulate_recovery(
        simulate_and_refit(population, [], CounterfactualOutcomes(instance.choices), 100, rng)
    )
    return summary.set_index(["estimator", "quantity"])["rank_correlation"]["ml"][["alpha", "beta"]]


def test_tabulate_recovery_improves_with_trial_count():
    assert measure_recovery(1500).min() > 0.9
    assert measure_recovery(20).max() < 0.7
