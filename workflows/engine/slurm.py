"""A Nipype plugin that submits each incomplete step as a Slurm job."""

import math
import pickle
import shlex
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from putamen.pipeline.errors import InputError
from putamen.workflows.engine import slurm_client, slurm_job
from putamen.workflows.engine.job import INPUT_ERROR_PREFIX
from putamen.workflows.engine.monitor import RunMonitor
from putamen.workflows.engine.nodes import StepNode
from putamen.workflows.engine.plugin import StepPlugin
from putamen.workflows.engine.slurm_client import JobId, SubmissionError
from putamen.workflows.logs import append_to_log

MIN_POLL_SECONDS = 1.0
MAX_POLL_SECONDS = 30.0
RETRY_SECONDS = (2.0, 4.0, 8.0, 16.0)
"""The delays before resubmitting a temporarily refused job when no job of this run is queued."""
SHARED_DISK_SECONDS = 60.0
"""How long a finished job's files may take to appear on a network file system."""

_FINAL_STATES = {
    "COMPLETED": "ended without writing its results",
    "FAILED": "failed",
    "CANCELLED": "was cancelled",
    "TIMEOUT": "reached its time limit; raise --time in --slurm",
    "OUT_OF_MEMORY": "ran out of memory; raise --mem in --slurm",
    "NODE_FAIL": "lost its node",
    "BOOT_FAIL": "lost its node",
    "DEADLINE": "missed its deadline",
    "PREEMPTED": "was preempted",
    None: "left the queue without writing its results",
}


@contextmanager
def _defer_signals() -> Iterator[list[int]]:
    """Collect termination signals in the yielded list, and deliver the first after the block."""
    received: list[int] = []
    handlers = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                handlers[number] = signal.signal(number, lambda caught, _: received.append(caught))
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


@dataclass
class _Submission:
    node: StepNode
    job_path: Path
    end_time: float | None = None

    def read_text(self, suffix: str) -> str | None:
        with suppress(FileNotFoundError):
            return self.job_path.with_suffix(suffix).read_text("utf-8", "replace").strip()
        return None


class SlurmPlugin(StepPlugin):
    """Submits each step as a job, and cancels its jobs if it is interrupted.

    The output directory is prepared when Slurm accepts the first job.

    Parameters
    ----------
    monitor : RunMonitor
    sbatch_options : str
        The user's ``sbatch`` options, quoted as in a shell.
    max_jobs : float
        The maximum number of queued or running jobs, which may be infinite.
    """

    def __init__(self, monitor: RunMonitor, sbatch_options: str, max_jobs: float) -> None:
        super().__init__(monitor)
        slurm_client.validate_commands()
        self._sbatch_options = shlex.split(sbatch_options)
        self._max_jobs = max_jobs
        self._submissions: dict[JobId, _Submission] = {}
        self._retry_delays = iter(RETRY_SECONDS)
        self._retry_time = -math.inf
        self._change_time = time.monotonic()

    def run_nodes(self, work_directory: Path) -> None:
        """Submit nodes until none is ready or running, with job files in ``work_directory``."""
        # A new private directory, so that a job can only load the file that this run wrote.
        work_directory.mkdir(parents=True, exist_ok=True)
        self._directory = Path(tempfile.mkdtemp(prefix="slurm-", dir=work_directory))
        with _defer_signals() as self._signals:
            try:
                self._run_until_idle()
            finally:
                slurm_client.cancel_jobs(self._submissions)
                for path in self._directory.glob("*.job"):
                    path.unlink()
                with suppress(OSError):
                    self._directory.rmdir()
        if self._signals:  # The caller's handler returned.
            raise KeyboardInterrupt
        if not self.monitor.is_started:
            with self.monitor.prepare_output_directory():
                pass

    def _run_until_idle(self) -> None:
        while not self._signals:
            self.collect_ready_nodes()
            self._submit_ready_nodes()
            if not (self.ready_nodes or self._submissions):
                return
            self._sleep()
            if not self._signals:
                self._poll_jobs()

    def _submit_ready_nodes(self) -> None:
        while self.ready_nodes and len(self._submissions) < self._max_jobs:
            if self._signals or time.monotonic() < self._retry_time:
                return
            try:
                with (
                    nullcontext()
                    if self.monitor.is_started
                    else self.monitor.prepare_output_directory()
                ):
                    self._submit_node(self.ready_nodes[0])
            except SubmissionError as error:
                self._handle_refusal(error)
            else:
                self._retry_delays = iter(RETRY_SECONDS)
                self.monitor.record_start(self.ready_nodes.popleft().job.entry.stage)

    def _submit_node(self, node: StepNode) -> None:
        stage = node.job.entry.stage
        path = self._directory / f"{stage}.job"
        path.write_bytes(pickle.dumps(node.job))
        job_id = slurm_client.submit_job(
            [sys.executable, "-P", "-m", slurm_job.__name__, str(path)],
            f"putamen.{stage}",
            node.mem_gb,
            path.with_suffix(".log"),
            self._sbatch_options,
        )
        self._submissions[job_id] = _Submission(node, path)
        self._change_time = time.monotonic()

    def _handle_refusal(self, error: SubmissionError) -> None:
        """Schedule another attempt, or fail the step. Jobs that are already queued continue."""
        delay = None
        if error.is_temporary:
            delay = MAX_POLL_SECONDS if self._submissions else next(self._retry_delays, None)
        if delay is not None:
            self._retry_time = time.monotonic() + delay
            return
        node = self.ready_nodes.popleft()
        if not self.monitor.is_started:
            raise InputError(f"Slurm refused {node.job.entry.stage}: {error}")
        self.finish_node(node, f"{INPUT_ERROR_PREFIX}Slurm refused the job: {error}")

    def _sleep(self) -> None:
        """Poll less often the longer nothing has changed, to limit the load on the controller."""
        now = time.monotonic()
        deadline = now + min(
            max((now - self._change_time) / 10, MIN_POLL_SECONDS), MAX_POLL_SECONDS
        )
        while not self._signals and (remaining := deadline - time.monotonic()) > 0:
            time.sleep(min(remaining, 0.1))

    def _poll_jobs(self) -> None:
        states = slurm_client.query_states(self._submissions)
        for job_id, submission in list(self._submissions.items()):
            if job_id in states and states[job_id] not in _FINAL_STATES:
                submission.end_time = None
            elif submission.node.job.entry.is_complete():
                self._finish_job(job_id)
            elif job_id in states and (failure := self._get_failure(job_id, states[job_id])):
                slurm_client.cancel_jobs([job_id])  # Slurm may requeue a preempted job.
                self._finish_job(job_id, failure)

    def _get_failure(self, job_id: JobId, state: str | None) -> str | None:
        """Return why an ended job has no results, or None while they may still appear."""
        submission = self._submissions[job_id]
        if traceback := submission.read_text(".error"):
            return traceback
        log = submission.read_text(".log")
        submission.end_time = submission.end_time or time.monotonic()
        may_be_delayed = state in ("COMPLETED", None) or (state == "FAILED" and log is None)
        if may_be_delayed and time.monotonic() - submission.end_time < SHARED_DISK_SECONDS:
            return None
        last_line = f" Its log ends: {log.splitlines()[-1]}" if log else ""
        return f"Slurm job {job_id.number} {_FINAL_STATES[state]}.{last_line}"

    def _finish_job(self, job_id: JobId, failure: str | None = None) -> None:
        self._change_time = time.monotonic()
        self._retry_time = -math.inf
        submission = self._submissions.pop(job_id)
        if warnings := submission.read_text(slurm_job.WARNINGS_SUFFIX):
            append_to_log(self.monitor.log_path, f"{warnings}\n")
        self.finish_node(submission.node, failure)
