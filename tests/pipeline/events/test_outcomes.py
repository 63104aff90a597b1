"""Selection of the row and column that hold the value of an outcome."""

import pytest
from numpy.testing import assert_allclose
from support.events import DECISION_KEYS, NAN, RUN, add_timing

from putamen.pipeline.errors import InputError

CHOICE_ROW_KEYS = DECISION_KEYS + 'where = { t = "choice" }\n'
FEEDBACK_SECTION = '[periods.outcome]\nwhere = { t = "feedback" }\n'


def test_parse_outcomes_falls_back_to_decision_row(read_bids_events):
    events = add_timing("t c r", "choice A 1", "feedback n/a n/a", "choice B 0", "feedback n/a n/a")
    decisions = read_bids_events(events, CHOICE_ROW_KEYS + FEEDBACK_SECTION).decisions
    assert_allclose(decisions[["outcome", "outcome_onset"]], [[1, 10], [0, 30]])


def test_parse_outcomes_ignores_placeholder_in_decision_row(read_bids_events):
    events = {
        RUN: add_timing("t c r", "choice A 0", "feedback n/a 1", "choice B 0", "feedback n/a n/a"),
        "sub-01_task-x_run-2": add_timing("t c r", "choice A 0", "feedback n/a n/a"),
    }
    assert_allclose(
        read_bids_events(events, CHOICE_ROW_KEYS + FEEDBACK_SECTION).decisions["outcome"],
        [1, NAN, NAN],
    )


def test_parse_outcomes_accepts_missing_columns_if_optional(read_bids_events):
    events = {
        RUN: add_timing("c r f", "A 1 3", "B 0 14"),
        "sub-01_task-x_run-2": add_timing("c", "A"),
    }
    with pytest.raises(InputError, match=r"no column 'r'.*optional = true"):
        read_bids_events(events)
    toml = 'choice = "c"\noutcome = { column = "r", optional = true }\n'
    dataset = read_bids_events(events, toml + '[periods.outcome]\nonset = "f"')
    assert_allclose(dataset.decisions[["outcome", "outcome_onset"]], [[1, 3], [0, 14], [NAN, NAN]])
    assert dataset.imaging_problems == []
