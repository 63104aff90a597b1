import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from putamen.pipeline.group.posterior import compute_posterior
from putamen.pipeline.stats import mcmc
from putamen.pipeline.stats.samples import build_comparison


def simulate_estimates(rng, participant_count, voxel_count, tau):
    variances = rng.lognormal(0, 1, (participant_count, voxel_count))
    noise = rng.normal(size=variances.shape) * np.sqrt(variances + tau**2)
    return noise + np.sqrt((1 + tau**2) / participant_count), variances


def integrate_on_grid(effects, variances, design):
    """Return one voxel's posterior mean and probability, from a fine grid of u."""
    harmonic_mean = stats.hmean(variances)
    rows = []
    for u in np.arange(0.005, 30, 0.01):
        weights = 1 / (variances + harmonic_mean * np.expm1(u))
        covariance = np.linalg.inv(design.T * weights @ design)
        beta = covariance @ (design.T @ (weights * effects))
        log_determinants = np.log(weights).sum() + np.linalg.slogdet(covariance)[1]
        log_likelihood = (log_determinants - weights @ (effects - design @ beta) ** 2) / 2
        rows.append((log_likelihood, beta[0], np.sqrt(covariance[0, 0])))
    log_likelihoods, means, sds = np.transpose(rows)
    densities = np.exp(log_likelihoods - log_likelihoods.max())
    return np.average([means, stats.norm.cdf(means / sds)], axis=1, weights=densities)


@pytest.mark.parametrize(("participant_count", "covariate_count"), [(4, 0), (15, 2), (300, 1)])
@pytest.mark.parametrize("tau", [0, 1, 100])
def test_compute_posterior_matches_fine_grid(participant_count, covariate_count, tau):
    rng = np.random.default_rng(participant_count)
    effects, variances = simulate_estimates(rng, participant_count, 2, tau)
    variances[0, 1] = 0
    samples = build_comparison(
        [np.arange(participant_count)], rng.normal(size=(participant_count, covariate_count))
    )
    result = compute_posterior(effects, variances, samples)
    for voxel in range(2):
        present = variances[:, voxel] > 0
        mean, p = integrate_on_grid(
            effects[present, voxel], variances[present, voxel], samples[0].design[present]
        )
        assert result.probability[voxel] == pytest.approx(p, abs=2e-3)
        assert result.mean[voxel] == pytest.approx(mean, abs=0.01 * result.sd[voxel])


def test_compute_posterior_matches_fine_grid_when_weight_product_underflows():
    effects, variances = simulate_estimates(np.random.default_rng(0), 200, 1, 0)
    effects[100:] *= 1e4
    variances[100:] *= 1e8
    result = compute_posterior(effects, variances, build_comparison([np.arange(200)]))
    _, p = integrate_on_grid(effects[:, 0], variances[:, 0], np.ones((200, 1)))
    assert result.probability[0] == pytest.approx(p, abs=2e-3)


@pytest.mark.slow
def test_compute_posterior_matches_pymc_for_mean_and_difference():
    import pymc as pm

    rng = np.random.default_rng(0)
    effects, variances = simulate_estimates(rng, 24, 500, np.repeat([0.3, 2], [9, 15])[:, None])
    groups = [np.arange(9), np.arange(9, 24)]
    voxels = rng.choice(500, 5)
    with pm.Model() as model:
        means = []
        for name, rows in zip("ab", groups, strict=True):
            group_effects = effects[rows][:, voxels]
            group_variances = variances[rows][:, voxels]
            tau_squared = stats.hmean(group_variances) * (
                pm.math.exp(pm.HalfFlat(f"u_{name}", shape=5)) - 1
            )
            means.append(pm.Flat(f"mean_{name}", shape=5))
            pm.Normal(
                name, means[-1], pm.math.sqrt(group_variances + tau_squared), observed=group_effects
            )
        pm.Deterministic("both", pm.math.concatenate([means[0], means[0] - means[1]]))
    draws, _ = mcmc.sample_variable(mcmc.compile_model(model), "both", rng)
    for compared_groups, sampled in zip(
        (groups[:1], groups), np.split(draws, 2, axis=2), strict=True
    ):
        result = compute_posterior(effects, variances, build_comparison(compared_groups))
        sd = result.sd[voxels]
        np.testing.assert_array_less(np.abs(result.mean[voxels] - sampled.mean((0, 1))), 0.08 * sd)
        np.testing.assert_allclose(sd, sampled.std((0, 1)), rtol=0.08)
        np.testing.assert_allclose(
            result.probability[voxels], (sampled > 0).mean((0, 1)), atol=0.03
        )


def test_compute_posterior_matches_student_t_with_negligible_variances():
    effects = np.random.default_rng(1).normal(0.4, 1, (12, 50))
    result = compute_posterior(
        effects, np.full_like(effects, 1e-10), build_comparison([np.arange(12)])
    )
    expected = stats.ttest_1samp(effects, 0, alternative="less").pvalue
    np.testing.assert_allclose(result.probability, expected, atol=1e-3)


def test_compute_posterior_weights_by_precision_without_random_effects():
    effects, variances = simulate_estimates(np.random.default_rng(2), 10, 20, 1)
    result = compute_posterior(
        effects, variances, build_comparison([np.arange(10)]), random_effects=False
    )
    np.testing.assert_allclose(result.mean, np.average(effects, 0, 1 / variances))
    np.testing.assert_allclose(result.sd**-2, (1 / variances).sum(axis=0))


@given(st.floats(-12, 12), st.integers(0, 1000))
def test_compute_posterior_is_invariant_to_units(exponent, seed):
    effects, variances = simulate_estimates(np.random.default_rng(seed), 10, 4, 1)
    samples = build_comparison([np.arange(4), np.arange(4, 10)])
    unit = 10**exponent
    scaled = compute_posterior(effects * unit, variances * unit**2, samples)
    unscaled = compute_posterior(effects, variances, samples)
    np.testing.assert_allclose(scaled.probability, unscaled.probability, atol=1e-8)
