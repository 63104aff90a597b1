"""Quick, seeded versions of benchmarks/validation/inference.py."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom
from support.inference.connectivity import VARIANCE_SEEDS, measure_ppi_rates
from support.inference.designs import simulate_bandit_learners, simulate_rate_groups
from support.inference.rates import compute_p_values, flag_excess
from support.inference.real_bold import measure_real_bold
from support.inference.signal_maps import SIGNAL_CELLS, UNIT_CELLS, measure_signal_rates

from putamen.pipeline.group.conjunction import Component, compute_conjunction
from putamen.pipeline.stats.permutation import generate_sign_flips
from putamen.pipeline.stats.samples import build_comparison

STUDY_COUNT = 50
FAILURE_PROBABILITY = 1e-4
"""Of one bound, if the method has the rate that it should."""


def get_max_null_rate(study_count):
    return binom.isf(FAILURE_PROBABILITY, study_count, 0.05) / study_count


def get_min_power(power):
    return binom.ppf(FAILURE_PROBABILITY, STUDY_COUNT, power) / STUDY_COUNT


@pytest.fixture(scope="module")
def learners():
    return simulate_bandit_learners(50, np.random.default_rng(0))


@pytest.fixture(scope="module")
def signal_rates(learners):
    rows = measure_signal_rates("", learners, SIGNAL_CELLS, STUDY_COUNT, np.random.default_rng(1))
    return pd.DataFrame(rows).set_index(["test", "truth", "participants"]).sort_index()


@pytest.mark.slow
def test_measure_signal_rates_keeps_nulls_at_the_nominal_rate(signal_rates):
    nulls = signal_rates[signal_rates["is_null"] & (signal_rates["studies"] == STUDY_COUNT)]
    is_misfit = nulls.index.get_level_values("truth").str.contains("late|quick|slow|another")
    assert nulls.loc[~is_misfit, "rate"].max() <= get_max_null_rate(STUDY_COUNT)
    # Under a wrong HRF each design has a small bias of its own, which the studies here share.
    misfit = nulls[is_misfit].groupby("test")["rate"].mean()
    assert misfit.max() <= get_max_null_rate(STUDY_COUNT), misfit


@pytest.mark.slow
def test_measure_signal_rates_shows_textbook_glm_confounds_outcome_and_error(signal_rates):
    assert signal_rates.loc[("predictionError", "outcome", 25), "peer"] >= get_min_power(0.95)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell", "power"),
    [
        (("value", "value and error", 25), 0.9),
        (("value", "value at a fifth of error", 50), 0.8),
        (("predictionError", "error", 25), 0.9),
    ],
)
def test_measure_signal_rates_detects_true_signals(signal_rates, cell, power):
    assert signal_rates.loc[cell, "rate"] >= get_min_power(power)


@pytest.mark.slow
def test_measure_signal_rates_keeps_first_level_t_at_the_nominal_rate(signal_rates):
    row = signal_rates.loc["value, first level", "nothing", 1]
    assert row["rate"] <= get_max_null_rate(row["studies"])


@pytest.mark.slow
def test_measure_signal_rates_ignores_group_differences_in_learning_rate(learners, monkeypatch):
    monkeypatch.setattr("support.inference.designs.AGENTS_PER_GROUP", 10)
    rng = np.random.default_rng(2)
    agents = simulate_rate_groups(learners, rng, fitted=False)
    table = pd.DataFrame(measure_signal_rates("", agents, UNIT_CELLS, STUDY_COUNT, rng))
    assert table.query("is_null")["rate"].max() <= get_max_null_rate(STUDY_COUNT)
    assert table.query("not is_null and participants == 50")["rate"].item() >= get_min_power(0.8)


@pytest.mark.slow
def test_measure_ppi_rates_detects_coupling_and_ignores_seed_variance(learners, monkeypatch):
    # Studies from so small a pool overlap, so the effects are large and the bounds wide.
    monkeypatch.setattr("support.inference.connectivity.SLOPE_CHANGE", 0.3)
    monkeypatch.setattr("support.inference.connectivity.VARIANCE_GROWTH", np.log(2))
    monkeypatch.setattr("support.inference.connectivity.SAMPLE_SIZES", (25,))
    rows = measure_ppi_rates("", learners, VARIANCE_SEEDS, 60, 200, np.random.default_rng(3))
    table = pd.DataFrame(rows)
    assert table.query("is_null")["rate"].max() < 0.5
    assert table.query("not is_null")["rate"].min() > 0.9


@pytest.mark.parametrize("group_count", [1, 2])
def test_compute_p_values_equals_the_group_test_of_one_voxel(group_count):
    rng = np.random.default_rng(4)
    effects, early, late = rng.normal(0.4, 1, (3, 20, 6))
    latencies = {"early": effects + early / 4, "late": effects + late / 4}
    component = Component(
        "", effects, rng.uniform(0.2, 1, (20, 6)), latencies, rng.uniform(1, 2, 20)
    )
    samples = build_comparison(list(np.arange(20).reshape(group_count, -1)))
    flips = generate_sign_flips(samples, 20, 199, rng)
    expected = [
        compute_conjunction(
            [component.select_voxels(voxel)], samples, flips, between_participants=group_count > 1
        )[0].p.item()
        for voxel in np.eye(6, dtype=bool)
    ]
    assert compute_p_values([component], samples, flips) == pytest.approx(expected, abs=0.006)


def test_flag_excess_marks_only_nulls_well_above_five_percent():
    table = pd.DataFrame({"rate": [0.06, 0.1, 0.9], "studies": 500, "is_null": [True, True, False]})
    assert flag_excess(table).tolist() == [False, True, False]


@pytest.mark.slow
def test_measure_real_bold_retains_the_t_of_the_plain_glm(real_data):
    table = measure_real_bold(fitted=False).set_index("contrast").loc[["outcome", "value"]]
    assert (table["t"] >= 0.9 * table["plain_t"]).all()
    assert (table["plain_t"] > 5).all()
