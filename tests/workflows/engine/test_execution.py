"""Scheduling, on steps that only record their times and process."""

import math
import os
import signal
import sys
import time
from itertools import pairwise

import pytest
from support.engine import build_test_workflow

from putamen.models.fitting.threads import SAMPLER_THREADS
from putamen.workflows.engine import execution
from putamen.workflows.engine.execution import execute_workflow
from putamen.workflows.engine.steps import WorkflowStep
from putamen.workflows.errors import RunError
from putamen.workflows.resources import Resources

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers must inherit this module")


def write_timing(path, kill_worker):
    start_time = time.monotonic()
    time.sleep(0.05)
    if kill_worker:
        os.kill(os.getpid(), signal.SIGKILL)
    path.write_text(f"{start_time} {time.monotonic()} {os.getpid()}")


def run_steps(directory, resources, *, group_gb=1.0, killed_step=None):
    """Run six steps of 1 GB and then a group step; return each one's start, end and process ID."""

    def create_step(name, **fields):
        arguments = {"path": directory / f"{name}.txt", "kill_worker": name == killed_step}
        return WorkflowStep(name, write_timing, arguments, "key", **fields)

    participant_steps = [create_step(f"step-{number}") for number in range(6)]
    steps = [*participant_steps, create_step("group", after=participant_steps, mem_gb=group_gb)]
    execute_workflow(build_test_workflow(steps, directory), resources)
    return {path.stem: [*map(float, path.read_text().split())] for path in directory.glob("*.txt")}


@pytest.mark.parametrize(("mem_gb", "cgroup_gb"), [(1.9, 64), (None, 2.1)])
def test_execute_workflow_limits_workers_by_memory(tmp_path, monkeypatch, mem_gb, cgroup_gb):
    monkeypatch.setattr(execution, "read_cgroup_limit_gb", lambda: cgroup_gb)
    timings = sorted(run_steps(tmp_path, Resources(nprocs=4, mem_gb=mem_gb)).values())
    assert len(timings) == 7
    assert len({process_id for *_, process_id in timings}) == 1
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(timings))


def test_execute_workflow_serializes_steps_that_exceed_the_limit_together(tmp_path):
    steps = [
        WorkflowStep(
            name, write_timing, {"path": tmp_path / name, "kill_worker": False}, "key", mem_gb=size
        )
        for name, size in {"a": 3, "b": 3, "c": 1, "d": 1, "e": 1}.items()
    ]
    execute_workflow(build_test_workflow(steps, tmp_path), Resources(nprocs=3, mem_gb=5))
    earlier, later = sorted([*map(float, (tmp_path / name).read_text().split())] for name in "ab")
    assert earlier[1] <= later[0]


def test_execute_workflow_runs_a_step_above_the_cgroup_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(execution, "read_cgroup_limit_gb", lambda: 0.5)
    assert len(run_steps(tmp_path, Resources(nprocs=2))) == 7


def test_execute_workflow_accepts_unlimited_memory(tmp_path):
    timings = run_steps(tmp_path, Resources(nprocs=2, mem_gb=math.inf))
    assert len(timings) == 7
    assert len({process_id for *_, process_id in timings.values()}) <= 2


def test_execute_workflow_restarts_workers_for_a_step_that_needs_all_memory(tmp_path):
    timings = run_steps(tmp_path, Resources(nprocs=2, mem_gb=4), group_gb=4)
    assert timings.pop("group")[2] not in {process_id for *_, process_id in timings.values()}


def test_execute_workflow_continues_after_a_killed_worker(tmp_path):
    with pytest.raises(RunError, match="step-2: a worker was killed"):
        run_steps(tmp_path, Resources(nprocs=2), killed_step="step-2")
    finished = {path: path.read_text() for path in tmp_path.glob("*.txt")}
    assert len(finished) >= 4
    assert tmp_path / "group.txt" not in finished
    assert len(run_steps(tmp_path, Resources(nprocs=2))) == 7
    # Only the step that was running beside the killed one may have been repeated.
    assert sum(path.read_text() != text for path, text in finished.items()) <= 1


def write_thread_count(path):
    path.write_text(str(SAMPLER_THREADS.get()))


@pytest.mark.parametrize("nprocs", [1, 3])
def test_execute_workflow_gives_nprocs_threads_only_to_multithreaded_steps(tmp_path, nprocs):
    first = WorkflowStep(
        "first", write_thread_count, {"path": tmp_path / "a"}, "key", multithreaded=True
    )
    second = WorkflowStep(
        "second", write_thread_count, {"path": tmp_path / "b"}, "key", after=[first]
    )
    execute_workflow(build_test_workflow([first, second], tmp_path), Resources(nprocs))
    assert (tmp_path / "a").read_text() == str(nprocs)
    assert (tmp_path / "b").read_text() == "1"
