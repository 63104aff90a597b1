import numpy as np

from putamen.pipeline.mediation.latent import CovarianceAccumulator
from putamen.pipeline.mediation.moments import compute_minors


def test_covariance_accumulator_averages_minors_over_distinct_pairs():
    rng = np.random.default_rng(0)
    covariances = rng.normal(size=(4, 6))
    weights = rng.random(4)
    accumulator = CovarianceAccumulator()
    for covariance, weight in zip(covariances, weights, strict=True):
        accumulator.add(covariance, weight)
    first, second = np.triu_indices(4, 1)
    pair_minors = compute_minors(covariances[first].T, covariances[second].T)
    expected = np.average(pair_minors, axis=1, weights=weights[first] * weights[second])
    np.testing.assert_allclose(accumulator.estimate().minors, expected)
