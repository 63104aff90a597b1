"""Preparing an output directory for a run: validation, and archiving of outdated results."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from putamen.pipeline.errors import InputError
from putamen.pipeline.formatting import format_truncated_list
from putamen.pipeline.io.locks import create_lock
from putamen.pipeline.io.manifest import ManifestEntry, list_entries
from putamen.pipeline.io.output_directory import update_dataset_files, validate_output_directory
from putamen.pipeline.io.provenance import (
    RunState,
    find_missing_inputs,
    get_state_path,
    read_run_state,
)
from putamen.pipeline.io.signatures import compute_file_signature
from putamen.pipeline.io.superseded import Archive
from putamen.pipeline.io.writers import write_text


@dataclass(frozen=True)
class OutputUpdate:
    """The changes that an output directory needs before a run's first step.

    Attributes
    ----------
    archive : Archive
        The destination of outdated files. Its ``root`` is the output directory.
    state : RunState
        What the run analyses.
    entries : frozenset of ManifestEntry
        The steps whose results are current.
    logs : mapping
        The text of each file that describes the run, by relative path.
    replace_results : bool
        Whether to supersede the results of missing participants, of another dataset, or of model
        files that are not given again.
    """

    archive: Archive
    state: RunState
    entries: frozenset[ManifestEntry]
    logs: Mapping[str, str]
    replace_results: bool = False

    @property
    def output_directory(self) -> Path:
        """The output directory."""
        return self.archive.root

    def validate(self) -> None:
        """Raise InputError if the update is not allowed. Nothing is written."""
        validate_output_directory(
            self.output_directory,
            self.state.task,
            imaging=bool(self.state.dataset.derivatives_path),
        )
        entries = list_entries(self.output_directory)
        outdated = [entry for entry in entries if entry not in self.entries]
        self._validate_containment(outdated)
        if outdated and not self.replace_results:
            self._validate_dataset(entries)
            self._validate_model_files()

    @contextmanager
    def apply_on_success(self) -> Iterator[None]:
        """Lock the directory, validate, run the block, and apply the update unless it raises."""
        with create_lock(self.output_directory):
            self.validate()
            yield
            outdated = [
                entry for entry in list_entries(self.output_directory) if entry not in self.entries
            ]
            moved_paths = [path for entry in outdated for path in entry.supersede(self.archive)]
            self._remove_emptied_directories(moved_paths)
            update_dataset_files(self.archive, self.state.task)
            self._write_logs(results_moved=bool(moved_paths))

    def apply(self) -> None:
        """Supersede outdated results, and describe the new run."""
        with self.apply_on_success():
            pass

    def _validate_dataset(self, entries: Sequence[ManifestEntry]) -> None:
        state = read_run_state(self.output_directory)
        previous = None if state is None else state.dataset
        current = self.state.dataset
        if previous is not None and not current.is_version_of(previous):
            raise InputError(
                f"{self.output_directory} holds the results of another dataset, {previous.path}, "
                f"not of {current.path}. Name another output directory, or add --replace-results "
                "to move those results to superseded/."
            )
        if missing := find_missing_inputs(entries, previous, current):
            raise InputError(
                f"{self.output_directory} holds results for {format_truncated_list(missing, 50)}, "
                "whose events or images are now missing from the input. Restore them, or add "
                "--replace-results to continue without them and move their results to superseded/."
            )

    def _validate_model_files(self) -> None:
        """Reject a run without ``--models`` that would supersede the results of model files."""
        state = read_run_state(self.output_directory)
        if state is None or self.state.model_files:
            return
        # A fit that failed has saved no copy, and has no results to lose.
        if names := [name for name in state.model_files if (self.output_directory / name).exists()]:
            raise InputError(
                f"{self.output_directory} holds the results of your own models, saved as "
                f"{format_truncated_list(names)}. Give their files with --models again, or add "
                "--replace-results to continue without them and move those results to superseded/."
            )

    def _validate_containment(self, outdated: Sequence[ManifestEntry]) -> None:
        """Reject a file list that would move a file from outside the output directory."""
        paths = (self.output_directory / name for entry in outdated for name in entry.list_files())
        directories = {path.parent for path in paths if path.exists(follow_symlinks=False)}
        for directory in sorted(directories):
            if not directory.resolve().is_relative_to(self.output_directory.resolve()):
                raise InputError(
                    f"{directory} holds outdated results, but links to {directory.resolve()}, "
                    "outside the output directory. Move them yourself, or remove the link."
                )

    def _remove_emptied_directories(self, moved_paths: Sequence[Path]) -> None:
        directories = {
            name
            for path in moved_paths
            for name in path.relative_to(self.output_directory).parents[:-1]
        }
        for directory in sorted(directories, reverse=True):
            with suppress(OSError):
                (self.output_directory / directory).rmdir()

    def _write_logs(self, *, results_moved: bool) -> None:
        """Write the logs, archiving old ones that describe moved results or were edited."""
        previous = read_run_state(self.output_directory)
        signatures = {}
        for name, text in self.logs.items():
            path = self.output_directory / name
            old_signature = compute_file_signature(path)
            is_current = old_signature is not None and path.read_bytes() == text.encode()
            is_generated = previous is not None and previous.signatures.get(name) == old_signature
            if old_signature is not None and (results_moved or not (is_current or is_generated)):
                self.archive.move(path)
            if not is_current or results_moved:
                write_text(path, text)
            signatures[name] = compute_file_signature(path)
        state = self.state.model_copy(update={"signatures": signatures})
        if state != previous:
            write_text(get_state_path(self.output_directory), state.model_dump_json())
