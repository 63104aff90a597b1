"""The ``--verbose`` option."""

import logging

import pytest
from support.events import simulate_table

from putamen.workflows.cli import main, parse_arguments


@pytest.mark.parametrize("flag", ["-v", "--verbose"])
@pytest.mark.parametrize(
    "command",
    [
        *("demo a", "run a b", "fit a b", "init a", "check a"),
        *("simulate a", "phenomena a", "validate a", "power a"),
    ],
)
def test_parse_arguments_accepts_verbose_for_every_command(command, flag):
    assert parse_arguments([*command.split(), flag])["verbose"]


def test_main_logs_info_records_only_if_verbose(tmp_path, capsys):
    path = tmp_path / "choices.csv"
    simulate_table(3).to_csv(path, index=False)
    assert main(["check", str(path), "-v"]) == 0
    verbose_output = capsys.readouterr()
    assert "inputs are valid: 3 participants, 180 decisions" in verbose_output.err
    assert main(["check", str(path)]) == 0
    assert capsys.readouterr() == (verbose_output.out, "")
    assert logging.getLogger("putamen").handlers == []
