import numpy as np
import pandas as pd
import pytest
from support.agents import (
    MAZE_MODELS,
    Agent,
    create_alternators,
    create_bandit,
    create_clear_learners,
    create_guessers,
    create_study,
    list_participants,
    play_maze,
    simulate_agents,
)
from support.reference_q_learning import (
    build_parameter_vector,
    encode_reference_trials,
    run_reference_loop,
)

from putamen.pipeline.behaviour.stage import analyse_behaviour, write_behaviour
from putamen.pipeline.errors import InputError
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.record import Record
from putamen.pipeline.io.writers import read_output_table

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error")]
MIXED = simulate_agents(create_bandit(), create_clear_learners(6) + create_guessers(4), 0)


def analyse(decisions=MIXED, learners=None, seed=0, **models):
    study = create_study(
        models={"simulations": 0, **models}, learners={"simulations": 100, **(learners or {})}
    )
    return analyse_behaviour(decisions, list_participants(decisions), study, seed=seed)


def compute_reference_values(participant_trials, parameters):
    trials = encode_reference_trials(participant_trials, start=0.5, middle=0.5)
    return run_reference_loop.py_func(build_parameter_vector(parameters), trials)[1]


@pytest.fixture(scope="module")
def whole():
    decisions = simulate_agents(
        create_bandit(120), create_clear_learners(16) + create_guessers(12), 1
    )
    return analyse_behaviour(decisions, list_participants(decisions), create_study(), seed=0)


def test_signals_follow_own_and_average_parameters(whole):
    individual = whole.tables["parameters"].set_index("participant_id")[
        ["alpha_gain", "alpha_loss"]
    ]
    average = individual[whole.participants["learner"].to_numpy(bool)].mean()
    for name, participant_trials in whole.trials.groupby("participant_id"):
        np.testing.assert_allclose(
            participant_trials["value"],
            compute_reference_values(participant_trials, individual.loc[name]),
        )
        np.testing.assert_allclose(
            participant_trials["averageValue"],
            compute_reference_values(participant_trials, average),
        )
    trials = whole.trials
    np.testing.assert_allclose(trials["predictionError"], trials["outcome"] - trials["value"])


def test_models_and_parameters_are_recovered(whole):
    confusion = whole.tables["confusion"].pivot_table("share_bic", "simulated", "fitted")
    np.testing.assert_allclose(confusion.sum(axis=1), 1)
    assert confusion.loc["none", "none"] > 0.9
    assert confusion.loc["single"].idxmax() == "single"
    recovery = whole.tables["recovery"].set_index(["estimator", "quantity"])["correlation"]
    assert recovery["map", "predictionError"] > 0.95


def test_predicted_curves_follow_the_observed_ones(whole):
    curves = whole.tables["learning_curves"]
    means = curves.groupby("group")[["observed", "predicted"]].mean()
    assert means.loc["learners"].min() > 0.6
    np.testing.assert_allclose(means.loc["nonlearners"], 0.5, atol=0.05)
    inside = curves["observed"].between(curves["predicted_lower"], curves["predicted_upper"])
    assert inside.mean() > 0.8


def test_write_behaviour_writes_all_tables(whole, tmp_path):
    outputs = OutputPaths(tmp_path, "x", "MNI")
    write_behaviour(whole, outputs)
    fits = read_output_table(outputs.get_group_table_path("fits"))
    best = fits.loc[fits.groupby("participant_id")["aic"].idxmin(), "model"]
    assert best.tolist() == whole.participants["best_model"].tolist()
    assert fits.query("model == 'single'").eval("alpha_gain == alpha_loss").all()
    trials = read_output_table(outputs.get_trials_path("sub-002"))
    np.testing.assert_allclose(trials["value"], whole.trials["value"][120:240], atol=1e-9)
    assert Record.read(tmp_path, "behaviour") == whole.record


@pytest.mark.parametrize("estimator", ["map", "ml"])
def test_analyse_behaviour_is_invariant_to_outcome_unit(estimator):
    plain = analyse(estimator=estimator)
    points = analyse(MIXED.assign(outcome=100 * MIXED["outcome"] - 30), estimator=estimator)
    np.testing.assert_allclose(points.trials["value"], 100 * plain.trials["value"] - 30, atol=1e-4)
    np.testing.assert_allclose(100 * points.tables["fits"]["beta"], plain.tables["fits"]["beta"])
    assert points.participants["learner"].equals(plain.participants["learner"])


def test_analyse_behaviour_is_deterministic_given_seed():
    first = analyse(simulations=20)
    second = analyse(simulations=20)
    for name, table in first.tables.items():
        pd.testing.assert_frame_equal(table, second.tables[name])


@pytest.mark.parametrize(
    ("decisions", "learned"),
    [
        (simulate_agents(create_bandit(), create_clear_learners(1), 0), [True]),
        (simulate_agents(create_bandit(), create_clear_learners(4), 0), [True] * 4),
        (create_alternators(4), [False] * 4),
        (
            simulate_agents(create_bandit(), create_guessers(3), 0).assign(choice="left"),
            [False] * 3,
        ),
        (
            simulate_agents(create_bandit(), create_guessers(3), 0).assign(
                outcome=1.0, choice="left"
            ),
            [False] * 3,
        ),
        (simulate_agents(create_bandit(1), create_guessers(3), 0), [False] * 3),
    ],
    ids=["one agent", "all learn", "none learns", "one choice", "one outcome", "one trial"],
)
@pytest.mark.parametrize("bias", [True, False])
def test_analyse_behaviour_accepts_degenerate_cohorts(decisions, learned, bias):
    result = analyse(decisions, simulations=20, bias=bias)
    assert np.isfinite(result.trials["value"]).all()
    assert np.isfinite(result.tables["fits"]["aic"]).all()
    if bias:
        assert result.participants["learner"].tolist() == learned
        assert ("averageValue" in result.trials) == any(learned)
        assert ("average learner" in result.record.skipped) != any(learned)


@pytest.mark.parametrize("silent", ["sub-001", "sub-005", "sub-010"])
def test_participant_without_choices_leaves_other_fits_unchanged(silent):
    missed = MIXED["participant_id"] == silent
    result = analyse(MIXED.assign(choice=MIXED["choice"].mask(missed)), simulations=20)
    row = result.participants.set_index("participant_id").loc[silent]
    assert row[["learner", "best_model", "value_change"]].isna().all()
    assert result.trials["value"].isna().equals(missed)
    np.testing.assert_allclose(
        result.trials["value"][~missed], analyse(MIXED[~missed]).trials["value"]
    )
    assert any(silent in caution for caution in result.record.cautions)


def test_analyse_behaviour_accepts_models_outside_comparison():
    result = analyse(compare=["single"], use="double", learners={"against": "zero"}, simulations=20)
    assert set(result.tables["fits"]["model"]) == {"single"}
    assert result.record.facts.signals.model == "double"
    assert result.participants["learner"][:6].all()
    assert analyse(compare=["none"]).record.facts.signals.model == "double"


@pytest.mark.parametrize(
    "settings", [{"estimator": "group"}, {"estimator": "ml", "level": "group"}]
)
def test_group_parameters_are_shared(settings):
    assert analyse(**settings).tables["parameters"]["alpha_gain"].nunique() == 1


def test_known_parameters_are_held_and_the_rest_estimated():
    rates = MIXED["participant_id"].str[-2:].astype(float) / 20
    result = analyse(MIXED.assign(**{"column:a": rates}), parameters={"alpha_gain": "a", "beta": 3})
    table = result.tables["parameters"]
    np.testing.assert_allclose(table["alpha_gain"], np.arange(1, 11) / 20)
    assert (table["beta"] == 3).all()
    assert table["alpha_loss"].nunique() == 10
    assert result.tables["fits"].equals(analyse().tables["fits"])


def test_every_parameter_may_be_known():
    result = analyse(parameters={"alpha": 0.3, "beta": 3, "bias": 0}, simulations=20)
    participant_trials = result.trials[:80]
    np.testing.assert_allclose(
        participant_trials["value"], compute_reference_values(participant_trials, {"alpha": 0.3})
    )


def test_comparison_selects_generating_no_reward_coding():
    decisions = simulate_agents(play_maze, [Agent(0.5, 0.5, 3) for _ in range(60)], 0)
    decisions["outcome"] = decisions["outcome"].clip(lower=0)
    result = analyse(decisions, {"against": "zero"}, **MAZE_MODELS, no_reward=[0, -1], use="double")
    assert result.record.facts.signals.model == "double(-1)"
    assert result.record.facts.learners.against == "zero(-1)"
    assert result.record.facts.correct_choice == "enter in lit"
    assert len(result.tables["models"]) == 7


def test_feature_weight_has_unit_of_feature():
    rng = np.random.default_rng(0)
    decisions = simulate_agents(create_bandit(400), create_guessers(5), 0)
    left, right = rng.uniform(0, 200, (2, len(decisions)))
    decisions["choice"] = np.where(
        rng.logistic(size=left.size) < 0.02 * (left - right), "left", "right"
    )
    decisions = decisions.assign(**{"column:l": left, "column:r": right})
    for columns in (["l", "r"], {"right": "r", "LEFT": "l"}):
        result = analyse(decisions, compare=["none", "none+size"], features={"size": columns})
        assert result.tables["fits"]["size"].mean() == pytest.approx(0.02, rel=0.15)


def test_analyse_behaviour_passes_supplied_signals():
    decisions = MIXED.assign(value=np.tile(np.arange(80.0), 10))
    study = create_study(signals={"value": "q"})
    result = analyse_behaviour(decisions, list_participants(decisions), study, seed=0)
    assert result.trials.equals(decisions)
    assert result.participants["learner"].isna().all()
    assert (result.participants["value_change"] == 40).all()
    assert not result.tables


def test_analyse_behaviour_never_overwrites_supplied_signal():
    with pytest.raises((InputError, ValueError), match="choose another"):
        analyse_behaviour(
            MIXED, list_participants(MIXED), create_study(signals={"correct": "ok"}), seed=0
        )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fixed": {"pass": 0}}, r"fixed: 'pass' is not among the options \(left, right\)"),
        ({"compare": ["single+pavlovian"]}, r"needs \[models\].go"),
        ({"parameters": {"alpha": 1.5}}, "outside 0 to 1"),
        ({"parameters": {"alpha": "line"}}, "varies for sub-001"),
        ({"parameters": {"alpha": "gap"}}, "has no number for sub-001"),
        ({"parameters": {"gamma": 1}}, "names gamma"),
        ({"features": {"size": ["line"]}}, "1 columns for 2 options"),
        (
            {"features": {"size": ["line", "gap"]}},
            "'right' has no number in sub-001_task-x, line 2",
        ),
        ({"no_reward": [-1]}, "there is also 5"),
        ({"learners": {"against": "zer"}}, "did you mean 'zero'"),
        ({"learners": {"against": "double"}}, "other than"),
        ({"learners": {"correct": {"lit": "left"}}}, "'lit' is not among the states"),
    ],
)
def test_analyse_behaviour_names_unsuitable_settings(settings, message):
    columns = {"column:line": MIXED["line"] / 100, "column:gap": np.nan}
    with pytest.raises(InputError, match=message):
        analyse(MIXED.assign(outcome=5 * MIXED["outcome"], **columns), **settings)


def test_known_alpha_gain_sets_single_rate():
    plain, as_in_fits = (
        analyse(use="single", parameters={name: 0.4, "beta": 6}).trials["value"]
        for name in ("alpha", "alpha_gain")
    )
    assert as_in_fits.equals(plain)
