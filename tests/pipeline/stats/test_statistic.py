import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from putamen.pipeline.stats.samples import build_comparison
from putamen.pipeline.stats.statistic import compute_studentized_statistic, convert_t_to_z


def test_compute_studentized_statistic_matches_welch_with_missing_data():
    effects = np.random.default_rng(0).normal(size=(20, 6)) * np.repeat([3, 1], [7, 13])[:, None]
    effects[[0, 9], [1, 2]] = np.nan
    samples = build_comparison([np.arange(7), np.arange(7, 20)])
    actual = compute_studentized_statistic(effects, None, samples)
    expected = stats.ttest_ind(effects[:7], effects[7:], equal_var=False, nan_policy="omit")
    np.testing.assert_allclose(actual.t, expected.statistic)
    np.testing.assert_allclose(actual.df, expected.df)


def test_compute_studentized_statistic_matches_statsmodels_for_adjusted_slope():
    from statsmodels.regression.linear_model import OLS

    effects, predictor, age = np.random.default_rng(1).normal(size=(3, 15))
    samples = build_comparison([np.arange(15)], np.c_[age, 2 * age], predictor)
    expected = OLS(effects, np.c_[stats.zscore(predictor, ddof=1), np.ones(15), age]).fit()
    actual = compute_studentized_statistic(effects[:, None], None, samples)
    np.testing.assert_allclose(actual.estimate[0], expected.params[0])
    np.testing.assert_allclose(actual.t[0], expected.tvalues[0])


@given(st.floats(0.1, 6), st.integers(5, 200))
def test_convert_t_to_z_preserves_tail_area(t, df):
    assert convert_t_to_z(t, df) == pytest.approx(stats.norm.isf(stats.t.sf(t, df)), rel=0.01)
