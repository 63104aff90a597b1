"""Running a workflow, and converting its failed steps to one exception."""

import gc
import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager

from nipype.utils.profiler import get_system_total_memory_gb

from putamen.pipeline.errors import InputError
from putamen.pipeline.io.locks import register_run
from putamen.workflows.engine.job import INPUT_ERROR_PREFIX
from putamen.workflows.engine.local import LocalPlugin
from putamen.workflows.engine.monitor import RunMonitor
from putamen.workflows.engine.nodes import StepWorkflow
from putamen.workflows.engine.plugin import StepPlugin
from putamen.workflows.engine.slurm import SlurmPlugin
from putamen.workflows.errors import RunError
from putamen.workflows.progress import show_progress_bar
from putamen.workflows.resources import Resources, count_available_cpus, read_cgroup_limit_gb

_DEFAULT_MEMORY_FRACTION = 0.9


@contextmanager
def _silence_nipype() -> Iterator[None]:
    logger = logging.getLogger("nipype.workflow")
    previous_level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(previous_level)


@contextmanager
def _freeze_garbage_collector() -> Iterator[None]:
    """Keep forked workers from traversing, and so copying, the objects that they inherit."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def _create_plugin(resources: Resources, monitor: RunMonitor) -> StepPlugin:
    if resources.slurm is not None:
        return SlurmPlugin(monitor, resources.slurm, resources.nprocs or math.inf)
    available_gb = min(get_system_total_memory_gb(), read_cgroup_limit_gb())
    memory_gb = resources.mem_gb or _DEFAULT_MEMORY_FRACTION * available_gb
    return LocalPlugin(monitor, resources.nprocs or count_available_cpus(), memory_gb)


def _extract_error_message(failure: str) -> str:
    """Return a traceback's last exception: all of an InputError, or else its first line."""
    last_traceback = failure.rpartition("Traceback (most recent call last):\n")[2]
    message = re.sub(r"\A(?: .*\n)*", "", last_traceback).strip()
    return message if message.startswith(INPUT_ERROR_PREFIX) else message.partition("\n")[0]


def _create_error(monitor: RunMonitor, work_directory: str) -> Exception:
    """Return an InputError if every failure is one, and otherwise a RunError."""
    messages = {name: _extract_error_message(text) for name, text in monitor.failures.items()}
    reasons = [
        f"{name}: {message.removeprefix(INPUT_ERROR_PREFIX)}" for name, message in messages.items()
    ]
    resume_hint = "Finished work is kept, and the same command resumes from it."
    if all(message.startswith(INPUT_ERROR_PREFIX) for message in messages.values()):
        return InputError(*reasons, resume_hint)
    details = f"Details are in {monitor.log_path} and {work_directory}."
    return RunError("\n".join([*reasons, f"{details} {resume_hint}"]))


def execute_workflow(workflow: StepWorkflow, resources: Resources) -> RunMonitor:
    """Prepare the output directory, and run every step whose upstream steps succeed.

    Parameters
    ----------
    workflow : StepWorkflow
        A workflow from :func:`~putamen.workflows.engine.nodes.build_workflow`.
    resources : Resources
        Where to run it, and its limits.

    Returns
    -------
    RunMonitor
        The run's monitor, through which the caller can add to the run log.

    Raises
    ------
    InputError
        If every failed step raised one.
    RunError
        If a step failed in any other way.
    """
    update = workflow.output_update
    with (
        register_run(update.output_directory, update.state.plan_key),
        show_progress_bar("analysing", resources.progress) as update_progress,
        _silence_nipype(),
        _freeze_garbage_collector(),
    ):
        monitor = RunMonitor(update, update_progress)
        try:
            workflow.run(_create_plugin(resources, monitor))
        finally:
            monitor.finish_run()
    if monitor.failures:
        raise _create_error(monitor, workflow.config["execution"]["crashdump_dir"])
    return monitor
