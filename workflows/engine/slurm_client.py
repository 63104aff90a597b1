"""Calls to ``sbatch``, ``squeue`` and ``scancel``."""

import math
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from putamen.pipeline.errors import InputError
from putamen.workflows.caches import TEMPORARY_VARIABLES

_COMMAND_TIMEOUT_SECONDS = 300
_FILTER_VARIABLES = ("SQUEUE_", "SCANCEL_")
_MEMORY_VARIABLES = ("SBATCH_MEM_PER_NODE", "SBATCH_MEM_PER_CPU", "SBATCH_MEM_PER_GPU")
_MEMORY_OPTION = re.compile(r"--mem(=|$|-p)")
_TEMPORARY_REFUSAL = re.compile(
    r"MaxSubmit|GrpSubmit|submit limit|temporarily|timed out|unable to contact", re.IGNORECASE
)


class JobId(NamedTuple):
    """A job's number and, if ``sbatch`` named one, its cluster."""

    number: str
    cluster: str


class SubmissionError(Exception):
    """``sbatch`` refused a job. The message is its error output."""

    @property
    def is_temporary(self) -> bool:
        """Whether the cause is a limit on queued jobs or a busy controller."""
        return bool(_TEMPORARY_REFUSAL.search(str(self)))


def validate_commands() -> None:
    """Raise InputError unless Slurm's commands are on the PATH."""
    for command in ("sbatch", "squeue", "scancel"):
        if shutil.which(command) is None:
            raise InputError(f"--slurm needs {command}, which is not on the PATH.")


def _run_command(*command: str) -> subprocess.CompletedProcess[str]:
    """Run ``command`` without the variables that filter jobs or name a host-local cache."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_FILTER_VARIABLES) and name not in TEMPORARY_VARIABLES
    }
    try:
        # In its own session, sbatch outlives a signal to the process group and reports its job.
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=environment,
            timeout=_COMMAND_TIMEOUT_SECONDS,
            start_new_session=True,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", f"{command[0]} timed out")


def submit_job(
    command: Sequence[str], name: str, mem_gb: float, log_path: Path, options: Sequence[str]
) -> JobId:
    """Submit ``command`` as a batch job, or raise SubmissionError.

    Parameters
    ----------
    command : sequence of str
        The program and its arguments.
    name : str
        The job's name.
    mem_gb : float
        The memory to request, unless ``options`` or the environment request memory in any form.
    log_path : Path
        The file for the job's output.
    options : sequence of str
        The user's ``sbatch`` options, which override the others.
    """
    requests = [f"--job-name={name}", f"--output={str(log_path).replace('%', '%%')}"]
    if not any(option.startswith("--cpus-per-g") for option in options):
        requests.append("--cpus-per-task=1")
    if not any(map(_MEMORY_OPTION.match, options)) and not any(map(os.getenv, _MEMORY_VARIABLES)):
        requests.append(f"--mem={math.ceil(1024 * mem_gb)}M")
    wrap = f"--wrap=exec {shlex.join(command)}"
    process = _run_command("sbatch", "--parsable", *requests, *options, wrap)
    # Sites' wrappers print other lines too.
    matches = re.findall(r"^(?:Submitted batch job )?(\d+)(?:;(\S+))?\s*$", process.stdout, re.M)
    if process.returncode or not matches:
        raise SubmissionError(" ".join(process.stderr.split()) or "sbatch printed no job ID")
    return JobId(*matches[-1])


def _group_by_cluster(jobs: Collection[JobId]) -> Iterator[tuple[list[str], list[JobId]]]:
    """Yield each cluster's ``--clusters`` option, if it needs one, and its jobs."""
    for cluster in {job.cluster for job in jobs}:
        options = [f"--clusters={cluster}"] if cluster else []
        yield options, [job for job in jobs if job.cluster == cluster]


def query_states(jobs: Collection[JobId]) -> dict[JobId, str | None]:
    """Return each job's state, or None for one that Slurm no longer lists.

    Jobs on a cluster whose controller does not answer are left out.
    """
    states: dict[JobId, str | None] = {}
    for options, cluster_jobs in _group_by_cluster(jobs):
        process = _run_command(
            "squeue", *options, "--me", "--all", "--states=all", "--noheader", "--format=%A %T"
        )
        if process.returncode == 0:
            states_by_number = dict(
                line.strip().partition(" ")[::2] for line in process.stdout.splitlines()
            )
            states |= {job: states_by_number.get(job.number) for job in cluster_jobs}
    return states


def cancel_jobs(jobs: Collection[JobId]) -> None:
    """Cancel ``jobs``, whether they are queued or running."""
    for options, cluster_jobs in _group_by_cluster(jobs):
        _run_command("scancel", *options, *(job.number for job in cluster_jobs))
