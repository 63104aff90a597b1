"""``init`` and ``check`` on tables, and on invalid arguments."""

import pytest
from support.events import simulate_table

from putamen.pipeline.errors import InputError
from putamen.workflows.analysis.drafting import check, init

TABLE = simulate_table(3).rename(
    columns={"participant_id": "VP", "choice": "key", "outcome": "reward"}
)
SUMMARY = "3 runs, 180 decisions"


@pytest.mark.parametrize("name", ["choices.csv", "choices.xlsx"])
def test_check_finds_the_draft_of_a_table(tmp_path, name):
    path = tmp_path / name
    (TABLE.to_csv if path.suffix == ".csv" else TABLE.to_excel)(path, index=False)
    assert init(path) == tmp_path / "choices.study.toml"
    assert SUMMARY in check(path)


def test_check_finds_the_draft_of_a_directory(tmp_path):
    for number, rows in TABLE.groupby("VP"):
        rows.drop(columns="VP").to_csv(tmp_path / f"P{number}.csv", index=False)
    init(str(tmp_path))
    assert SUMMARY in check(str(tmp_path))


def test_init_writes_nothing_that_check_would_refuse(tmp_path):
    table = TABLE.assign(reward=TABLE["reward"].mask(TABLE.index == 4, 10))
    table.to_csv(tmp_path / "choices.csv", index=False)
    with pytest.raises(InputError, match="line 6: outcome is 10") as error:
        init(tmp_path / "choices.csv")
    assert 'outcome = "reward"' in error.value.__notes__[0]
    assert [path.name for path in tmp_path.iterdir()] == ["choices.csv"]


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (init, {"bids": None}),
        (init, {"bids": "absent"}),
        (init, {"bids": "choices.csv", "task": 3}),
        (init, {"bids": "choices.csv", "task": "a_b"}),
        (init, {"bids": "choices.csv", "study": 3}),
        (init, {"bids": "choices.csv", "study": "choices.csv/study.toml"}),
        (check, {"source": TABLE}),
        (check, {"source": "choices.csv", "study": {"task": "x"}}),
        (check, {"source": "choices.csv", "preset": ["horga2015"]}),
        (check, {"source": "choices.csv", "preset": "absent"}),
        (check, {"source": "choices.csv", "fmriprep": 3}),
        (check, {"source": "choices.csv", "fmriprep": "."}),
    ],
)
def test_init_and_check_reject_invalid_arguments(function, arguments, tmp_path, monkeypatch):
    simulate_table(3).to_csv(tmp_path / "choices.csv", index=False)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError):
        function(**arguments)
