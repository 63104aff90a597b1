"""Each form of the study file, on events whose expected values are computed by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.events import DECISION_KEYS, NAN, RUN, add_timing, list_choices

from putamen.pipeline.errors import InputError


def test_read_dataset_parses_one_row_per_trial(read_bids_events):
    dataset = read_bids_events(add_timing("c r", "2.0 1", "1 n/a", "n/a oops", "1.00 -1"))
    table = dataset.decisions
    assert list_choices(dataset) == ["2", "1", "-", "1"]
    assert table["options"].tolist() == [("1", "2"), ("1", "2"), (), ("1", "2")]
    assert table["line"].tolist() == [2, 3, 4, 5]
    assert table["reset"].tolist() == [True, False, False, False]
    assert_allclose(table["outcome"], [1, NAN, NAN, -1])
    assert_allclose(table["choice_onset"], [0, 10, NAN, 30])
    assert_allclose(table["outcome_onset"], [1, NAN, NAN, 31])
    assert dataset.nuisance_events.to_numpy().tolist() == [["sub-01", RUN, "missed", 20, 1]]
    assert (dataset.record.facts.n_missed, dataset.record.facts.n_without_outcome) == (1, 1)
    assert any("impulse" in note for note in dataset.record.notes)


SEVERAL_ROWS = """
onset duration type     cue key   rt   fb
30    2        cue_b    000 n/a   900  n/a
0     2        cue_a    010 n/a   500  n/a
0.5   0        response n/a left  n/a  n/a
4     1        feedback n/a n/a   n/a  win_big
10    2        cue_b    000 n/a   junk n/a
14    1        feedback n/a n/a   n/a  too_late
20    5        rest     n/a n/a   n/a  n/a
26    0        trigger  n/a n/a   n/a  n/a
30.9  0        response n/a right n/a  n/a
"""
SEVERAL_RULES = """
where = { type = "cue_*" }
state = "cue"
choice = { column = "key", where = { type = "response" } }
outcome = { column = "fb", map = { "win*" = 1, win_big = 2 } }
[periods.choice]
duration = { column = "rt", scale = 0.001 }
[periods.outcome]
where = { type = "feedback" }
offset = 0.5
[periods.baseline]
where = { type = "rest" }
"""


def test_read_dataset_parses_unsorted_multi_row_trials(read_bids_events):
    dataset = read_bids_events(SEVERAL_ROWS, SEVERAL_RULES)
    table = dataset.decisions
    assert list_choices(dataset) == ["left", "-", "right"]
    assert table["state"][~table["missed"]].tolist() == ["010", "000"]
    columns = ["outcome", "choice_onset", "choice_duration", "outcome_onset", "outcome_duration"]
    assert_allclose(table[columns], [[2, 0, 0.5, 4.5, 1], [NAN] * 5, [NAN, 30, 0.9, NAN, NAN]])
    assert dataset.nuisance_events["name"].tolist() == ["missed", "baseline"]
    assert_allclose(dataset.nuisance_events[["onset", "duration"]], [[10, 0.7], [20, 5]])
    assert dataset.record.facts.n_unmodelled_rows == 1
    assert dataset.imaging_problems == []


def test_read_dataset_keeps_outcomes_within_their_file(read_bids_events):
    events = {
        RUN: add_timing("t c r", "c A n/a", "f n/a 1", "c B n/a"),
        "sub-01_task-x_run-2": add_timing("t c r", "f n/a 5", "c A n/a", "f n/a 0"),
    }
    dataset = read_bids_events(events, DECISION_KEYS + '[periods.outcome]\nwhere = { t = "f" }')
    assert_allclose(dataset.decisions["outcome"], [1, NAN, 0])
    assert dataset.record.facts.n_unmodelled_rows == 1


@pytest.mark.parametrize(
    ("rules", "options", "chosen"),
    [
        ('options = ["a", "b", "x"]\nchoice = "c"', [("B", "A"), ("A", "C", "D")], "AD"),
        ('options = { column = "p", split = "" }\nchoice = "c"', [("B", "A"), tuple("ACD")], "AD"),
        ('options = { column = "q", split = "|" }\nchoice = "c"', [("B", "A"), tuple("ACD")], "AD"),
        ('options = { labels = ["D", "A", 1.0] }\nchoice = "c"', [("D", "A", "1")] * 2, "AD"),
        (
            'options = ["a", "b", "x"]\nchoice = { column = "k", positions = [7, 8, 9] }',
            [("B", "A"), ("A", "C", "D")],
            "AD",
        ),
        ('choice = { column = "x", map = { "n/a" = "n", "*" = "g" } }', [("g", "n")] * 2, "ng"),
    ],
)
def test_read_dataset_parses_options(read_bids_events, rules, options, chosen):
    events = add_timing("a b x p q k c r", "B A n/a BA B|A 8 A 1", "A C D ACD A|C|D 9 D 0")
    dataset = read_bids_events(events, f'{rules}\noutcome = "r"')
    assert dataset.decisions["options"].tolist() == options
    assert list_choices(dataset) == list(chosen)


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        ('{ equal = ["c", "side"] }', [1, 0, NAN]),
        ('{ sum = ["gain", "loss"] }', [3, -1, NAN]),
        ('{ column = "gain", map = { "5" = 1, "*" = 0 } }', [1, 0, NAN]),
        ('{ column = "side", map = { L = "n/a", "n/a" = 4 } }', [NAN, NAN, 4]),
    ],
)
def test_read_dataset_parses_outcomes(read_bids_events, outcome, expected):
    events = add_timing("c side gain loss", "L L 5.0 -2", "R L 0 -1", "L n/a n/a n/a")
    assert_allclose(
        read_bids_events(events, f'choice = "c"\noutcome = {outcome}').decisions["outcome"],
        expected,
    )


def test_read_dataset_applies_missed_and_missing_codes(read_bids_events):
    events = add_timing("c r", "A 1", "-99.0 1", "NA 1", "? 1", "B -9")
    dataset = read_bids_events(events, DECISION_KEYS + 'missed = [-99, "?"]\nmissing = -9')
    assert list_choices(dataset) == ["A", "-", "-", "-", "B"]
    assert_allclose(dataset.decisions["outcome"], [1, NAN, NAN, NAN, NAN])


def test_read_dataset_keeps_na_as_state_or_option_label(read_bids_events):
    events = add_timing("s a b c r", "NA NA EU NA 1", "None NA EU EU 0")
    table = read_bids_events(events, DECISION_KEYS + 'state = "s"\noptions = ["a", "b"]').decisions
    assert table[["state", "choice"]].to_numpy().tolist() == [["NA", "NA"], ["None", "EU"]]


def test_read_dataset_applies_letter_case_setting(read_bids_events):
    dataset = read_bids_events(add_timing("C R", "left 1", "LEFT 1", "left 0", "up 0"))
    assert list_choices(dataset) == ["left", "left", "left", "up"]
    events = add_timing("c r", "a 1", "a 0", "A 1", "b 0")
    with pytest.raises(InputError, match="line 4: the option 'A' could be 'a'"):
        read_bids_events(events)
    assert list_choices(read_bids_events(events, DECISION_KEYS + 'letter_case = "ignore"')) == list(
        "aaab"
    )
    assert list_choices(read_bids_events(events, DECISION_KEYS + 'letter_case = "keep"')) == list(
        "aaAb"
    )


def test_read_dataset_does_not_substitute_column_of_other_case(read_bids_events):
    events = {RUN: add_timing("c r R", "A 1 9", "B 0 9"), "sub-02_task-x": add_timing("c R", "A 9")}
    with pytest.raises(InputError, match=r"sub-02.*no column 'r'"):
        read_bids_events(events)


@pytest.mark.parametrize(
    ("reset", "expected"),
    [
        ('"never"', [0, 9]),
        ('"session"', [0, 6, 9]),
        ('"run"', [0, 3, 6, 9]),
        ('"block"', [0, 2, 3, 5, 6, 8, 9, 11]),
        ('{ column = "run" }', [0, 9]),
    ],
)
def test_read_dataset_applies_reset(read_bids_events, reset, expected):
    events = add_timing("c r block run", "A 1 1 1", "n/a 0 junk 1", "B 0 2 1")
    names = ["01_ses-1_task-x_run-1", "01_ses-1_task-x_run-2", "01_ses-2_task-x", "02_task-x"]
    dataset = read_bids_events(
        {f"sub-{name}": events for name in names}, f"{DECISION_KEYS}reset = {reset}"
    )
    assert np.flatnonzero(dataset.decisions["reset"]).tolist() == expected


def test_read_dataset_computes_period_timing(read_bids_events):
    events = add_timing("c r rt fb cue", "A 1 0.5 3000 1", "B 0 n/a n/a 11", "A 0 1.5 24000 21")
    rules = """
    [periods.choice]
    onset = 1
    duration = "rt"
    [periods.outcome]
    onset = { column = "fb", scale = 0.001 }
    offset = "rt"
    [periods.cue]
    onset = "cue"
    """
    dataset = read_bids_events(events, DECISION_KEYS + rules)
    assert_allclose(
        dataset.decisions[["choice_onset", "choice_duration", "outcome_onset", "outcome_duration"]],
        [[1, 0.5, 3.5, 0], [11, 1, NAN, NAN], [21, 1.5, 25.5, 0]],
    )
    assert dataset.nuisance_events[["onset", "duration"]].to_numpy().tolist() == [
        [1, 0],
        [11, 0],
        [21, 0],
    ]


def test_read_dataset_keeps_order_of_decision_without_onset(read_bids_events):
    assert list_choices(read_bids_events("onset c r\n5 A 1\nn/a B 1\n9 C 0")) == ["A", "B", "C"]
    with pytest.raises(InputError, match=r"line 3: .*not sorted"):
        read_bids_events("onset c r\n9 A 1\nn/a B 1\n5 C 0")


def test_read_dataset_omits_outcome_period_for_choice_signals(read_bids_events):
    dataset = read_bids_events(add_timing("q", "0.5", "n/a"), '[signals]\nvalue = "q"')
    assert_allclose(dataset.decisions["value"], [0.5, NAN])
    assert dataset.decisions["outcome_onset"].isna().all()
    assert not dataset.decisions["missed"].any()
    assert not any("impulse" in note for note in dataset.record.notes)


def test_read_dataset_adds_outcome_period_for_outcome_signal(read_bids_events):
    table = read_bids_events(
        add_timing("q", "0.5", "n/a"), '[signals]\npredictionError = "q"'
    ).decisions
    assert_allclose(table["outcome_onset"], [1, 11])


def test_read_dataset_reads_signals_and_parameters_from_any_trial_row(read_bids_events):
    events = add_timing(
        "t c r pe a", "c A n/a 0 0.3", "f n/a 1 0.7 n/a", "c B n/a 0.2 0.3", "f n/a 0 n/a n/a"
    )
    rules = """
    [periods.outcome]
    where = { t = "f" }
    [signals]
    surprise = { column = "pe", period = "outcome" }
    [models]
    parameters = { alpha_gain = "a" }
    """
    assert_allclose(
        read_bids_events(events, DECISION_KEYS + rules).decisions[["surprise", "column:a"]],
        [[0.7, 0.3], [0.2, 0.3]],
    )


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ('{ state = "lit", choice = "enter" }', [True, False, False]),
        ("{ outcome = 1 }", [True, False, True]),
        ('{ s = "un*" }', [False, False, True]),
    ],
)
def test_read_dataset_marks_decisions_of_interest(read_bids_events, where, expected):
    events = add_timing("s c r", "lit enter 1", "lit pass n/a", "unlit enter 1")
    dataset = read_bids_events(events, f'{DECISION_KEYS}state = "s"\n[imaging]\nwhere = {where}')
    assert dataset.decisions["of_interest"].tolist() == expected


def test_read_dataset_records_files_and_participants_without_decisions(read_bids_events):
    events = {
        RUN: add_timing("t c r", "learn A 1", "learn B 0", "test A n/a"),
        "sub-01_task-x_run-2": add_timing("other", "1"),
        "sub-02_task-x": add_timing("t c r", "learn n/a n/a"),
    }
    dataset = read_bids_events(events, DECISION_KEYS + 'where = { t = "learn" }')
    assert dataset.record.facts.skipped_files == ["sub-01_task-x_run-2"]
    assert dataset.record.facts.participants_without_decisions == ["sub-02"]
    assert dataset.participants["participant_id"].tolist() == ["sub-01"]


def test_read_dataset_parses_decimal_commas(read_bids_events):
    table = read_bids_events("onset duration c r\n2,125 1,5 A 1,250\n10,500 1,5 B 0").decisions
    assert_allclose(table[["choice_onset", "outcome"]], [[2.125, 1.25], [10.5, 0]])
