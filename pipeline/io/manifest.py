"""The manifest: each step's output files, so that only outdated files are superseded.

Each step has a file list, which is extended before each file is written, and a completion marker,
which is written last and holds each file's size, modification time and signature.
"""

import filecmp
import glob
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from putamen.pipeline.errors import InputError
from putamen.pipeline.io.signatures import compute_file_signature
from putamen.pipeline.io.superseded import Archive
from putamen.pipeline.io.writers import observe_writes, write_json, write_text

MANIFEST_DIRECTORY = ".putamen"
EDITABLE_FILES = ("logs/CITATION.md", "logs/CITATION.bib")
"""Outputs that stay at their path once a user has edited them."""


def read_json_object(path: Path) -> dict[str, Any]:
    """Return the JSON object in ``path``, or an empty one if it is missing or holds no object."""
    with suppress(FileNotFoundError, ValueError, RecursionError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


def _describe_file(path: Path) -> list[Any]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, compute_file_signature(path)]


def _is_unchanged(path: Path, description: Any) -> bool:
    """Compare a file with its description; by signature if its modification time differs."""
    match description:
        case [size, mtime, signature] if path.is_file():
            status = path.stat()
            if status.st_size == size:
                return status.st_mtime_ns == mtime or compute_file_signature(path) == signature
    return False


@dataclass(frozen=True)
class ManifestEntry:
    """The files of one step in the output directory ``root``. ``key`` identifies its inputs."""

    root: Path
    stage: str
    key: str

    def get_path(self, suffix: str) -> Path:
        """Return the path of this step's manifest file with ``suffix``."""
        return self.root / MANIFEST_DIRECTORY / f"{self.stage}.{self.key}.{suffix}"

    @property
    def marker_path(self) -> Path:
        """The path of the completion marker."""
        return self.get_path("seal")

    def list_files(self) -> list[str]:
        """Return the step's files, finished or not, as paths relative to ``root``."""
        # Either record is enough, so that damage to one leaves no outdated file behind.
        names = dict.fromkeys([*self._read_file_list(), *read_json_object(self.marker_path)])
        # The directory may come from someone else, and must not name files outside itself.
        return list(filter(_is_relative_name, names))

    def is_complete(self) -> bool:
        """Return whether the step finished and all its files are unchanged."""
        descriptions = read_json_object(self.marker_path)
        return (
            bool(descriptions)
            and list(descriptions) == self._read_file_list()
            and all(_is_unchanged(self.root / name, descriptions[name]) for name in descriptions)
        )

    def supersede(self, archive: Archive) -> dict[Path, Path]:
        """Move the step's outputs to ``archive``, and delete its manifest files.

        Returns
        -------
        dict
            The new path of each moved file, by its old path.
        """
        archived_paths = {}
        names = self.list_files()
        for name in names:
            path = self.root / name
            if name.startswith(f"{MANIFEST_DIRECTORY}/") or not _is_file_or_link(path):
                continue
            if name not in EDITABLE_FILES or not _is_edited(self.root, name):
                archived_paths[path] = archive.move(path)
        # Only a step that was killed leaves a partial file, which is the last that it listed.
        for path in (self.root / name for name in names[-1:]):
            for partial_path in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
                partial_path.unlink()
        self._delete([name for name in names if name.rpartition("/")[0] == MANIFEST_DIRECTORY])
        return archived_paths

    @contextmanager
    def record_outputs(self, archive: Archive) -> Iterator[None]:
        """List the files that the block writes, and mark the step complete if it succeeds.

        The step's earlier files, and any other file that it would overwrite, move to ``archive``.
        They are dropped from it only if the step writes the same bytes again. If the block fails,
        the files that it wrote are deleted.
        """
        archived_paths = self.supersede(archive)
        names: dict[str, None] = {}
        self.marker_path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with self.get_path("files").open("w", encoding="utf-8", buffering=1) as file_list:

                def add_file(path: Path) -> None:
                    name = path.relative_to(self.root).as_posix()
                    if name in names:
                        return
                    if path.exists(follow_symlinks=False):
                        archived_paths[path] = archive.move(path)
                    names[name] = None
                    file_list.write(name + "\n")

                with observe_writes(add_file):
                    yield
            write_json(self.marker_path, {name: _describe_file(self.root / name) for name in names})
        except BaseException:
            self._delete(list(names))
            raise
        for path, archived_path in archived_paths.items():
            with suppress(FileNotFoundError):
                if filecmp.cmp(path, archived_path, shallow=False):
                    archived_path.unlink()

    def _read_file_list(self) -> list[str]:
        path = self.get_path("files")
        if path.is_symlink() and not path.exists():
            raise InputError(
                f"{path} is a broken symbolic link, so the outputs that it lists are unknown. "
                f"Fetch its directory, as with `datalad get {MANIFEST_DIRECTORY}`."
            )
        with suppress(FileNotFoundError):
            return path.read_text(encoding="utf-8", errors="replace").splitlines()
        return []

    def _delete(self, names: list[str]) -> None:
        paths = [self.root / name for name in names]
        for path in (self.marker_path, *paths, self.get_path("files")):
            path.unlink(missing_ok=True)


def _is_relative_name(name: str) -> bool:
    path = PurePath(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts and "\0" not in name


def _is_file_or_link(path: Path) -> bool:
    return path.is_file() or path.is_symlink()


def list_entries(root: Path) -> list[ManifestEntry]:
    """Return every step that has written, or started to write, in the output directory ``root``."""
    paths = (root / MANIFEST_DIRECTORY).glob("[!.]*.*.*")
    stems = {path.stem for path in paths if path.suffix in (".files", ".seal")}
    return [ManifestEntry(root, *stem.rsplit(".", 1)) for stem in sorted(stems)]


def _get_signature_path(root: Path, name: str) -> Path:
    return root / MANIFEST_DIRECTORY / f"{PurePath(name).name}.signature"


def _is_edited(root: Path, name: str) -> bool:
    """Return whether the file ``name`` exists and differs from what putamen last wrote there."""
    path = root / name
    if not path.exists():
        return False
    with suppress(FileNotFoundError):
        recorded_signature = _get_signature_path(root, name).read_text(errors="replace")
        return recorded_signature != compute_file_signature(path)
    # Format version 1 recorded only size and modification time, and a copy changes the latter.
    for marker in (root / MANIFEST_DIRECTORY).glob("report.*.seal"):
        match read_json_object(marker).get(name):
            case [size, _]:
                return size != path.stat().st_size
    return True


def write_editable_text(root: Path, name: str, text: str) -> Path:
    """Write one of ``EDITABLE_FILES`` without overwriting a user's version of it.

    Parameters
    ----------
    root : Path
        The output directory.
    name : str
        The file's path relative to ``root``.
    text : str
        The content.

    Returns
    -------
    Path
        ``root / name``, or that path with ``_putamen`` added to its stem if the user owns it.
    """
    path = root / name
    if _is_edited(root, name) and path.read_bytes() != text.encode():
        return write_text(path.with_stem(f"{path.stem}_putamen"), text)
    write_text(path, text)
    write_text(_get_signature_path(root, name), str(compute_file_signature(path)))
    return path
