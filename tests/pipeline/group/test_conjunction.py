"""Findings that need several components, units or latencies to agree."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from putamen.pipeline.config.group import GroupSection
from putamen.pipeline.first_level.estimation import LATENCY_WEIGHTS
from putamen.pipeline.group.conjunction import Component
from putamen.pipeline.group.estimates import MaskedEstimates, compute_nominal_variances
from putamen.pipeline.group.inference import fit_group_map
from putamen.pipeline.group.regional import run_regional_tests
from putamen.pipeline.stats.samples import build_comparison

PARTICIPANT_COUNT = 30
ONE_SAMPLE = build_comparison([np.arange(PARTICIPANT_COUNT)])
IS_FIRST_GROUP = np.arange(PARTICIPANT_COUNT) < 15
BETWEEN_PARTICIPANTS = {
    "difference": build_comparison(np.split(np.arange(PARTICIPANT_COUNT), 2)),
    "slope": build_comparison([np.arange(PARTICIPANT_COUNT)], None, IS_FIRST_GROUP.astype(float)),
}
CORRECTIONS = ["voxel", "tfce", "none"]


def build_component(name, effects, **fields):
    return Component(name, effects, compute_nominal_variances(effects, effects != 0), **fields)


def infer_volumes(components, samples, correction="voxel", correlation=False):
    """Return flat volumes of a map whose voxels are the components' columns."""
    first = components[0]
    settings = GroupSection(correction=correction, permutations=500)
    mask = np.ones((first.effects.shape[1], 1, 1), bool)
    estimates = MaskedEstimates(first.effects, first.variances, mask, tuple(components))
    result = fit_group_map(
        estimates, samples, settings, np.random.default_rng(0), correlation=correlation
    )
    return {name: volume.ravel() for name, volume in result.volumes.items()}


def build_regional_table(components, samples, correlation=False):
    means = components[0].effects
    names = list(map(str, range(means.shape[1])))
    rng = np.random.default_rng(0)
    unweighted = [replace(component, variances=None) for component in components]
    return run_regional_tests(means, names, samples, 500, rng, unweighted, correlation=correlation)


@pytest.fixture(scope="module")
def components():
    """Columns: both positive, both negative, only the first, only the second, opposite signs."""
    means = {"outcome": [4, -2, 4, 0, 4], "expectation": [2, -4, 0, 4, -4]}
    noise = np.random.default_rng(0).normal(size=(2, PARTICIPANT_COUNT, 5))
    noise += 0.05 - noise.mean(axis=1, keepdims=True)
    return [
        build_component(name, means[name] + errors)
        for name, errors in zip(means, noise, strict=True)
    ]


def compute_minimum_t(components):
    t = np.array([stats.ttest_1samp(component.effects, 0).statistic for component in components])
    return np.sign(t[0]) * np.abs(t).min(axis=0) * (t.prod(axis=0) > 0)


@pytest.mark.parametrize("correction", CORRECTIONS)
def test_fit_group_map_requires_every_component_with_one_sign(components, correction):
    significant = infer_volumes(components, ONE_SAMPLE, correction)["significant"]
    assert significant.tolist() == [1, -1, 0, 0, 0]


def test_fit_group_map_reports_minimum_t_with_monotonic_p():
    rng = np.random.default_rng(0)
    effects = rng.normal(size=(2, PARTICIPANT_COUNT, 60)) + np.linspace(-1.5, 1.5, 60)
    components = [build_component("component", values) for values in effects]
    volumes = infer_volumes(components, ONE_SAMPLE)
    np.testing.assert_allclose(volumes["t"], compute_minimum_t(components), rtol=1e-4)
    p_by_t = volumes["pCorrected"][np.abs(volumes["t"]).argsort()]
    assert (np.diff(p_by_t) <= 0).all()
    assert p_by_t[-1] < 0.05
    assert p_by_t[0] > 0.05
    np.testing.assert_array_equal(volumes["significant"] != 0, volumes["pCorrected"] <= 0.05)


def test_run_regional_tests_reports_weakest_component(components):
    table = build_regional_table(components, ONE_SAMPLE)
    expected = compute_minimum_t(components)
    np.testing.assert_allclose(table["t"], expected)
    np.testing.assert_allclose(table["p"], 2 * stats.t.sf(abs(expected), PARTICIPANT_COUNT - 1))
    assert table["tested"][:4].tolist() == ["expectation", "outcome", "expectation", "outcome"]
    assert (table["p_corrected"] <= 0.05).tolist() == [True, True, False, False, False]


def build_unit_component():
    """The first group's signal has twice the SD. Columns differ per SD, per unit, and in both."""
    effects = np.where(IS_FIRST_GROUP[:, None], [2.0, 1, 4], 1)
    noise = np.random.default_rng(0).normal(0, 0.1, (15, 3))
    sds = 1.0 + IS_FIRST_GROUP
    return build_component("value", effects * (1 + np.vstack([noise, noise])), signal_sds=sds)


def build_latency_component():
    """The first group's response is later and so seems smaller; then as large; then larger."""
    effects = np.where(IS_FIRST_GROUP[:, None], [0.8, 1, 2], 1)
    derivatives = np.where(IS_FIRST_GROUP[:, None], -1.0, np.zeros(3))
    noise = np.random.default_rng(0).normal(0, 0.05, effects.shape)
    latency_effects = {
        latency: effects + noise + weight * derivatives
        for latency, weight in LATENCY_WEIGHTS.items()
    }
    return build_component("value", effects + noise, latency_effects=latency_effects)


@pytest.mark.parametrize("kind", BETWEEN_PARTICIPANTS)
@pytest.mark.parametrize("component", [build_unit_component(), build_latency_component()])
def test_compute_conjunction_requires_both_units_and_latencies(component, kind):
    samples = BETWEEN_PARTICIPANTS[kind]
    is_slope = kind == "slope"
    without_variants = build_component("value", component.effects)
    assert infer_volumes([without_variants], samples, correlation=is_slope)["significant"][0]
    for correction in CORRECTIONS:
        significant = infer_volumes([component], samples, correction, is_slope)["significant"]
        assert significant.tolist() == [0, 0, 1], correction
    table = build_regional_table([component], samples, is_slope)
    assert (table["p"] <= 0.05).tolist() == [False, False, True]
    np.testing.assert_allclose(table["p"], 2 * stats.t.sf(table["t"].abs(), table["df"]))


def test_fit_group_map_reports_probability_of_weakest_component(components):
    samples = build_comparison([np.arange(len(components[0].effects))])
    probabilities = np.array([infer_volumes([item], samples)["probability"] for item in components])
    expected = np.where((probabilities > 0.5).all(axis=0), probabilities.min(axis=0), 0.5)
    expected = np.where((probabilities < 0.5).all(axis=0), probabilities.max(axis=0), expected)
    assert infer_volumes(components, samples)["probability"] == pytest.approx(expected, abs=1e-3)
