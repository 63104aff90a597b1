import numpy as np
import pytest
from support.reference_balloon import STEP, TOLERANCE, draw_inputs, solve_adaptively

from putamen.simulate.scanner.haemodynamics import (
    HRF_PRESETS,
    compute_bold_response,
    compute_signal_weights,
)


@pytest.mark.parametrize("name", HRF_PRESETS)
def test_compute_bold_response_matches_adaptive_solver(name):
    inputs = draw_inputs(60, 2, 0)
    balloon = HRF_PRESETS[name]
    expected = solve_adaptively(inputs[:, 1], balloon, compute_signal_weights(balloon, 0.025))
    assert (
        np.abs(compute_bold_response(inputs, STEP, balloon)[1:, 1] - expected).max()
        < TOLERANCE * expected.max()
    )


def test_compute_bold_response_peaks_at_five_seconds_and_undershoots():
    inputs = np.zeros((600, 1))
    inputs[:20] = 0.1
    standard, fast = (
        compute_bold_response(inputs, STEP, balloon)[:, 0] for balloon in HRF_PRESETS.values()
    )
    assert compute_signal_weights(HRF_PRESETS["standard"], 0.025) == pytest.approx(
        (3.47, 0.517, 0.53), abs=0.005
    )
    assert STEP * standard.argmax() == pytest.approx(5.1, abs=0.1)
    assert STEP * fast.argmax() == pytest.approx(3.8, abs=0.15)
    assert standard.max() == pytest.approx(0.43, abs=0.01)
    assert standard.min() == pytest.approx(-0.03, abs=0.01)


@pytest.mark.parametrize("level", [-5.0, 5.0])
def test_compute_bold_response_stays_finite_for_extreme_input(level):
    assert np.isfinite(compute_bold_response(np.full((2000, 1), level), STEP)).all()
