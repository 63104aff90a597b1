import numpy as np
import pytest

from putamen.simulate.circuits.efference import WIRINGS, CircuitVariant, EfferenceCopyCircuit

CUE = np.array([1.0, 0.0])


def train_one_trial(variant, delay=0.0):
    circuit = EfferenceCopyCircuit(2, 2, np.random.default_rng(0), variant)
    circuit.execute_action(CUE, 1)
    circuit.decay_traces(delay)
    circuit.apply_reward(CUE, 1.0)
    return circuit


def test_apply_reward_decays_with_delay_and_leaks_by_crosstalk():
    circuit = train_one_trial(CircuitVariant(crosstalk=0.25), delay=2.0)
    expected = 0.1 + 0.1 * 0.9 * np.exp(-2) * np.array([[0.25, 0.75], [0, 0]])
    np.testing.assert_allclose(circuit.go, expected)


@pytest.mark.parametrize("name", WIRINGS)
def test_apply_reward_without_cortex_trains_only_subcortical_wiring(name):
    circuit = train_one_trial(CircuitVariant(WIRINGS[name], cortex=False))
    assert (circuit.go[0, 1] > 0.1) == (name == "4C")


@pytest.mark.parametrize("name", WIRINGS)
def test_execute_action_forms_habit_only_with_cortical_output(name):
    assert (train_one_trial(CircuitVariant(WIRINGS[name])).habit[0, 1] > 0.2001) == (name == "4A")
