"""After any change, failure or interruption, a rerun gives the results of a fresh run."""

import errno
import os
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from support.imaging import create_bandit_dataset, hash_results

from putamen.pipeline.first_level import stage
from putamen.pipeline.io.manifest import list_entries
from putamen.workflows import api
from putamen.workflows.analysis import plan
from putamen.workflows.analysis.participant import run_first_level
from putamen.workflows.cli import main
from putamen.workflows.engine.code_fingerprint import compute_code_fingerprint, find_reachable_files

GROUP_STEPS = {"group", "mediation", "report"}
PUTAMEN = str(Path(sys.executable).with_name("putamen"))
pytestmark = pytest.mark.usefixtures("skip_page_rendering")
requires_fork = pytest.mark.skipif(
    sys.platform != "linux", reason="workers inherit faults only by forking"
)


@pytest.fixture(scope="module")
def original_bids(tmp_path_factory):
    return create_bandit_dataset(
        tmp_path_factory.mktemp("a study") / "my bids", participant_count=3, n_trials=20
    )


@pytest.fixture(scope="module")
def expected(original_bids):
    return hash_results(
        api.run(original_bids, original_bids.with_name("undisturbed"), nprocs=1).parent
    )


@pytest.fixture
def bids(original_bids, tmp_path):
    return shutil.copytree(original_bids, tmp_path / "my bids")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "the results"


def list_executed_steps(bids, out, *arguments, **options):
    """Run the analysis, and return the names of the steps that were executed."""

    def list_completion_markers():
        return {(path.name, path.stat().st_mtime_ns) for path in out.glob(".putamen/*.seal")}

    before = list_completion_markers()
    api.run(bids, out, *arguments, **options)
    return {name.split(".")[0] for name, _ in list_completion_markers() - before}


@pytest.mark.slow
def test_run_repeats_only_affected_steps_and_leaves_no_stale_output(
    bids, out, expected, monkeypatch
):
    study = bids / "code" / "study.toml"
    assert (
        list_executed_steps(bids, out, nprocs=2)
        == {"behaviour"} | {"sub-01", "sub-02", "sub-03"} | GROUP_STEPS
    )
    assert hash_results(out) == expected
    assert list_executed_steps(bids, out) == set()

    next(out.glob("sub-02/func/*betaseries.nii.gz")).unlink()
    assert list_executed_steps(bids, out) == {"sub-02"}
    assert hash_results(out) == expected

    (bold,) = bids.glob("derivatives/fmriprep/sub-03/func/*_bold.nii.gz")
    bold.touch()
    assert list_executed_steps(bids, out) == set()
    image = nib.load(bold)
    nib.Nifti1Image(np.asarray(image.dataobj) + 1, image.affine, image.header).to_filename(bold)
    assert list_executed_steps(bids, out) == {"sub-03"} | GROUP_STEPS

    study.write_text(study.read_text() + "\n[group]\npermutations = 500\n")
    assert list_executed_steps(bids, out) == GROUP_STEPS

    def compute_changed_fingerprint(function):
        suffix = "new" if function is plan.write_report else ""
        return compute_code_fingerprint(function) + suffix

    monkeypatch.setattr(plan, "compute_code_fingerprint", compute_changed_fingerprint)
    assert list_executed_steps(bids, out) == {"report"}

    shutil.copy(bids / "code" / "error.nii.gz", bids / "code" / "value.nii.gz")
    assert list_executed_steps(bids, out, "participant", participants=["01"]) == {"sub-01"}
    assert {entry.stage for entry in list_entries(out)} == {"behaviour", "sub-01"}
    assert not [
        *out.glob("report.html"),
        *out.glob("group/*.nii.gz"),
        *out.glob("sub-02/*/*.nii.gz"),
    ]


@pytest.mark.slow
def test_run_matches_a_fresh_run_after_changed_tables_and_seed(bids, out, expected):
    def reverse_column(pattern, column):
        (path,) = bids.glob(pattern)
        table = pd.read_csv(path, sep="\t", keep_default_na=False)
        table.assign(**{column: table[column].to_numpy()[::-1]}).to_csv(path, sep="\t", index=False)

    all_steps = list_executed_steps(bids, out)
    reverse_column("derivatives/fmriprep/sub-01/func/*timeseries.tsv", "trans_x")
    assert list_executed_steps(bids, out) == {"sub-01"} | GROUP_STEPS
    reverse_column("participants.tsv", "age")
    assert list_executed_steps(bids, out) == {"behaviour"} | GROUP_STEPS
    # Every participant's signals depend on the cohort's fit.
    reverse_column("sub-02/func/*events.tsv", "reward")
    assert list_executed_steps(bids, out) == all_steps
    assert list_executed_steps(bids, out, seed=1) == all_steps
    assert hash_results(out) == hash_results(api.run(bids, out.with_name("fresh"), seed=1).parent)
    assert hash_results(out) != expected


def test_compute_code_fingerprint_changes_with_the_source(tmp_path):
    source = tmp_path / "step.py"
    digests = set()
    for number in (1, 1, 2):
        source.write_text(f"def step(): return {number}")
        digests.add(compute_code_fingerprint(runpy.run_path(str(source))["step"]))
    assert len(digests) == 2


def test_find_reachable_files_follows_imports_and_templates():
    names = {path.name for path in find_reachable_files(run_first_level)}
    assert {"hrf.py", "amplitudes.py", "latent.py"} <= names
    assert any(name.endswith(".html") for name in names)
    assert "cli.py" not in names


@pytest.mark.slow
def test_run_resumes_after_sigkill(bids, out, expected):
    for pattern, kill in (
        ("group/fits.tsv", os.killpg),
        ("sub-02/func/*betaseries.nii.gz", os.kill),
        ("group/*_statmap.nii.gz", os.killpg),
    ):
        command = [PUTAMEN, "run", bids, out]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
        while process.poll() is None and not list(out.glob(pattern)):
            time.sleep(0.002)
        kill(process.pid, signal.SIGKILL)
        process.communicate(timeout=60)  # The pipe closes only when the workers have ended too.
        assert process.wait() == -signal.SIGKILL
        assert hash_results(out).items() <= expected.items()
    api.run(bids, out)
    assert hash_results(out) == expected
    assert not [path for path in out.rglob("*.partial") if "work" not in path.parts]


@pytest.mark.slow
def test_run_allows_concurrent_participant_runs_in_one_directory(bids, out, expected):
    command = [PUTAMEN, "run", bids, out, "participant", "--participant-label"]
    separate_work_arguments = ["02", "03", "--work-dir", out.with_name("scratch")]
    processes = [
        subprocess.Popen([*command, *arguments]) for arguments in (["01"], separate_work_arguments)
    ]
    assert [process.wait() for process in processes] == [0, 0]
    assert list_executed_steps(bids, out, "group") == {"group", "mediation", "report"}
    assert hash_results(out) == expected


@pytest.mark.slow
def test_run_retains_results_of_unrequested_participants(bids, out, expected):
    api.run(bids, out)
    cohort_steps = {"behaviour", "group", "mediation", "report"}
    assert list_executed_steps(bids, out, participants=["01"], replace_results=True) == cohort_steps
    assert list_executed_steps(bids, out) == cohort_steps
    assert hash_results(out) == expected


@pytest.mark.slow
def test_run_resumes_a_copied_output_directory_without_its_work_directory(bids, out, expected):
    api.run(bids, out.with_name("putamen"), work_dir=out.parent)
    shutil.copytree(out.with_name("putamen"), out)
    assert hash_results(out) == expected
    shutil.rmtree(out.with_name("putamen"))
    next(out.glob("group/*_statmap.nii.gz")).unlink()
    assert list_executed_steps(bids, out) == {"group"}
    assert hash_results(out) == expected

    study = bids / "code" / "study.toml"
    (mask,) = out.glob("sub-01/func/*ppiSeed_mask.nii.gz")
    study.write_text(study.read_text().replace("relay.nii.gz", mask.as_posix()))
    with pytest.raises(api.InputError, match="also a result"):
        api.run(bids, out)
    assert hash_results(out) == expected


def kill_worker():
    os.kill(os.getpid(), signal.SIGKILL)


def raise_disk_full():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@requires_fork
@pytest.mark.parametrize(
    ("fault", "message"), [(kill_worker, "was killed"), (raise_disk_full, "No space left")]
)
@pytest.mark.slow
def test_run_names_a_failed_participant_and_keeps_the_others(
    bids, out, expected, monkeypatch, capsys, fault, message
):
    write_run_outputs = stage.write_run_outputs

    def write_and_fail(effects, run, scan, *rest):
        index = write_run_outputs(effects, run, scan, *rest)
        return fault() if scan.participant_id == "sub-02" else index

    with monkeypatch.context() as patch:
        patch.setattr(stage, "write_run_outputs", write_and_fail)
        assert main(["run", str(bids), str(out), "--nprocs", "1"]) == 1
    (line,) = (line for line in capsys.readouterr().err.splitlines() if message in line)
    assert "sub-02" in line
    assert not [*out.glob("report.html"), *out.glob("group/*.nii.gz")]
    (log_path,) = out.glob("logs/runs/*.log")
    assert message in log_path.read_text()
    assert list_executed_steps(bids, out) == {"sub-02", "group", "mediation", "report"}
    assert hash_results(out) == expected


@pytest.mark.slow
def test_run_names_a_corrupt_image(tmp_path, out, capsys):
    # Reading a header inflates 128 kB, and the damage must lie beyond that.
    bids = create_bandit_dataset(tmp_path / "long runs", n_trials=80)
    (path,) = bids.glob("derivatives/fmriprep/sub-02/func/*_bold.nii.gz")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)
    assert main(["run", str(bids), str(out)]) == 2
    assert path.name in capsys.readouterr().err
    assert {entry.stage for entry in list_entries(out)} == {"behaviour", "sub-01", "sub-03"}
    assert pd.read_csv(out / "group" / "fits.tsv", sep="\t")["participant_id"].nunique() == 3


@requires_fork
@pytest.mark.slow
def test_run_writes_no_input_and_opens_no_connection(bids, out, expected, tmp_path, monkeypatch):
    attempts = tmp_path / "attempts"
    for target, name in ((socket.socket, "connect"), (socket, "getaddrinfo")):
        monkeypatch.setattr(target, name, lambda *args, **_: attempts.write_text(repr(args)))
    before = {path: path.stat().st_mtime_ns for path in [bids, *bids.rglob("*")]}
    api.run(bids, out)
    assert {path: path.stat().st_mtime_ns for path in [bids, *bids.rglob("*")]} == before
    assert not attempts.exists()
    assert hash_results(out) == expected
