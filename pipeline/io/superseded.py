"""The directory to which a run moves the files that it would otherwise delete or overwrite."""

import os
import shutil
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

SUPERSEDED_DIRECTORY = "superseded"


def _create_name() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:4]}"


@dataclass(frozen=True)
class Archive:
    """One run's subdirectory of ``root/superseded``. It is created on first use."""

    root: Path
    name: str = field(default_factory=_create_name)

    @property
    def directory(self) -> Path:
        """The path of the subdirectory."""
        return self.root / SUPERSEDED_DIRECTORY / self.name

    def move(self, path: Path) -> Path:
        """Move ``path`` to the same relative path in the archive, and return its new path."""
        destination = self._create_destination(path)
        if path.is_symlink() and not path.readlink().is_absolute():
            # git-annex's links are relative, so they must be recomputed for the new depth.
            target = path.parent.resolve() / path.readlink()
            destination.symlink_to(os.path.relpath(target, destination.parent.resolve()))
            path.unlink()
        else:
            shutil.move(path, destination)
        return destination

    def remove_empty_directories(self) -> None:
        """Remove the archive's empty directories, and ``superseded`` itself if it is empty."""
        directories = [directory for directory, _, _ in self.directory.walk(top_down=False)]
        if directories:
            for directory in [*directories, self.directory.parent]:
                with suppress(OSError):
                    directory.rmdir()

    def _create_destination(self, path: Path) -> Path:
        destination = self.directory / path.relative_to(self.root)
        destination.parent.mkdir(parents=True, exist_ok=True)
        numbers = count(1)
        while destination.exists(follow_symlinks=False):
            destination = destination.with_name(f"{next(numbers)}.{path.name}")
        return destination
