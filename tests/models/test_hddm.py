import pytest

pytestmark = pytest.mark.slow


def test_wiener_log_density_equals_hddm_wfpt():
    pytest.importorskip("wfpt")
    from support.reference_wiener import TOLERANCE, compare_densities

    table = compare_densities(7).dropna(subset="expected")
    assert len(table) > 7**4 / 2
    assert table["actual"].to_numpy() == pytest.approx(table["expected"].to_numpy(), abs=TOLERANCE)


@pytest.mark.usefixtures("real_data")
def test_rl_ddm_reproduces_the_published_deviance():
    from support.reference_hddm import PUBLISHED_DUAL_DEVIANCE, compute_hddm_deviance

    assert compute_hddm_deviance("dual") == pytest.approx(PUBLISHED_DUAL_DEVIANCE, abs=0.01)
