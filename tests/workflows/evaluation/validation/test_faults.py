"""Fault injection: a fault in the pipeline fails the validation rows that depend on it."""

from dataclasses import replace

import numpy as np
import pytest
from support.validation import SMALL

from putamen.models.instance import ModelInstance
from putamen.pipeline.first_level import design, estimation
from putamen.pipeline.mediation import stage
from putamen.workflows.evaluation.validation import false_positives, scores
from putamen.workflows.evaluation.validation.recovery import score_recovery
from putamen.workflows.simulation.plan import SimulationPlan

pytestmark = pytest.mark.slow


def patch_study(monkeypatch, section, **changes):
    create_study = SimulationPlan.create_study

    def create_changed_study(plan):
        study = create_study(plan)
        changed_section = getattr(study, section).model_copy(update=changes)
        return study.model_copy(update={section: changed_section})

    monkeypatch.setattr(SimulationPlan, "create_study", create_changed_study)


@pytest.fixture(autouse=True)
def reduce_computation(monkeypatch):
    monkeypatch.delitem(scores.METHOD_PRESETS, "published")
    patch_study(monkeypatch, "learners", simulations=100)
    patch_study(monkeypatch, "group", permutations=300)


@pytest.fixture
def without_connectivity(monkeypatch):
    create_study = SimulationPlan.create_study
    changes = {"connectivity": None, "mediation": None}
    monkeypatch.setattr(
        SimulationPlan, "create_study", lambda plan: create_study(plan).model_copy(update=changes)
    )


def get_results(rows):
    return {row.name.split(": ")[1].split(" (")[0]: row.passed for row in rows}


def run_recovery(pool_size=20, trials=200, **settings):
    # The expectation is the weak part of a prediction error, and needs this many trials.
    study_design = SMALL.replace_settings(subjects=pool_size, trials=trials, **settings)
    return get_results(
        score_recovery("Test", study_design, pool_size, cohort_count=80, seed=0, scored=True)
    )


FITTED_VALUE = "learners whose fitted value follows the striatal weights"
SENSORIMOTOR_COUPLING = "growing sensorimotor coupling"
# Without a window, choices shorten as value rises, which hides changes in coupling.
LARGE_DESIGN = {"pool_size": 40, "trials": 100, "runs": 3, "window": 1.5}


def test_score_recovery_passes_intact_pipeline():
    results = run_recovery(**LARGE_DESIGN)
    assert results["prediction error"]
    assert results["value"]
    assert results[SENSORIMOTOR_COUPLING]
    assert results[FITTED_VALUE]


@pytest.mark.usefixtures("without_connectivity")
def test_score_recovery_detects_signals_in_small_study():
    results = run_recovery()
    assert results["prediction error"]
    assert results["value"]


@pytest.mark.usefixtures("without_connectivity")
def test_score_recovery_fails_maps_but_not_fit_with_shifted_onsets(monkeypatch):
    convolve = design.compute_event_regressors

    def convolve_late(times, onsets, *arguments):
        return convolve(times, onsets + 8, *arguments)

    monkeypatch.setattr(design, "compute_event_regressors", convolve_late)
    results = run_recovery()
    assert not results["prediction error"]
    assert results[FITTED_VALUE]


@pytest.mark.usefixtures("without_connectivity")
def test_score_recovery_fails_value_but_not_error_with_shuffled_values(monkeypatch):
    compute_signals = ModelInstance.compute_slot_signals
    rng = np.random.default_rng(0)

    def compute_shuffled_signals(instance, slot_values):
        signals = compute_signals(instance, slot_values)
        signals["value"] = rng.permutation(signals["value"])
        return signals

    monkeypatch.setattr(ModelInstance, "compute_slot_signals", compute_shuffled_signals)
    results = run_recovery()
    assert not results["value"]
    assert not results[FITTED_VALUE]
    assert results["prediction error"]


def test_score_recovery_fails_coupling_but_not_signals_with_wrong_seed(monkeypatch):
    patch_study(monkeypatch, "connectivity", seed="ventral striatum")
    results = run_recovery(**LARGE_DESIGN)
    assert not results[SENSORIMOTOR_COUPLING]
    assert results["value"]
    assert results["prediction error"]


def run_null(scenario, pool_size=32, **settings):
    small_design = SMALL.replace_settings(subjects=8, null=scenario.design.null, **settings)
    rows = false_positives.score_false_positives(
        replace(scenario, design=small_design, stresses={}), pool_size, cohort_count=200, seed=0
    )
    return get_results(rows)


def test_score_false_positives_fails_biased_first_level(monkeypatch):
    assert all(run_null(false_positives.FROZEN_WEIGHTS).values())
    collect_maps = estimation._collect_maps

    def collect_biased_maps(glm, estimates):
        for contrast_map in collect_maps(glm, estimates):
            bias = 3 * contrast_map.variance**0.5 * (contrast_map.contrast.seed is not None)
            yield contrast_map._replace(effect=contrast_map.effect + bias)

    monkeypatch.setattr(estimation, "_collect_maps", collect_biased_maps)
    assert run_null(false_positives.FROZEN_WEIGHTS) == {
        "value": True,
        SENSORIMOTOR_COUPLING: False,
        "sensorimotor ppi": False,
        "falling limbic coupling": False,
    }


def test_score_false_positives_fails_mediation_without_noise_correction(monkeypatch):
    def summarize_without_noise_correction(runs, settings):
        return stage.summarize_participant(
            runs, settings.model_copy(update={"method": "beta_series"})
        )

    assert run_null(false_positives.DIRECT_LINK, 24, shared_noise=0.3) == {
        "thalamic mediation": True
    }
    monkeypatch.setattr(
        "putamen.workflows.evaluation.regional_effects.summarize_participant",
        summarize_without_noise_correction,
    )
    assert run_null(false_positives.DIRECT_LINK, 24, shared_noise=0.3) == {
        "thalamic mediation": False
    }
