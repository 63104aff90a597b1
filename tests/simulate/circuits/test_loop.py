import numpy as np
import pytest

from putamen.simulate.circuits.loop import DIP, GO, Loop
from putamen.simulate.circuits.neuron import build_rate_table

GAINS = {"presma": 40, "go": 4, "nogo": 4, "gpe": 4, "gpi": 10, "thalamus": 10, "stn": 10, "acc": 4}


def simulate_reference_loop(go, nogo, habit, normals):
    """Return the rates until the response, from a NumPy implementation of the wiring table."""
    rates = {name: np.zeros(len(go)) for name in GAINS}
    rates["gpe"] += 0.6
    rates["gpi"] += 0.8
    noise = 0
    accommodation = 0
    dopamine = 0.5
    history = []
    for draw in normals:
        noise = 0.95 * noise + 0.00312 * draw
        presma = rates["presma"]
        thalamus = rates["thalamus"]
        stn = rates["stn"]
        cortex = habit + thalamus + noise
        conductances = {
            "presma": (cortex, max(cortex.mean() - 0.1, 0) + 0.35 * presma.mean()),
            "go": ((0.5 + dopamine) * (0.5 * go + 0.25 * presma), 0.6 * dopamine),
            "nogo": (0.5 * nogo + 0.25 * presma, 0.8 * dopamine),
            "gpe": (0.7 + 0.1 * stn, 2 * rates["nogo"]),
            "gpi": (1 + 0.4 * stn, 3 * rates["go"] + 1.5 * rates["gpe"]),
            "thalamus": (0.6 * presma, 2 * rates["gpi"] + 1.5 * (thalamus.sum() - thalamus)),
            "stn": (0.6 * presma.sum(), 0.4 * rates["gpe"].mean() + accommodation),
            "acc": (presma, 0),
        }
        accommodation += (2 * stn[0] - accommodation) / 100
        for name, (ge, gi) in conductances.items():
            table = build_rate_table(float(GAINS[name]))
            rate = np.interp(ge - 0.5 * gi - 0.04, np.linspace(-0.05, 2, len(table)), table)
            rates[name] = rates[name] + 0.1 * (rate - rates[name])
        history.append(list(rates.values()))
        if rates["presma"].max() > 0.95:
            break
    return np.array(history)


@pytest.mark.parametrize("go", [[0.5, 0.53], [0.55, 0.5, 0.48]])
def test_select_response_matches_numpy_reference(go):
    go = np.array(go)
    loop = Loop(len(go), np.random.default_rng(3))
    habit = np.full(len(go), 0.2)
    response, cycles = loop.select_response(go, 1 - go, habit)
    expected = simulate_reference_loop(
        go, 1 - go, habit, np.random.default_rng(3).standard_normal((600, len(go)))
    )
    assert response == expected[-1, 0].argmax()
    assert cycles == len(expected)
    np.testing.assert_allclose(loop.rates, expected, atol=1e-7)


def test_select_response_times_out_with_go_lesion():
    loop = Loop(2, np.random.default_rng(0), lesions=["go"])
    assert loop.select_response(*np.outer((0.5, 0.5, 0.2), (1, 1))).timed_out
    assert not loop.rates[:, GO].any()


def test_conflict_sums_pairwise_products_through_feedback():
    loop = Loop(3, np.random.default_rng(0))
    _, cycles = loop.select_response(*np.outer((0.5, 0.5, 0.2), (1, 1, 1)))
    loop.run_feedback(DIP, cycles=100)
    a, b, c = loop.rates[:, -1].T
    assert len(a) == cycles + 100
    conflict = loop.conflict
    expected = a * b + a * c + b * c
    loop.select_response(*np.outer((0.9, 0.1, 0.2), (1, 0, 0)))  # Must not modify `conflict`.
    np.testing.assert_allclose(conflict, expected, atol=1e-12)


def test_run_feedback_rejects_buffer_overrun():
    loop = Loop(2, np.random.default_rng(0), lesions=["go"])
    loop.select_response(*np.outer((0.5, 0.5, 0.2), (1, 1)))
    loop.run_feedback(DIP, cycles=300)
    with pytest.raises(ValueError, match="at most 300 cycles"):
        loop.run_feedback(DIP, cycles=1)
