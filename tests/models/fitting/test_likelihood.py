import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.agents import (
    MAZE_MODELS,
    Agent,
    create_alternators,
    create_bandit,
    create_clear_learners,
    play_maze,
    simulate_agents,
)
from support.likelihood_gaps import LOG_LIKELIHOOD_TOLERANCE, compute_log_likelihood_gaps
from support.public_data import read_example

from putamen.models.choices import encode_choices
from putamen.models.family.catalogue import parse_model_name
from putamen.models.fitting.empirical_bayes import fit_empirical_bayes
from putamen.models.fitting.likelihood import fit_maximum_likelihood
from putamen.models.instance import ModelInstance

pytestmark = pytest.mark.slow

rates = st.floats(0, 1)
agents = st.builds(Agent, rates, rates, st.floats(0, 12), st.floats(0.2, 0.8))
MODELS = ["zero", "single", "double", "double", "single+forgetting", "single+lapse"]


def fit_model(decisions, model="double"):
    return fit_maximum_likelihood(ModelInstance(encode_choices(decisions), parse_model_name(model)))


@given(agents, st.integers(0, 10_000), st.sampled_from(MODELS))
def test_fit_maximum_likelihood_matches_dense_search_on_bandit(agent, seed, model):
    assert (
        compute_log_likelihood_gaps(simulate_agents(create_bandit(), [agent], seed), model)
        < LOG_LIKELIHOOD_TOLERANCE
    )


@given(agents, st.integers(0, 10_000), st.sampled_from(["zero", "double"]))
def test_fit_maximum_likelihood_matches_dense_search_on_maze(agent, seed, model):
    assert (
        compute_log_likelihood_gaps(simulate_agents(play_maze, [agent], seed), model, **MAZE_MODELS)
        < LOG_LIKELIHOOD_TOLERANCE
    )


@pytest.mark.parametrize("name", ["ds002543", "ds000002"])
@pytest.mark.usefixtures("real_data")
def test_fit_maximum_likelihood_matches_dense_search_on_real_data(name):
    decisions = read_example(name).decisions
    subset = decisions[decisions["participant_id"].isin(decisions["participant_id"].unique()[:8])]
    shortfalls = compute_log_likelihood_gaps(subset, "double")
    assert shortfalls.max() < LOG_LIKELIHOOD_TOLERANCE
    assert np.median(np.abs(shortfalls)) < 1e-3, "the dense search itself must find the peaks"


def test_fit_maximum_likelihood_recovers_parameters_of_long_session():
    row = (
        fit_model(simulate_agents(create_bandit(5000), [Agent(0.5, 0.2, 4, 0.6)], 0))
        .tabulate()
        .iloc[0]
    )
    estimates = row[["alpha_gain", "alpha_loss", "beta", "bias"]].to_numpy(float)
    np.testing.assert_allclose(estimates, [0.5, 0.2, 4, np.log(1.5)], rtol=0.25)
    assert row[["at_bound", "unidentified"]].isna().all()
    assert row["aic"] == pytest.approx(8 - 2 * row["log_likelihood"])
    assert row["bic"] == pytest.approx(4 * np.log(5000) - 2 * row["log_likelihood"])


def test_fit_flags_unidentified_rate():
    decisions = simulate_agents(create_bandit(), create_clear_learners(2), 0)
    decisions.loc[decisions["participant_id"] == "sub-001", "outcome"] = 1.0
    assert "alpha_loss" in fit_model(decisions).tabulate()["unidentified"][0]


def test_fit_flags_estimate_at_bound():
    """Alternating while always rewarded would need a negative beta."""
    row = fit_model(create_alternators(1), "single").tabulate().iloc[0]
    assert row["log_likelihood"] == pytest.approx(80 * np.log(0.5))
    assert row["alpha_gain"] * row["beta"] == 0
    assert {"alpha", "beta"} & set(row["at_bound"].split(","))


def test_fit_empirical_bayes_recovers_group_and_reduces_error():
    rng = np.random.default_rng(0)
    alphas = 1 / (1 + np.exp(-rng.normal(-0.5, 0.7, 150)))
    betas = rng.lognormal(1.3, 0.3, 150)
    true_agents = [Agent(alpha, alpha, beta) for alpha, beta in zip(alphas, betas, strict=True)]
    individual_fit = fit_model(simulate_agents(create_bandit(), true_agents, 0), "single")
    population = fit_empirical_bayes(individual_fit)

    assert population.converged
    np.testing.assert_allclose(population.group_point[:2], [0.378, np.exp(1.3)], rtol=0.15)
    np.testing.assert_allclose(population.sd[:2], [0.7, 0.3], atol=0.2)
    truth = np.column_stack([alphas, betas])
    shrunk, free = (
        np.abs(result.points[:, :2] - truth).mean(axis=0) for result in (population, individual_fit)
    )
    assert np.all(shrunk < 0.9 * free)
