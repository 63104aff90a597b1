import pytest
from support.bids import parse_test_study, write_events
from support.events import DECISION_KEYS, RUN

from putamen.pipeline.bids.dataset import read_choice_table, read_dataset


@pytest.fixture
def read_bids_events(tmp_path):
    """Read one events table, or a dict of them by run, with ``toml`` under [decisions]."""

    def read_as_dataset(events, toml=DECISION_KEYS):
        for run, table in (events if isinstance(events, dict) else {RUN: events}).items():
            write_events(tmp_path, run, table)
        return read_dataset(tmp_path, parse_test_study(f'task = "x"\n[decisions]\n{toml}'))

    return read_as_dataset


@pytest.fixture
def read_frame(tmp_path):
    """Read a DataFrame as a table of choices, with further ``toml`` under [decisions]."""

    def read_as_csv(table, toml=""):
        table.to_csv(tmp_path / "choices.csv", index=False)
        text = f'task = "x"\n[decisions]\nchoice = "choice"\noutcome = "outcome"\n{toml}'
        return read_choice_table(tmp_path / "choices.csv", parse_test_study(text))

    return read_as_csv
