from collections import defaultdict

import numpy as np
import pytest
from support.responses import TIMES, simulate_patterns

from putamen.pipeline.first_level.response_checks import estimate_cohort_lag, score_run_responses
from putamen.pipeline.first_level.response_patterns import average_blocks


def simulate_cohort(size=8, seed=0, **options):
    rng = np.random.default_rng(seed)
    return [simulate_patterns(rng, f"run-{index}", **options) for index in range(size)]


def find_absent_responses(cohort):
    scores = score_run_responses(cohort, defaultdict(lambda: len(TIMES)))
    return scores.index[scores["no_response"]].tolist()


@pytest.mark.parametrize("lag", [-20, -8, -5, 6])
def test_estimate_cohort_lag_recovers_shift(lag):
    estimate = estimate_cohort_lag(simulate_cohort(lag=lag))
    assert estimate.is_shifted
    assert estimate.best_lag == lag


@pytest.mark.parametrize(
    "options",
    [{}, {"amplitude": 0}, {"amplitude": 5}, {"peak_seconds": 3.8}, {"jitter": False}],
    ids=str,
)
def test_valid_cohort_passes_both_checks(options):
    cohort = simulate_cohort(**options)
    assert not estimate_cohort_lag(cohort).is_shifted
    assert find_absent_responses(cohort) == []


def test_patterns_without_response_have_unit_variance():
    cohort = simulate_cohort(amplitude=0)
    values = np.array([patterns.by_lag[:, :4] for patterns in cohort], float)
    assert values.var() == pytest.approx(1, abs=0.1)


def test_estimate_cohort_lag_needs_three_participants():
    assert estimate_cohort_lag(simulate_cohort(2, lag=-8)) is None


@pytest.mark.parametrize("fault", [{"swapped": True}, {"lag": -10}, {"amplitude": 0}], ids=str)
def test_one_faulty_run_is_named_and_does_not_shift_cohort(fault):
    faulty = simulate_patterns(np.random.default_rng(1), "faulty", **fault)
    cohort = [faulty, *simulate_cohort(7)]
    assert find_absent_responses(cohort) == ["faulty"]
    assert not estimate_cohort_lag(cohort).is_shifted


def test_average_blocks_matches_reshaped_mean():
    values = np.random.default_rng(0).normal(size=(20, 30, 10, 3))
    blocks, means = average_blocks(values.reshape(-1, 3, order="F"), np.arange(6000), (20, 30, 10))
    expected = values.reshape(10, 2, 15, 2, 5, 2, 3).mean(axis=(1, 3, 5)).reshape(-1, 3)
    np.testing.assert_allclose(means, expected[blocks])
    assert len(blocks) == 750
