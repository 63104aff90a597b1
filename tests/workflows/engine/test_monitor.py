"""The run log."""

import logging
import pickle
import re
import sys
import warnings

import pytest
from support.engine import build_test_workflow

from putamen.pipeline.io.manifest import list_entries
from putamen.workflows.engine.execution import execute_workflow
from putamen.workflows.engine.slurm_job import WARNINGS_SUFFIX, run_job_file
from putamen.workflows.engine.steps import WorkflowStep
from putamen.workflows.errors import RunError
from putamen.workflows.resources import Resources

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers must inherit this module")


def emit_warnings():
    warnings.warn("overflow in exp", RuntimeWarning, stacklevel=1)
    logging.getLogger("putamen.test").warning("100% interpreted")


def raise_error():
    raise ValueError("first line\nsecond line")


def run_steps(steps, output_directory):
    monitor = execute_workflow(build_test_workflow(steps, output_directory), Resources(2))
    return monitor.log_path


def test_run_log_records_steps_and_worker_warnings_once(tmp_path):
    text = run_steps([WorkflowStep("first", emit_warnings, {}, "key")], tmp_path).read_text()
    assert re.search(r"^\d{4}-\d\d-\d\dT\S+ INFO +first: started$", text, re.M)
    assert re.search(r"first: finished in \d+\.\d s", text)
    assert text.count("WARNING first: RuntimeWarning: overflow in exp") == 1
    assert text.count("WARNING first: 100% interpreted") == 1
    assert text.endswith("1 complete, 0 failed, 0 unfinished\n")


def test_run_log_records_the_traceback_of_a_failure(tmp_path):
    first = WorkflowStep("first", raise_error, {}, "key")
    with pytest.raises(RunError, match=r"^first: ValueError: first line\n") as error:
        run_steps([first, WorkflowStep("second", dict, {}, "key", after=[first])], tmp_path)
    (path,) = tmp_path.glob("logs/runs/*.log")
    text = path.read_text()
    assert str(path) in str(error.value)
    assert "ERROR   first: failed after" in text
    assert "\n    ValueError: first line\n    second line\n" in text
    assert text.endswith("0 complete, 1 failed, 1 unfinished\n")
    (crash_report,) = tmp_path.glob("work/*/crash-*.txt")
    assert "raise_error" in crash_report.read_text()


def test_run_log_is_outside_the_manifest_and_unchanged_by_a_rerun(tmp_path):
    steps = [WorkflowStep("first", dict, {}, "key")]
    first_path = run_steps(steps, tmp_path)
    first_text = first_path.read_text()
    assert "first: up to date" in run_steps(steps, tmp_path).read_text()
    assert first_path.read_text() == first_text
    assert not (tmp_path / "superseded").exists()
    (entry,) = list_entries(tmp_path)
    assert not [name for name in entry.list_files() if name.startswith("logs/")]


def test_run_job_file_writes_warnings_beside_the_job(tmp_path):
    workflow = build_test_workflow([WorkflowStep("first", emit_warnings, {}, "key")], tmp_path)
    workflow.output_update.apply()
    path = tmp_path / "first.job"
    path.write_bytes(pickle.dumps(workflow.get_node("step_first").job))
    with pytest.warns(RuntimeWarning, match="overflow in exp"):
        assert run_job_file(path) == 0
    assert "first: RuntimeWarning: overflow" in path.with_suffix(WARNINGS_SUFFIX).read_text()
