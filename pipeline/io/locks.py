"""File locks that let runs with equal settings share an output directory, and refuse others."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from putamen.pipeline.errors import InputError
from putamen.pipeline.io.manifest import MANIFEST_DIRECTORY


def _get_lock_directory(output_directory: Path) -> Path:
    return output_directory / MANIFEST_DIRECTORY / "locks"


def create_lock(output_directory: Path, name: str = "directory") -> BaseFileLock:
    """Return the exclusive lock on the step ``name``, by default on the whole directory."""
    path = _get_lock_directory(output_directory) / f"{name}.lock"
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_symlink():  # git-annex replaces lock files too.
        path.unlink(missing_ok=True)
    return FileLock(path)


@contextmanager
def register_run(output_directory: Path, plan_key: str) -> Iterator[None]:
    """Keep runs with another ``plan_key`` out of ``output_directory`` during the block.

    The operating system releases a killed process's lock, so none has to be removed by hand.

    Raises
    ------
    InputError
        If a run with another ``plan_key`` is registered.
    """
    with create_lock(output_directory):
        for path in _get_lock_directory(output_directory).glob("run.*.lock"):
            if not path.name.startswith(f"run.{plan_key}."):
                _remove_unused_lock(output_directory, path)
        lock = create_lock(output_directory, f"run.{plan_key}.{uuid.uuid4().hex}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)


def _remove_unused_lock(output_directory: Path, path: Path) -> None:
    try:
        create_lock(output_directory, path.stem).acquire(blocking=False).lock.release()
    except Timeout:
        raise InputError(
            f"Another run with different inputs or settings is writing in {output_directory}. "
            "Wait until it ends, or name another output directory."
        ) from None
    path.unlink(missing_ok=True)
