"""Models as users write them: loading, each way of running them, and their errors."""

import numpy as np
import pandas as pd
import pytest
from support.agents import create_bandit, create_clear_learners, simulate_agents

from putamen.models.choices import encode_choices
from putamen.models.errors import ModelError
from putamen.models.evaluation.conformance import check_model
from putamen.models.evaluation.transitions import get_common_states
from putamen.models.family.catalogue import parse_model_name
from putamen.models.fitting.grid_search import select_grid_axes
from putamen.models.fitting.likelihood import fit_maximum_likelihood
from putamen.models.instance import ModelInstance
from putamen.models.loading import load_model_files
from putamen.pipeline.behaviour.notebook import fit_choices
from putamen.pipeline.errors import InputError

pytestmark = pytest.mark.slow

SOURCE = """\
import math, statistics
import numpy as np
from putamen.models.base import Latent, LearningModel, Softmax
from putamen.models.parameters import INVERSE_TEMPERATURE, LEARNING_RATE
GAIN = 1

def scale(error):
    return GAIN * error

def compute_utility(parameters, state, trial, option):
    return parameters.beta * state.value[trial.state, option]

def update(parameters, state, trial):
    error = trial.outcome - state.value[trial.state, trial.choice]
    state.value[trial.state, trial.choice] += parameters.alpha * scale(error)
    return error

model = LearningModel(
    "delta",
    parameters={"alpha": LEARNING_RATE, "beta": INVERSE_TEMPERATURE},
    state={"value": Latent()},
    choice_rule=Softmax(compute_utility),
    update=update,
    signals={"surprise": "outcome"},
)
"""
UPDATE = "state.value[trial.state, trial.choice] += parameters.alpha * scale(error)"
ARRAY_UPDATE = "state.value[trial.state] += parameters.alpha * error * np.eye(2)[trial.choice]"
PYTHON_ONLY = ("GAIN * error", "statistics.fmean([error])")


@pytest.fixture
def load_model(tmp_path):
    def load(old="", new=""):
        assert old in SOURCE
        path = tmp_path / "own.py"
        path.write_text(SOURCE.replace(old, new))
        return load_model_files([path])[0]

    return load


def create_instance(definition, table):
    return ModelInstance(
        encode_choices(table), parse_model_name(definition.name, definitions=[definition])
    )


@pytest.mark.parametrize(
    ("edit", "method"),
    [
        (("", ""), "dual"),
        ((UPDATE, ARRAY_UPDATE), "finite_difference"),
        (PYTHON_ONLY, "interpreted"),
    ],
    ids=["dual", "finite_difference", "interpreted"],
)
def test_each_method_reproduces_built_in_fit_and_simulation(load_model, edit, method):
    table = simulate_agents(create_bandit(40), create_clear_learners(2), 0)
    defined = create_instance(load_model(*edit), table)
    built_in = ModelInstance(defined.choices, parse_model_name("single"))
    expected = fit_maximum_likelihood(built_in)
    outcomes = np.random.default_rng(0).integers(2, size=(80, 2)).astype(float)
    own_choices, expected_choices = (
        instance.simulate(expected.points, outcomes, np.random.default_rng(1))[0].decisions.chosen
        for instance in (defined, built_in)
    )
    assert defined.kernel.method == method
    np.testing.assert_array_equal(own_choices, expected_choices)
    np.testing.assert_allclose(
        fit_maximum_likelihood(defined).log_likelihood, expected.log_likelihood, atol=1e-4
    )
    np.testing.assert_allclose(
        defined.compute_signals(expected.points)["surprise"],
        built_in.compute_signals(expected.points)["predictionError"],
        atol=1e-12,
    )


def test_interpreted_model_is_reported_and_sampled(load_model, caplog):
    table = simulate_agents(create_bandit(12), create_clear_learners(2), 0)[
        ["participant_id", "choice", "outcome"]
    ]
    sampling = {"draws": 20, "tune": 20, "chains": 2, "models": "used"}
    models = {"compare": "delta", "estimator": "hierarchical", "sampling": sampling}
    result = fit_choices(
        table, models=models, learners={"simulations": 100}, extra=[load_model(*PYTHON_ONLY)]
    )
    assert "own.py, line 8" in caplog.text
    assert any("interpreter" in note for note in result.record.notes)
    assert result.posteriors["delta"].posterior["alpha"].std("draw").min() > 0
    np.testing.assert_allclose(result.trials["predictionError"], result.trials["surprise"])


def test_edited_global_is_not_served_from_cache(load_model):
    instance = create_instance(
        load_model(), simulate_agents(create_bandit(40), create_clear_learners(1), 0)
    )
    definition = instance.definition
    before = instance.compute_log_probabilities(np.array([0.2, 3, 0]))
    definition.update.__globals__["GAIN"] = 2
    after = create_instance(
        definition, simulate_agents(create_bandit(40), create_clear_learners(1), 0)
    )
    np.testing.assert_allclose(after.compute_log_probabilities(np.array([0.1, 3, 0])), before)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("GAIN = 1", "GAIN = = 1", "line 5 .*SyntaxError"),
        ("GAIN = 1", "GAIN = gain", "line 5 .*NameError"),
        ('"outcome"}', '"feedback"}', "line 18 .*'feedback'"),
        ("parameters.alpha", "parameters.rate", "line 15 .*rate"),
        ("trial.state, option]", "trial.state, trial.choice]", "line 11 .*'choice'"),
        ("GAIN * error", "math.log(-1 - error * error)", "line 8 .*ValueError"),
        ("    return error\n", "", "line 13.*return surprise"),
        ("state, trial, option)", "state, trial)", "line 10.*must take"),
        ("return parameters.beta *", "return math.nan *", "no finite likelihood.*line 10"),
        ("model = Learning", "_ = None and Learning", "defines no model"),
        # These pass the first run in Python, and fail only at some parameter values.
        ("trial.state, option]", "trial.state, option + 2 * (parameters.alpha > 0.9)]", "line 11"),
    ],
)
def test_error_names_line_of_model_file(load_model, old, new, message):
    table = simulate_agents(create_bandit(20), create_clear_learners(1), 0)[
        ["participant_id", "choice", "outcome"]
    ]
    with pytest.raises((InputError, ModelError), match=message):
        fit_choices(table, models={"compare": "delta"}, extra=[load_model(old, new)])


def test_check_model_passes_correct_model(load_model):
    result = check_model(load_model())
    assert set(result["check"]) == {"gradient", "simulation", "optimum", "recovery"}
    assert result["passed"].all()


def test_check_model_fails_parameter_without_effect(load_model):
    result = check_model(load_model("parameters.alpha * scale", "0.3 * scale"))
    assert result.query("not passed")[["check", "parameter"]].values.tolist() == [
        ["recovery", "alpha"]
    ]


def test_check_model_detects_simulation_that_departs_from_likelihood(load_model, monkeypatch):
    simulate = ModelInstance.simulate
    monkeypatch.setattr(
        ModelInstance, "simulate", lambda self, points, *rest: simulate(self, 0.8 * points, *rest)
    )
    assert "simulation" in set(check_model(load_model()).query("not passed")["check"])


def test_signals_take_linear_expressions_and_supplied_columns_keep_their_names(load_model):
    table = simulate_agents(create_bandit(40), create_clear_learners(3), 0)[
        ["participant_id", "choice", "outcome"]
    ]
    signals = {"gap": {"model": "value - 2 * unchosenValue"}, "surprise": "outcome"}
    models = {"compare": "delta", "simulations": 0}
    trials = fit_choices(table, models=models, signals=signals, extra=[load_model()]).trials
    pd.testing.assert_series_equal(
        trials["gap"], trials["value"] - 2 * trials["unchosenValue"], check_names=False
    )
    assert trials["averageGap"].notna().all()
    assert (trials["surprise"] == table["outcome"]).all()


def test_prediction_error_is_not_derived_from_utility(tmp_path):
    path = tmp_path / "renamed.py"
    path.write_text(SOURCE.replace("state.value", "state.q").replace('"value"', '"q"'))
    table = simulate_agents(create_bandit(20), create_clear_learners(1), 0)[
        ["participant_id", "choice", "outcome"]
    ]
    with pytest.raises(InputError, match="defines no prediction error"):
        fit_choices(table, extra=load_model_files([path]))


def test_parameter_that_is_wrongly_declared_linear_disables_grid_search(load_model):
    table = simulate_agents(create_bandit(40), create_clear_learners(1), 0)
    assert select_grid_axes(create_instance(load_model(), table))
    nonlinear = load_model("parameters.alpha * scale", "math.tanh(parameters.beta) * scale")
    assert select_grid_axes(create_instance(nonlinear, table)) is None


def create_two_stage_table(trial_count):
    """Option left usually leads to state x in the first half, and to state y after a reset."""
    rng = np.random.default_rng(0)
    table = simulate_agents(create_bandit(trial_count), create_clear_learners(1), 0)
    is_late = np.arange(trial_count) >= trial_count // 2
    reaches_y = (table["choice"] == "right") ^ is_late ^ (rng.random(trial_count) < 0.3)
    return table.assign(
        reset=np.arange(trial_count) == trial_count // 2,
        second_state=np.where(reaches_y, "y", "x"),
        second_options=table["options"],
        second_choice=rng.choice(["left", "right"], trial_count),
    )


def test_common_state_follows_transitions_that_change_at_reset():
    choices = encode_choices(create_two_stage_table(160))
    common_states = get_common_states(choices)[choices.decisions.stages == 1]
    assert common_states.tolist() == [[1, 2]] * 80 + [[2, 1]] * 80


def test_choice_signal_from_update_is_kept_with_two_stages(load_model):
    instance = create_instance(load_model('"outcome"}', '"choice"}'), create_two_stage_table(40))
    assert instance.compute_signals(instance.prior_point)["surprise"].notna().all()
