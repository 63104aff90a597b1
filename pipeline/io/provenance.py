"""The input data of an output directory's results, and detection of missing inputs."""

from collections.abc import Collection, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from putamen.pipeline.io.manifest import MANIFEST_DIRECTORY, ManifestEntry


class DatasetSummary(BaseModel):
    """The identity and extent of an input dataset.

    Attributes
    ----------
    path, derivatives_path : str
        The BIDS directory or table, and the preprocessed images' directory if there is one.
    name : str or None
        ``Name`` in the dataset's description.
    digests : dict
        For each participant, digests of their input files and of their sequence of choices.
    imaged : list of str
        The participants who have an image, whether or not they are excluded.
    events_files, bold_files : dict
        Each run's file, relative to ``path`` and to ``derivatives_path`` respectively.
    """

    path: str
    derivatives_path: str | None = None
    name: str | None = None
    digests: dict[str, list[str]] = {}
    imaged: list[str] = []
    events_files: dict[str, str] = {}
    bold_files: dict[str, str] = {}

    def is_version_of(self, other: DatasetSummary) -> bool:
        """Return whether both have one path and name, or share half of the smaller one's data."""
        if (self.path, self.name) == (other.path, other.name):
            return True
        other_digests = {digest for digests in other.digests.values() for digest in digests}
        shared_count = sum(
            not other_digests.isdisjoint(digests) for digests in self.digests.values()
        )
        return 2 * shared_count >= min(len(self.digests), len(other.digests))


class RunState(BaseModel):
    """What the latest run in an output directory analysed.

    Attributes
    ----------
    plan_key : str
        A digest of the keys of all its steps.
    cohort : list of str
        The participants whom its group analysis was to include.
    model_files : list of str
        The saved copy of each of the user's model files, by relative path.
    signatures : dict
        The signature of each description file that it wrote, by relative path.
    """

    plan_key: str
    task: str
    dataset: DatasetSummary
    cohort: list[str] = []
    model_files: list[str] = []
    signatures: dict[str, str | None] = {}


def get_state_path(output_directory: Path) -> Path:
    """Return the path of the :class:`RunState` of ``output_directory``."""
    return output_directory / MANIFEST_DIRECTORY / "state.json"


def read_run_state(output_directory: Path) -> RunState | None:
    """Return the saved state, or None if the directory is new, damaged or of format version 1."""
    try:
        return RunState.model_validate_json(get_state_path(output_directory).read_bytes())
    except FileNotFoundError, ValidationError:
        return None


def find_missing_inputs(
    entries: Sequence[ManifestEntry], previous: DatasetSummary | None, current: DatasetSummary
) -> list[str]:
    """Name the participants and runs that have results but are absent from the input.

    Parameters
    ----------
    entries : sequence of ManifestEntry
        The steps that have results in the output directory.
    previous, current : DatasetSummary
        The dataset of those results, if recorded, and the one about to be analysed.

    Returns
    -------
    list of str
        Participant labels, then the names of the other participants' missing runs.
    """
    fitted = {
        name.partition("/")[0]
        for entry in entries
        if entry.stage == "behaviour"
        for name in entry.list_files()
        if name.startswith("sub-") and "/" in name
    }
    imaged = {entry.stage.partition("_")[0] for entry in entries if entry.stage.startswith("sub-")}
    participants = (fitted - current.digests.keys()) | imaged.difference(current.imaged)
    runs = set()
    if previous is not None:
        runs |= _find_missing_runs(
            previous.events_files, current.events_files, current.path, fitted - participants
        )
    if previous is not None and current.derivatives_path is not None:
        runs |= _find_missing_runs(
            previous.bold_files, current.bold_files, current.derivatives_path, imaged - participants
        )
    return [*sorted(participants), *sorted(runs)]


def _find_missing_runs(
    previous: dict[str, str], current: dict[str, str], root: str, participants: Collection[str]
) -> set[str]:
    """Return the runs whose file is gone. A run that the settings exclude is not missing."""
    return {
        run
        for run in previous.keys() - current.keys()
        if run.partition("_")[0] in participants and not Path(root, previous[run]).exists()
    }
