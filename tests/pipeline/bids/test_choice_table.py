import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.bids import parse_test_study

from putamen.pipeline.bids.dataset import read_choice_table
from putamen.pipeline.errors import InputError

TABLE = pd.DataFrame(
    {
        "participant_id": np.repeat(["sub-2", "sub-10"], 6),
        "run": np.tile(np.repeat([2, 10], 3), 2),
        "trial": np.tile([1, 2, 3], 4),
        "state": np.tile(["007", "7"], 6),
        "choice": np.tile(["left", "right", "right"], 4),
        "outcome": np.arange(12) / 4,
    }
)


def read_csv(directory, table, rules=None, **options):
    path = directory / "choices.csv"
    path.write_text(table if isinstance(table, str) else table.to_csv(index=False, **options))
    return read_choice_table(path, rules and parse_test_study(f'task = "x"\n[decisions]\n{rules}'))


def assert_equals_table(dataset):
    columns = ["participant_id", "state", "choice", "outcome"]
    assert dataset.decisions[columns].to_dict("list") == TABLE[columns].to_dict("list")
    assert dataset.decisions["run"].nunique() == 4
    assert np.flatnonzero(dataset.decisions["reset"]).tolist() == [0, 6]


def test_read_choice_table_needs_no_study_file(tmp_path):
    assert_equals_table(read_csv(tmp_path, TABLE))
    assert_equals_table(read_csv(tmp_path, TABLE.rename(columns=str.upper), sep=";", decimal=","))
    assert_equals_table(
        read_csv(tmp_path, TABLE.rename(columns={"participant_id": "subjID"}), sep=" ")
    )


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
def test_read_choice_table_skips_unnamed_row_names(tmp_path, separator):
    """As R's write.table saves a table whose rows were filtered, with quotes and without."""
    with_row_names = TABLE.set_axis([str(3 * index + 1) for index in TABLE.index])
    trial_first = with_row_names[["trial", *with_row_names.columns.drop("trial")]]
    for table, quoting in (
        (with_row_names, csv.QUOTE_MINIMAL),
        (trial_first, csv.QUOTE_NONNUMERIC),
    ):
        assert_equals_table(
            read_csv(tmp_path, table.to_csv(sep=separator, index_label=False, quoting=quoting))
        )
    with pytest.raises(InputError, match=r"row\.names = FALSE"):
        read_csv(tmp_path, trial_first.to_csv(sep=separator, index_label=False))


@given(st.permutations(range(len(TABLE))))
@pytest.mark.slow
def test_read_choice_table_sorts_numbered_trials(tmp_path_factory, order):
    assert_equals_table(read_csv(tmp_path_factory.mktemp("table"), TABLE.iloc[order]))


def test_read_choice_table_keeps_file_order_without_trial_numbers(tmp_path):
    interleaved = TABLE.drop(columns="trial").iloc[np.arange(12).reshape(2, 6).T.ravel()]
    assert_equals_table(read_csv(tmp_path, interleaved))
    returning = TABLE.drop(columns="trial").assign(run=np.tile([1, 2], 6))
    assert read_csv(tmp_path, returning).decisions["outcome"].is_monotonic_increasing
    restarting = TABLE.drop(columns="run").assign(onset=TABLE["trial"] + TABLE["outcome"] / 10)
    assert read_csv(tmp_path, restarting).decisions["outcome"].is_monotonic_increasing


def test_read_choice_table_uses_configured_columns(tmp_path):
    table = TABLE.rename(columns={"participant_id": "who", "choice": "key"})
    rules = 'participant = "who"\nchoice = "key"\noutcome = "outcome"\nreset = "run"'
    assert np.flatnonzero(read_csv(tmp_path, table, rules).decisions["reset"]).tolist() == [
        0,
        3,
        6,
        9,
    ]


def test_read_choice_table_creates_file_safe_participant_ids(tmp_path):
    participants = read_csv(
        tmp_path, TABLE.assign(participant_id=np.repeat(["../Zoë", "p_1"], 6))
    ).participants
    assert participants.to_numpy().tolist() == [["sub-Zoe", "../Zoë"], ["sub-p1", "p_1"]]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.drop(columns="outcome"), "no column 'outcome'.*--study"),
        (TABLE.head(0), "a header and no rows"),
        (TABLE.assign(participant_id=np.repeat(["p1", "P_1"], 6)), "line 8: .*could be 'p1'"),
        (TABLE.assign(participant_id=["a"] + [""] * 11), "line 3: participant_id is empty"),
        (TABLE.to_csv(index=False) + "Total,2,1,7,left,16.5\n", "line 14: .*only row"),
        (TABLE.assign(outcome=[*range(11), "$2"]), r"line 13: outcome is '\$2'"),
    ],
    ids=["column", "rows", "clash", "merged", "total", "cell"],
)
def test_read_choice_table_rejects_invalid_table(table, message, tmp_path):
    with pytest.raises(InputError, match=f"choices.csv.*{message}"):
        read_csv(tmp_path, table)
