import numpy as np
import pytest
from support.first_level import assign_columns, estimate_maps
from support.planted_series import create_bandit_run

from putamen.pipeline.config.schema import MODEL_SIGNALS
from putamen.pipeline.first_level.default_specs import build_run_models
from putamen.pipeline.first_level.hrf import HRF_TIME_SCALES, compute_peak_response
from putamen.pipeline.first_level.hrf_time_scale import select_time_scale


def test_coupling_that_follows_response_time_is_not_a_ppi():
    """The target echoes the seed for as long as a choice lasts, and quick choices have value."""
    rng = np.random.default_rng(0)
    effects = []
    for _ in range(25):
        run = create_bandit_run(rng)
        duration = np.exp(-0.3 * run.get_signal("value") + run.draw_amplitudes(0.3))
        design = assign_columns(run.design, choice_duration=duration)
        peak = compute_peak_response(float(np.median(duration)))
        events = peak * design.get_events("choice")
        drive = run.draw_amplitudes()
        seed, target = (events @ x + run.draw_noise(0.05) for x in (drive, drive * duration))
        effects.append(estimate_maps(design, target, seeds={"seed": seed})["ppi"].effect / peak)
    # Without the product with duration, this is about -0.3.
    assert abs(np.mean(effects)) < 0.06


@pytest.mark.parametrize(
    ("time_scale", "expected"), [(1.0, [1.0]), (HRF_TIME_SCALES[1], HRF_TIME_SCALES[:3])]
)
def test_ppi_selects_time_scale_from_seed(time_scale, expected):
    """The seed's fluctuations are noise to the selection, which may miss a quick HRF by a step."""
    for seed in range(3):
        run = create_bandit_run(np.random.default_rng(seed))
        series = run.simulate_response(
            1 + run.draw_amplitudes(2), 1, time_scale=time_scale
        ) + run.draw_noise(0.05)
        (model,) = build_run_models([run.design], MODEL_SIGNALS)
        design = select_time_scale(model.design, model.default_glm.terms, series[None])
        assert design.time_scale in expected
