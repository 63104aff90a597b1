"""Simulated studies as regional series in memory, for repeating an analysis many times.

The series have the signal and noise that the same regions' means have in simulated images, and
pass through the pipeline's decision reader and estimators.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from putamen.pipeline.bids.scans import Scan
from putamen.pipeline.config.base import Region
from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import raise_problems
from putamen.pipeline.events.decisions import list_used_columns, read_decisions
from putamen.pipeline.events.rows import gather_rows
from putamen.pipeline.first_level.participant import ParticipantData
from putamen.pipeline.geometry.region_masks import build_region_mask, check_region
from putamen.pipeline.io.images import Grid
from putamen.pipeline.io.record import Record
from putamen.pipeline.io.tables import TextTable
from putamen.simulate.bids import (
    SPACE,
    format_run_name,
    tabulate_ground_truth,
    tabulate_participants,
)
from putamen.simulate.cohort import SimulatedParticipant
from putamen.simulate.scanner import acquisition
from putamen.simulate.scanner.sensors import RegionalSensor
from putamen.simulate.session import SimulatedRun
from putamen.workflows.simulation.plan import SimulationPlan


class Recording(NamedTuple):
    """One run's scan metadata, and its series (volumes by regions) in percent signal change."""

    scan: Scan
    series: pd.DataFrame


@dataclass(frozen=True)
class SimulatedStudy(ABC):
    """A simulated cohort's tables, as the pipeline would read them from BIDS.

    Attributes
    ----------
    plan : SimulationPlan
    study : Study
    decisions, nuisance_events, participants : DataFrame
    truth : DataFrame
        The true traits, with a row for each participant.
    """

    plan: SimulationPlan
    study: Study
    decisions: pd.DataFrame
    nuisance_events: pd.DataFrame
    participants: pd.DataFrame
    truth: pd.DataFrame

    @classmethod
    def from_events(
        cls,
        plan: SimulationPlan,
        tables: Iterable[tuple[str, TextTable]],
        **subclass_fields: object,
    ) -> Self:
        """Read ``tables``, which yields the participant ID and the events of every run."""
        study = plan.create_study()
        run_keys = []

        def iterate_tables() -> Iterator[TextTable]:
            for participant_id, table in tables:
                run_keys.append((participant_id, "", table.path.name))
                yield table

        rows = gather_rows(iterate_tables(), list_used_columns(study), study.decisions)
        runs = pd.DataFrame(run_keys, columns=["participant_id", "session", "run"])
        reading = read_decisions(rows, runs, study, Record())
        participants = tabulate_participants(plan.cohort)
        truth = tabulate_ground_truth(plan.cohort)
        return cls(
            plan,
            study,
            reading.decisions,
            reading.nuisance_events,
            participants,
            truth,
            **subclass_fields,
        )

    @abstractmethod
    def get_recordings(
        self, participant: SimulatedParticipant, sensor: RegionalSensor
    ) -> Sequence[Recording]:
        """Return the recording of each run of ``participant`` by ``sensor``."""

    def scan_participants(
        self, sensor: RegionalSensor, trials: pd.DataFrame
    ) -> Iterator[tuple[ParticipantData, list[pd.DataFrame]]]:
        """Yield each participant in ``trials`` (decisions with signals), and their runs' series."""
        row_indices = trials.groupby("participant_id").indices
        for participant in self.plan.cohort:
            if participant.label not in row_indices:
                continue
            scans, series = zip(*self.get_recordings(participant, sensor), strict=True)
            participant_trials = trials.iloc[row_indices[participant.label]]
            data = ParticipantData(
                participant.label, scans, participant_trials, self.nuisance_events
            )
            yield data, list(series)


@dataclass(frozen=True)
class PlayedStudy(SimulatedStudy):
    """A study that stores its ``runs``, by participant ID and run name, for any sensor to scan."""

    runs: Mapping[str, Mapping[str, SimulatedRun]]

    def list_runs(self) -> list[SimulatedRun]:
        """Return every participant's runs, in the order of ``decisions``."""
        return [run for runs_by_name in self.runs.values() for run in runs_by_name.values()]

    def tabulate_true_signals(self) -> pd.DataFrame:
        """Return the agent's true signals, with a row for each row of ``decisions``."""
        return pd.DataFrame([row for run in self.list_runs() for row in run.signals])

    def get_recordings(
        self, participant: SimulatedParticipant, sensor: RegionalSensor
    ) -> Sequence[Recording]:
        return record_runs(self.plan, participant, self.runs[participant.label], sensor)


def simulate_named_runs(
    plan: SimulationPlan, participant: SimulatedParticipant
) -> dict[str, SimulatedRun]:
    """Simulate the runs of ``participant``, and return them by their BIDS names."""
    return {
        format_run_name(participant, plan.paradigm, run_index): run
        for run_index, run in enumerate(plan.simulate_runs(participant))
    }


def record_runs(
    plan: SimulationPlan,
    participant: SimulatedParticipant,
    runs: Mapping[str, SimulatedRun],
    sensor: RegionalSensor,
) -> list[Recording]:
    """Scan each of ``runs`` with ``sensor``, using the participant's scanner noise streams."""
    recordings = []
    regions = pd.Index(sensor.names, object)
    for run_index, (run_name, run) in enumerate(runs.items()):
        scan = acquisition.SimulatedScan(
            run, sensor, plan.acquisition, participant.create_scanner_rng(run_index)
        )
        series = pd.DataFrame(np.vstack(list(scan.generate_blocks())), columns=regions)
        recordings.append(Recording(_convert_scan(scan, participant.label, run_name), series))
    return recordings


def play_study(plan: SimulationPlan) -> PlayedStudy:
    """Simulate the whole cohort's behaviour, which equals what ``simulate`` writes for ``plan``."""
    runs = {
        participant.label: simulate_named_runs(plan, participant) for participant in plan.cohort
    }
    tables = (
        (participant_id, convert_to_text_table(run_name, run.events))
        for participant_id, runs_by_name in runs.items()
        for run_name, run in runs_by_name.items()
    )
    return PlayedStudy.from_events(plan, tables, runs=runs)


def create_regional_sensor(plan: SimulationPlan, regions: Mapping[str, Region]) -> RegionalSensor:
    """Return a sensor of the unsmoothed means of ``regions`` on the plan's grid."""
    phantom = plan.phantom
    grid = Grid(phantom.brain.shape, phantom.affine)
    raise_problems(
        problem
        for name, region in regions.items()
        for problem in check_region(region, grid, SPACE, None, name)
    )
    masks = {name: build_region_mask(region, grid, SPACE) for name, region in regions.items()}
    return RegionalSensor.from_phantom(phantom, masks)


def convert_to_text_table(run_name: str, events: pd.DataFrame) -> TextTable:
    """Return ``events`` as they would be read from their TSV file."""
    cells = events.round(3).to_numpy(object, na_value="n/a").tolist()
    rows = [list(map(str, row)) for row in cells]
    return TextTable(Path(run_name), list(events), rows, list(range(2, len(rows) + 2)))


def _convert_scan(scan: acquisition.SimulatedScan, participant_id: str, run_name: str) -> Scan:
    """Return the pipeline's ``Scan``, with motion, high-pass and outlier confounds and no image."""
    columns = scan.compute_confounds()
    displacement = columns.pop("framewise_displacement")
    names = np.array(list(columns), object)
    values = np.column_stack(list(columns.values()))
    is_censored = values[:, ["motion_outlier" in name for name in names]].any(axis=1)
    is_varying = np.ptp(values, axis=0) > 0
    confounds = pd.DataFrame(values[:, is_varying], columns=pd.Index(names[is_varying], object))
    tr = scan.acquisition.tr
    return Scan(
        participant_id, run_name, Path(), None, tr, scan.times, confounds, displacement, is_censored
    )
