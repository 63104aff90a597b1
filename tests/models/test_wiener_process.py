import numba
import numpy as np
import pytest
from scipy import integrate, stats

from putamen.models import wiener

CASES = [(1.2, 1.5, 0.5), (-2.5, 2.2, 0.3), (0.0, 0.8, 0.85), (6.0, 3.0, 0.1)]


def compute_density(time, drift, boundary, start):
    return np.exp(wiener.compute_log_density(time, drift, boundary, start))


@numba.njit
def draw_passages(drift, boundary, start, rng):
    return [wiener.draw_first_passage(drift, boundary, start, rng) for _ in range(20_000)]


@pytest.mark.parametrize("case", CASES)
def test_density_integrates_to_absorption_probability(case):
    total = integrate.quad(compute_density, 0, 60, case, points=(0.01, 0.1, 1), limit=200)[0]
    assert total == pytest.approx(wiener.compute_absorption_probability(*case), rel=1e-8)


@pytest.mark.parametrize("case", CASES)
def test_draw_first_passage_follows_density(case):
    is_upper, times = np.array(draw_passages(*case, np.random.default_rng(0))).T
    probability = wiener.compute_absorption_probability(*case)
    grid = np.geomspace(1e-4, 60, 4000)
    densities = [compute_density(time, *case) for time in grid]
    cumulative = integrate.cumulative_trapezoid(densities, grid, initial=0) / probability
    quantiles = np.interp(times[is_upper == 1], grid, cumulative)
    assert stats.binomtest(int(is_upper.sum()), len(times), probability).pvalue > 0.001
    assert stats.kstest(quantiles, "uniform").pvalue > 0.001
