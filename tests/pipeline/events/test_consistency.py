"""Detection of outliers, mixed codings, duplicates and blocks, and acceptance of similar data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.bids import simulate_bandit_events
from support.events import simulate_table

from putamen.models.outliers import compute_inlier_range
from putamen.pipeline.errors import InputError

TABLE = simulate_table()
IS_SECOND_HALF = TABLE["participant_id"] > 3
POINTS = np.random.default_rng(0).integers(1, 101, len(TABLE))
BLOCKS = TABLE.assign(block=(TABLE["trial"] - 1) // 20 + 1, trial=(TABLE["trial"] - 1) % 20 + 1)
BANDIT_KEYS = 'choice = "choice"\noutcome = "reward"\n'


def replace_outcomes(mask, values, table=TABLE):
    return table.assign(outcome=table["outcome"].mask(mask, values))


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=200))
def test_compute_inlier_range_contains_nearly_all_values(values):
    minimum, maximum = compute_inlier_range(np.array(values))
    assert {minimum, maximum} <= set(values)
    assert sum(not minimum <= value <= maximum for value in values) <= 2 * min(3, len(values) // 30)


def test_compute_inlier_range_keeps_rare_rewards_beside_a_constant():
    assert compute_inlier_range(np.r_[np.zeros(999), 1]) == (0, 1)


@pytest.mark.parametrize(
    ("outcomes", "outlier"),
    [(TABLE["outcome"], 10), (TABLE["outcome"], 2), (TABLE["outcome"], -1), (POINTS, 540)],
)
def test_validate_extreme_values_rejects_outlier_until_confirmed(read_frame, outcomes, outlier):
    table = replace_outcomes(TABLE.index == 50, outlier, TABLE.assign(outcome=outcomes))
    with pytest.raises(InputError, match=rf"line 52: outcome is {outlier}, .*= \[{outlier}\]"):
        read_frame(table)
    dataset = read_frame(table, f"extreme_values = [{outlier}]")
    assert dataset.decisions["outcome"][50] == outlier
    assert dataset.record.cautions == []


def test_validate_extreme_values_cautions_about_recurring_outlier(read_frame):
    (caution,) = read_frame(replace_outcomes(TABLE.index.isin([5, 70, 130]), 10)).record.cautions
    assert "line 7: outcome is 10" in caution


def test_validate_extreme_values_rejects_feature_outlier(read_frame):
    table = TABLE.assign(a=np.where(TABLE.index == 9, 5000, POINTS), b=POINTS[::-1])
    with pytest.raises(InputError, match="line 11: the feature a is 5000"):
        read_frame(table, '[models]\nfeatures = { size = ["a", "b"] }')


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            replace_outcomes(IS_SECOND_HALF, 2 * TABLE["outcome"] - 1),
            r"\(0, 1\) for sub-1, sub-2, sub-3, but \(-1, 1\) for sub-4, sub-5, sub-6",
        ),
        (replace_outcomes(IS_SECOND_HALF, TABLE["outcome"] + 1), r"\(1, 2\) for sub-4"),
        (replace_outcomes(TABLE.index < 60, 100 * TABLE["outcome"]), r"\(0, 100\) for sub-1\."),
        (replace_outcomes(TABLE.index < 30, 2 * TABLE["outcome"] - 1), r"\(-1, 0, 1\) for sub-1"),
        (TABLE.assign(outcome=np.where(IS_SECOND_HALF, POINTS / 100, POINTS)), r"to 1\) for sub-4"),
    ],
    ids=["loss", "shift", "one-participant", "half-a-session", "scale"],
)
def test_validate_outcome_coding_rejects_mixed_codings_until_allowed(read_frame, table, message):
    with pytest.raises(InputError, match=f"coding of the outcome differs.*{message}"):
        read_frame(table)
    assert len(read_frame(table, 'allow = ["mixed_outcomes"]').decisions) == len(table)


@pytest.mark.parametrize(
    "table",
    [
        TABLE.assign(run=TABLE["trial"] // 31, outcome=TABLE["outcome"] - TABLE["trial"] // 31),
        replace_outcomes(TABLE.index < 60, 1),
        TABLE.assign(outcome=TABLE["outcome"] * POINTS),
        TABLE.assign(outcome=np.random.default_rng(0).normal(size=len(TABLE))),
    ],
    ids=["gain-and-loss-runs", "never-lost", "magnitudes", "continuous"],
)
def test_validate_outcome_coding_accepts_valid_outcomes(read_frame, table):
    assert read_frame(table).record.cautions == []


def test_validate_choice_coding_rejects_mixed_codings(read_frame):
    table = TABLE.assign(choice=(TABLE["choice"] == "left") * 1 + IS_SECOND_HALF)
    with pytest.raises(InputError, match=r"choice differs.*\(0, 1\) for sub-1.*\(1, 2\) for sub-4"):
        read_frame(table)


@pytest.mark.parametrize(
    ("code", "period", "outcome"),
    [(0, 30, 0), (0, 6, 0), (-1, 10, np.nan), (3, 10, np.nan), (9, 30, TABLE["outcome"])],
)
def test_validate_missed_codes_rejects_code_until_listed(read_frame, code, period, outcome):
    is_missed = TABLE["trial"] % period == 0
    table = replace_outcomes(is_missed, outcome)
    table["choice"] = TABLE["choice"].map({"left": 1, "right": 2}).mask(is_missed, code)
    with pytest.raises(InputError, match=rf'line {period + 1}: .*missed = \["{code}"\].*options'):
        read_frame(table)
    assert read_frame(table, f"missed = [{code}]").record.facts.n_missed == is_missed.sum()
    dataset = read_frame(table, f"options = {{ labels = [{code}, 1, 2] }}")
    assert dataset.record.facts.n_missed == 0


def test_resolve_choices_rejects_no_response_word(read_frame):
    with pytest.raises(InputError, match="'Timeout' does not look like an option"):
        read_frame(TABLE.assign(choice=TABLE["choice"].mask(TABLE["trial"] % 9 == 0, "Timeout")))


def test_validate_missed_codes_accepts_zero_based_options(read_frame):
    choices = np.random.default_rng(0).choice(3, len(TABLE), p=[0.2, 0.3, 0.5])
    assert read_frame(TABLE.assign(choice=choices)).record.cautions == []


def test_validate_missed_codes_accepts_option_chosen_only_early(read_frame):
    choices = TABLE["choice"].map({"left": 1, "right": 2}).mask(TABLE["trial"] <= 2, 0)
    assert read_frame(TABLE.assign(choice=choices)).record.cautions == []


SECOND_SITE = simulate_table(seed=1)
THIRD_PARTICIPANT = TABLE[TABLE["participant_id"] == 3]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.concat([TABLE, SECOND_SITE]), "line 362: trial 1 of sub-1 repeats .*line 2"),
        (
            pd.concat([TABLE, THIRD_PARTICIPANT]),
            "sub-3 repeats .*60 rows from line 362 to 421 duplicate",
        ),
        (pd.concat([TABLE, TABLE.loc[[7]]]).sort_index(), "line 10: trial 8 of sub-1 repeats"),
        (
            pd.concat([TABLE, THIRD_PARTICIPANT]).rename(columns={"trial": "TrialNum"}),
            "TrialNum 1 of sub-3",
        ),
        (pd.concat([TABLE.assign(site=1), SECOND_SITE.assign(site=2)]), "where site is '2'"),
        (pd.concat([TABLE, SECOND_SITE]).drop(columns="trial"), "line 362: .*'1' start again"),
        (
            pd.concat([TABLE[:180], THIRD_PARTICIPANT]).drop(columns="trial"),
            "line 182: the decisions of sub-3_task-x from here on duplicate .*line 122",
        ),
        (
            pd.concat([TABLE, THIRD_PARTICIPANT.assign(participant_id=9)]),
            "line 362: the decisions of sub-9_task-x from here on duplicate those of sub-3",
        ),
    ],
    ids=["sites", "appended", "row", "alias", "site", "unnumbered", "doubled", "relabelled"],
)
def test_validate_consistency_rejects_duplicates_until_allowed(read_frame, table, message):
    with pytest.raises(InputError, match=message):
        read_frame(table)
    dataset = read_frame(table, 'allow = ["repeated_trials", "identical_runs"]')
    assert len(dataset.decisions) == len(table)


def test_validate_distinct_runs_rejects_copied_events_file(read_bids_events):
    rng = np.random.default_rng(0)
    runs = {f"sub-0{number}_task-x": simulate_bandit_events(rng) for number in range(4)}
    with pytest.raises(InputError, match="sub-04_task-x from here on duplicate those of sub-01"):
        read_bids_events(runs | {"sub-04_task-x": runs["sub-01_task-x"]}, BANDIT_KEYS)


def test_validate_distinct_runs_accepts_identical_perfect_learners(read_frame):
    choices = np.where(TABLE["trial"] <= 2, "right", "left")
    table = TABLE.assign(choice=choices, outcome=np.tile(TABLE["outcome"][:60], 6))
    assert len(read_frame(table).participants) == 6


def test_validate_trial_numbers_accepts_numbering_per_state(read_frame):
    table = TABLE.assign(cue=TABLE["trial"] % 2, trial=(TABLE["trial"] + 1) // 2)
    dataset = read_frame(table, 'state = "cue"')
    assert dataset.decisions["line"].is_monotonic_increasing
    assert dataset.record.cautions == []
    assert "start again for each cue" in read_frame(table).record.cautions[0]


@pytest.mark.parametrize(
    ("table", "column"),
    [
        (BLOCKS, "block"),
        (BLOCKS.drop(columns="trial"), "block"),
        (BLOCKS.rename(columns={"block": "Game Nr"}), "Game Nr"),
        (BLOCKS.rename(columns={"block": "room"}), "room"),
    ],
)
def test_validate_blocks_requires_explicit_reset(read_frame, table, column):
    with pytest.raises(InputError, match=f'{column} changes to .2. .*reset = "{column}"'):
        read_frame(table)
    assert read_frame(table, f'reset = "{column}"').decisions["reset"].sum() == 18
    assert read_frame(table, 'reset = "never"').decisions["reset"].sum() == 6


def test_validate_blocks_accepts_blocks_with_separate_states(read_frame):
    assert read_frame(BLOCKS.assign(cue=BLOCKS["block"]), 'state = "cue"').record.cautions == []


def test_validate_blocks_cautions_about_continuous_trial_numbers(read_frame):
    (caution,) = read_frame(BLOCKS.assign(trial=TABLE["trial"])).record.cautions
    assert 'reset = "block"' in caution


def test_read_choice_table_sorts_shuffled_blocks(read_frame):
    decisions = read_frame(BLOCKS.sample(frac=1, random_state=0), 'reset = "block"').decisions
    assert decisions["outcome"].tolist() == BLOCKS["outcome"].tolist()
    assert np.flatnonzero(decisions["reset"]).tolist() == list(range(0, 360, 20))


def test_validate_blocks_requires_explicit_reset_in_events_file(read_bids_events):
    events = simulate_bandit_events(np.random.default_rng(0), 40)
    with pytest.raises(InputError, match='reset = "block"'):
        read_bids_events(
            events.assign(block=events.index // 20, trial=events.index % 20), BANDIT_KEYS
        )
