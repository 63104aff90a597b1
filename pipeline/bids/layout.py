"""An index of the files in a BIDS directory, by their entities."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from putamen.pipeline.errors import InputError
from putamen.pipeline.io.tables import read_text

RunIdentity = frozenset[tuple[str, str]]

IMAGE_EXTENSIONS = (".nii", ".nii.gz")
RUN_ENTITIES = ("sub", "ses", "task", "acq", "ce", "rec", "dir", "run")
_INDEX_ENTITIES = ("run", "echo", "res")
_OTHER_MODALITIES = ("eeg", "meg", "ieeg", "nirs")
_DATATYPES = ("func", "beh", *_OTHER_MODALITIES)


@dataclass(frozen=True, eq=False)
class BidsFile:
    """A parsed file name. ``entities`` are as written, and ``keys`` are normalized."""

    directory: str
    name: str
    entities: Mapping[str, str]
    keys: Mapping[str, str]
    suffix: str
    extension: str

    @property
    def path(self) -> Path:
        return Path(self.directory, self.name)

    @property
    def identity(self) -> RunIdentity:
        """The normalized entities that all files of one run share."""
        return frozenset((key, self.keys[key]) for key in RUN_ENTITIES if key in self.keys)

    def applies_to(self, other: BidsFile) -> bool:
        """Return whether ``other`` is at or below this directory and has all these entities."""
        is_below = f"{other.directory}{os.sep}".startswith(f"{self.directory}{os.sep}")
        return is_below and self.keys.items() <= other.keys.items()


def normalize_entity(entity: str, value: str) -> str:
    """Strip the leading zeros of an index entity, so that run-01 equals run-1."""
    return value.lstrip("0") or "0" if entity in _INDEX_ENTITIES and value.isdigit() else value


def parse_file_name(directory: str, name: str) -> BidsFile | None:
    """Parse a BIDS file name, or return None if ``name`` is not one."""
    stem, dot, extension = name.partition(".")
    *parts, suffix = stem.split("_")
    entities = {key: value for key, _, value in (part.partition("-") for part in parts)}
    if not stem or not all(entities.values()):
        return None
    keys = {key: normalize_entity(key, value) for key, value in entities.items()}
    return BidsFile(directory, name, entities, keys, suffix, dot + extension.lower())


def _list_directory(directory: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(directory) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(
            f"{directory}: the directory cannot be read ({error.strerror})."
        ) from error


def _walk_files(directory: str, levels: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    for entry in _list_directory(directory):
        if not entry.is_dir():
            yield directory, entry.name
        elif entry.name in _DATATYPES and "sub-" not in levels:
            yield from _walk_files(entry.path, ())
        elif levels and entry.name.startswith(levels[0]):
            yield from _walk_files(entry.path, levels[1:])


class BidsLayout:
    """The functional and behavioural files of a dataset; with ``task``, those of that task."""

    def __init__(self, root: Path, task: str | None = None) -> None:
        self.root = root
        self.tasks: set[str] = set()
        self.misnamed: list[Path] = []
        self._files: dict[str | None, list[BidsFile]] = defaultdict(list)
        self._sidecars: dict[BidsFile, dict[str, Any]] = {}
        for directory, name in _walk_files(str(root.absolute()), ("sub-", "ses-")):
            _, separator, rest = name.partition("task-")
            file_task = rest.partition("_")[0] if separator else None
            if name.startswith("."):
                continue
            if file_task:
                self.tasks.add(file_task)
            if task and file_task not in (task, None):
                continue
            if file := parse_file_name(directory, name):
                self._files[file.entities.get("sub")].append(file)
            elif file_task:
                self.misnamed.append(Path(directory, name))
        self.skipped_events = self._remove_other_modalities()

    def _remove_other_modalities(self) -> list[BidsFile]:
        """Remove the files of EEG and the like, unless no other events exist; return the events."""
        files = [file for participant_files in self._files.values() for file in participant_files]
        directories = {file.directory for file in files}
        other_directories = {path for path in directories if Path(path).name in _OTHER_MODALITIES}
        if not other_directories:
            return []
        tables = [
            file for file in files if file.suffix in ("events", "beh") and file.extension == ".tsv"
        ]
        if all(file.directory in other_directories for file in tables):
            return []
        for participant_files in self._files.values():
            participant_files[:] = [
                file for file in participant_files if file.directory not in other_directories
            ]
        return [file for file in tables if file.directory in other_directories]

    @property
    def participant_labels(self) -> list[str]:
        """The value of each ``sub`` entity."""
        return [participant_label for participant_label in self._files if participant_label]

    def find_files(
        self, participant_label: str | None, suffix: str, *extensions: str
    ) -> list[BidsFile]:
        """Return a participant's files with ``suffix``; for None, the dataset-level files."""
        files = self._files.get(participant_label, [])
        return [file for file in files if file.suffix == suffix and file.extension in extensions]

    def find_inherited_files(self, target: BidsFile, suffix: str, extension: str) -> list[BidsFile]:
        """Return the files that apply to ``target``, the most specific last."""
        files = [
            file
            for participant_label in (None, target.entities["sub"])
            for file in self.find_files(participant_label, suffix, extension)
            if file.applies_to(target)
        ]
        return sorted(files, key=lambda file: (len(file.directory), len(file.keys)))

    def read_metadata(self, target: BidsFile) -> dict[str, tuple[Any, Path]]:
        """Merge the sidecars of ``target`` into each key's value and the file that supplies it."""
        merged: dict[str, tuple[Any, Path]] = {}
        for file in self.find_inherited_files(target, target.suffix, ".json"):
            path = file.path
            merged |= {key: (value, path) for key, value in self._read_sidecar(file).items()}
        return merged

    def _read_sidecar(self, file: BidsFile) -> dict[str, Any]:
        if "sub" in file.keys:
            return read_json(file.path)
        if file not in self._sidecars:
            self._sidecars[file] = read_json(file.path)
        return self._sidecars[file]


def read_json(path: Path) -> dict[str, Any]:
    """Return the JSON object in the sidecar at ``path``, or raise InputError."""
    try:
        content = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path}: this is not valid JSON ({error}).") from error
    if not isinstance(content, dict):
        raise InputError(f"{path}: a sidecar holds keys and values between {{ and }}.")
    return content
