"""participants.tsv beside the events."""

import pytest
from numpy.testing import assert_allclose
from support.bids import write_tsv
from support.events import DECISION_KEYS, NAN, add_timing

from putamen.pipeline.errors import InputError


def test_read_participants_matches_ids_and_merges_repeated_rows(read_bids_events, tmp_path):
    text = "Participant_ID AGE sex site\n1 21.5 F a\nsub-02 n/a f b\nsub-02 n/a F c\nsub-09 30 M d"
    write_tsv(tmp_path / "participants.tsv", text)
    events = {f"sub-0{number}_task-x": add_timing("c r", "A 1", "B 0") for number in (1, 2, 3)}
    dataset = read_bids_events(events, DECISION_KEYS + '[group]\ncovariates = ["age"]')
    table = dataset.participants
    assert table["participant_id"].tolist() == ["sub-01", "sub-02", "sub-03"]
    assert_allclose(table["age"], [21.5, NAN, NAN])
    assert table[["sex", "site"]].fillna("").to_numpy().tolist() == [
        ["F", "a"],
        ["F", ""],
        ["", ""],
    ]
    assert "disagree on site" in dataset.record.cautions[0]


def test_read_participants_rejects_missing_value_code(read_bids_events, tmp_path):
    write_tsv(tmp_path / "participants.tsv", "participant_id age\nsub-01 -99\nsub-02 30\nsub-03 41")
    events = add_timing("c r", "A 1", "B 0")
    assert len(read_bids_events(events).participants) == 1
    with pytest.raises(InputError, match="age is -99 for sub-01"):
        read_bids_events(events, DECISION_KEYS + '[group]\ncovariates = ["age"]')


COVARIATE = DECISION_KEYS + '[group]\ncovariates = ["age"]'


def read_ages(read_bids_events, directory, ages, extra_rows=""):
    rows = "".join(f"sub-{number} {age}\n" for number, age in enumerate(ages))
    write_tsv(directory / "participants.tsv", f"participant_id age\n{extra_rows}{rows}")
    events = {
        f"sub-{number}_task-x": add_timing("c r", "A 1", "B 0") for number in range(len(ages))
    }
    return read_bids_events(events, COVARIATE)


@pytest.mark.parametrize("row", ["n/a years", "units years", "Mean ~21", "sub-9 unknown"])
def test_read_participants_infers_type_from_analysed_rows(read_bids_events, tmp_path, row):
    dataset = read_ages(read_bids_events, tmp_path, [20, 21, 20], f"{row}\n")
    assert dataset.participants["age"].tolist() == [20.0, 21.0, 20.0]
    assert not any("sub-n/a" in note for note in dataset.record.notes)


@pytest.mark.parametrize(
    ("ages", "message"),
    [([20, "21y", 20], "line 3: age is '21y'"), (["1,200", "1,300"], "line 2: .*thousands")],
)
def test_read_participants_rejects_partly_numeric_covariate(
    read_bids_events, tmp_path, ages, message
):
    with pytest.raises(InputError, match=message):
        read_ages(read_bids_events, tmp_path, ages)


def test_read_participants_warns_of_covariate_outlier(read_bids_events, tmp_path):
    assert read_ages(read_bids_events, tmp_path, [20, 25, 31, 22, 28, 45]).record.cautions == []
    (caution,) = read_ages(read_bids_events, tmp_path, [20, 25, 31, 22, 28, 230]).record.cautions
    assert "line 7: age is 230" in caution
