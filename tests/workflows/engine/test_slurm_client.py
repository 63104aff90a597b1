"""The arguments that reach Slurm's commands, which are replaced by scripts here."""

import pytest
from support.engine import build_test_workflow

from putamen.pipeline.errors import InputError
from putamen.workflows.engine import slurm, slurm_client
from putamen.workflows.engine.execution import execute_workflow
from putamen.workflows.engine.slurm_client import JobId
from putamen.workflows.engine.steps import WorkflowStep
from putamen.workflows.resources import Resources


@pytest.fixture
def mock_command(tmp_path, monkeypatch):
    def create_script(name, body):
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$@" >> "$0.calls"\n{body}\n')
        (tmp_path / name).chmod(0o755)
        return tmp_path / f"{name}.calls"

    for name in ("sbatch", "squeue", "scancel"):
        create_script(name, "exit 1")
    monkeypatch.setenv("PATH", str(tmp_path))
    return create_script


@pytest.mark.parametrize(
    ("options", "variable", "expected"),
    [
        ([], None, True),
        (["--mem-bind=local"], None, True),
        (["--mem", "8G"], None, False),
        (["--mem-per-cpu=4G"], None, False),
        (["--mem-per-gpu", "4G"], None, False),
        ([], "SBATCH_MEM_PER_CPU", False),
    ],
)
def test_submit_job_omits_the_estimate_if_the_user_requests_memory(
    mock_command, tmp_path, monkeypatch, options, variable, expected
):
    calls = mock_command("sbatch", "echo 12")
    if variable is not None:
        monkeypatch.setenv(variable, "4G")
    assert slurm_client.submit_job(["true"], "a", 1, tmp_path, options) == JobId("12", "")
    assert ("--mem=1024M" in calls.read_text()) == expected


def test_query_states_and_cancel_jobs_use_the_jobs_cluster(mock_command, tmp_path):
    mock_command("sbatch", "echo '12;second'")
    squeue_calls = mock_command("squeue", "echo 'CLUSTER: second'; echo '12 RUNNING'")
    scancel_calls = mock_command("scancel", "")
    job = slurm_client.submit_job(["true"], "a", 1, tmp_path, ["--clusters=second"])
    assert slurm_client.query_states([job]) == {job: "RUNNING"}
    assert {"--clusters=second", "--all"} <= set(squeue_calls.read_text().split())
    slurm_client.cancel_jobs([job])
    assert scancel_calls.read_text() == "--clusters=second 12\n"


def test_query_states_omits_jobs_of_an_unreachable_controller(mock_command):
    assert slurm_client.query_states([JobId("12", "")]) == {}


def test_slurm_plugin_retries_and_then_reports_a_submit_limit(mock_command, tmp_path, monkeypatch):
    calls = mock_command("sbatch", "echo AssocMaxSubmitJobLimit >&2; exit 1")
    monkeypatch.setattr(slurm, "RETRY_SECONDS", (0, 0))
    workflow = build_test_workflow([WorkflowStep("first", dict, {}, "key")], tmp_path / "out")
    with pytest.raises(InputError, match="AssocMaxSubmitJobLimit"):
        execute_workflow(workflow, Resources(slurm=""))
    assert len(calls.read_text().splitlines()) == 3


def test_slurm_plugin_reports_the_final_state_of_a_killed_job(mock_command, tmp_path, monkeypatch):
    mock_command("sbatch", "echo 12")
    mock_command("squeue", "echo '12 TIMEOUT'")
    monkeypatch.setattr(slurm, "MIN_POLL_SECONDS", 0)
    workflow = build_test_workflow([WorkflowStep("first", dict, {}, "key")], tmp_path / "out")
    with pytest.raises(RuntimeError, match="first: Slurm job 12 reached its time limit"):
        execute_workflow(workflow, Resources(slurm=""))


def test_slurm_plugin_copies_a_jobs_warnings_to_the_run_log(mock_command, tmp_path, monkeypatch):
    mock_command("sbatch", f"cd {tmp_path}/out/work/*/slurm-*; echo late > first.warnings; echo 12")
    mock_command("squeue", "echo '12 TIMEOUT'")
    monkeypatch.setattr(slurm, "MIN_POLL_SECONDS", 0)
    workflow = build_test_workflow([WorkflowStep("first", dict, {}, "key")], tmp_path / "out")
    with pytest.raises(RuntimeError, match="time limit"):
        execute_workflow(workflow, Resources(slurm=""))
    (path,) = tmp_path.glob("out/logs/runs/*.log")
    assert "first: started\nlate\n" in path.read_text()
