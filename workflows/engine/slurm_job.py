"""The program that a Slurm job runs: ``python -m`` this module, with the job file's path."""

import os
import pickle
import sys
import traceback
from pathlib import Path

import putamen.workflows.caches  # noqa: F401
from putamen.workflows.logs import copy_warnings_to_log

WARNINGS_SUFFIX = ".warnings"


def run_job_file(path: Path) -> int:
    """Run the job that the submitting process wrote to ``path``, and return the exit status.

    A traceback goes to ``path`` with the suffix ``.error``, wherever ``sbatch`` sends the output.
    Warnings go to the suffix ``WARNINGS_SUFFIX``, and the submitting process copies them to the run
    log, because appends from several hosts can overwrite each other on a network file system.
    """
    try:
        job = pickle.loads(path.read_bytes())
        with copy_warnings_to_log(path.with_suffix(WARNINGS_SUFFIX), job.entry.stage):
            job.run(int(os.environ.get("SLURM_CPUS_PER_TASK", "1")))
    except Exception:
        traceback.print_exc()
        path.with_suffix(".error").write_text(traceback.format_exc(), encoding="utf-8")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(run_job_file(Path(sys.argv[1])))
