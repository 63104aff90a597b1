"""Errors and cautions for invalid events, and acceptance of similar valid events."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.events import DECISION_KEYS, NAN, RUN, add_timing, list_choices

from putamen.pipeline.errors import InputError


@pytest.mark.parametrize(
    ("extra_toml", "message"),
    [
        ('[periods.outcome]\nonset = "absent"', "no column 'absent'"),
        ('[periods.choice]\nduration = "rt"', "line 2: the choice period lasts -99 s"),
        ('[periods.choice]\nonset = "rt"\noffset = "c"', "line 2: c is 'A', not a number"),
        ('[periods.choice]\nonset = "zero"', "line 3: an earlier decision also starts at 0 s"),
        ('[signals]\nspeed = "c"', "not a number"),
        ('[imaging]\nwhere = { choice = "Z" }', "no row has choice = 'Z'. choice holds A, B"),
    ],
)
def test_read_decisions_defers_imaging_problems(read_bids_events, extra_toml, message):
    dataset = read_bids_events(
        add_timing("c r rt zero", "A 1 -99 0", "B 0 1 0"), DECISION_KEYS + extra_toml
    )
    assert list_choices(dataset) == ["A", "B"]
    assert message in "\n".join(dataset.imaging_problems)


@pytest.mark.parametrize(
    ("events", "extra_toml", "message"),
    [
        (add_timing("c r", "A 1", "B 1x"), "", "line 3: r is '1x', not a number"),
        (add_timing("c r", "A 1", "B inf"), "", "line 3: r is 'inf'"),
        (add_timing("c r", "A 1,250", "B 2"), "", "line 2: .*decimals or thousands"),
        (add_timing("c r", "A 1.250", "B 2,5"), "", "line 2: .*decimals or thousands"),
        (
            add_timing("c r p", "A 1 AB", "C 0 AB"),
            'options = { column = "p", split = "" }',
            "line 3: .*not on offer",
        ),
        (
            add_timing("c r p", "A 1 AB", "A 0 AA"),
            'options = { column = "p", split = "" }',
            "line 3: .*must differ",
        ),
        (add_timing("c r", "A 1", "B 0", "-99 0"), "", "line 4: .*decisions.missed"),
        (add_timing("c r", *["A 1", "B 0"] * 30, "Bb 0"), "", "line 62: .*not look like an option"),
        (add_timing("c r", "A 1", "#REF! 0"), "", "line 3: .*spreadsheet"),
        (add_timing("c r", "up 1", "up 1", "up. 0"), "", "line 4: .*could be 'up'"),
        (add_timing("c r s", "A 1 x", "B 0 n/a"), 'state = "s"', "line 3: the decision has no s"),
        (add_timing("c r cues", "A 1 x", "B 0 y"), 'state = "cue"', "Did you mean 'cues'"),
        (add_timing("c r r", "A 1 1", "B 0 1"), "", "more than one column could be 'r'"),
        (add_timing("c r", "A 1", "A 0"), "", "no choice to model"),
        (add_timing("c r", "n/a 1"), "", "holds no choice"),
        (add_timing("c r", "A n/a", "B n/a"), "", "no decision has an outcome"),
        (
            add_timing("c r t", "A 1 go"),
            'where = { t = "stop" }',
            "no row has t = 'stop'. t holds go",
        ),
        (
            add_timing("t c r", "c A n/a", "f n/a 1", "f n/a 0", "c B n/a"),
            '[periods.outcome]\nwhere = { t = "f" }',
            "line 4: this is a second row .* on line 2",
        ),
    ],
    ids=lambda value: value[-24:],
)
def test_read_decisions_reports_invalid_events(read_bids_events, events, extra_toml, message):
    with pytest.raises(InputError, match=message):
        read_bids_events(events, DECISION_KEYS + extra_toml)


def test_read_decisions_reports_problems_of_all_files(read_bids_events):
    events = {
        RUN: add_timing("c r", "A win", "B draw"),
        "sub-02_task-x": add_timing("c", "A"),
        "sub-03_task-x": add_timing("c r", "A win extra"),
    }
    with pytest.raises(InputError) as error:
        read_bids_events(events, 'choice = "c"\noutcome = { column = "r", map = { win = 1 } }')
    for part in ("line 3: r is 'draw'", "sub-02_task-x_events.tsv: there is no", "5 cells"):
        assert part in str(error.value)


@pytest.mark.parametrize(
    ("valid_outcomes", "code"), [((0, 1), -99), ((-1, 1), 999), ((20, 80), -99)]
)
def test_reject_missing_codes_rejects_code_until_listed(read_bids_events, valid_outcomes, code):
    events = add_timing("c r", f"A {valid_outcomes[0]}", f"B {code}", f"B {valid_outcomes[1]}")
    for toml in (DECISION_KEYS, '[signals]\nvalue = "r"'):
        with pytest.raises(InputError, match=f"line 3: r is {code}, which looks like a code"):
            read_bids_events(events, toml)
    outcomes = read_bids_events(events, DECISION_KEYS + f"missing = [{code}]").decisions["outcome"]
    assert_allclose(outcomes, [valid_outcomes[0], NAN, valid_outcomes[1]])


def test_reject_missing_codes_accepts_99_within_the_outcome_range(read_bids_events):
    dataset = read_bids_events(add_timing("c r", "A -60", "B -99", "B 80"))
    assert dataset.decisions["outcome"].tolist() == [-60, -99, 80]


def test_read_decision_periods_rejects_delay_as_onset(read_bids_events):
    events = add_timing("c r delay", "A 1 2", "B 0 3")
    (problem,) = read_bids_events(
        events, DECISION_KEYS + '[periods.outcome]\nonset = "delay"'
    ).imaging_problems
    assert "line 3: the outcome is at 3 s, before its choice at 10 s" in problem
    dataset = read_bids_events(events, DECISION_KEYS + '[periods.outcome]\noffset = "delay"')
    assert dataset.decisions["outcome_onset"].tolist() == [2, 13]


def test_read_decision_periods_drops_placeholder_onset(read_bids_events):
    dataset = read_bids_events(
        add_timing("c r fb", "A 1 2", "B n/a 0"), DECISION_KEYS + '[periods.outcome]\nonset = "fb"'
    )
    assert_allclose(dataset.decisions["outcome_onset"], [2, NAN])
    assert not dataset.imaging_problems


def test_validate_unique_rows_rejects_duplicate_but_not_placeholder_onsets(read_bids_events):
    with pytest.raises(InputError, match="line 5: an earlier decision has the same onset"):
        read_bids_events(add_timing("c r", "A 1", "B 0", "A 0") + "\n10 1 B 0")
    assert list_choices(read_bids_events("onset duration c r\n0 1 A 1\n0 1 A 1\n0 1 B 0")) == [
        "A",
        "A",
        "B",
    ]


@pytest.mark.parametrize("size", [1, 2, 3])
def test_list_fit_cautions_detects_repeated_rows(read_bids_events, size):
    trials = np.random.default_rng(0).choice(["A 1", "A 0", "B 1", "B 0"], 80)
    cautions = read_bids_events(add_timing("c r", *np.repeat(trials, size))).record.cautions
    expected = [f"Decisions come {size} at a time"] if size > 1 else []
    assert [text[:26] for text in cautions] == expected


def test_list_fit_cautions_detects_missing_and_constant_outcomes(read_bids_events):
    events = {RUN: add_timing("c r", "A 1", "B 1"), "sub-02_task-x": add_timing("c r", "A n/a")}
    missing_caution, constant_caution = read_bids_events(events).record.cautions
    assert missing_caution.startswith("No decision of sub-02 has an outcome")
    assert constant_caution.startswith("Every outcome is 1,")


def test_require_option_columns_explains_label_syntax(read_bids_events):
    with pytest.raises(InputError, match="To list the options themselves"):
        read_bids_events(add_timing("c r", "A 1", "B 0"), DECISION_KEYS + 'options = ["A", "B"]')


@pytest.mark.parametrize("period", ["choice", "outcome"])
def test_read_decision_periods_rejects_milliseconds(read_bids_events, period):
    events = add_timing("c r rt", *["A 1 650", "B 0 700"] * 3)
    toml = f"{DECISION_KEYS}[periods.{period}]\n"
    (problem,) = read_bids_events(events, toml + 'duration = "rt"').imaging_problems
    assert f"line 2: the {period} period lasts 650 s" in problem
    assert not read_bids_events(
        events, toml + 'duration = { column = "rt", scale = 0.001 }'
    ).imaging_problems
