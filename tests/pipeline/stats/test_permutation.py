from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support.group_nulls import load_canlab_contrasts

from putamen.pipeline.stats.permutation import (
    generate_sign_flips,
    run_max_statistic_test,
    run_tfce_test,
)
from putamen.pipeline.stats.samples import build_comparison
from putamen.pipeline.stats.statistic import compute_studentized_statistic, convert_t_to_z


def test_run_max_statistic_test_matches_refitting_every_sign_pattern():
    rng = np.random.default_rng(2)
    variances = rng.lognormal(0, 1, (8, 30)) * (rng.random((8, 30)) > 0.1)
    effects = rng.normal(1, 1.5, (8, 30))
    samples = build_comparison([np.arange(8)])

    def compute_absolute_z(signs):
        fit = compute_studentized_statistic(effects * np.array(signs)[:, None], variances, samples)
        return np.abs(convert_t_to_z(fit.t, fit.df))

    maxima = np.array([compute_absolute_z(signs).max() for signs in product((1, -1), repeat=8)])
    expected = (maxima[:, None] >= compute_absolute_z([1] * 8) - 1e-9).mean(axis=0)
    flips = generate_sign_flips(samples, 8, 1000, rng)
    result = run_max_statistic_test(effects, variances, samples, flips)
    np.testing.assert_allclose(result.p, expected)


def test_run_max_statistic_test_matches_explicit_wild_bootstrap():
    rng = np.random.default_rng(3)
    effects = rng.normal(size=(16, 40))
    samples = build_comparison([np.arange(6), np.arange(6, 16)])
    flips = generate_sign_flips(samples, 16, 20, rng)
    resampled = flips[:, :, None] * (effects - effects.mean(axis=0))
    t = stats.ttest_ind(resampled[:, :6], resampled[:, 6:], axis=1, equal_var=False).statistic
    df = (1 / 6 + 1 / 10) ** 2 / (1 / 36 / 5 + 1 / 100 / 9)
    expected = convert_t_to_z(np.abs(t).max(axis=1), df)
    result = run_max_statistic_test(effects, None, samples, flips)
    np.testing.assert_allclose(result.maxima, expected, rtol=1e-4)


@given(st.lists(st.integers(8, 60), min_size=1, max_size=2), st.integers(1, 1400))
def test_run_max_statistic_test_matches_matrix_product_with_missing_data(sizes, voxel_count):
    rng = np.random.default_rng(voxel_count)
    participant_count = sum(sizes) + 3
    groups = np.split(rng.permutation(participant_count), np.cumsum(sizes))[:-1]
    effects = rng.normal(size=(participant_count, voxel_count))
    samples = build_comparison(groups)
    for rows in groups:
        effects[rows[5:]] += np.where(rng.random((len(rows) - 5, voxel_count)) < 0.2, np.nan, 0)
    flips = generate_sign_flips(samples, participant_count, 30, rng)
    statistic = compute_studentized_statistic(effects, None, samples)
    sums = [
        flips[:, rows].astype(float) @ terms
        for rows, terms in zip(groups, statistic.terms, strict=True)
    ]
    explained_fraction = sum(
        sample_sum**2 * inverse_df
        for sample_sum, inverse_df in zip(sums, statistic.inverse_dfs, strict=False)
    )
    t = np.abs(sums[0] - sum(sums[1:])) / np.sqrt(1 - explained_fraction)
    expected = convert_t_to_z(t, statistic.design_df).max(axis=1)
    result = run_max_statistic_test(effects, None, samples, flips)
    np.testing.assert_allclose(result.maxima, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.slow
def test_run_max_statistic_test_matches_nilearn_on_real_images(real_data):
    from nilearn.mass_univariate import permuted_ols

    effects = load_canlab_contrasts(real_data).effects[:, ::12]
    samples = build_comparison([np.arange(30)])
    flips = generate_sign_flips(samples, 30, 5000, np.random.default_rng(0))
    result = run_max_statistic_test(effects, None, samples, flips)
    reference = permuted_ols(
        np.ones((30, 1)), effects, model_intercept=False, n_perm=2000, random_state=0
    )
    np.testing.assert_allclose(result.t, reference["t"][0], atol=1e-4)
    expected_threshold = convert_t_to_z(np.quantile(reference["h0_max_t"], 0.95), 29)
    assert np.quantile(result.maxima, 0.95) == pytest.approx(expected_threshold, rel=0.02)


def test_run_tfce_test_detects_more_of_wide_weak_effect():
    rng = np.random.default_rng(4)
    mask = np.ones((12, 12, 12), bool)
    effects = rng.normal(size=(20, mask.size)) + 0.5 * (np.arange(mask.size) < 432)
    samples = build_comparison([np.arange(20)])
    flips = generate_sign_flips(samples, 20, 199, rng)
    tfce_significant = run_tfce_test(effects, None, samples, flips, mask).p <= 0.05
    voxel_significant = run_max_statistic_test(effects, None, samples, flips).p <= 0.05
    assert tfce_significant[:432].sum() > 3 * voxel_significant.sum()
    assert tfce_significant[576:].sum() <= 2
