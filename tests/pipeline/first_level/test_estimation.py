"""From a run's series to its maps."""

from dataclasses import replace

import numpy as np
import pytest
from support.first_level import assign_columns, estimate_maps, get_effects
from support.imaging import convolve_events
from support.planted_series import create_bandit_run, standardize

from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.config.schema import MODEL_SIGNALS
from putamen.pipeline.first_level.default_specs import build_run_models
from putamen.pipeline.first_level.design import PERIODS
from putamen.pipeline.first_level.estimation import ContrastMap, FirstLevelOptions, estimate_run
from putamen.pipeline.first_level.fixed_effects import FixedEffectsAccumulator
from putamen.pipeline.first_level.hrf import HRF_TIME_SCALES
from putamen.pipeline.first_level.specs import ContrastSpec, GlmSpec


def compute_peak(duration):
    """Return the peak of the response that ``support.imaging`` plants for an amplitude of 1."""
    return convolve_events(np.arange(0, 40, 0.05), [0], duration, 1).max()


def test_estimate_run_recovers_planted_amplitudes():
    run = create_bandit_run(np.random.default_rng(0))
    data = run.simulate_response(
        1 + 0.7 * run.get_signal("value"), 2 - 0.4 * run.get_signal("predictionError")
    )
    effects = get_effects(estimate_maps(run.design, data + run.draw_noise(1e-3)))
    choice_peak = compute_peak(np.median(run.get_signal("choice_duration")))
    for name, expected in {"value": 0.7, "valueTime": 0.7, "choiceMean": 1}.items():
        assert effects[name] / choice_peak == pytest.approx(expected, abs=0.02)
    for name, expected in {"predictionError": -0.4, "outcomeMean": 2}.items():
        assert effects[name] / compute_peak(0) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("duration", [0.0, 0.5, 3.0])
def test_estimate_run_reports_peak_percent_change(duration):
    run = create_bandit_run(np.random.default_rng(0))
    design = assign_columns(run.design, choice_duration=duration)
    amplitudes = (1 + run.get_signal("value")) / compute_peak(duration)
    data = convolve_events(design.times, run.get_signal("choice_onset"), duration, amplitudes)
    effects = get_effects(estimate_maps(design, data + run.draw_noise(1e-3)))
    assert effects["choiceMean"] == pytest.approx(1, abs=0.02)
    assert effects["value"] == pytest.approx(1, abs=0.02)


def test_fitted_hrf_recovers_fast_response():
    run = create_bandit_run(np.random.default_rng(0))
    time_scale = HRF_TIME_SCALES[1]
    data = run.simulate_response(
        0, 1 + 0.5 * run.get_signal("predictionError"), time_scale=time_scale
    )
    data = data / compute_peak(0) + run.draw_noise(0.02)
    fitted = get_effects(estimate_maps(run.design, data, response="fitted"))
    canonical = get_effects(estimate_maps(run.design, data))
    assert fitted["predictionError"] == pytest.approx(0.5, abs=0.02)
    assert fitted["value"] == pytest.approx(0, abs=0.02)
    assert canonical["predictionError"] < 0.4


def test_beta_series_method_regresses_z_scored_betas():
    run = create_bandit_run(np.random.default_rng(0), n_trials=25)
    design = run.design
    value = standardize(run.get_signal("value"))
    seed, target = (
        run.simulate_response(value + run.draw_amplitudes(), 1) + run.draw_noise(0.1)
        for _ in range(2)
    )
    matrix = np.column_stack(
        [*map(design.get_trial_regressors, PERIODS), *design.nuisance.values()]
    )
    betas = np.linalg.lstsq(matrix, np.c_[seed, target])[0][:25]
    x, y = ((betas - betas.mean(axis=0)) / betas.std(axis=0)).T
    maps = estimate_maps(design, target, seeds={"seed": seed}, method="beta_series", noise="ols")
    assert maps["value"].effect.item() == pytest.approx(np.polyfit(value, y, 1)[0])
    product = np.linalg.lstsq(np.c_[x * value, x, value, np.ones(25)], y)[0][0]
    assert maps["ppi"].effect.item() == pytest.approx(product)


def test_fixed_effects_weights_runs_by_precision():
    accumulator = FixedEffectsAccumulator(4)
    specs = GlmSpec("default", ()), ContrastSpec("value", "signal", {"value": 1})
    for voxels, effect, variance in (([0, 1], [1, 5], [1, 2]), ([0, 2], [5, 7], [3, 4])):
        effect, variance = np.array([effect, variance], float)
        contrast_map = ContrastMap(*specs, effect, variance, early=-effect, late=2 * effect)
        accumulator.add_run([contrast_map], np.array(voxels))
    (combined,) = accumulator.compute_maps()
    np.testing.assert_allclose(combined.effect, [2, 5, 7, 0])
    np.testing.assert_allclose(combined.variance, [0.75, 2, 4, 0])
    np.testing.assert_allclose(combined.early, -combined.effect)
    np.testing.assert_allclose(combined.late, 2 * combined.effect)


@pytest.mark.parametrize("method", ["joint", "beta_series"])
def test_estimate_run_gives_no_map_for_too_few_volumes(method):
    run = create_bandit_run(np.random.default_rng(0), n_trials=6)
    n = len(run.design.times)
    nuisance = {f"nuisance_{index}": run.rng.normal(size=n) for index in range(n - 3)}
    models = build_run_models([replace(run.design, nuisance=nuisance)], MODEL_SIGNALS, method)
    options = FirstLevelOptions(beta_series=("lsa",), seeds={"seed": run.draw_noise(1)})
    effects = estimate_run(run.draw_noise(1)[None], models, ImagingSection(method=method), options)
    assert not effects.maps
    assert np.isnan(effects.beta_series["lsa"].effect).all()
