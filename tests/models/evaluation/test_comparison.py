import numpy as np
import pytest
from scipy import integrate, stats

from putamen.models.evaluation.comparison import compute_exceedance, find_lowest, fit_random_effects


def test_compute_exceedance_matches_beta_distribution_and_sampling():
    assert compute_exceedance(np.array([7.0, 3.5]))[0] == pytest.approx(
        stats.beta.sf(0.5, 7, 3.5), abs=1e-4
    )
    counts = np.array([1.2, 14, 11, 9.5])
    winners = np.random.default_rng(0).dirichlet(counts, 400_000).argmax(axis=1)
    np.testing.assert_allclose(
        compute_exceedance(counts), np.bincount(winners) / 400_000, atol=0.003
    )


def test_fit_random_effects_matches_exact_omnibus_risk():
    evidence = np.array([[0, -30.0]] * 14 + [[-30.0, 0]] * 6)
    unequal = integrate.quad(lambda share: share**14 * (1 - share) ** 6, 0, 1)[0]
    selection = fit_random_effects(evidence)
    risk = 0.5**20 / (0.5**20 + unequal)
    assert selection.omnibus_risk == pytest.approx(risk, rel=1e-5)
    np.testing.assert_allclose(selection.frequency, [15 / 22, 7 / 22])
    expected = stats.beta.sf(0.5, 15, 7) * (1 - risk) + risk / 2
    assert selection.protected_exceedance[0] == pytest.approx(expected, abs=1e-4)


def test_fit_random_effects_resists_one_outlier():
    evidence = np.array([[0, -4.0]] * 19 + [[-500.0, 0]])
    assert evidence.sum(axis=0).argmax() == 1
    assert fit_random_effects(evidence).protected_exceedance[0] > 0.99


def test_find_lowest_ignores_rounding_error():
    assert find_lowest(np.array([[5.0, 3.0, 3.0 - 1e-7], [5.0, 3.0, 2.9]])).tolist() == [1, 2]
