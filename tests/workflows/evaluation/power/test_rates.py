import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from putamen.workflows.evaluation.power.rates import (
    BAG_COUNT,
    compute_wilson_interval,
    draw_cohorts,
    estimate_pooled_rate,
)


@given(st.integers(1, 500), st.floats(0, 1))
def test_compute_wilson_interval_matches_scipy(trial_count, proportion):
    success_count = round(proportion * trial_count)
    expected = stats.binomtest(success_count, trial_count).proportion_ci(method="wilson")
    rate = compute_wilson_interval(success_count / trial_count, trial_count)
    assert rate[1:] == pytest.approx(tuple(expected), abs=1e-6)


@given(st.integers(3, 30), st.floats(0, 1))
def test_draw_cohorts_stratifies_without_replacement(cohort_size, proportion):
    strata = np.arange(61) < round(61 * proportion)
    cohorts = np.array(list(draw_cohorts(strata, cohort_size, 80, np.random.default_rng(0))))
    assert cohorts.shape == (80, cohort_size)
    assert (np.diff(np.sort(cohorts), axis=1) > 0).all()
    assert (strata[cohorts].sum(axis=1) == round(cohort_size * strata.mean())).all()


@pytest.mark.parametrize(
    ("pool_size", "cohort_size", "effect_size", "cohorts_per_bag"),
    [(60, 30, 0.55, 20), (120, 20, 0.0, 20), (200, 15, 0.35, 5)],
)
def test_estimate_pooled_rate_covers_analytic_t_test_power(
    pool_size, cohort_size, effect_size, cohorts_per_bag
):
    rng = np.random.default_rng(0)
    critical_t = stats.t.ppf(0.975, cohort_size - 1)
    distribution = stats.nct(cohort_size - 1, effect_size * cohort_size**0.5)
    expected_power = distribution.sf(critical_t) + distribution.cdf(-critical_t)
    strata = np.ones(pool_size, bool)
    cohorts = np.array(list(draw_cohorts(strata, cohort_size, cohorts_per_bag * BAG_COUNT, rng)))
    rates = []
    for pool in rng.normal(effect_size, 1, (300, pool_size)):
        values = pool[cohorts]
        t_values = values.mean(axis=1) / values.std(axis=1, ddof=1) * cohort_size**0.5
        rates.append(estimate_pooled_rate(np.abs(t_values) > critical_t, pool_size / cohort_size))
    mean, lower, upper = np.transpose(rates)
    assert mean.mean() == pytest.approx(expected_power, abs=3 * stats.sem(mean))
    assert np.mean((lower <= expected_power) & (expected_power <= upper)) > 0.9
