import numpy as np
import pandas as pd
import pytest
from scipy.linalg import toeplitz
from scipy.optimize import minimize
from scipy.stats import ttest_rel
from support.planted_series import create_bandit_run

from putamen.pipeline.connectivity.amplitudes import predict_trial_amplitudes
from putamen.pipeline.connectivity.curves import add_learning_curves, get_learning_curves
from putamen.pipeline.connectivity.split_half_correlation import compare_halves, correlate_halves
from putamen.pipeline.first_level.design import PERIODS
from putamen.pipeline.first_level.glm import LinearModel
from putamen.pipeline.first_level.hrf import compute_event_regressors


def fit_dense_reml(series, fixed, blocks, moderator):
    """Return predictions and the variance slope, from whole covariance matrices.

    The first block's log variance is linear in ``moderator``. The priors are the documented ones:
    a gamma prior on each variance, and a normal prior with an SD of 3 on the slope.
    """
    n, p = fixed.shape

    def get_variances(theta):
        return [np.exp(theta[1] + theta[-1] * moderator), *np.exp(theta[2:-1])]

    def compute_projection(theta):
        rho = np.tanh(theta[0])
        cov = toeplitz(rho ** np.arange(n)) / (1 - rho**2)
        cov += sum(x * v @ x.T for v, x in zip(get_variances(theta), blocks, strict=True))
        inverse = np.linalg.inv(cov)
        information = fixed.T @ inverse @ fixed
        projected = inverse - inverse @ fixed @ np.linalg.solve(information, fixed.T @ inverse)
        return projected, np.linalg.slogdet(cov)[1] + np.linalg.slogdet(information)[1]

    def compute_deviance(theta):
        projected, logdet = compute_projection(theta)
        penalty = (theta[-1] / 3) ** 2 - theta[1:-1].sum()
        return (n - p) * np.log(series @ projected @ series) + logdet + penalty

    theta = minimize(compute_deviance, [0.3, 2, 2, 0, 0]).x
    weighted = compute_projection(theta)[0] @ series
    pairs = zip(get_variances(theta), blocks, strict=True)
    return [variance * (block.T @ weighted) for variance, block in pairs], theta[-1]


@pytest.mark.parametrize("is_heteroscedastic", [False, True])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_amplitudes_match_dense_reml(seed, is_heteroscedastic):
    run = create_bandit_run(np.random.default_rng(seed), n_trials=30)
    design = run.design
    moderator = run.get_signal("value") * is_heteroscedastic
    truth = run.draw_amplitudes() * np.exp(0.5 * moderator)
    series = run.simulate_response(1 + truth, 1 + run.draw_amplitudes(0.7)) + run.draw_noise(0.1)
    # Unnormalized regressors give amplitudes in the unit that they were planted in.
    timings = [(design.get_column(f"{p}_onset"), design.get_durations(p)) for p in PERIODS]
    events = [compute_event_regressors(design.times, *timing).toarray() for timing in timings]
    curves = events[0] @ get_learning_curves(design, np.ones(30, bool))
    fixed = np.column_stack([*(x.sum(axis=1) for x in events), *design.nuisance.values()])
    moderators = [moderator[:, None], np.zeros((30, 1))]
    fit = predict_trial_amplitudes(series, LinearModel(fixed), events, moderators, curves)
    expected, slope = fit_dense_reml(series, fixed, [*events, curves], moderator)
    actual = np.hstack([*fit.amplitudes, fit.curve_weights])
    np.testing.assert_allclose(actual, np.hstack(expected), atol=0.08)
    assert fit.variance_slopes.item() == pytest.approx(slope, abs=0.1)
    remainder = series - np.hstack([*events, curves]) @ actual
    residuals = remainder - fixed @ np.linalg.lstsq(fixed, remainder)[0]
    np.testing.assert_allclose(fit.residuals, residuals, atol=1e-10)
    assert np.corrcoef(fit.amplitudes[0], truth)[0, 1] > 0.5


def test_add_learning_curves_follows_delta_rule():
    rng = np.random.default_rng(0)
    n = 60
    trials = pd.DataFrame(
        {
            "state": rng.choice(["a", "b"], n),
            "choice": rng.choice(["left", "right", None], n),
            "reset": np.arange(n) % 25 == 0,
            "outcome": rng.random(n),
            "value": rng.random(n),
        }
    )
    learned = {}
    expected = []
    for trial in trials.fillna("").itertuples():
        learned = {} if trial.reset else learned
        expected.append(before := learned.get((trial.state, trial.choice), 0))
        error = trial.outcome - trials["outcome"].mean() - before
        learned[trial.state, trial.choice] = before + 0.1 * error
    np.testing.assert_allclose(
        add_learning_curves(trials, "value")["curve:2"], expected, atol=1e-12
    )


def test_correlate_halves_splits_each_block():
    seed = np.random.default_rng(0).normal(size=28)
    sign = np.repeat([1, -1, 1, -1], [4, 4, 10, 10])
    blocks = pd.Series(np.repeat([1, 2], [8, 20]))
    table = correlate_halves(pd.DataFrame({"seed": seed, "control": sign * seed}), blocks)
    assert table.iloc[0].tolist() == ["seed", "control", pytest.approx(1), pytest.approx(-1)]


def test_compare_halves_matches_paired_t_test():
    first, second = np.random.default_rng(0).uniform(-0.5, 0.9, (2, 12))
    participants = pd.DataFrame({"participant_id": range(12), "first": first, "second": second})
    table = compare_halves(participants.assign(seed="a", other="b"), {"all": range(12), "few": [0]})
    expected = ttest_rel(np.arctanh(second), np.arctanh(first))
    assert table["group"].tolist() == ["all"]
    assert table.loc[0, ["t", "p", "lower", "upper"]].tolist() == pytest.approx(
        [expected.statistic, expected.pvalue, *expected.confidence_interval()]
    )
