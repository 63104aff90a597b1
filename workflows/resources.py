"""The CPU and memory limits of a command, and where its steps run."""

import math
import multiprocessing
import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from putamen.pipeline.errors import InputError

WORKER_CONTEXT = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
"""Forked workers start with every library loaded, and do not run the caller's script again.

Forking is safe only on Linux.
"""

_CGROUP_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
"""The limit file by controller: cgroup v2 names none, and v1 has a directory for each."""


def count_available_cpus() -> int:
    """Return the number of CPUs in this process's affinity mask."""
    return os.process_cpu_count() or 1


def _read_optional_file(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except OSError:
        return ""


def read_cgroup_limit_gb(root: Path = Path("/")) -> float:
    """Return the lowest memory limit of this process's cgroup and its ancestors, or infinity.

    Slurm limits a job above its tasks' cgroups, and a container may see its own as the root.
    """
    limits = []
    for line in _read_optional_file(root / "proc/self/cgroup").splitlines():
        _, controller, cgroup_path = line.split(":", 2)
        if file_name := _CGROUP_LIMIT_FILES.get(controller):
            mount_point = root / "sys/fs/cgroup" / controller
            cgroup = Path(cgroup_path.lstrip("/"))
            directories = (cgroup, *cgroup.parents)
            limits += [
                _read_optional_file(mount_point / directory / file_name)
                for directory in directories
            ]
    return min((int(limit) / 2**30 for limit in limits if limit.isdigit()), default=math.inf)


@dataclass(frozen=True)
class Resources:
    """The execution options of a command.

    Attributes
    ----------
    nprocs : int or None
        The maximum number of concurrent steps; None for one per CPU.
    mem_gb : float or None
        The memory limit of all concurrent steps, in GiB.
    slurm : str or None
        Extra ``sbatch`` options, or None to run locally.
    progress : bool
        Whether to draw a progress bar.
    """

    nprocs: int | None = None
    mem_gb: float | None = None
    slurm: str | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        for flag, value in (("--nprocs", self.nprocs), ("--mem-gb", self.mem_gb)):
            if value is not None and not value > 0:
                raise InputError(f"{flag} is {value}. Give a number above zero.")
        try:
            shlex.split(self.slurm or "")
        except ValueError as error:
            raise InputError(f"--slurm: {error}. Quote its options as in a shell.") from None
