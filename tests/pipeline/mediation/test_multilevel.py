import numpy as np
import pytest
from support.error_rates import compute_rate_limit
from support.mediation_rates import CHAINS, NULLS, measure_rejection_rates, simulate_summary
from support.mediation_studies import SCHEDULES, TruePaths, load_resting_series

from putamen.pipeline.mediation.multilevel import classify_mediation, estimate_group_paths

pytestmark = pytest.mark.slow

ONE_RUN = SCHEDULES["short"]
FOUR_RUNS = SCHEDULES["four short"]


@pytest.mark.parametrize(("direct", "expected"), [(0, "full"), (0.4, "partial")])
def test_estimate_group_paths_recovers_paths_under_shared_noise(direct, expected):
    rng = np.random.default_rng(0)
    truth = TruePaths(0.8, 0.8, direct, (0.2, 0.4, 0.2), shared=0.5)
    covariances = [simulate_summary(truth, FOUR_RUNS, rng) for _ in range(600)]
    table = estimate_group_paths(covariances, 1000, rng)
    np.testing.assert_allclose(table["estimate"], [0.8, 0.8, 0.64 + direct, direct, 0.64], atol=0.1)
    assert classify_mediation(table) == expected


@pytest.mark.parametrize(
    "name", ["only a, unequal gains", "only b", "shared noise", "only a, resting noise"]
)
def test_estimate_group_paths_controls_false_indirect_paths(name):
    if NULLS[name].resting and not load_resting_series():
        pytest.skip("neurolib, which holds the resting series, is not installed")
    rates = measure_rejection_rates(NULLS[name], FOUR_RUNS, 60, np.random.default_rng(0))
    assert rates["ab"] <= compute_rate_limit(60, 4)


def test_estimate_group_paths_controls_false_direct_path_with_noisy_mediator():
    truth = CHAINS["chain, noisy mediator"]
    rates = measure_rejection_rates(truth, ONE_RUN, 200, np.random.default_rng(0))
    assert rates["c'"] <= 0.1
    assert rates["a"] > 0.5


def test_estimate_from_beta_series_gives_false_direct_path_with_noisy_mediator():
    truth = CHAINS["chain, noisy mediator"]
    rates = measure_rejection_rates(truth, FOUR_RUNS, 6, np.random.default_rng(0), published=True)
    assert rates["c'"] > 0.5
