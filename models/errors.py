"""The error for a fault in a model's own code."""

import linecache
import traceback
from collections.abc import Collection


class ModelError(ValueError):
    """A model cannot be loaded or run. The message names the line of its source."""


def describe_exception(error: BaseException, source_files: Collection[str]) -> str:
    """Return ``error`` as one line, with the innermost line of ``source_files`` that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    locations = [(frame.filename, frame.lineno or 0) for frame in frames]
    reason = str(error)
    if isinstance(error, SyntaxError):
        locations.append((error.filename or "", error.lineno or 0))
        reason = error.msg
    description = f"{type(error).__name__}: {reason}"
    for filename, line_number in reversed(locations):
        if filename in source_files:
            source = linecache.getline(filename, line_number).strip()
            return f"{filename}, line {line_number} ({source}): {description}"
    return description
