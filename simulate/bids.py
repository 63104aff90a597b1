"""Write a simulated study: BIDS events, derivatives in fMRIPrep's layout, and the ground truth."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from putamen.simulate.clock import OPTION_SEPARATOR
from putamen.simulate.cohort import SimulatedParticipant
from putamen.simulate.scanner.acquisition import Acquisition, SimulatedScan
from putamen.simulate.scanner.nifti import write_bold, write_volume
from putamen.simulate.scanner.sensors import Phantom
from putamen.simulate.session import POPULATIONS, Paradigm, SimulatedRun

SPACE = "MNI152NLin2009cAsym"
DERIVATIVES = Path("derivatives/fmriprep")
TRUTH_DIRECTORY = Path("sourcedata/truth")
FORMAT_VERSION = 1

_BIDS_VERSION = "1.10.0"
_EVENT_COLUMNS = {
    "trial_type": "The situation in which the decision was made.",
    "options": f"The responses on offer in the order shown, separated by {OPTION_SEPARATOR}.",
    "choice": "The response that was made.",
    "target": "The right or better response, where there is one.",
    "outcome": "What the response paid; n/a without feedback.",
    "choice_onset": "Start of the choice period that this decision ended, in seconds.",
    "choice_duration": "Length of that choice period, in seconds.",
    "outcome_onset": "Start of the feedback, in seconds.",
    "outcome_duration": "Length of the feedback, in seconds.",
}
_PARTICIPANT_COLUMNS = {
    "age": {"Description": "Drawn at random; it affects nothing.", "Units": "year"},
    "sex": {
        "Description": "Drawn at random; it affects nothing.",
        "Levels": {"F": "female", "M": "male"},
    },
    "dopamine": {"Description": "Intact, or Parkinson's disease off or on medication."},
}


def _write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="\n")


def _write_json(path: Path, content: Any) -> None:
    _write_text(path, json.dumps(content, indent=2) + "\n")


def _write_table(path: Path, table: pd.DataFrame, decimals: int) -> None:
    rounded = table.round(decimals)
    _write_text(path, rounded.to_csv(sep="\t", index=False, na_rep="n/a", lineterminator="\n"))


def tabulate_participants(cohort: Sequence[SimulatedParticipant]) -> pd.DataFrame:
    """Return ``participants.tsv``: demographics, and the dopamine state unless all are intact."""
    table = pd.DataFrame(
        [
            {"participant_id": participant.label, **participant.draw_demographics()}
            for participant in cohort
        ]
    )
    states = [participant.dopamine for participant in cohort]
    return table if set(states) == {"intact"} else table.assign(dopamine=states)


def tabulate_ground_truth(cohort: Sequence[SimulatedParticipant]) -> pd.DataFrame:
    """Return the circuit traits, one row per participant."""
    table = pd.DataFrame(
        [
            {"participant_id": participant.label, **asdict(participant.traits)}
            for participant in cohort
        ]
    )
    return table.assign(lesions=[" ".join(sorted(names)) or None for names in table["lesions"]])


@dataclass(frozen=True)
class GroundTruth:
    """The generating parameters of a study, which the analysis does not read.

    Attributes
    ----------
    participants : DataFrame
        One row per participant.
    agent : str
        A noun for the kind of agent, used in the README.
    description : str
        README sentences on how the choices and the BOLD signal were generated.
    settings : mapping
        Entries of ``simulation.json`` in addition to the design.
    """

    participants: pd.DataFrame
    agent: str
    description: str
    settings: Mapping[str, Any]


def format_run_name(participant: SimulatedParticipant, paradigm: Paradigm, index: int) -> str:
    """Return the BIDS file name prefix of the run with zero-based ``index``."""
    return f"{participant.label}_task-{paradigm.name}_run-{index + 1}"


@dataclass(frozen=True)
class BidsWriter:
    """Writes one study under ``root``. Different participants may be written concurrently."""

    root: Path
    paradigm: Paradigm
    phantom: Phantom
    acquisition: Acquisition

    def write_participant(
        self, participant: SimulatedParticipant, runs: Sequence[SimulatedRun]
    ) -> None:
        """Simulate a scan of each run and write its events, derivatives and ground truth."""
        func_directory = Path(participant.label, "func")
        truth_directory = self.root / TRUTH_DIRECTORY / participant.label
        for run_index, run in enumerate(runs):
            run_name = format_run_name(participant, self.paradigm, run_index)
            rng = participant.create_scanner_rng(run_index)
            scan = SimulatedScan(run, self.phantom, self.acquisition, rng)
            _write_table(self.root / func_directory / f"{run_name}_events.tsv", run.events, 3)
            self._write_derivatives(self.root / DERIVATIVES / func_directory, run_name, scan)
            _write_table(truth_directory / f"{run_name}_trials.tsv", run.truth, 4)
            _write_table(truth_directory / f"{run_name}_timeseries.tsv", scan.tabulate_truth(), 3)

    def _write_derivatives(self, directory: Path, run_name: str, scan: SimulatedScan) -> None:
        confounds = pd.DataFrame(scan.compute_confounds())
        _write_table(directory / f"{run_name}_desc-confounds_timeseries.tsv", confounds, 6)
        stem = f"{run_name}_space-{SPACE}"
        write_bold(directory / f"{stem}_desc-preproc_bold.nii.gz", self.phantom, scan)
        write_volume(directory / f"{stem}_desc-brain_mask.nii.gz", self.phantom, self.phantom.brain)
        sidecar = {
            "TaskName": self.paradigm.name,
            "RepetitionTime": self.acquisition.tr,
            "EchoTime": self.acquisition.te,
            "MagneticFieldStrength": 3,
            "SkullStripped": True,
            "SliceTimingCorrected": True,
            "StartTime": float(scan.times[0]),
        }
        _write_json(directory / f"{stem}_desc-preproc_bold.json", sidecar)

    def write_study(
        self,
        cohort: Sequence[SimulatedParticipant],
        settings: Mapping[str, Any],
        truth: GroundTruth,
    ) -> None:
        """Write the dataset-level files. ``settings`` are recorded in ``simulation.json``."""
        root = self.root
        participants = tabulate_participants(cohort)
        _write_table(root / "participants.tsv", participants, 0)
        _write_json(
            root / "participants.json",
            {column: _PARTICIPANT_COLUMNS[column] for column in participants.columns[1:]},
        )
        _write_json(
            root / f"task-{self.paradigm.name}_events.json",
            {column: {"Description": text} for column, text in _EVENT_COLUMNS.items()},
        )
        _write_text(root / "README", self._format_readme(len(cohort), truth))
        _write_json(root / "dataset_description.json", self._describe_dataset("raw"))
        _write_json(
            root / DERIVATIVES / "dataset_description.json", self._describe_dataset("derivative")
        )
        _write_text(root / DERIVATIVES / ".bidsignore", "*_timeseries.tsv\n")
        self._write_ground_truth(settings, truth)

    def _write_ground_truth(self, settings: Mapping[str, Any], truth: GroundTruth) -> None:
        directory = self.root / TRUTH_DIRECTORY
        _write_table(directory / "participants.tsv", truth.participants, 4)
        record = {"format_version": FORMAT_VERSION, **settings, **truth.settings}
        _write_json(directory / "simulation.json", record)
        write_volume(directory / "populations_dseg.nii.gz", self.phantom, self.phantom.labels)
        labels = pd.DataFrame(enumerate(POPULATIONS, 1), columns=["index", "name"])
        _write_table(directory / "populations_dseg.tsv", labels, 0)

    def _describe_dataset(self, dataset_type: str) -> dict[str, Any]:
        return {
            "Name": f"Simulated {self.paradigm.name} study",
            "BIDSVersion": _BIDS_VERSION,
            "DatasetType": dataset_type,
            "License": "CC0",
            "GeneratedBy": [{"Name": "putamen", "Version": version("putamen")}],
        }

    def _format_readme(self, participant_count: int, truth: GroundTruth) -> str:
        return (
            f"A simulated study of {participant_count} participants, made by `putamen simulate`. "
            "Nobody was scanned.\n\n"
            f"{self.paradigm.description}\n\n"
            f"{truth.description}\n"
            f"There are no raw images: {DERIVATIVES.as_posix()} holds the runs as fMRIPrep would "
            "have left them.\n"
            f"{TRUTH_DIRECTORY.as_posix()} holds the {truth.agent}'s own signals and the settings "
            "that made it.\n"
            "code/study.toml tells `putamen run` how to analyse the data.\n"
        )
