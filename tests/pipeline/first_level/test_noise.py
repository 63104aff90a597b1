from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import t
from statsmodels.tsa.stattools import acovf, levinson_durbin
from support.planted_series import create_bandit_run

from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.first_level.beta_series import build_lsa_model
from putamen.pipeline.first_level.default_specs import build_run_models
from putamen.pipeline.first_level.estimation import estimate_run_noise
from putamen.pipeline.first_level.glm import LinearModel, fit_models
from putamen.pipeline.first_level.noise import (
    compute_bias_matrix,
    compute_partial_correlations,
    estimate_noise_model,
)


def get_mean_coefficients(noise):
    """Return the AR coefficients, averaged over voxels."""
    return -noise.filters[noise.labels, -1, 1:].mean(axis=0)


def test_bias_matrix_matches_dense_traces():
    basis = LinearModel(np.random.default_rng(0).normal(size=(25, 6)).cumsum(axis=0)).basis
    residual = np.eye(25) - basis @ basis.T
    shifts = [np.eye(25, k=lag) for lag in range(5)]
    bands = [np.maximum(shift, shift.T) for shift in shifts]
    expected = [
        [np.trace(residual @ shift @ residual @ band) for band in bands] for shift in shifts
    ]
    np.testing.assert_allclose(compute_bias_matrix(basis, 4), expected, atol=1e-10)


@given(st.integers(0, 2**32), st.integers(1, 12))
def test_partial_correlations_match_statsmodels(seed, order):
    data = lfilter([1], [1, -0.5, 0.2], np.random.default_rng(seed).normal(size=(3, 80)))
    autocovariances = np.array([acovf(series, nlag=order) for series in data])
    expected = [levinson_durbin(row, order, isacov=True)[2][1:] for row in autocovariances]
    actual = compute_partial_correlations(autocovariances.T).T
    np.testing.assert_allclose(actual, expected, atol=1e-10)


def test_higher_order_coefficients_are_recovered():
    rng = np.random.default_rng(0)
    coefficients = np.array([0.3, 0.15, -0.1])
    data = lfilter([1], np.r_[1, -coefficients], rng.normal(size=(500, 450)))[:, 50:]
    basis = LinearModel(np.c_[np.ones(400), rng.normal(size=(400, 10))]).basis
    actual = get_mean_coefficients(estimate_noise_model(data, basis, 3))
    assert actual == pytest.approx(coefficients, abs=0.02)


@pytest.mark.parametrize(
    ("noise_setting", "n_trials", "rho"), list(product(["ar", "ar1"], [10, 60], [0.0, 0.3, 0.6]))
)
def test_autocorrelation_is_recovered_and_first_level_tests_hold(n_trials, rho, noise_setting):
    run = create_bandit_run(np.random.default_rng(0), n_trials=n_trials)
    data = np.array([run.draw_noise(1, rho) for _ in range(3000)])
    (run_model,) = build_run_models([run.design], {"value": "choice"})
    noise = estimate_run_noise(data, run_model, ImagingSection(noise=noise_setting))
    assert get_mean_coefficients(noise)[0] == pytest.approx(rho, abs=0.04)
    model = build_lsa_model(run.design)
    ((effect, variance),) = fit_models(data, noise, [model])
    rejected = np.abs(effect) / np.sqrt(variance) > t.isf(0.025, model.dof)
    assert rejected.mean() == pytest.approx(0.05, abs=0.01)
