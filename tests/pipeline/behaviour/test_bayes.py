import numpy as np
import pytest
from scipy import special, stats
from support.agents import Agent, create_bandit, create_study, list_participants, simulate_agents
from support.reference_q_learning import (
    build_parameter_vector,
    encode_reference_trials,
    run_reference_loop,
)

from putamen.pipeline.behaviour.stage import analyse_behaviour

pytestmark = pytest.mark.slow

DECISIONS = simulate_agents(
    create_bandit(60), [Agent(rate, rate, 4) for rate in (0.2, 0.3, 0.4, 0.6)], 0
)


def analyse(decisions, estimator="hierarchical", **sampling):
    models = {"compare": ["single"], "bias": False, "simulations": 20, "estimator": estimator}
    study = create_study(models=models | {"sampling": sampling}, learners={"simulations": 100})
    return analyse_behaviour(decisions, list_participants(decisions), study, seed=0)


def test_sample_posterior_and_loo_match_quadrature():
    """A lone participant's prior is the group's, with its mean and SD integrated out."""
    table = DECISIONS[:60]
    grid = np.linspace(-9, 7, 161)
    quantiles = stats.halfnorm.ppf((np.arange(400) + 0.5) / 400)[:, None]
    priors = [
        stats.norm.pdf(grid, centre, np.hypot(doubt, spread * quantiles)).mean(axis=0)
        for centre, doubt, spread in ((-1, 1.5, 1), (-3, 1.25, 0.75))
    ]
    alpha, beta = np.meshgrid(special.expit(grid), 100 * special.expit(grid), indexing="ij")
    trials = encode_reference_trials(table, start=0.5, middle=0.5)
    points = {"alpha": alpha, "beta": beta}
    fits = [
        run_reference_loop(item, trials)
        for item in build_parameter_vector(points).reshape(alpha.size, -1)
    ]
    weights = special.softmax([fit[0] for fit in fits]) * np.outer(*priors).ravel()
    weights /= weights.sum()

    result = analyse(table)

    assert result.record.facts.signals.estimator == "hierarchical"
    posterior = result.tables["posterior"].query("level == 'individual'").set_index("parameter")
    for name, values in points.items():
        row = posterior.loc[name]
        assert abs(row["mean"] - weights @ values.ravel()) < 4 * row["sd"] / row["ess_bulk"] ** 0.5
    assert result.tables["parameters"]["beta"][0] == pytest.approx(posterior.loc["beta", "mean"])

    q = np.full((2, alpha.size), 0.5)
    inverse = []
    for choice, outcome in zip(trials[1], trials[2], strict=True):
        inverse.append(weights @ (1 + np.exp(beta.ravel() * (q[1 - choice] - q[choice]))))
        q[choice] += alpha.ravel() * (outcome - q[choice])
    assert result.tables["loo"]["elpd_loo"][0] == pytest.approx(-np.log(inverse).sum(), abs=0.5)
    assert result.tables["loo"]["n_high_pareto_k"][0] == 0


def test_unconverged_posterior_is_reported_and_not_used():
    result = analyse(DECISIONS, draws=20, tune=20, chains=2)
    assert not result.tables["loo"]["converged"].any()
    assert any("did not converge" in caution for caution in result.record.cautions)
    assert result.record.facts.signals.estimator == "map"
    assert result.trials["value"].equals(analyse(DECISIONS, "map").trials["value"])
