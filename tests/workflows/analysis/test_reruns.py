"""A rerun never destroys results, and reads only data from the output directory."""

import gzip
import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from support.bids import create_dataset
from support.imaging import create_bandit_dataset, hash_results

from putamen.pipeline.config.study_file import parse_study
from putamen.pipeline.io.locks import register_run
from putamen.pipeline.io.manifest import list_entries
from putamen.pipeline.io.writers import write_text
from putamen.pipeline.report.pages import write_person_page, write_report
from putamen.workflows import api, demo
from putamen.workflows.analysis.plan import find_named_files
from putamen.workflows.cli import main

QUICK_SETTINGS = "\n[models]\nsimulations = 0\n\n[learners]\nsimulations = 100\n"


@pytest.fixture(scope="module")
def finished_root(tmp_path_factory):
    """A dataset whose participants have two sessions, beside its finished output directory."""
    root = tmp_path_factory.mktemp("finished")
    bids = create_bandit_dataset(root / "bids", participant_count=3, runs=2, n_trials=12)
    for path in list(bids.glob("**/sub-*/func/*")):
        participant, _, rest = path.name.partition("_")
        session = "ses-1" if "run-1" in rest else "ses-2"
        os.renames(path, path.parents[1] / session / "func" / f"{participant}_{session}_{rest}")
    api.run(bids, root / "out")
    return root


@pytest.fixture
def bids(finished_root, tmp_path):
    return shutil.copytree(finished_root / "bids", tmp_path / "bids", copy_function=shutil.copyfile)


@pytest.fixture
def out(finished_root, tmp_path):
    return shutil.copytree(finished_root / "out", tmp_path / "out", copy_function=shutil.copyfile)


@pytest.fixture(scope="module")
def expected(finished_root):
    return hash_results(finished_root / "out")


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def get_archive(out):
    (directory,) = (out / "superseded").iterdir()
    return directory


def get_step_keys(bids, out):
    workflow = api.init_putamen_wf(bids, out)
    nodes = map(workflow.get_node, workflow.list_node_names())
    return {node.inputs.stage: node.inputs.key for node in nodes}


def change_group_settings(bids):
    with (bids / "code" / "study.toml").open("a") as study:
        study.write("\n[group]\npermutations = 100\n")


def assert_refused(capsys, out, arguments, *messages):
    before = read_files(out)
    assert main(list(map(str, arguments))) == 2
    error = capsys.readouterr().err
    for message in messages:
        assert message in error
    assert read_files(out) == before


@pytest.mark.slow
def test_run_output_passes_the_bids_validator(out):
    assert list(out.glob("sub-01/ses-2/func/*_ses-2_*_betaseries.nii.gz"))
    assert not list(out.glob("sub-*/func/*_ses-*"))
    assert list(out.glob("logs/runs/*.log"))
    shutil.copytree(out / "sub-01", out / "superseded" / "20270101T000000Z-0000" / "sub-01")
    (out / "work" / "job.log").write_text("log")
    command = [Path(sys.executable).with_name("bids-validator-deno"), out, "--format", "json"]
    environment = os.environ | {"DENO_NO_UPDATE_CHECK": "1"}
    process = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    issues = json.loads(process.stdout)["issues"]["issues"]
    assert [issue for issue in issues if issue["severity"] == "error"] == []
    assert process.returncode == 0


@pytest.mark.slow
def test_run_names_the_input_in_its_record_and_report(finished_root):
    bids = str((finished_root / "bids").resolve())
    assert json.loads((finished_root / "out" / "logs" / "run.json").read_text())["input"] == bids
    assert bids in (finished_root / "out" / "report.html").read_text()


@pytest.mark.slow
def test_init_putamen_wf_writes_nothing(bids, out, tmp_path):
    before = read_files(out)
    api.init_putamen_wf(bids, out, seed=1)
    api.init_putamen_wf(bids, tmp_path / "new")
    assert read_files(out) == before
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("sbatch", [None, "echo invalid account >&2; exit 1", "echo no number"])
@pytest.mark.slow
def test_run_changes_nothing_if_slurm_refuses_it(bids, out, tmp_path, monkeypatch, capsys, sbatch):
    if sbatch is not None:
        for name in ("sbatch", "squeue", "scancel"):
            (tmp_path / name).write_text(f"#!/bin/sh\n{sbatch}\n")
            (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    message = "not on the PATH" if sbatch is None else "Slurm refused behaviour"
    assert_refused(capsys, out, ["run", bids, out, "--seed", 1, "--slurm"], message)


@pytest.mark.slow
def test_step_keys_do_not_depend_on_the_dataset_path(bids, out, tmp_path, monkeypatch):
    keys = {entry.stage: entry.key for entry in list_entries(out)}
    (tmp_path / "link").symlink_to(bids)
    monkeypatch.chdir(bids / "code")
    for spelling in (bids, tmp_path / "link", ".."):
        assert get_step_keys(spelling, out) == keys
    markers = {path: path.stat().st_mtime_ns for path in out.glob(".putamen/*.seal")}
    api.run("..", out)
    assert {path: path.stat().st_mtime_ns for path in out.glob(".putamen/*.seal")} == markers
    assert not (out / "superseded").exists()


@pytest.mark.parametrize(
    ("pattern", "changed"),
    [
        ("derivatives/fmriprep/sub-02/ses-1/func/*_bold.nii.gz", {"sub-02"}),
        ("derivatives/fmriprep/sub-02/ses-1/func/*_mask.nii.gz", {"sub-02"}),
        ("code/relay.nii.gz", {"sub-01", "sub-02", "sub-03"}),
    ],
)
@pytest.mark.slow
def test_step_keys_change_for_an_image_of_equal_size_and_mtime(bids, out, pattern, changed):
    (path,) = bids.glob(pattern)
    image = nib.Nifti1Image.from_bytes(gzip.decompress(path.read_bytes()))
    keys = []
    for value in (0, 1):
        values = np.asarray(image.dataobj).copy()
        values[3, 3, 3] = value
        content = nib.Nifti1Image(values, image.affine, image.header).to_bytes()
        path.write_bytes(gzip.compress(content, compresslevel=0, mtime=0))
        os.utime(path, (1, 1))
        keys.append(get_step_keys(bids, out))
    participants = [stage for stage in keys[0] if stage.startswith("sub-")]
    assert {stage for stage in participants if keys[0][stage] != keys[1][stage]} == changed


def test_find_named_files_yields_only_file_settings(tmp_path):
    content = {
        "task": "maze",
        "decisions": {"choice": "key", "outcome": "reward", "where": {"key": ["z", "/"]}},
        "connectivity": {"seed": {"peak": "value", "within": ["putamen", "mask.nii"]}},
        "atlas": {"image": "atlas.nii.gz", "labels": "labels.tsv"},
    }
    files = set(find_named_files(parse_study(content, tmp_path)))
    assert files == {tmp_path / name for name in ("mask.nii", "atlas.nii.gz", "labels.tsv")}


@pytest.mark.parametrize("level", [[], ["participant"]])
@pytest.mark.slow
def test_run_for_one_participant_keeps_group_results(bids, out, expected, level):
    assert main(["run", str(bids), str(out), *level, "--participant-label", "01"]) == 0
    assert hash_results(out) == expected
    assert (out / "report.html").exists()


@pytest.mark.usefixtures("skip_page_rendering")
@pytest.mark.slow
def test_run_replaces_a_larger_group_only_with_replace_results(bids, out, expected, capsys):
    arguments = ["run", bids, out, "group", "--participant-label", "01", "02"]
    assert_refused(capsys, out, arguments, "sub-03", "--replace-results")
    api.run(bids, out, participants=["01", "02"], replace_results=True)
    assert (hash_results(out) | hash_results(get_archive(out))).items() >= expected.items()
    smaller_group = hash_results(out)
    assert smaller_group["group/participants.tsv"] != expected["group/participants.tsv"]
    api.run(bids, out, "participant", participants=["03"])
    assert hash_results(out) == smaller_group


@pytest.mark.parametrize(
    ("missing", "name"),
    [
        ("derivatives/fmriprep/sub-02", "sub-02,"),
        ("derivatives/fmriprep/sub-02/ses-2", "sub-02_ses-2_task-bandit_run-2"),
        ("sub-02", "sub-02,"),
        ("sub-02/ses-2", "sub-02_ses-2_task-bandit_run-2"),
    ],
)
@pytest.mark.slow
def test_run_rejects_missing_input_that_has_results(bids, out, capsys, missing, name):
    shutil.rmtree(bids / missing)
    assert_refused(capsys, out, ["run", bids, out], name, "--replace-results")
    assert_refused(capsys, out, ["run", bids, out, "participant", "--participant-label", "01"])


@pytest.mark.usefixtures("skip_page_rendering")
@pytest.mark.slow
def test_run_supersedes_a_missing_participant_with_replace_results(bids, out, expected):
    shutil.rmtree(bids / "derivatives" / "fmriprep" / "sub-02")
    assert main(["run", str(bids), str(out), "--replace-results"]) == 0
    assert not list(out.glob("sub-02/**/*.nii.gz"))
    assert (hash_results(out) | hash_results(get_archive(out))).items() >= expected.items()
    assert main(["run", str(bids), str(out)]) == 0


@pytest.mark.usefixtures("skip_page_rendering")
@pytest.mark.slow
def test_fit_rejects_another_dataset_and_accepts_an_edited_copy(tmp_path, capsys):
    first, second = (
        create_dataset(tmp_path / str(n), seed=n, extra=QUICK_SETTINGS) for n in (1, 2)
    )
    out = api.fit(first, tmp_path / "out").parent
    assert_refused(capsys, out, ["fit", second, out], str(first.resolve()), "--replace-results")
    copy = shutil.copytree(first, tmp_path / "copy")
    for path in copy.glob("sub-*/func/*_events.tsv"):
        path.write_text(path.read_text().replace("\tA\t", "\tleft\t"))
    api.fit(copy, out)
    api.fit(second, out, replace_results=True)
    assert len(list(out.glob("superseded/*/group/fits.tsv"))) == 2


@pytest.mark.usefixtures("skip_page_rendering")
@pytest.mark.slow
def test_fit_rejects_another_table(tmp_path, capsys):
    for seed in (1, 2):
        rows = np.c_[np.repeat([1, 2], 20), np.random.default_rng(seed).integers(2, size=(40, 2))]
        header = "participant_id,choice,outcome"
        np.savetxt(tmp_path / f"{seed}.csv", rows, "%d", ",", header=header, comments="")
    study = tmp_path / "study.toml"
    study.write_text(
        f'task = "a"\n[decisions]\nchoice = "choice"\noutcome = "outcome"\n{QUICK_SETTINGS}'
    )
    out = api.fit(tmp_path / "1.csv", tmp_path / "out", study=study).parent
    assert_refused(capsys, out, ["fit", tmp_path / "2.csv", out, "--study", study], "1.csv")


@pytest.mark.slow
def test_run_supersedes_outdated_results_and_keeps_user_files(bids, out, expected, capsys):
    description = json.loads((out / "dataset_description.json").read_text())
    description |= {"Name": "My study", "Authors": ["Lab"]}
    (out / "dataset_description.json").write_text(json.dumps(description))
    user_files = {"logs/CITATION.md": "My text", "group/notes.txt": "My notes"}
    for name, text in user_files.items():
        (out / name).write_text(text)
    (out / ".bidsignore").write_text("mine/")
    old_study = (out / "logs" / "study.toml").read_text()
    change_group_settings(bids)
    assert main(["run", str(bids), str(out)]) == 0
    archive = get_archive(out)
    assert f"moved to {archive}" in capsys.readouterr().err
    assert (hash_results(out) | hash_results(archive)).items() >= expected.items()
    assert (archive / "report.html").exists()
    assert (archive / "logs" / "study.toml").read_text() == old_study
    assert not list(archive.glob("sub-*"))
    assert json.loads((out / "dataset_description.json").read_text()) == description
    assert {name: (out / name).read_text() for name in user_files} == user_files
    assert (out / "logs" / "CITATION_putamen.md").read_text().startswith("# Methods")
    assert {"mine/", "/group"} <= set((out / ".bidsignore").read_text().splitlines())


@pytest.mark.slow
def test_run_rejects_a_concurrent_run_with_other_settings(bids, out, capsys):
    plan_key = json.loads((out / ".putamen" / "state.json").read_text())["plan_key"]
    with register_run(out, plan_key):
        assert_refused(capsys, out, ["run", bids, out, "--seed", 1], "Another run")
        assert main(["run", str(bids), str(out)]) == 0


@pytest.mark.usefixtures("skip_page_rendering")
@pytest.mark.slow
def test_step_node_stops_after_another_run_takes_over(bids, out):
    workflow = api.init_putamen_wf(bids, out)
    change_group_settings(bids)
    api.run(bids, out)
    with pytest.raises(api.InputError, match="taken over"):
        workflow.get_node("step_group").run()


@pytest.mark.usefixtures("skip_page_rendering")
@pytest.mark.slow
def test_run_resumes_and_supersedes_annexed_outputs(bids, out, expected):
    objects = out / ".git" / "annex" / "objects"
    paths = list(read_files(out))
    objects.mkdir(parents=True)
    for number, path in enumerate(paths):
        target = path.rename(objects / f"{number}{''.join(path.suffixes)}")
        path.symlink_to(os.path.relpath(target, path.parent))
    annexed = read_files(objects)
    api.run(bids, out)
    assert not (out / "superseded").exists()
    api.run(bids, out, "participant", participants=["01"], seed=1)
    assert not list(out.glob("group/*.nii.gz"))
    assert hash_results(get_archive(out)) == expected
    assert read_files(objects) == annexed


@pytest.mark.parametrize(
    "name", ["logs/run.json", "dataset_description.json", ".putamen/state.json"]
)
@pytest.mark.parametrize("content", ["", "[1]", '{"task": "other"}'])
@pytest.mark.slow
def test_run_restores_a_corrupt_description(bids, out, expected, name, content):
    (out / name).write_text(content)
    api.run(bids, out)
    assert hash_results(out) == expected
    assert json.loads((out / "logs" / "run.json").read_text())["task"] == "bandit"
    assert "GeneratedBy" in json.loads((out / "dataset_description.json").read_text())


@pytest.mark.slow
def test_write_report_names_a_corrupt_run_record(out):
    (out / "logs" / "run.json").write_text("")
    with pytest.raises(api.InputError, match=r"run\.json"):
        write_report(out)


class MarkerPickle:
    """Creates a directory when it is unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def convert_to_format_version_1(out, pickled):
    """Lay ``out`` out as release 0.2.1 did, with ``pickled`` as every pickle."""
    manifest = out / ".putamen"
    names = {entry.stage: entry.list_files() for entry in list_entries(out)}
    shutil.rmtree(manifest)
    manifest.mkdir()
    for stage, files in names.items():
        (manifest / f"{stage}.old.result").write_bytes(gzip.compress(pickled))
        old_names = [f".putamen/{stage}.old.result"]
        for name in (name for name in files if not name.startswith(".putamen")):
            old_names.append("/".join(part for part in name.split("/") if part[:4] != "ses-"))
            os.renames(out / name, out / old_names[-1])
        (manifest / f"{stage}.old.files").write_text("\n".join(old_names) + "\n")
        stamps = {name: [(out / name).stat().st_size, 1] for name in old_names}
        (manifest / f"{stage}.old.seal").write_text(json.dumps(stamps))
    path = out / "dataset_description.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"PutamenFormatVersion": 1}))


@pytest.mark.slow
def test_run_supersedes_format_version_1_without_unpickling(bids, out, expected, tmp_path):
    marker = tmp_path / "unpickled"
    page = (out / "sub-01.html").read_text()
    convert_to_format_version_1(out, pickle.dumps(MarkerPickle(marker)))
    old_results = hash_results(out)
    assert write_person_page(out, "sub-01").read_text() == page
    api.run(bids, out)
    assert hash_results(get_archive(out)) == old_results
    assert hash_results(out) == expected
    assert not list(out.glob(".putamen/*.old.*"))
    assert not list(out.glob("logs/CITATION_putamen.*"))
    assert not marker.exists()


@pytest.mark.usefixtures("skip_page_rendering")
@pytest.mark.slow
def test_run_never_loads_nipype_result_files(bids, out, expected, tmp_path):
    assert not [path for path in read_files(out) if path.suffix in (".pklz", ".job", ".result")]
    api.init_putamen_wf(bids, out).run("Linear")
    result_files = list(out.glob("work/**/*.pklz"))
    assert result_files
    marker = tmp_path / "unpickled"
    for path in result_files:
        path.write_bytes(gzip.compress(pickle.dumps(MarkerPickle(marker))))
    (out / "report.html").unlink()
    api.run(bids, out)
    api.init_putamen_wf(bids, out).run("Linear")
    assert hash_results(out) == expected
    assert not marker.exists()


def test_demo_supersedes_its_dataset_for_another_seed(tmp_path, monkeypatch):
    def write_dataset(bids, seed, **_):
        write_text(bids / "dataset_description.json", str(seed))
        return bids

    monkeypatch.setattr(demo, "simulate", write_dataset)
    monkeypatch.setattr(demo, "run", lambda *_, **__: None)
    description = Path("sourcedata", "simulated", "dataset_description.json")
    api.demo(tmp_path, seed=1)
    with register_run(tmp_path, "other"), pytest.raises(api.InputError, match="Another run"):
        api.demo(tmp_path, seed=2)
    assert (tmp_path / description).read_text() == "1"
    api.demo(tmp_path, seed=2)
    assert (tmp_path / description).read_text() == "2"
    assert (get_archive(tmp_path) / description).read_text() == "1"
