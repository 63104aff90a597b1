"""Fits of the library's models to public data."""

import numpy as np
import pytest
from scipy.io import loadmat
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit
from scipy.stats import norm
from support import library_data
from support.library import (
    arrange_points,
    compute_log_likelihoods,
    create_full_instance,
    create_instance,
)

from putamen.models.fitting.likelihood import fit_maximum_likelihood

pytestmark = pytest.mark.slow

LOADERS = {
    "pearce_hall": library_data.load_reversal,
    "kalman": library_data.load_restless_bandit,
    "hmm": library_data.load_reversal,
    "hgf": library_data.load_reversal,
    "two_step": library_data.load_cbm_two_step,
    "rl_ddm": library_data.load_timed_choices,
    "rlwm": library_data.load_working_memory,
    "pvl_delta": library_data.load_iowa_gambling,
    "orl": library_data.load_iowa_gambling,
    "prospect": library_data.load_mixed_gambles,
    "hyperbolic": library_data.load_delay_discounting,
    "change_point": library_data.load_change_point,
}
# Each of CBM's models: its free coordinates, and the constants of the others.
CBM_MODELS = {
    "hybrid": [np.nan] * 7,
    "mb": [-np.inf, np.nan, -np.inf, np.nan, np.inf, np.nan, np.nan],
    "mf": [np.nan, np.nan, np.nan, np.nan, -np.inf, np.nan, np.nan],
}
CBM_PRIOR_SD = 2.5


def fit_model(name, table):
    return fit_maximum_likelihood(create_instance(name, table, bias=True))


def search_with_scipy(instance, start_count):
    """Return the greatest log likelihood of one participant, from starts around the prior."""
    bounds = np.array([(p.lower, p.upper) for p in instance.free_parameters]).T * instance.scales
    widths = bounds[1] - bounds[0]
    median = (instance.prior_point - bounds[0]) / widths
    spreads = np.random.default_rng(0).uniform(0.7, 1.3, (start_count, len(median)))

    def compute_loss(fractions):
        return -compute_log_likelihoods(instance, bounds[0] + widths * fractions)[0]

    limits = [(0, 1)] * len(median)
    return -min(minimize(compute_loss, median * x, bounds=limits).fun for x in spreads)


@pytest.mark.parametrize("name", LOADERS)
def test_fit_is_as_likely_as_a_scipy_search(real_data, name):
    instance = create_instance(name, LOADERS[name](real_data)).select(np.array([0]))

    fit = fit_maximum_likelihood(instance)

    assert fit.log_likelihood[0] > search_with_scipy(instance, start_count=3) - 0.01


def test_hmm_beats_q_learning_on_reversals(real_data):
    table = library_data.load_reversal(real_data)

    aic = {name: fit_model(name, table).aic.sum() for name in ("hmm", "single", "double")}

    assert aic["hmm"] < min(aic["single"], aic["double"]) - 300


def test_change_point_follows_the_predictions(real_data):
    table = library_data.load_change_point(real_data)

    fit = fit_model("change_point", table)

    assert fit.instance.compute_signals(fit.points)["value"].corr(table["response"]) > 0.9


def test_change_point_probability_is_calibrated_at_the_true_hazard_rate(real_data):
    table = library_data.load_change_point(real_data)
    instance = create_instance("change_point", table)
    points = arrange_points(instance, {"hazard_rate": 0.1, "response_sd": 10})

    probabilities = instance.compute_signals(points)["changePointProbability"]

    assert probabilities.mean() == pytest.approx(table["is_change"].mean(), abs=0.02)
    assert probabilities[table["is_change"]].mean() > 0.5
    assert probabilities[~table["is_change"]].mean() < 0.15


@pytest.mark.parametrize("name", ["kalman", "pvl_delta", "orl", "hyperbolic"])
def test_model_beats_the_baseline_on_its_task(real_data, name):
    table = LOADERS[name](real_data)

    assert fit_model(name, table).aic.sum() < fit_model("none", table).aic.sum()


@pytest.mark.parametrize("factor", [0.01, 10_000])
@pytest.mark.parametrize("name", ["prospect", "hyperbolic"])
def test_fit_does_not_depend_on_the_unit_of_amounts(real_data, name, factor):
    table = LOADERS[name](real_data)
    columns = table.columns.intersection(["gain", "loss", "amount"])
    rescaled = table.assign(**{c: table[c].map(lambda x: factor * np.array(x)) for c in columns})

    actual = fit_model(name, rescaled).log_likelihood

    np.testing.assert_allclose(actual, fit_model(name, table).log_likelihood, atol=0.01)


def compute_cbm_loss(free_coordinates, instance, template):
    """Return the negative log posterior under CBM's parameterization and prior."""
    z = np.array(template)
    z[np.isnan(z)] = free_coordinates
    rates = zip(("alpha", "alpha_second", "eligibility", "w"), expit(z[[0, 1, 2, 4]]), strict=True)
    weights = {"beta": np.exp(z[3]), "stickiness": z[5], "beta_second": np.exp(z[6])}
    points = arrange_points(instance, dict(rates) | weights | {"common_probability": 0.7})
    log_prior = norm.logpdf(free_coordinates, scale=CBM_PRIOR_SD).sum()
    return -compute_log_likelihoods(instance, points)[0] - log_prior


def compute_laplace_evidence(instance, template, start):
    arguments = (instance, template)
    result = minimize(compute_cbm_loss, start, arguments, method="L-BFGS-B")
    hessian = approx_fprime(
        result.x, lambda z: approx_fprime(z, compute_cbm_loss, 1e-4, *arguments), 1e-4
    )
    return -result.fun - np.linalg.slogdet(hessian / (2 * np.pi))[1] / 2


def test_two_step_variants_have_the_published_log_evidence(real_data):
    table = library_data.load_cbm_two_step(real_data)
    cohort = create_full_instance("two_step", table, initial_value=0)
    instances = [cohort.select(np.array([index])) for index in range(cohort.participant_count)]

    evidence = {}
    for name, template in CBM_MODELS.items():
        path = real_data / f"cbm-twostep/lap_{name}.mat"
        starts = loadmat(path, simplify_cells=True)["cbm"]["output"]["parameters"]
        pairs = zip(instances, starts, strict=True)
        evidence[name] = sum(compute_laplace_evidence(i, template, start) for i, start in pairs)

    assert evidence["hybrid"] > max(evidence["mb"], evidence["mf"]) + 20
    assert evidence["mf"] == pytest.approx(-3967.3, abs=0.1)
    # CBM's model-based values differ in the first trials, while it learns the common transitions.
    assert evidence["hybrid"] == pytest.approx(-3936.2, abs=1)
    assert evidence["mb"] == pytest.approx(-3967.7, abs=1)
