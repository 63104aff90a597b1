import numpy as np
import pytest
from scipy.stats import bootstrap

from putamen.simulate.phenomena.measurement import (
    Replicates,
    estimate_mean,
    is_significantly_decreasing,
    is_significantly_greater,
    summarize_series,
)


def test_estimate_mean_matches_scipy_bootstrap():
    samples = np.random.default_rng(0).exponential(size=50)
    expected = bootstrap((samples,), np.mean, method="percentile", rng=0).confidence_interval
    assert estimate_mean([*samples, np.nan])[1:] == pytest.approx(expected, abs=0.03)


def test_is_significantly_greater_requires_interval_above_zero():
    noise = np.random.default_rng(0).standard_normal(50)
    assert not is_significantly_greater(noise + 0.1, noise)
    assert is_significantly_decreasing([noise + 2, noise + 1, noise])
    assert not is_significantly_decreasing([noise + 2, noise, noise])
    assert not is_significantly_greater([np.nan])


def test_spawn_generators_differ_by_seed_number_condition_and_replicate():
    draws = [
        rng.random()
        for seed, number, condition in np.ndindex(2, 2, 2)
        for rng in Replicates(seed, number, 0.1).spawn_generators(condition=condition)
    ]
    assert len(set(draws)) == 40


def test_summarize_series_returns_one_row_per_point():
    table = summarize_series({"a": {1: [2, 2], 2: [3, 3]}})
    assert table.to_numpy().tolist() == [["a", 1, 2, 2, 2], ["a", 2, 3, 3, 3]]
