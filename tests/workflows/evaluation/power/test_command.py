from inspect import signature

import pytest
from support.validation import SMALL

from putamen.pipeline.errors import InputError
from putamen.pipeline.io.writers import read_output_table
from putamen.workflows.cli import main
from putamen.workflows.evaluation.power.command import power
from putamen.workflows.simulation.designs import StudyDesign


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subjects": [20, 2]}, "subjects = 2"),
        ({"runs": 1.5}, "runs = 1.5"),
        ({"cohorts": 10**6}, "cohorts"),
        ({"correction": "fdr"}, "Choose from voxel"),
        ({"correction": "none", "preset": "horga2015"}, "the preset determines"),
        ({"task": "chess"}, "no 'chess'"),
        ({"study": "study.toml"}, "name that with pilot"),
        ({"pilot": "nowhere"}, "does not exist"),
        ({"pilot": "nowhere", "trials": 10}, "determine this"),
    ],
)
def test_power_rejects_invalid_options_before_writing(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        power(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_power_command_writes_power_that_increases_with_cohort_size(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("putamen.workflows.evaluation.power.curves._MIN_POOL_SIZE", 0)
    field_of_view = " ".join(map(str, SMALL.field_of_view))
    options = (
        f"--task bandit --trials 200 --voxel-size 5 --field-of-view {field_of_view} --learners 1"
    )
    sizes = "--subjects 4 20 --runs 1 --cohorts 80 --nprocs 1"
    assert main(["power", str(tmp_path), *options.split(), *sizes.split()]) == 0
    assert capsys.readouterr().out == f"{tmp_path}/report.html\n"
    table = read_output_table(tmp_path / "power.tsv").set_index(["finding", "people"])
    assert table.loc[("Prediction error", 4), "power"] == 0
    assert table.loc[("Prediction error", 20), "power"] > 0.9
    assert (table["trials"] == 200).all()
    results = read_output_table(tmp_path / "results.tsv").set_index("name")["measured"]
    assert results["Prediction error"].startswith("20 participants × 1 run")
    assert results["Falling limbic coupling"].startswith("No design tried reaches 80%")


def test_power_has_keyword_for_every_design_field():
    assert StudyDesign.model_fields.keys() <= signature(power).parameters.keys()
