"""The progress bar, the run log and the list of failures of one execution."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from putamen.pipeline.io.output_update import OutputUpdate
from putamen.workflows.logs import RUN_LOG_DIRECTORY, append_to_log, format_log_entry
from putamen.workflows.progress import ProgressCallback

_LOGGER = logging.getLogger(__name__)
_MAX_DISPLAYED_STEPS = 4


def get_run_log_path(update: OutputUpdate) -> Path:
    """Return the path of a run's log, which has the name of its ``superseded`` subdirectory."""
    return update.output_directory / RUN_LOG_DIRECTORY / f"{update.archive.name}.log"


class RunMonitor:
    """Receives each step's status from a plugin.

    Attributes
    ----------
    log_path : Path
        The run log. It is created only after :meth:`prepare_output_directory` succeeds.
    step_count : int
        The number of steps, which the plugin sets.
    failures : dict
        The traceback or error message of each failed step, by name.
    is_started : bool
        Whether the output directory has been prepared.
    """

    def __init__(self, update: OutputUpdate, update_progress: ProgressCallback) -> None:
        self.log_path = get_run_log_path(update)
        self.step_count = 0
        self.failures: dict[str, str] = {}
        self.is_started = False
        self._update = update
        self._update_progress = update_progress
        self._run_start_time = time.monotonic()
        self._start_times: dict[str, float] = {}
        self._ended_count = 0
        self._is_archive_reported = False
        self._buffered_entries: list[str] = []
        self.log_message(
            f"version {version('putamen')}; input {update.state.dataset.path}; "
            f"output {update.output_directory}"
        )

    def log_message(self, message: str, level: int = logging.INFO) -> None:
        """Send ``message`` to putamen's logger and to the run log."""
        _LOGGER.log(level, message)
        self._write_entry(level, message)

    @contextmanager
    def prepare_output_directory(self) -> Iterator[None]:
        """Apply the output update and create the run log, if the block succeeds."""
        with self._update.apply_on_success():
            yield
        self.is_started = True
        append_to_log(self.log_path, "".join(self._buffered_entries))
        self._report_archive()

    def record_start(self, step_name: str) -> None:
        """Record that a step was submitted."""
        self._start_times[step_name] = time.monotonic()
        self.log_message(f"{step_name}: started")
        self._refresh_progress()

    def record_skip(self, step_name: str) -> None:
        """Record that a step's results are already complete."""
        self.log_message(f"{step_name}: up to date")
        self._ended_count += 1
        self._refresh_progress()

    def record_end(self, step_name: str, failure: str | None) -> None:
        """Record that a step succeeded, or failed with the traceback or message ``failure``."""
        now = time.monotonic()
        seconds = now - self._start_times.pop(step_name, now)
        if failure is None:
            self.log_message(f"{step_name}: finished in {seconds:.1f} s")
        else:
            self.failures[step_name] = failure
            message = f"{step_name}: failed after {seconds:.1f} s"
            _LOGGER.info(message)  # The caller receives the cause as an exception.
            self._write_entry(logging.ERROR, f"{message}\n{failure}")
        self._ended_count += 1
        self._refresh_progress()

    def finish_run(self) -> None:
        """Remove the archive's empty directories, and log the totals."""
        self._update.archive.remove_empty_directories()
        self._report_archive()
        failed_count = len(self.failures)
        self.log_message(
            f"run ended after {time.monotonic() - self._run_start_time:.1f} s; steps: "
            f"{self._ended_count - failed_count} complete, {failed_count} failed, "
            f"{self.step_count - self._ended_count} unfinished"
        )

    def _write_entry(self, level: int, message: str) -> None:
        entry = format_log_entry(level, message)
        if self.is_started:
            append_to_log(self.log_path, entry)
        else:
            self._buffered_entries.append(entry)

    def _refresh_progress(self) -> None:
        running_steps = " ".join(list(self._start_times)[:_MAX_DISPLAYED_STEPS])
        self._update_progress(self._ended_count, self.step_count, running_steps)

    def _report_archive(self) -> None:
        directory = self._update.archive.directory
        if not self._is_archive_reported and directory.exists():
            self.log_message(f"outdated files were moved to {directory}", logging.WARNING)
            self._is_archive_reported = True
