import numpy as np
import pytest

from putamen.simulate.circuits.neuron import build_rate_table
from putamen.simulate.circuits.pbwm.settings import Settings
from putamen.simulate.circuits.pbwm.striatum import (
    GO,
    NOGO,
    choose_gates,
    create_striatum,
    reinforce_gate,
    reinforce_traces,
    update_traces,
)

TABLE = build_rate_table()


def settle_reference_layers(weights, cue, scale):
    """Return the settled rates from full layers that include the other cues' inactive units."""
    drives = np.linspace(-0.05, 2, len(TABLE))
    n_gates = weights.shape[2]
    matrix_input = np.zeros_like(weights)
    matrix_input[:, cue] = 0.95 * weights[:, cue]
    rates = [*np.zeros_like(weights), np.zeros(n_gates), np.zeros(n_gates)]
    constants = [(2.2, 1, 1.4, 0.4), (2.2, 1, 1.4, 0.4), (2.4, 0.5, 3, 0), (1.8, 1, 1.4, 0)]
    feedback = np.zeros(4)
    filtered = np.zeros(n_gates)
    for _ in range(25):
        go = rates[0].sum(axis=0)
        nogo = rates[1].sum(axis=0)
        filtered += (np.maximum(4.25 * (0.4 * scale * go - 0.5 * rates[2]), 0) - filtered) / 3
        inputs = [*matrix_input, 0.8 * scale * nogo, filtered]
        for layer, (g_e, (gi, fb, tau, self_inhibition)) in enumerate(
            zip(inputs, constants, strict=True)
        ):
            feedback[layer] += (fb * rates[layer].mean() - feedback[layer]) / tau
            g_i = gi * (max(g_e.mean() - 0.1, 0) + feedback[layer]) + self_inhibition * rates[layer]
            rates[layer] = (
                rates[layer]
                + (np.interp(g_e - 0.5 * g_i - 0.04, drives, TABLE) - rates[layer]) / 3.3
            )
    return np.array([rates[0][cue], rates[1][cue], rates[2], rates[3]])


@pytest.mark.parametrize(
    ("n_cues", "n_gates", "scale"), [(3, 2, 1.0), (3, 8, 1 / 3), (8, 8, 1 / 3)]
)
def test_choose_gates_matches_full_layer_reference(n_cues, n_gates, scale):
    striatum = create_striatum(n_cues, n_gates, np.random.default_rng(n_gates))
    for cue in range(n_cues):
        choose_gates(striatum, cue, Settings(gate_scale=scale), TABLE)
        expected = settle_reference_layers(striatum.weights, cue, scale)
        np.testing.assert_allclose(striatum.rates, expected, atol=1e-3)
        assert (striatum.opened == (expected[3] > 0.25)).all()


@pytest.mark.parametrize("third_phase", [False, True])
def test_choose_gates_opens_gates_where_go_exceeds_nogo(third_phase):
    striatum = create_striatum(3, 4, np.random.default_rng(0))
    striatum.weights[GO, 1] = 0.8, 0.2, 0.2, 0.8
    striatum.weights[NOGO, 1] = 0.2, 0.8, 0.8, 0.2
    choose_gates(striatum, 1, Settings(third_phase=third_phase), TABLE)
    assert striatum.opened.tolist() == [True, False, False, True]


def test_reinforce_traces_updates_only_traced_cue():
    striatum = create_striatum(2, 2, np.random.default_rng(0))
    striatum.weights[:] = 0.5
    striatum.rates[:] = 0.5
    striatum.opened[:] = True, False
    update_traces(striatum, 0)
    update_traces(striatum, 0)
    traces = np.array([0.5 + 0.5 - 0.5 * 0.5, -0.35 - 0.35 + 0.35 * 0.35])
    reinforce_traces(striatum, 0.04)
    np.testing.assert_allclose(striatum.traces[:, 0], [traces, traces])
    np.testing.assert_allclose(striatum.weights[:, 0], 0.5 + 0.02 * np.array([traces, -traces]))
    assert (striatum.weights[:, 1] == 0.5).all()


@pytest.mark.parametrize("dopamine", [0.5, -0.5])
def test_reinforce_gate_changes_go_and_nogo_in_opposite_directions(dopamine):
    striatum = create_striatum(3, 4, np.random.default_rng(0))
    choose_gates(striatum, 2, Settings(third_phase=True), TABLE)
    before = striatum.weights.copy()
    reinforce_gate(striatum, 2, 1, dopamine, 0.04, TABLE)
    change = np.sign(dopamine * (striatum.weights - before))
    assert change[:, 2, 1].tolist() == [1, -1]
    assert np.count_nonzero(change) == 2
