"""The working-memory phenomena, on a fraction of their replicates.

Training amplifies rounding, so another processor draws in effect another sample of networks. A
row is held to its full criterion only if its sample leaves a wide margin. The other rows fail if
their sample is significantly worse than the criterion, at the one-sided level ``ALPHA``.
"""

from math import sqrt

import pytest
from scipy.stats import binom, norm

from putamen.simulate.phenomena.pbwm import PHENOMENA

pytestmark = pytest.mark.slow

PHENOMENA_BY_NUMBER = {phenomenon.number: phenomenon for phenomenon in PHENOMENA}
SEED = 0
ALPHA = 0.001
FULL_CRITERION_SHARES = {21: 0.5, 22: 0.1, 27: 2.0, 28: 1.0, 29: 1.0, 30: 0.16}


def measure_means(number, network_count, full_count=50):
    """Return a row's means, indexed by series and x, over ``network_count`` networks each."""
    measurement = PHENOMENA_BY_NUMBER[number].measure(SEED, network_count / full_count)
    return measurement.table.set_index(["series", "x"])["mean"]


def count_successes(percent, network_count):
    return round(percent * network_count / 100)


def compute_margin(standard_deviation, network_count):
    return norm.isf(ALPHA) * standard_deviation / sqrt(network_count)


@pytest.mark.parametrize(
    "number", FULL_CRITERION_SHARES, ids=lambda number: PHENOMENA_BY_NUMBER[number].name
)
def test_measure_meets_full_criterion(number):
    measurement = PHENOMENA_BY_NUMBER[number].measure(SEED, FULL_CRITERION_SHARES[number])
    assert measurement.passed, measurement.measured


def test_measure_sir_learning_is_consistent_with_90_percent():
    percent = measure_means(20, 20)["four stripes", 50]
    assert count_successes(percent, 20) >= binom.ppf(ALPHA, 20, 0.9)


def test_measure_stripe_count_effect_four_stripes_are_no_slower():
    # The advantage is about 3 epochs with an SD of 9, so detecting it takes the row's 400 networks.
    one_stripe, four_stripes = measure_means(23, 30, full_count=400)
    assert four_stripes < one_stripe + compute_margin(9 * sqrt(2), 30)
    assert four_stripes < 50


def test_measure_sir2_learning_is_consistent_with_85_and_25_percent():
    percents = measure_means(24, 12)
    assert count_successes(percents["intact", 200], 12) >= binom.ppf(ALPHA, 12, 0.85)
    assert count_successes(percents["no dopamine", 200], 12) <= binom.isf(ALPHA, 12, 0.25)


def test_measure_one_two_ax_learning_is_consistent_with_90_percent():
    percent = measure_means(25, 8)["1-2-AX", 1000]
    assert count_successes(percent, 8) >= binom.ppf(ALPHA, 8, 0.9)


def test_measure_random_go_effect_removal_lowers_success_rate():
    # The two tasks are pooled. Over the full row, 94% succeed with random Go and 22% without.
    percents = measure_means(26, 5)
    intact_count = count_successes(percents["with random Go"].mean(), 10)
    lesioned_count = count_successes(percents["without"].mean(), 10)
    assert intact_count >= binom.ppf(ALPHA, 10, 0.9)
    assert lesioned_count <= binom.isf(ALPHA, 10, 0.25)
    assert intact_count > lesioned_count


def test_measure_multitask_accuracy_is_consistent_with_90_percent():
    # Accuracy on 1-2-AX, the most variable task, has an SD of up to 7 points between networks.
    assert measure_means(31, 3).min() >= 90 - compute_margin(7, 3)
