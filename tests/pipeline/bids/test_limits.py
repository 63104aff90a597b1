"""The limits on rows and options, at their boundary values."""

import pytest
from support.events import DECISION_KEYS, add_timing, list_choices

from putamen.pipeline.bids.dataset import read_choice_table
from putamen.pipeline.errors import InputError
from putamen.pipeline.events import rows


@pytest.mark.slow
def test_read_choice_table_rejects_too_many_rows_before_parsing(tmp_path):
    path = tmp_path / "choices.csv"
    path.write_text('id,choice,outcome\n1,"A,1\n' + "1,A,1\n" * 5_000_000)
    with pytest.raises(InputError, match=r"choices.csv: the task has over 5,000,000 rows"):
        read_choice_table(path)


def test_read_choice_table_does_not_count_empty_rows_and_comments(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROWS", 2)
    path = tmp_path / "choices.csv"
    path.write_text('id,choice,outcome\n1,A,1\n\n,,\n"","",""\n# a remark\n1,B,0\n')
    assert list_choices(read_choice_table(path)) == ["A", "B"]


def test_read_dataset_counts_rows_over_all_participants(read_bids_events, monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROWS", 4)
    events = {f"sub-0{number}_task-x": add_timing("c r", "A 1", "B 0") for number in (1, 2, 3)}
    with pytest.raises(InputError, match=r"sub-03_task-x_events.tsv: the task has over 4 rows"):
        read_bids_events(events)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("options = {{ labels = {} }}", "lists 65 labels, and the limit at one decision is 64"),
        ('options = {{ column = "shown", split = "+" }}', "line 2: there are 65 options .* is 64"),
    ],
)
def test_read_dataset_accepts_at_most_64_options(read_bids_events, rule, message):
    def read_options(option_count):
        labels = [f"o{index}" for index in range(option_count)]
        events = add_timing(
            "c r shown", *(f"o{index} {index} {'+'.join(labels)}" for index in (0, 1))
        )
        return read_bids_events(events, DECISION_KEYS + rule.format(labels))

    assert len(read_options(64).decisions["options"][0]) == 64
    with pytest.raises(InputError, match=message):
        read_options(65)
