"""Standardized signals, and the split of prediction error into outcome and expectation."""

import numpy as np
import pytest
from support.first_level import assign_columns, estimate_maps, get_effects
from support.planted_series import create_bandit_run, standardize

from putamen.pipeline.config.schema import MODEL_SIGNALS
from putamen.pipeline.first_level.signals import standardize_signals

CONJUNCTION = {"outcome": 1, "expectation": -1}


@pytest.fixture
def run():
    return create_bandit_run(np.random.default_rng(0))


@pytest.fixture
def values(run):
    """Chosen values in the unit of the outcomes."""
    return 0.5 + 0.15 * run.get_signal("value")


def estimate_planted(run, design, amplitudes, signals=MODEL_SIGNALS):
    """Return the maps of a voxel whose outcome responses peak at ``amplitudes``."""
    return estimate_maps(
        design, design.get_events("outcome") @ amplitudes + run.draw_noise(1e-4), signals
    )


def test_signals_are_z_scored_over_runs_and_flat_ones_get_no_map():
    rng = np.random.default_rng(0)
    designs = [create_bandit_run(rng, n_trials=10).design for _ in range(2)]
    for shift, design in enumerate(designs):
        design.trials["value"] += 3 * shift
        design.trials["predictionError"] = 0.25
    signals, designs = standardize_signals(designs, MODEL_SIGNALS, split_error=False)
    values = [design.modulators["value"] for design in designs]
    assert (np.mean(values), np.std(values)) == pytest.approx((0, 1))
    assert values[0].mean() < -0.5
    assert list(signals.weights) == ["value"]


@pytest.mark.parametrize(("gain", "loss"), [(1, 1), (0.4, 0.4), (1, 2.5)])
def test_expectation_of_a_fitted_model_is_its_value(run, values, gain, loss):
    outcomes = run.rng.choice([-1.0, 0, 1], len(values))
    errors = outcomes * np.where(outcomes > 0, gain, loss) - values
    design = assign_columns(run.design, outcome=outcomes, value=values, predictionError=errors)
    signals, (design,) = standardize_signals([design], MODEL_SIGNALS)
    assert signals.error_parts == ("outcome", "expectation")
    assert design.modulators["outcome"] == pytest.approx(standardize(outcomes))
    assert design.modulators["expectation"] == pytest.approx(standardize(values))
    assert signals.sds["expectation"] == pytest.approx(values.std())


@pytest.mark.parametrize("known_columns", ["value and outcome", "value", "outcome"])
def test_prediction_error_is_split_from_the_users_columns(run, values, known_columns):
    outcomes = run.get_signal("outcome")
    errors = outcomes - values
    design = assign_columns(
        run.design,
        outcome=outcomes if "outcome" in known_columns else np.nan,
        value=values.round(3),
        predictionError=errors.round(3),
    )
    signals = MODEL_SIGNALS if "value" in known_columns else {"predictionError": "outcome"}
    maps = estimate_planted(run, design, errors, signals)
    effects = get_effects(maps)
    assert maps["predictionError"].contrast.conjunction == CONJUNCTION
    assert effects["predictionError"] == pytest.approx(errors.std(), abs=0.002)
    assert effects["outcome"] == pytest.approx(outcomes.std(), abs=0.002)
    assert effects["expectation"] == pytest.approx(-values.std(), abs=0.002)
    outcome_only = get_effects(estimate_planted(run, design, outcomes, signals))
    assert outcome_only["expectation"] == pytest.approx(0, abs=0.002)


def test_prediction_error_is_one_term_if_outcomes_cannot_be_inferred(run):
    errors = run.draw_amplitudes()
    design = assign_columns(run.design, outcome=np.nan, predictionError=errors)
    maps = estimate_planted(run, design, errors)
    assert not maps["predictionError"].contrast.conjunction
    assert maps["predictionError"].effect.item() == pytest.approx(errors.std(), abs=0.002)
    assert "expectation" not in maps


def test_with_a_constant_outcome_only_the_expectation_is_tested(run, values):
    design = assign_columns(run.design, outcome=1.0, value=values, predictionError=1 - values)
    maps = estimate_planted(run, design, 1 - values)
    assert maps["predictionError"].contrast.conjunction == {"expectation": -1}
    assert maps["predictionError"].effect.item() == pytest.approx(values.std(), abs=0.002)
    assert "outcome" not in maps


def test_with_a_flat_expectation_only_the_outcome_is_mapped(run):
    outcomes = run.get_signal("outcome")
    design = assign_columns(run.design, value=0.5, predictionError=outcomes - 0.5)
    effects = get_effects(estimate_planted(run, design, outcomes))
    assert set(effects) == {"outcome", "choiceMean", "outcomeMean"}
    assert effects["outcome"] == pytest.approx(outcomes.std(), abs=0.002)


def test_users_signal_named_expectation_keeps_its_own_map(run, values):
    errors = run.get_signal("outcome") - values
    rating = standardize(run.draw_amplitudes())
    design = assign_columns(run.design, value=values, predictionError=errors, expectation=rating)
    signals = {**MODEL_SIGNALS, "expectation": "outcome"}
    maps = estimate_planted(run, design, errors + 0.3 * rating, signals)
    assert maps["predictionError"].contrast.conjunction == {"outcome": 1, "expectationTerm": -1}
    assert maps["expectation"].effect.item() == pytest.approx(0.3, abs=0.002)
    assert maps["expectationTerm"].effect.item() == pytest.approx(-values.std(), abs=0.002)


@pytest.mark.parametrize(("name", "sign"), [("reward", 1), ("loss", -1), ("outcome", 1)])
def test_users_signal_that_duplicates_the_outcome_shares_its_term(run, values, name, sign):
    outcomes = run.get_signal("outcome")
    columns = {"value": values, "predictionError": outcomes - values, name: sign * outcomes}
    signals = {**MODEL_SIGNALS, name: "outcome"}
    maps = estimate_planted(run, assign_columns(run.design, **columns), outcomes - values, signals)
    assert maps[name].effect.item() == pytest.approx(sign * outcomes.std(), abs=0.002)
    assert maps["expectation"].effect.item() == pytest.approx(-values.std(), abs=0.002)
    assert set(maps["predictionError"].contrast.conjunction) < set(maps)
