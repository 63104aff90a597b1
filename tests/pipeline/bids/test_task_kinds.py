"""Tasks with two stages, with a continuous response, with no choice and with no outcome."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.bids import parse_test_study, write_events, write_tsv

from putamen.pipeline.bids.dataset import read_choice_table, read_dataset
from putamen.pipeline.bids.summary_text import describe_dataset
from putamen.pipeline.errors import InputError

RUN = "sub-01_task-x"
TWO_STAGES = """
choice = "ship"
missed = -1
outcome = "reward"
second_stage = { state = "planet", choice = "alien" }
"""
PREDICTIONS = 'response = "guess"\noutcome = "bag"\n'


def read_events(root, table, text):
    write_events(root, RUN, table)
    return read_dataset(root, parse_test_study(f'task = "x"\n[decisions]\n{text}'))


def read_table(root, table, text):
    path = write_tsv(root / "table.tsv", pd.DataFrame({"participant_id": "a", **table}))
    return read_choice_table(path, parse_test_study(f'task = "x"\n[decisions]\n{text}'))


@pytest.fixture
def trials():
    """Forty two-stage trials. Trial 3 has no first choice, and trial 5 no second."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(1, 3, (40, 3)), columns=["ship", "planet", "alien"])
    table = table.assign(reward=rng.integers(0, 2, 40), onset=10.0 * np.arange(40), duration=1.0)
    table["planet_onset"] = table["onset"] + rng.uniform(2, 4, 40).round(2)
    table.loc[3, ["ship", "planet", "alien", "reward", "planet_onset"]] = [-1, -1, -1, 0, 0]
    table.loc[5, ["alien", "reward"]] = [-1, 0]
    return table


def assert_second_stage(decisions, trials):
    for name, column in {"second_state": "planet", "second_choice": "alien"}.items():
        assert decisions[name].fillna("-1").astype(int).tolist() == trials[column].tolist()
    assert np.flatnonzero(decisions["missed"]).tolist() == [3]
    assert decisions["second_options"].tolist() == [
        ("1", "2") if alien > 0 else () for alien in trials["alien"]
    ]
    assert_array_equal(decisions["outcome"], trials["reward"].where(trials["alien"] > 0))


def test_read_dataset_parses_two_stages_in_one_row(trials, tmp_path):
    text = TWO_STAGES + '[periods.second_stage]\nonset = "planet_onset"\nduration = 2'
    dataset = read_events(tmp_path, trials, text)
    assert_second_stage(dataset.decisions, trials)
    onsets = trials["planet_onset"].where(trials["ship"] > 0)
    assert_allclose(dataset.decisions["second_stage_onset"], onsets)
    assert_allclose(dataset.decisions["outcome_onset"], (onsets + 2).where(trials["alien"] > 0))
    assert dataset.nuisance_events["name"].tolist() == ["missed"]
    assert dataset.imaging_problems + dataset.record.cautions == []
    assert "second_choice" in describe_dataset(dataset)


def test_read_choice_table_parses_two_stages(trials, tmp_path):
    dataset = read_table(tmp_path, trials[["ship", "planet", "alien", "reward"]], TWO_STAGES)
    assert_second_stage(dataset.decisions, trials)
    assert dataset.record.cautions == []


@pytest.mark.parametrize("reward_row", ["first", "second", "feedback"])
@pytest.mark.parametrize("selector", ["decisions", "periods"])
def test_read_dataset_parses_two_stages_in_separate_rows(trials, reward_row, selector, tmp_path):
    first = trials[["onset", "duration"]].assign(kind="first", key=trials["ship"])
    second = trials[["planet"]].assign(
        onset=trials["planet_onset"], duration=0.5, kind="second", key=trials["alien"]
    )
    parts = {"first": first, "second": second.drop(3)}
    text = 'choice = "key"\nmissed = -1\noutcome = "reward"\n'
    text += '[decisions.second_stage]\nstate = "planet"\nchoice = "key"\n'
    if selector == "periods":
        text += "[periods.second_stage]\n"
    text += 'where = { kind = "second" }\n'
    if reward_row == "feedback":
        feedback = first[["duration"]].assign(onset=first["onset"] + 7, kind="feedback")
        parts["feedback"] = feedback.drop([3, 5])
        text += '[periods.outcome]\nwhere = { kind = "feedback" }'
    parts[reward_row]["reward"] = trials["reward"]
    dataset = read_events(tmp_path, pd.concat(parts.values()), text)
    assert_second_stage(dataset.decisions, trials)
    is_answered = trials["ship"] > 0
    assert_allclose(
        dataset.decisions["second_stage_onset"], trials["planet_onset"].where(is_answered)
    )
    assert dataset.decisions["second_stage_duration"].dropna().unique().tolist() == [0.5]
    assert dataset.record.facts.n_unmodelled_rows == 0
    assert dataset.imaging_problems == []


def test_read_choice_table_infers_second_stage_options_by_state(trials, tmp_path):
    aliens = (10 * trials["planet"] + trials["alien"]).where(trials["alien"] > 0, -1)
    decisions = read_table(tmp_path, trials.assign(alien=aliens), TWO_STAGES).decisions.dropna(
        subset="second_choice"
    )
    assert set(zip(decisions["second_state"], decisions["second_options"], strict=True)) == {
        ("1", ("11", "12")),
        ("2", ("21", "22")),
    }


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("planet", "n/a", "line 10: the decision has no planet"),
        ("planet", "11", "line 10: the second state '11' occurs in only 1 of 38"),
        ("alien", "timeout", "line 10.*decisions.second_stage.missed"),
    ],
)
def test_read_dataset_names_line_of_invalid_second_stage(trials, column, cell, message, tmp_path):
    trials = trials.astype({column: object})
    trials.loc[8, column] = cell
    with pytest.raises(InputError, match=message):
        read_events(tmp_path, trials, TWO_STAGES)


@pytest.mark.parametrize(("column", "key"), [("planet", "state"), ("alien", "choice")])
def test_read_dataset_names_key_of_missing_second_stage_column(trials, column, key, tmp_path):
    with pytest.raises(InputError, match=f"which decisions.second_stage.{key} needs"):
        read_events(tmp_path, trials.drop(columns=column), TWO_STAGES)


def test_read_dataset_reports_untimed_second_stage_as_imaging_problem(trials, tmp_path):
    (problem,) = read_events(tmp_path, trials, TWO_STAGES).imaging_problems
    assert "[periods.second_stage]" in problem


def test_read_dataset_reports_outcome_before_second_stage(trials, tmp_path):
    text = TWO_STAGES + "[periods]\nsecond_stage.onset = 5\noutcome.onset = 2"
    assert "before its second_stage" in read_events(tmp_path, trials, text).imaging_problems[0]


def test_read_dataset_treats_second_stage_period_as_nuisance_in_one_stage_task(trials, tmp_path):
    text = 'choice = "ship"\nmissed = -1\noutcome = "reward"\n[periods.second_stage]\nonset = 3'
    dataset = read_events(tmp_path, trials, text)
    assert "second_stage_onset" not in dataset.decisions
    assert (dataset.nuisance_events["name"] == "second_stage").sum() == 39


@pytest.fixture
def predictions():
    values = np.random.default_rng(0).normal(100, 20, (40, 2)).round(1)
    return pd.DataFrame(values, columns=["guess", "bag"]).assign(
        onset=5 * np.arange(40), duration=1
    )


@pytest.mark.parametrize("read", [read_events, read_table])
def test_read_dataset_keeps_outcome_without_response(predictions, read, tmp_path):
    table = predictions.astype(object)
    table.loc[[2, 4, 6], "guess"] = ["none given", np.nan, np.nan]
    table.loc[6, "bag"] = np.nan
    dataset = read(tmp_path, table, PREDICTIONS + 'missed = "none given"')
    decisions = dataset.decisions
    assert_array_equal(
        decisions["response"], predictions["guess"].drop([2, 4, 6]).reindex(range(40))
    )
    assert np.flatnonzero(decisions["missed"]).tolist() == [6]
    assert decisions["choice"].drop(6).tolist() == [""] * 39
    assert decisions["options"].drop(6).tolist() == [("",)] * 39
    assert dataset.record.cautions == []
    assert "responses" in describe_dataset(dataset)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("left", "not a number.*decisions.choice"),
        (-99, "looks like a code"),
        (12345, "far outside"),
    ],
)
def test_read_dataset_names_line_of_invalid_response(predictions, cell, message, tmp_path):
    table = predictions.astype(object)
    table.loc[2, "guess"] = cell
    with pytest.raises(InputError, match=f"line 4.*{message}"):
        read_events(tmp_path, table, PREDICTIONS)


def test_read_dataset_suggests_response_for_continuous_choice(predictions, tmp_path):
    with pytest.raises(InputError, match=r"decisions\.response"):
        read_events(tmp_path, predictions, 'choice = "guess"\noutcome = "bag"')


def test_read_choice_table_rejects_duplicated_responses(predictions, tmp_path):
    table = pd.concat([predictions.assign(participant_id=name) for name in "ab"])
    with pytest.raises(InputError, match="duplicate those of sub-a"):
        read_table(tmp_path, table[["participant_id", "guess", "bag"]], PREDICTIONS)


def test_read_choice_table_accepts_shared_conditioning_schedule(tmp_path):
    table = {"cue": ["a", "b"] * 80, "shock": [0, 0, 1, 1] * 40}
    table["participant_id"] = np.repeat(["p", "q"], 80)
    text = 'state = "cue"\noutcome = "shock"\n[models]\ncompare = ["pavlovian"]'
    dataset = read_table(tmp_path, table, text)
    assert dataset.decisions["choice"].tolist() == [""] * 160
    assert dataset.decisions["outcome"].tolist() == table["shock"]
    assert dataset.record.cautions == []


def test_read_choice_table_needs_no_reset_without_outcomes(tmp_path):
    table = {"accept": np.random.default_rng(0).integers(0, 2, 40), "block": np.repeat([1, 2], 20)}
    dataset = read_table(tmp_path, table, 'choice = "accept"\n[models]\ncompare = ["prospect"]')
    assert dataset.decisions["outcome"].isna().all()
    assert dataset.study.signal_periods == {"value": "choice"}
    assert dataset.record.cautions == []


def test_read_choice_table_rejects_invalid_response_time_for_ddm(trials, tmp_path):
    table = trials.assign(rt=["0.5"] * 39 + ["fast"])
    text = 'choice = "ship"\nmissed = -1\noutcome = "reward"\nresponse_time = "rt"\n'
    with pytest.raises(InputError, match="rt is 'fast'"):
        read_table(tmp_path, table, text + '[models]\ncompare = ["rl_ddm"]')
