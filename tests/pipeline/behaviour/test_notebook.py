import numpy as np
import pandas as pd
import pytest
from support.agents import Agent, create_bandit, simulate_agents
from support.events import simulate_table

from putamen.models.family.catalogue import Model
from putamen.pipeline.behaviour.notebook import fit_choices
from putamen.pipeline.errors import InputError

TABLE = simulate_agents(create_bandit(150), [Agent(1, 1, 3) for _ in range(6)], 0)
TABLE = TABLE[["participant_id", "choice", "outcome"]]
QUICK = {"models": {"simulations": 0}, "learners": {"simulations": 100}}


def test_fit_choices_compares_and_uses_extra_model():
    win_stay = Model("win-stay", free=("beta", "bias"), held={"alpha": 1})
    result = fit_choices(TABLE, extra=[win_stay], **QUICK)
    assert result.record.facts.best_model == "win-stay"
    assert set(result.trials["value"]) == {0, 0.5, 1}
    assert result.participants["learner"].all()


def test_fit_choices_rejects_duplicate_model_name():
    with pytest.raises(InputError, match="already a model named 'double'"):
        fit_choices(TABLE, extra=[Model("double", free=("bias",))])


def test_fit_choices_ignores_column_names_and_codings():
    theirs = TABLE.assign(outcome=TABLE["outcome"].map({1: "win", 0: "loss"}))
    theirs = theirs.set_axis(["subjID", "key", "feedback"], axis=1).set_index("subjID")
    outcome = {"column": "feedback", "map": {"win": 1, "loss": 0}}
    described = {"participant": "subjID", "choice": "key", "outcome": outcome}
    result = fit_choices(theirs, decisions=described, **QUICK)
    assert result.tables["fits"].equals(fit_choices(TABLE, **QUICK).tables["fits"])


def test_fit_choices_names_corrupt_cell():
    table = TABLE.astype(object)
    table.loc[3, "outcome"] = "oops"
    with pytest.raises(InputError, match=r"^table\b.*5.*oops"):
        fit_choices(table)


@pytest.mark.parametrize(
    ("free", "held", "message"),
    [
        (("alpha", "beta"), {"alpha_loss": 0}, "sets alpha_loss twice"),
        (("alpha", "beta", "beta"), {}, "sets beta twice"),
        (("beta",), {"alpha": 3}, "holds alpha at 3, outside 0 to 1"),
        (("alpha",), {"beta": float("nan")}, "holds beta at nan"),
    ],
)
def test_fit_choices_rejects_inconsistent_model(free, held, message):
    with pytest.raises(InputError, match=message):
        fit_choices(TABLE, extra=[Model("mine", free, held)])


def compute_values(table, alpha, initial_value=0.5):
    """Return the chosen option's value on each row, by a plain loop in trial order."""
    values = {}
    chosen_values = {}
    for index, row in table.sort_values("trial").iterrows():
        key = row["participant_id"], row["choice"]
        chosen_values[index] = values.get(key, initial_value)
        values[key] = chosen_values[index] + alpha * (row["outcome"] - chosen_values[index])
    return pd.Series(chosen_values).reindex(table.index)


def fit_with_known_rate(table, **decisions):
    models = {"simulations": 0, "compare": ["single"], "parameters": {"alpha": 0.3}}
    return fit_choices(table, decisions=decisions, models=models, learners={"simulations": 100})


def test_trials_keep_the_row_order_and_index_of_the_input():
    table = simulate_table(4, 30)
    table["participant_id"] = np.repeat(["sub-1", "sub-10", "sub-11", "sub-2"], 30)
    table = table.set_axis([f"row{number}" for number in table.index])
    table = table.sample(frac=1, random_state=0)
    trials = fit_with_known_rate(table).trials
    assert trials.index.equals(table.index)
    assert trials["participant_id"].tolist() == table["participant_id"].tolist()
    np.testing.assert_allclose(trials["value"], compute_values(table, 0.3))


def test_trials_keep_a_repeated_index_and_participants_without_answers():
    table = simulate_table(3, 30).set_index("participant_id")
    table.loc[2, "choice"] = None
    trials = fit_with_known_rate(table).trials
    assert trials.index.equals(table.index)
    assert trials["value"].isna().tolist() == table["choice"].isna().tolist()


def test_trials_omit_rows_that_are_not_decisions():
    table = simulate_table(2, 30).assign(phase=["learn", "test"] * 30)
    trials = fit_with_known_rate(table, where={"phase": "learn"}).trials
    assert trials.index.equals(table.index[::2])


@pytest.mark.parametrize("outlier", [10, -1, 1e6])
@pytest.mark.slow
def test_confirmed_outlier_leaves_other_participants_unchanged(outlier):
    table = simulate_table(4, 60)
    expected = fit_choices(table, **QUICK)
    table = table.assign(outcome=table["outcome"].mask(table.index == 20, outlier))
    result = fit_choices(table, decisions={"extreme_values": [outlier]}, **QUICK)
    assert result.record.facts.signals.initial_value == 0.5
    pd.testing.assert_frame_equal(
        result.tables["fits"].query("participant_id != 'sub-1'"),
        expected.tables["fits"].query("participant_id != 'sub-1'"),
    )
    assert np.isfinite(result.trials["value"]).all()


def test_custom_model_can_be_named_in_any_key():
    slow = Model("slow", free=("beta", "bias"), held={"alpha": 0.01})
    result = fit_choices(
        TABLE,
        extra=[slow],
        models={"compare": ["single", "slow"], "use": "slow", "simulations": 0},
        learners={"model": "slow", "simulations": 100},
    )
    assert result.record.facts.models == ["single", "slow"]
    assert result.record.facts.best_model == "single"
    assert result.record.facts.signals.model == "slow"
    assert result.record.facts.learners.model == "slow"


def test_winning_custom_model_without_a_gain_rate_gives_the_signals():
    table = simulate_agents(create_bandit(150), [Agent(0, 0.6, 10) for _ in range(4)], 0)[
        list(TABLE)
    ]
    losses = Model("losses", free=("alpha_loss", "beta"))
    models = {"compare": ["single"], "simulations": 0}
    result = fit_choices(table, extra=[losses], models=models, learners={"simulations": 100})
    assert result.record.facts.best_model == "losses"
    assert result.record.facts.signals.model == "losses"


def test_winning_feature_model_gives_the_signals_with_a_caution():
    table = simulate_table(3, 60)
    noise = np.random.default_rng(1).normal(size=len(table))
    table = table.assign(hint=(table["choice"] == "left") * 2 - 1 + noise, zero=0)
    models = {"features": {"hint": ["hint", "zero"]}, "simulations": 4}
    extra = [Model("hinted", free=("hint", "bias"))]
    result = fit_choices(table, extra=extra, models=models, learners={"simulations": 100})
    assert result.record.facts.signals.model == "hinted"
    assert any("learns no values" in caution for caution in result.record.cautions)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"table": "choices.csv"}, "table is a str"),
        ({"table": TABLE.head(0)}, "no rows"),
        ({"table": TABLE.drop(columns="outcome")}, "no column 'outcome'"),
        ({"models": ["single"]}, "models is .* mapping"),
        ({"models": {"use": "mine"}}, "'mine' is not a model"),
        ({"models": {"compare": 3}}, "models.compare"),
        ({"decisions": {"choice": None}}, "no choice to fit"),
        ({"learners": {3: 1}}, "learners"),
        ({"seed": -1}, "seed is -1"),
        ({"seed": 1.5}, "seed is 1.5"),
        ({"extra": Model("m", ("alpha", "beta"))}, "list of Model"),
        ({"extra": ["single"]}, "list of Model"),
        ({"extra": [Model("m", "beta")]}, "tuple of names"),
        ({"extra": [Model("m", ("beta",), {"alpha": "1"})]}, "names to numbers"),
        ({"extra": [Model("m", ("alpha", "temperature"))]}, "unknown term 'temperature'"),
        ({"extra": [Model("m", ("alpha", "bias"))]}, "beta is 0"),
        ({"extra": [Model("m", ("alpha",), {"beta": 0})]}, "beta is 0"),
        ({"extra": [Model("m", ("beta", "bias"))]}, "no learning rate"),
    ],
)
def test_invalid_argument_raises_input_error(arguments, message):
    with pytest.raises(InputError, match=message):
        fit_choices(**{"table": TABLE} | arguments)


@pytest.mark.slow
def test_64_options_are_fitted():
    labels = [f"o{number}" for number in range(64)]
    table = simulate_table(1, 64).assign(choice=labels)
    models = {"compare": ["none", "single"], "bias": False, "simulations": 0}
    result = fit_choices(
        table,
        decisions={"options": {"labels": labels}},
        models=models,
        learners={"rule": "aic", "model": "single", "simulations": 100},
    )
    guessing = result.tables["fits"].query("model == 'none'")
    assert guessing["log_likelihood"].item() == pytest.approx(-64 * np.log(64))
