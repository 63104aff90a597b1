import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import toeplitz
from statsmodels.tsa.arima_process import arma_acf
from statsmodels.tsa.stattools import levinson_durbin_pacf
from support.first_level import assign_columns
from support.planted_series import create_bandit_run

from putamen.pipeline.first_level.beta_series import LssModel, build_lsa_model, get_series_rows
from putamen.pipeline.first_level.glm import LinearModel, fit_models
from putamen.pipeline.first_level.noise import NoiseModel, build_whitening_filter


def build_covariance(volume_count, partials):
    """Return the correlation matrix of the AR process with these partial autocorrelations."""
    coefficients = levinson_durbin_pacf(np.r_[1, partials])[0]
    return toeplitz(arma_acf(np.r_[1, -coefficients], [1], volume_count))


def fit_series(series, partials, model):
    whitening_filter = build_whitening_filter(np.array(partials, float))
    return fit_models(series[None], NoiseModel(whitening_filter[None], np.zeros(1, int)), [model])[
        0
    ]


@given(
    st.integers(0, 2**32),
    st.lists(st.integers(-80, 90).map(lambda x: x / 100), min_size=1, max_size=6),
    st.integers(12, 60),
)
def test_gls_with_autoregressive_noise_matches_statsmodels(seed, partials, n):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(n, 5)) * [1, 10, 0.01, 1, 1]
    series = rng.normal(size=n)
    contrasts = np.vstack([np.eye(5)[[2, 0]], rng.normal(size=5)])
    expected = sm.GLS(series, design, build_covariance(n, partials)).fit().t_test(contrasts)
    effect, variance = fit_series(series, partials, LinearModel(design, contrasts))
    assert effect[:, 0] == pytest.approx(expected.effect)
    assert variance[:, 0] == pytest.approx(expected.sd**2)


@pytest.mark.parametrize("partials", [[0.6], [0.6, -0.2, 0.3]])
def test_spikes_censor_without_whitening_across_the_gap(partials):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(40, 3))
    series = rng.normal(size=40)
    gap = [0, 7, 8, 9, 30]
    series[gap] += 100
    retained = np.setdiff1d(np.arange(40), gap)
    covariance = build_covariance(40, partials)[np.ix_(retained, retained)]
    expected = sm.GLS(series[retained], design[retained], covariance).fit()
    model = LinearModel(np.c_[design, np.eye(40)[:, gap]], np.eye(8)[:1])
    effect, variance = fit_series(series, partials, model)
    assert effect.item() == pytest.approx(expected.params[0])
    assert variance.item() == pytest.approx(expected.bse[0] ** 2)


def test_only_estimable_contrasts_get_a_value():
    a, b, series = np.random.default_rng(0).normal(size=(3, 30))
    model = LinearModel(np.c_[a, b, 2 * b, np.zeros(30)], [*np.eye(4), [0, 1, 2, 0]])
    effect = fit_series(series, [0], model).effect[:, 0]
    assert effect[[0, 4]] == pytest.approx(np.linalg.lstsq(np.c_[a, b], series)[0])
    assert np.isnan(effect[1:4]).all()
    assert model.dof == 28


def test_null_contrast_gives_the_estimate_of_the_reduced_model():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(40, 3)).cumsum(axis=1)
    series = rng.normal(size=40)
    covariance = build_covariance(40, [0.5, 0.2])
    reduced, full = (sm.GLS(series, x, covariance).fit() for x in (design[:, :2], design))
    model = LinearModel(design, [[1, 0, 0]] * 2, [[0, 0, 1], [0, 0, 0]])
    effect, variance = fit_series(series, [0.5, 0.2], model)
    assert effect[:, 0] == pytest.approx([reduced.params[0], full.params[0]])
    assert variance[0, 0] == pytest.approx(reduced.normalized_cov_params[0, 0] * full.scale)


def test_each_voxel_is_whitened_by_the_filter_of_its_class():
    rng = np.random.default_rng(1)
    model = LinearModel(rng.normal(size=(30, 2)), [0, 1])
    data = rng.normal(size=(9, 30))
    partials = np.array([[0, 0], [0.3, 0.1], [0.8, -0.2]])
    labels = rng.integers(3, size=9)
    noise = NoiseModel(np.array([build_whitening_filter(row) for row in partials]), labels)
    pairs = zip(data, partials[labels], strict=True)
    expected = [fit_series(series, row, model).effect.item() for series, row in pairs]
    assert fit_models(data, noise, [model])[0].effect[0] == pytest.approx(expected)


def test_lss_equals_a_model_for_each_trial():
    run = create_bandit_run(np.random.default_rng(0), n_trials=8)
    design = run.design
    series = run.simulate_response(run.draw_amplitudes(), 1) + run.draw_noise(0.2)
    effect, variance = fit_series(series, [0.3], LssModel(design))
    for period, other in (("choice", "outcome"), ("outcome", "choice")):
        events = design.get_trial_regressors(period)
        shared = [design.get_events(other).sum(axis=1), *design.nuisance.values()]
        for trial, row in enumerate(get_series_rows(design)[period]):
            rest = events.sum(axis=1) - events[:, trial]
            matrix = np.column_stack([events[:, trial], rest, *shared])
            expected = sm.GLS(series, matrix, build_covariance(len(series), [0.3])).fit()
            assert effect[row, 0] == pytest.approx(expected.params[0])
            assert variance[row, 0] == pytest.approx(expected.bse[0] ** 2)


def test_periods_with_the_same_timing_share_their_betas():
    run = create_bandit_run(np.random.default_rng(0), n_trials=8)
    design = assign_columns(run.design, choice_duration=0.0, outcome_onset=lambda t: t.choice_onset)
    amplitudes = run.draw_amplitudes()
    effect = fit_series(design.get_events("choice") @ amplitudes, [0], build_lsa_model(design))[0]
    assert effect[:, 0] == pytest.approx(np.tile(amplitudes, 2))
