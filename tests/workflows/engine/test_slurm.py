"""The Slurm plugin on the one-node cluster of .ci/slurm."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from support.engine import build_test_workflow
from support.imaging import create_bandit_dataset, hash_results

from putamen.workflows import api
from putamen.workflows.engine import slurm
from putamen.workflows.engine.execution import execute_workflow
from putamen.workflows.engine.steps import WorkflowStep
from putamen.workflows.resources import Resources

pytestmark = pytest.mark.slow

SUBMIT_SCRIPT = """
import sys
from pathlib import Path
from support.engine import build_test_workflow
from putamen.workflows.engine.execution import execute_workflow
from putamen.workflows.engine.steps import WorkflowStep
from putamen.workflows.resources import Resources
from subprocess import call

steps = [WorkflowStep(f"waiting{n}", call, {"args": ["sleep", "60"]}, "key") for n in range(3)]
execute_workflow(build_test_workflow(steps, Path(sys.argv[1])), Resources(slurm=""))
"""


def query_jobs(*options):
    command = ["squeue", "--all", "--noheader", *options]
    return subprocess.check_output(command, text=True, timeout=90).splitlines()


def wait_until(condition, timeout=90):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def create_step(name, script="true", **options):
    return WorkflowStep(
        name, subprocess.check_call, {"args": ["sh", "-c", script]}, "key", **options
    )


def run_steps(steps, out, options=""):
    execute_workflow(build_test_workflow(steps, out), Resources(slurm=options))


@pytest.fixture(scope="module", autouse=True)
def require_test_cluster():
    # Never submit test jobs to a production cluster.
    config = Path(os.environ.get("SLURM_CONF", os.devnull))
    if "ClusterName=putamen" not in config.read_text():
        pytest.skip("the test cluster of .ci/slurm is not running")


@pytest.fixture(scope="module")
def bids(tmp_path_factory):
    return create_bandit_dataset(
        tmp_path_factory.mktemp("it's 100% mine"), participant_count=2, n_trials=20
    )


def test_run_resumes_after_a_cancelled_job_and_matches_local_results(bids):
    def cancel_when_running():
        wait_until(lambda: query_jobs("--states=R", "--name=putamen.sub-02"), timeout=300)
        subprocess.run(["scancel", "--name=putamen.sub-02"], check=True)

    out = bids / "derivatives" / "cluster"
    threading.Thread(target=cancel_when_running, daemon=True).start()
    with pytest.raises(api.RunError, match=r"^sub-02: Slurm job \d+ was cancelled"):
        api.run(bids, out, slurm="--time=10")
    api.run(bids, out, slurm="--time=10")
    assert hash_results(out) == hash_results(api.run(bids, bids / "derivatives" / "local").parent)
    assert not list(out.rglob("*.job"))
    jobs = query_jobs("--states=CD", "--name=putamen.sub-01", "--format=%c %m %l")
    cpus, memory, limit = jobs[-1].split()
    assert cpus == "1"
    assert limit == "10:00"
    assert 500 < int(memory.removesuffix("M")) < 1000


def test_slurm_plugin_raises_input_error_for_refused_options(tmp_path):
    with pytest.raises(api.InputError, match="invalid partition"):
        run_steps([create_step("refused")], tmp_path, "--partition=none")


def test_slurm_plugin_tracks_jobs_despite_site_options_and_filters(tmp_path, monkeypatch):
    options = f"--partition=hidden --mem-per-cpu=1500M --output={os.devnull}"
    with monkeypatch.context() as patch:
        patch.setenv("SQUEUE_PARTITION", "test")
        patch.setenv("SQUEUE_STATES", "PD")
        patch.setattr(slurm, "SHARED_DISK_SECONDS", 0)
        run_steps([create_step("filtered")], tmp_path, options)
    assert query_jobs("--states=CD", "--name=putamen.filtered", "--format=%m")[-1] == "1500M"


def test_slurm_plugin_waits_at_a_submit_limit_and_fails_only_refused_steps(tmp_path, monkeypatch):
    wrapper = tmp_path / "sbatch"
    wrapper.write_text(
        f"""#!/bin/sh
        if [ -n "$(squeue --noheader)" ]; then
            echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2
            touch "$0.limited"
            exit 1
        fi
        echo "Welcome to cluster 7"
        exec {shutil.which("sbatch")} "$@"
        """
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    steps = [create_step(name, f"touch {tmp_path}/{name}") for name in ("first", "second")]
    steps.insert(1, create_step("large", mem_gb=1000))
    with pytest.raises(api.InputError, match=r"^large: Slurm refused the job: .*Memory"):
        run_steps(steps, tmp_path / "out")
    assert (tmp_path / "first").exists()
    assert (tmp_path / "second").exists()
    assert (tmp_path / "sbatch.limited").exists()


def test_slurm_plugin_reports_exceptions_when_output_is_redirected(tmp_path):
    with pytest.raises(api.RunError, match=r"^failing: .*exit status 3"):
        run_steps([create_step("failing", "exit 3")], tmp_path, f"--output={os.devnull}")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_slurm_plugin_cancels_its_jobs_on_a_termination_signal(tmp_path, monkeypatch, number):
    monkeypatch.setenv("SCANCEL_PARTITION", "hidden")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    process = subprocess.Popen(
        [sys.executable, "-c", SUBMIT_SCRIPT, tmp_path],
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    try:
        wait_until(lambda: len(query_jobs()) == 3)
    finally:
        process.send_signal(number)
    assert process.wait(timeout=60) == -number
    wait_until(lambda: not query_jobs(), timeout=30)
