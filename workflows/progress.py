"""The progress bar of long commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn


class ProgressCallback(Protocol):
    """Receives the number of completed items, their total, and a description of current work."""

    def __call__(self, completed_count: int, total_count: int, description: str = "") -> None: ...


@contextmanager
def show_progress_bar(title: str, enabled: bool) -> Iterator[ProgressCallback]:
    """Draw a progress bar on standard error if ``enabled``, and yield its update function."""
    # No refresh thread and no redirected streams: workers are forked while the bar is displayed.
    bar = Progress(
        TextColumn(title),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not enabled,
    )
    task_id = bar.add_task("", total=None)

    def update_progress(completed_count: int, total_count: int, description: str = "") -> None:
        bar.update(
            task_id,
            completed=completed_count,
            total=total_count,
            description=description,
            refresh=True,
        )

    with bar:
        yield update_progress
