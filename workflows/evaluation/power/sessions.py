"""A pool's sessions, simulated and scanned once. Shorter sessions reuse their first runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Self

from putamen.pipeline.io.tables import TextTable
from putamen.simulate.cohort import SimulatedParticipant
from putamen.simulate.scanner.sensors import RegionalSensor
from putamen.workflows.jobs import run_jobs
from putamen.workflows.resources import Resources
from putamen.workflows.simulation.plan import SimulationPlan
from putamen.workflows.simulation.regional import (
    Recording,
    SimulatedStudy,
    convert_to_text_table,
    record_runs,
    simulate_named_runs,
)

_PARTICIPANTS_PER_JOB = 5

RecordedSessions = Mapping[str, Sequence[tuple[TextTable, Recording]]]
"""The events and the recording of each run, by participant ID."""


@dataclass(frozen=True)
class ScannedStudy(SimulatedStudy):
    """A study that stores one sensor's recordings, which are smaller than the neural activity."""

    sessions: RecordedSessions

    @classmethod
    def from_sessions(cls, plan: SimulationPlan, sessions: RecordedSessions) -> Self:
        tables = (
            (participant_id, table)
            for participant_id, runs in sessions.items()
            for table, _ in runs
        )
        return cls.from_events(plan, tables, sessions=sessions)

    def get_recordings(
        self, participant: SimulatedParticipant, sensor: RegionalSensor
    ) -> Sequence[Recording]:
        recordings = [recording for _, recording in self.sessions[participant.label]]
        assert tuple(recordings[0].series) == sensor.names
        return recordings


def _scan_batch(
    plan: SimulationPlan, participants: Sequence[SimulatedParticipant], sensor: RegionalSensor
) -> RecordedSessions:
    sessions = {}
    for participant in participants:
        runs = simulate_named_runs(plan, participant)
        tables = (convert_to_text_table(name, run.events) for name, run in runs.items())
        recordings = record_runs(plan, participant, runs, sensor)
        sessions[participant.label] = list(zip(tables, recordings, strict=True))
    return sessions


def scan_sessions(
    plan: SimulationPlan, sensor: RegionalSensor, resources: Resources
) -> RecordedSessions:
    """Simulate and scan the plan's cohort in parallel."""
    batches = batched(plan.cohort, _PARTICIPANTS_PER_JOB, strict=False)
    jobs = [partial(_scan_batch, plan, batch, sensor) for batch in batches]
    return {
        participant_id: runs
        for sessions in run_jobs(jobs, "scanning", resources)
        for participant_id, runs in sessions.items()
    }
