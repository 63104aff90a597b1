"""Logging: messages on standard error, and the run log in the output directory.

The run log is not a handler of the submitting process, so it records every step without changing
the level of a caller's loggers. Each process appends to it directly, so a killed worker loses
nothing that it has already logged.
"""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

RUN_LOG_DIRECTORY = "logs/runs"
"""The directory of the run logs, relative to the output directory."""

_PACKAGE_LOGGER = logging.getLogger("putamen")


@contextmanager
def _attach_handler(handler: logging.Handler) -> Iterator[None]:
    _PACKAGE_LOGGER.addHandler(handler)
    try:
        yield
    finally:
        _PACKAGE_LOGGER.removeHandler(handler)


@contextmanager
def log_to_stderr(*, verbose: bool) -> Iterator[None]:
    """Print putamen's warnings during the block; with ``verbose``, its INFO records too."""
    handler = logging.StreamHandler(sys.stderr)
    template = "%(asctime)s putamen: %(message)s" if verbose else "putamen: %(message)s"
    handler.setFormatter(logging.Formatter(template, "%H:%M:%S"))
    previous_level = _PACKAGE_LOGGER.level
    _PACKAGE_LOGGER.setLevel(logging.INFO if verbose else logging.WARNING)
    try:
        with _attach_handler(handler):
            yield
    finally:
        _PACKAGE_LOGGER.setLevel(previous_level)


def format_log_entry(level: int, message: str) -> str:
    """Return the current time, the level's name and ``message``, with its later lines indented."""
    timestamp = datetime.now().astimezone().isoformat(timespec="seconds")
    text = "\n    ".join(message.splitlines())
    return f"{timestamp} {logging.getLevelName(level):<7} {text}\n"


def append_to_log(path: Path, text: str) -> None:
    """Append ``text`` to the log at ``path``, creating it if necessary."""
    # On a full disk, an error here would hide the error of the step that failed.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)


class _StepLogHandler(logging.Handler):
    """Appends warnings and errors to a log file, prefixed with a step's name."""

    def __init__(self, path: Path, step_name: str) -> None:
        super().__init__(logging.WARNING)
        self._path = path
        self._step_name = step_name

    def emit(self, record: logging.LogRecord) -> None:
        self.write_message(record.levelno, self.format(record))

    def write_message(self, level: int, message: str) -> None:
        append_to_log(self._path, format_log_entry(level, f"{self._step_name}: {message}"))


@contextmanager
def copy_warnings_to_log(path: Path, step_name: str) -> Iterator[None]:
    """Append the block's Python warnings and putamen's logged warnings to the log at ``path``.

    They are still displayed as they would be otherwise.
    """
    handler = _StepLogHandler(path, step_name)
    # Once a logger has any handler, the logging module stops using its fallback to stderr.
    fallback = None if _PACKAGE_LOGGER.hasHandlers() else logging.lastResort
    with (
        warnings.catch_warnings(),
        _attach_handler(handler),
        _attach_handler(fallback or logging.NullHandler()),
    ):
        display_warning = warnings.showwarning

        def show_warning(
            message: Warning | str,
            category: type[Warning],
            filename: str,
            lineno: int,
            file: Any = None,
            line: str | None = None,
        ) -> None:
            text = f"{category.__name__}: {message} ({filename}:{lineno})"
            handler.write_message(logging.WARNING, text)
            display_warning(message, category, filename, lineno, file, line)

        warnings.showwarning = show_warning
        yield
