"""The example study files on their public data, compared with reading the files with pandas."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.bids import parse_test_study

from putamen.pipeline.bids.dataset import read_choice_table, read_dataset
from putamen.pipeline.config.study_file import read_study
from putamen.pipeline.errors import InputError

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"


def read_example(real_data, name):
    """Return the dataset, its answered decisions, and the events as pandas reads them."""
    study = read_study(EXAMPLES / f"{name.partition('-')[0]}.toml")
    paths = sorted((real_data / name).rglob(f"*task-{study.task}_*events.tsv"))
    reference = pd.concat((pd.read_csv(path, sep="\t") for path in paths), ignore_index=True)
    dataset = read_dataset(real_data / name, study)
    assert dataset.imaging_problems == []
    return dataset, dataset.decisions[~dataset.decisions["missed"]], reference


def test_read_dataset_matches_pandas_on_probabilistic_selection(real_data):
    dataset, answered, reference = read_example(real_data, "ds002543-pst")
    reference = reference[reference["Response"] != "omission"]
    assert len(dataset.participants) == 45
    assert dataset.record.facts.n_missed == 98
    assert answered["options"].tolist() == [tuple(pair) for pair in reference["Pair"]]
    assert answered["choice"].tolist() == reference["Choice"].tolist()
    assert_allclose(answered["outcome"], reference["Balance"] > 0)
    assert_allclose(answered["outcome_onset"], reference["Feedback_Onset"])


def test_read_dataset_offers_every_observed_choice_by_default(real_data):
    text = """task = "RLlearningphase"
    [decisions]
    choice = "Choice"
    outcome = { column = "Balance", map = { 1 = 1, -1 = 0 } }"""
    decisions = read_dataset(real_data / "ds002543-pst", parse_test_study(text)).decisions
    assert set(decisions["options"][~decisions["missed"]]) == {tuple("ABCDEF")}


def test_read_dataset_matches_pandas_on_go_no_go(real_data):
    dataset, answered, reference = read_example(real_data, "ds004647-gonogo")
    assert len(dataset.participants) == 44
    assert answered["reset"].sum() == 44
    assert answered["state"].tolist() == reference["cond"].tolist()
    assert_allclose(answered["choice"] == "go", reference["key_pressed"])
    assert_allclose(answered[["outcome", "choice_onset"]], reference[["outcome", "cueOnset"]])
    assert_allclose(dataset.nuisance_events["onset"], reference["targetOnset"])


def test_read_dataset_matches_pandas_on_reversal(real_data):
    dataset, answered, reference = read_example(real_data, "ds005364-reversal")
    reference = reference[reference["Resp"] != 3]
    stimuli = reference[reference["value"] == 10]
    feedback = reference[reference["value"] != 10]
    facts = dataset.record.facts
    assert facts.n_participants == 95
    assert facts.n_missed == 105
    assert facts.n_without_outcome == 118
    assert_allclose(answered["choice"].astype(int), stimuli["Resp"])
    assert_allclose(answered["column:Bd2"], stimuli["Bd2"])
    assert_allclose(answered["outcome"].dropna(), feedback["value"] == 31)
    assert_allclose(answered["outcome_onset"].dropna(), feedback["onset"])
    has_response_time = (stimuli["rt"] != -99).to_numpy()
    assert_allclose(
        answered["choice_duration"][has_response_time], stimuli["rt"][has_response_time] / 1000
    )


def test_read_dataset_matches_pandas_on_weather_prediction(real_data):
    dataset, answered, reference = read_example(real_data, "ds000002-weather")
    assert (
        len(dataset.nuisance_events.query("name == 'baseline'"))
        == (reference["StimulusNum"] == 0).sum()
    )
    reference = reference[
        (reference["trial_type"] == "feedback") & reference["Response"].isin(["L", "R"])
    ]
    assert answered["state"].tolist() == [str(int(number)) for number in reference["StimulusNum"]]
    assert_allclose(answered["outcome"], reference["Response"] == reference["Feedback"])


def test_read_choice_table_resolves_positions(real_data):
    path = real_data / "hbayesdm" / "pst_exampleData.txt"
    text = """task = "pst"
    [decisions]
    options = { column = "type", split = "" }
    choice = { column = "choice", positions = [1, 0] }
    outcome = "reward" """
    reference = pd.read_csv(path, sep="\t")
    expected = np.where(reference["choice"] == 1, reference["type"] // 10, reference["type"] % 10)
    assert_allclose(
        read_choice_table(path, parse_test_study(text)).decisions["choice"].astype(int), expected
    )


@pytest.mark.parametrize(
    ("name", "task", "choice", "outcome", "reason"),
    [
        (
            "ds003772-changepoint",
            "changepoint",
            "current prediction",
            "current outcome",
            "continuous",
        ),
        ("ds004455-twostep-no-choices", "fMRI", "choice", "reward", "no column 'choice'.*slow"),
        ("fmriprep-ds004283", "lokicat", "trial_type", "reward", "no column 'reward'"),
        ("ds007474-empty-events", "MBMF", "choice", "reward", "a header and no rows"),
    ],
)
def test_read_dataset_explains_unusable_datasets(real_data, name, task, choice, outcome, reason):
    text = f'task = "{task}"\n[decisions]\nchoice = "{choice}"\noutcome = "{outcome}"'
    with pytest.raises(InputError, match=reason):
        read_dataset(real_data / name, parse_test_study(text))
