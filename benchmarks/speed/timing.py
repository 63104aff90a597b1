"""CPU time, wall time and peak memory of functions and commands."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

PUTAMEN = Path(sys.executable).with_name("putamen")


class CommandCost(NamedTuple):
    """Seconds for a command and its workers; ``peak_gb`` is that of the largest process."""

    wall: float
    cpu: float
    peak_gb: float


def measure_cpu_time(
    function: Callable[..., Any], *arguments: Any, **keywords: Any
) -> tuple[Any, float]:
    """Call ``function``, and return its result and its CPU seconds."""
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def measure_command(*command: object) -> CommandCost:
    """Run ``command`` with its output discarded. Raise CalledProcessError if it fails."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    gigabytes = usage.ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)
    return CommandCost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, gigabytes)
