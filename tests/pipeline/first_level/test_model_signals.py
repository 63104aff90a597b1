"""The first level for any model's signals: a second stage, no value, and other expectations."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support.bids import parse_test_study
from support.first_level import estimate_maps, get_effects

from putamen.pipeline.config.schema import MODEL_SIGNALS
from putamen.pipeline.first_level.beta_series import get_series_rows
from putamen.pipeline.first_level.design import build_run_design
from putamen.pipeline.first_level.estimation import FirstLevelOptions, estimate_run
from putamen.pipeline.first_level.methods_text import describe_methods
from putamen.pipeline.first_level.participant import ParticipantData

TIMES = np.arange(0, 1250, 2.0)
NO_CONFOUNDS = pd.DataFrame(index=range(len(TIMES)))
TWO_STAGES = """
task = "x"
[decisions]
choice = "a"
outcome = "o"
second_stage = { state = "s", choice = "b" }
[signals]
"""
STAGE_ERROR = 'stageError = { model = "modelFreeError", period = "second_stage" }\n'


@pytest.fixture
def trials():
    """Two-stage trials, whose first value is only related to the second stage's expectation."""
    rng = np.random.default_rng(0)
    expectations = rng.uniform(0.1, 0.9, 80)
    onsets = 15.0 * np.arange(80) + rng.uniform(0, 2, 80)
    table = pd.DataFrame(
        {
            "choice_onset": onsets,
            "second_stage_onset": onsets + rng.uniform(2, 5, 80),
            "outcome_onset": onsets + rng.uniform(7, 11, 80),
            "outcome": (rng.random(80) < expectations) * 10.0,
            "expected_outcome": expectations,
            "value": 0.3 * expectations + rng.normal(0, 0.1, 80),
            "stageError": rng.normal(size=80),
        }
    )
    return table.assign(
        predictionError=table["outcome"] / 10 - expectations,
        **{f"{period}_duration": 0.0 for period in ("choice", "second_stage", "outcome")},
        **{"run": "run", "state": "", "choice": "a"},
        **{"missed": False, "of_interest": True, "reset": False},
    )


def build_design(trials):
    return build_run_design("run", TIMES, trials, pd.DataFrame(), NO_CONFOUNDS)


def plant_response(design, period, amplitudes):
    noise = np.random.default_rng(1).normal(0, 1e-4, len(TIMES))
    return design.get_events(period) @ np.asarray(amplitudes) + noise


def build_models(trials, text):
    scan = SimpleNamespace(run="run", times=TIMES, confounds=NO_CONFOUNDS)
    participant = ParticipantData("sub-1", [scan], trials, pd.DataFrame({"run": []}))
    return participant.build_run_models(parse_test_study(text))[0]


def get_contrast_names(model):
    return {contrast.name for glm in model.glms for contrast in glm.contrasts}


@pytest.mark.parametrize("undefined", [np.nan, np.inf])
def test_second_stage_signal_is_recovered_where_it_is_defined(trials, undefined):
    trials.loc[::5, "stageError"] = undefined
    known = trials["stageError"].where(np.isfinite(trials["stageError"]))
    scores = ((known - known.mean()) / known.std(ddof=0)).fillna(0)
    design = build_design(trials)
    series = plant_response(design, "second_stage", 2 + 0.5 * scores)
    maps = estimate_maps(design, series, MODEL_SIGNALS | {"stageError": "second_stage"})
    expected = {"stageError": 0.5, "secondStageMean": 2, "value": 0, "outcomeMean": 0}
    assert {name: get_effects(maps)[name] for name in expected} == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("method", ["joint", "beta_series"])
def test_second_stage_has_a_beta_series_and_connectivity(trials, method):
    text = f'{TWO_STAGES}{STAGE_ERROR}[imaging]\nmethod = "{method}"\n'
    text += '[connectivity]\nseed = "putamen"\nsignal = "stageError"'
    (model,) = build_models(trials, text)
    amplitudes = np.random.default_rng(2).normal(size=80)
    series = plant_response(model.design, "second_stage", amplitudes)
    options = FirstLevelOptions(True, ("lsa",), {"seed": series}, "stageError")
    target = plant_response(model.design, "second_stage", amplitudes * trials["stageError"])
    effects = estimate_run(
        np.array([series, target]), [model], parse_test_study(text).imaging, options
    )
    rows = get_series_rows(model.design)["second_stage"]
    np.testing.assert_allclose(effects.beta_series["lsa"].effect[rows, 0], amplitudes, atol=0.01)
    (ppi,) = (item for item in effects.maps if item.contrast.name == "ppi")
    assert ppi.effect[1] / np.sqrt(ppi.variance[1]) > 10


@pytest.mark.parametrize(("outcome", "expectation"), [(1, 0), (0, -1), (1, -1)])
def test_split_uses_the_models_expectation_and_not_value(trials, outcome, expectation):
    design = build_design(trials)
    parts = trials[["outcome", "expected_outcome"]] / [10, 1]
    maps = estimate_maps(
        design, plant_response(design, "outcome", parts @ [outcome, expectation]), MODEL_SIGNALS
    )
    effects = get_effects(maps)
    expected = parts.std(ddof=0).to_numpy() * [outcome, expectation]
    assert [effects["outcome"], effects["expectation"]] == pytest.approx(expected, abs=1e-3)
    assert "valueEitherPeriod" not in maps


def test_value_is_mapped_over_both_periods_if_it_is_the_expectation(trials):
    (model,) = build_models(trials.assign(value=trials["expected_outcome"] + 1), TWO_STAGES)
    assert "valueEitherPeriod" in get_contrast_names(model)


@pytest.mark.parametrize(
    ("signals", "expected"),
    [
        ("value = false", {"predictionError", "outcome", "expectation"}),
        ("predictionError = false", {"value", "valueTime"}),
        ("value = false\npredictionError = false", set()),
        ('value = false\npredictionError.model = "modelFreeError"', {"predictionError"}),
    ],
)
def test_default_signals_can_be_switched_off_or_redefined(trials, signals, expected):
    (model,) = build_models(trials, TWO_STAGES + signals)
    assert get_contrast_names(model) == expected | {"choiceMean", "secondStageMean", "outcomeMean"}


def test_every_model_signal_has_an_average_version(trials):
    rng = np.random.default_rng(3)
    averages = {"stageError": "averageStageError", "expectation": "average_expected_outcome"}
    names = [*averages.values(), "averagePredictionError", "gain", "averageGain"]
    trials = trials.assign(**{name: rng.normal(size=80) for name in names})
    supplied = 'value = false\ngain = "g"\naverageGain = "h"'
    _, average = build_models(trials, TWO_STAGES + STAGE_ERROR + supplied)
    for name, column in (averages | {"gain": "gain"}).items():
        assert np.corrcoef(average.design.modulators[name], trials[column])[0, 1] > 0.999999


def test_methods_text_gives_expressions_and_periods():
    text = " ".join(describe_methods(parse_test_study(TWO_STAGES + STAGE_ERROR), [], set()))
    assert "stage error = `modelFreeError` at the second stage" in text
