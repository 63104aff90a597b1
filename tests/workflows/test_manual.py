"""The manual's commands and examples run as written, and its links resolve."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from support.imaging import read_group_table

from putamen.workflows import api
from putamen.workflows.cli import main, parse_arguments

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def read_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def read_commands(page):
    lines = (line for block in read_code_blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("putamen ")]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for name in ("bids_example", "docs"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
def test_readme_demo_finds_learners_prediction_error_and_value(checkout):
    (command,) = (command for command in read_commands("README.md") if command[0] == "demo")
    assert main(command) == 0
    out = checkout / command[1]
    assert sum(path.stat().st_size for path in out.rglob("*") if path.is_file()) < 1.5e9
    participants = read_group_table(out, "participants")
    assert min(participants["learner"].sum(), (~participants["learner"]).sum()) >= 6
    regions = read_group_table(out, "regions").query(
        "group == 'learners' and effect > 0 and p_corrected < 0.05"
    )
    significant_regions = set(zip(regions["contrast"], regions["region"], strict=True))
    assert {
        ("predictionError", "ventral striatum"),
        ("value", "posterior putamen"),
    } <= significant_regions
    clusters = read_group_table(out, "clusters").query("group == 'learners' and sign == 1")
    assert clusters.query("contrast == 'value'")["region"].iloc[0].startswith("Putamen")
    error_regions = clusters.query("contrast == 'predictionError'")["regions"]
    assert error_regions.iloc[0].startswith(("Caudate", "N_Acc"))
    shutil.rmtree(out)


@pytest.mark.slow
def test_tutorial_behaviour_commands_succeed(checkout, real_data):
    shutil.copytree(real_data / "ds005364-reversal", "ds005364", copy_function=shutil.copyfile)
    Path("ds005364").chmod(0o755)
    assert [
        main(command) for command in read_commands("docs/tutorial.md") if "ds005364" in command
    ] == [0] * 3
    assert read_group_table(checkout / "behaviour", "fits")["participant_id"].nunique() == 95


@pytest.mark.slow
def test_tutorial_imaging_commands_succeed(checkout):
    assert [
        main(command) for command in read_commands("docs/tutorial.md") if "bids_example" in command
    ] == [0] * 3
    for out in ("maze", "maze-published"):
        assert "predictionError" in set(read_group_table(checkout / out, "clusters")["contrast"])


@pytest.mark.slow
def test_api_examples_run(checkout):
    namespace = {}
    for block in read_code_blocks("docs/api.md", "python"):
        exec(block, namespace)
    assert namespace["betas"].shape[3] == (namespace["trials"]["participant_id"] == "sub-01").sum()
    assert (namespace["group"]["significant"].get_fdata() == 1).any()
    assert namespace["coupling"].variance.get_fdata().max() > 0
    assert len(namespace["paths"]) == 5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual_commands_parse_and_links_resolve(page):
    for command in read_commands(page):
        parse_arguments(command)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w\- ]", "", h.lower()).replace(" ", "-") for h in headings
            ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual_examples_import_only_the_api(page):
    code = "".join(read_code_blocks(page, "python"))
    for module, names in re.findall(r"^from (putamen\S*) import (.*)", code, re.M):
        if (module, names) != ("putamen.workflows", "api"):
            assert module == "putamen.workflows.api"
            assert set(names.split(", ")) <= set(api.__all__)
