import numpy as np
import pytest
from scipy import stats

from putamen.pipeline.mediation.bootstrap import compute_bca_intervals, count_draws


@pytest.mark.parametrize("row_count", [7, 8])
def test_count_draws_matches_numpy_sfc64(row_count):
    bit_generator = np.random.SFC64(1)
    counts = np.zeros((6, row_count), np.float32)
    state = bit_generator.state["state"]["state"]
    for batch in np.split(counts, 2):
        count_draws(state, batch)
    uniforms = bit_generator.random_raw((6, 4)).view(np.uint32)[:, :row_count] / 2**32
    resamples = (uniforms * row_count).astype(int)
    expected = [np.bincount(rows, minlength=row_count).tolist() for rows in resamples]
    assert counts.tolist() == expected


def bootstrap_mean(values):
    return compute_bca_intervals(values[:, None], np.asarray, 100_000, np.random.default_rng(0))


def test_compute_bca_intervals_matches_scipy_at_expanded_level():
    values = np.random.default_rng(0).exponential(size=25)
    level = 2 * stats.norm.cdf(stats.t.ppf(0.975, 24) * np.sqrt(25 / 24)) - 1
    reference = stats.bootstrap(
        (values,), np.mean, n_resamples=100_000, confidence_level=level, rng=0
    )
    result = bootstrap_mean(values)
    limits = [*result.lower, *result.upper]
    np.testing.assert_allclose(limits, reference.confidence_interval, rtol=0.01)


def test_compute_bca_intervals_gives_nominal_p_at_interval_limit():
    values = np.random.default_rng(0).exponential(size=25)
    shifted = bootstrap_mean(values - bootstrap_mean(values).lower)
    assert shifted.p[0] == pytest.approx(0.05, abs=0.001)
