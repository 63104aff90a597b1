import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import norm

from putamen.simulate.circuits import neuron
from putamen.simulate.circuits.neuron import DEFAULT_MEMBRANE, Membrane

# O'Reilly & Frank's (2006) constants.
MEMBRANE_2006 = Membrane(1.0, 0.15, 0.15, 0.1, 0.25, 600.0, 0.02)


@pytest.mark.parametrize("gain", [4.0, 100.0, 600.0])
@pytest.mark.parametrize("drive", [-0.06, -0.008, 0.0, 0.00337, 0.05, 1.2])
def test_compute_activation_matches_expected_rate_under_noise(gain, drive):
    def compute_integrand(u):
        return gain * u / (gain * u + 1) * norm.pdf(u, drive, 0.005)

    expected, _ = quad(compute_integrand, max(drive - 0.04, 0), max(drive + 0.04, 0))
    assert neuron.compute_activation(neuron.build_rate_table(gain), drive) == pytest.approx(
        expected, abs=2e-3
    )


@pytest.mark.parametrize("membrane", [DEFAULT_MEMBRANE, MEMBRANE_2006])
def test_compute_threshold_excitation_gives_equilibrium_at_threshold(membrane):
    potential = membrane.leak
    excitation = neuron.compute_threshold_excitation(0.7, membrane)
    for _ in range(2000):
        leak = membrane.leak_conductance * (membrane.leak - potential)
        synaptic = excitation * (membrane.excitatory - potential) + 0.7 * (
            membrane.inhibitory - potential
        )
        potential += membrane.rate * (synaptic + leak)
    assert potential == pytest.approx(membrane.threshold)


@given(st.integers(0, 999), st.integers(1, 9))
def test_compute_kwta_inhibition_leaves_k_units_above_threshold(seed, k):
    excitation = np.random.default_rng(seed).uniform(0.2, 1, 10)
    inhibition = neuron.compute_kwta_inhibition(excitation, k, 0.25, False, MEMBRANE_2006)
    assert (excitation > neuron.compute_threshold_excitation(inhibition, MEMBRANE_2006)).sum() == k


def test_compute_kwta_inhibition_interpolates_group_means():
    excitation = np.array([0.9, 0.2, 0.7, 0.3, 0.1])
    threshold_inhibition = (excitation * 0.75 + 0.1 * (0.15 - 0.25)) / 0.1
    winners = threshold_inhibition[[0, 2]].mean()
    losers = threshold_inhibition[[1, 3, 4]].mean()
    assert neuron.compute_kwta_inhibition(excitation, 2, 0.6, True, MEMBRANE_2006) == pytest.approx(
        losers + 0.6 * (winners - losers)
    )


def test_step_layer_matches_numpy_reference():
    rng = np.random.default_rng(0)
    sender_rates = rng.random(6) * (rng.random(6) < 0.6)
    weights = rng.random((6, 9))
    table = neuron.build_rate_table()
    excitation = np.zeros(9)
    neuron.add_projection(excitation, sender_rates, weights, 0.5)
    np.testing.assert_allclose(excitation, 0.5 * sender_rates @ weights)

    rates = np.zeros(9)
    expected = np.zeros(9)
    feedback = 0.0
    expected_feedback = 0.0
    for _ in range(30):
        _, feedback = neuron.step_layer(rates, excitation, feedback, table, 1.8, 1.0, 1.4)
        expected_feedback += (expected.mean() - expected_feedback) / 1.4
        drive = (
            excitation - 0.5 * 1.8 * (max(excitation.mean() - 0.1, 0) + expected_feedback) - 0.04
        )
        expected += (np.interp(drive, np.linspace(-0.05, 2, len(table)), table) - expected) / 3.3
    np.testing.assert_allclose(rates, expected, atol=1e-9)
    assert rates.max() > 0.5


@pytest.mark.parametrize("hebbian", [0.0, 0.01])
def test_update_weights_matches_numpy_reference(hebbian):
    rng = np.random.default_rng(1)
    w = rng.uniform(0.25, 0.75, (4, 3))
    x_minus, x_plus = rng.random((2, 4)) * [1, 1, 0, 1]
    y_minus, y_plus = rng.random((2, 3))
    error = np.outer(x_plus, y_plus) - np.outer(x_minus, y_minus)
    bounded = error * np.where(error > 0, 1 - w, w)
    expected = w + 0.04 * (hebbian * y_plus * (x_plus[:, None] - w) + (1 - hebbian) * bounded)
    effective_weights = neuron.enhance_contrast(w, 1.0)
    neuron.update_weights(w, effective_weights, x_minus, y_minus, x_plus, y_plus, 0.04, hebbian)
    np.testing.assert_allclose(w, expected)
    np.testing.assert_allclose(effective_weights, 1 / (1 + ((1 - w) / w) ** 6))


@given(st.floats(0, 1), st.floats(-1, 1))
def test_apply_soft_bounds_keeps_weight_in_unit_interval(w, change):
    assert 0 <= w + neuron.apply_soft_bounds(w, change) <= 1


def test_compute_projection_scale_counts_expected_senders():
    assert neuron.compute_projection_scale(100) == 1 / 15
    assert neuron.compute_projection_scale(100, connections=20) == 1 / 5
    assert neuron.compute_projection_scale(2) == 1
