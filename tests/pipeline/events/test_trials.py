"""Selection of the rows and files that hold each decision's outcome."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.bids import get_run_path, parse_test_study, write_tsv
from support.events import DECISION_KEYS, NAN, add_timing

from putamen.pipeline.bids.dataset import read_dataset
from putamen.pipeline.errors import InputError

CHOICE_ROW_KEYS = DECISION_KEYS + 'where = { t = "choice" }\n'
FEEDBACK_SECTION = '[periods.outcome]\nwhere = { t = "feedback" }\n'
COMPLETE_TRIAL = [("choice", 0), ("feedback", 3)]
CHOICE_ONLY_TRIAL = [("choice", 0)]


def create_events(trials):
    """Return rows for trials 10 s apart, each a list of (type, delay). Outcome = trial index."""
    rows = [
        {
            "onset": 10 * number + delay,
            "duration": 1,
            "t": row_type,
            "c": "AB"[number % 2] if row_type == "choice" else None,
            "r": number if row_type == "feedback" else None,
            "number": number,
        }
        for number, trial in enumerate(trials)
        for row_type, delay in trial
    ]
    return pd.DataFrame(rows)


def read_outcomes(read_bids_events, trials, toml=""):
    return read_bids_events(
        create_events(trials), CHOICE_ROW_KEYS + toml + FEEDBACK_SECTION
    ).decisions["outcome"]


@pytest.mark.parametrize("row_type", ["timeout", "forced"])
@pytest.mark.parametrize(("previous", "expected"), [(CHOICE_ONLY_TRIAL, NAN), (COMPLETE_TRIAL, 1)])
def test_find_trials_ignores_feedback_of_excluded_trial(
    read_bids_events, row_type, previous, expected
):
    trials = [
        COMPLETE_TRIAL,
        previous,
        [(row_type, 0), ("feedback", 3)],
        COMPLETE_TRIAL,
        COMPLETE_TRIAL,
    ]
    assert_allclose(read_outcomes(read_bids_events, trials), [0, expected, 3, 4])


@pytest.mark.parametrize("seed", range(5))
def test_find_trials_attaches_outcomes_in_random_designs(read_bids_events, seed):
    rng = np.random.default_rng(seed)
    starts = rng.choice(["choice", "forced", "timeout"], 60, p=[0.6, 0.3, 0.1])
    has_feedback = (rng.random(60) < 0.85) | (starts != "choice")
    trials = []
    for start, is_shown in zip(starts, has_feedback, strict=True):
        trial = [(start, 0), (rng.choice(["left", "right"]), 1), ("fixation", 1.5)]
        if is_shown:
            trial.append(("feedback", rng.uniform(2, 6)))
        trials.append([*trial, ("fixation", 7)])
    expected = np.where(has_feedback, np.arange(60), NAN)[starts == "choice"]
    assert_allclose(read_outcomes(read_bids_events, trials), expected)


@pytest.mark.parametrize(
    "trial",
    [[("choice", 0), ("wait", 1), ("feedback", 8)], [("choice", 0), ("late", 2), ("feedback", 3)]],
)
def test_find_trials_continues_past_row_within_trial(read_bids_events, trial):
    assert_allclose(
        read_outcomes(read_bids_events, [COMPLETE_TRIAL, COMPLETE_TRIAL, trial] * 3), range(9)
    )


def test_find_trials_detects_excluded_trial_by_number(read_bids_events):
    events = create_events([COMPLETE_TRIAL, CHOICE_ONLY_TRIAL, [("feedback", 3)], COMPLETE_TRIAL])
    dataset = read_bids_events(
        events.rename(columns={"number": "trial"}), CHOICE_ROW_KEYS + FEEDBACK_SECTION
    )
    assert_allclose(dataset.decisions["outcome"], [0, NAN, 3])


def test_find_trials_prefers_configured_other_trials(read_bids_events):
    trials = [COMPLETE_TRIAL, CHOICE_ONLY_TRIAL, [("timeout", 0), ("feedback", 3)], COMPLETE_TRIAL]
    assert_allclose(read_outcomes(read_bids_events, trials, "other_trials = false\n"), [0, 2, 3])
    trials[2] = [("catch", -9), ("feedback", -7)]
    assert_allclose(
        read_outcomes(read_bids_events, trials, 'other_trials = { t = "catch" }\n'), [0, NAN, 3]
    )


def test_find_trials_rejects_two_feedback_rows_per_trial(read_bids_events):
    with pytest.raises(InputError, match="second row"):
        read_outcomes(read_bids_events, [[*COMPLETE_TRIAL, ("fixation", 4), ("feedback", 5)]] * 4)


@pytest.mark.parametrize("datatype", ["eeg", "meg", "ieeg", "nirs"])
def test_read_dataset_reads_other_modality_only_as_fallback(read_bids_events, tmp_path, datatype):
    events = add_timing("c r", "A 1", "B 0")
    write_tsv(get_run_path(tmp_path, "sub-02_task-x", "events.tsv", datatype), events)
    fallback_dataset = read_dataset(
        tmp_path, parse_test_study(f'task = "x"\n[decisions]\n{DECISION_KEYS}')
    )
    assert fallback_dataset.participants["participant_id"].tolist() == ["sub-02"]
    dataset = read_bids_events(events)
    assert dataset.participants["participant_id"].tolist() == ["sub-01"]
    assert dataset.record.facts.skipped_files == ["sub-02_task-x_events.tsv"]
