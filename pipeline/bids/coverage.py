"""Whether a run's events lie within its scan, and how much of the scan they cover."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.bids.dataset import Dataset
from putamen.pipeline.bids.timing import VolumeTiming
from putamen.pipeline.errors import InputError
from putamen.pipeline.formatting import format_count

_HRF_SECONDS = 32.0
_MAIN_RESPONSE_SECONDS = 12.0
_DUMMY_SCAN_SECONDS = 16.0
_MIN_GAP_SECONDS = 64.0
_MIN_GAP_TRIALS = 4


@dataclass(frozen=True)
class RunEvents:
    """A run's events, in seconds on the clock of the scan.

    Attributes
    ----------
    path : Path
        The events file.
    decision_onsets : ndarray of shape (n_decisions, n_periods)
        The onset of each period, from the choice to the outcome; NaN where there is none.
    missed_onsets : ndarray of shape (n_missed,)
    intervals : ndarray of shape (n_events, 2)
        The start and end of every modelled event, including those of no interest, by start.
    """

    path: Path
    decision_onsets: Floats
    missed_onsets: Floats
    intervals: Floats

    @property
    def trial_onsets(self) -> Floats:
        """The sorted onsets of answered and missed decisions."""
        onsets = np.append(self.decision_onsets[:, 0], self.missed_onsets)
        return np.sort(onsets[~np.isnan(onsets)])


def collect_run_events(dataset: Dataset) -> dict[str, RunEvents]:
    """Return each run's events by its name, with ``imaging.onset_shift`` added to every onset."""
    shift = dataset.study.imaging.onset_shift or 0.0
    decisions = dataset.decisions
    nuisance_events = dataset.nuisance_events
    periods = dataset.study.trial_periods
    onsets = decisions[[f"{period}_onset" for period in periods]].to_numpy(float) + shift
    durations = decisions[[f"{period}_duration" for period in periods]].to_numpy(float)
    nuisance_onsets = nuisance_events["onset"].to_numpy(float) + shift
    nuisance_durations = nuisance_events["duration"].to_numpy(float)
    is_missed = (nuisance_events["name"] == "missed").to_numpy(bool)
    decision_rows_by_run = decisions.groupby("run").indices
    nuisance_rows_by_run = nuisance_events.groupby("run").indices
    events = {}
    for run in dataset.runs:
        rows = decision_rows_by_run[run.name]
        nuisance_rows = np.asarray(nuisance_rows_by_run.get(run.name, []), int)
        starts = np.append(onsets[rows], nuisance_onsets[nuisance_rows])
        ends = starts + np.nan_to_num(np.append(durations[rows], nuisance_durations[nuisance_rows]))
        intervals = np.column_stack([starts, ends])[np.argsort(starts)]
        missed_onsets = nuisance_onsets[nuisance_rows[is_missed[nuisance_rows]]]
        events[run.name] = RunEvents(
            run.events, onsets[rows], missed_onsets, intervals[~np.isnan(intervals[:, 0])]
        )
    return events


def validate_event_range(
    events: RunEvents, bold: Path, timing: VolumeTiming, onset_shift: float | None
) -> list[str]:
    """Refuse decisions that lie outside the scan.

    Parameters
    ----------
    events : RunEvents
    bold : Path
        The image, for error messages.
    timing : VolumeTiming
    onset_shift : float or None
        The study's setting, which ``events`` already include.

    Returns
    -------
    list of str
        Notes on the decisions outside the scan that are accepted: those during discarded
        volumes, and the last outcome.

    Raises
    ------
    InputError
        If any other decision starts before or after the scan.
    """
    onsets = np.append(events.decision_onsets, events.missed_onsets)
    onsets = onsets[~np.isnan(onsets)]
    shifted = f" after imaging.onset_shift = {onset_shift:g}" if onset_shift else ""
    notes = []
    if onsets.min() < -(_DUMMY_SCAN_SECONDS if onset_shift is None else _HRF_SECONDS):
        confirmation = " or set imaging.onset_shift = 0" if onsets.min() >= -_HRF_SECONDS else ""
        raise InputError(
            f"{events.path}: {(onsets < 0).sum():,} of {len(onsets):,} onsets are negative"
            f"{shifted}. The first is {-onsets.min():g} s before the first volume of {bold}. If "
            "onsets count from another moment, give the seconds to add as imaging.onset_shift. If "
            f"the scan started late, write n/a for those onsets{confirmation}; the decisions will "
            "still count in the fit."
        )
    if onsets.min() < 0:
        notes.append("The first decision precedes the first stored volume")
    end = timing.duration
    is_last_outcome_late = end < events.decision_onsets[-1, -1] < end + _HRF_SECONDS
    late_count = int((onsets > end).sum())
    if late_count > is_last_outcome_late:
        raise InputError(
            f"{events.path}: {format_count(late_count, 'event')} past the end of the "
            f"scan{shifted}. The last starts at {onsets.max():g} s, but {bold} ends at {end:g} s "
            f"({len(timing.times)} volumes of {timing.tr:g} s). Onsets are seconds from the first "
            "stored volume; imaging.onset_shift moves them. If the scan stopped early, write n/a "
            "for those onsets; the decisions will still count in the fit."
        )
    if is_last_outcome_late:
        notes.append("The scan stopped before the last outcome")
    return notes


@dataclass(frozen=True)
class Coverage:
    """How a run's events cover its scan.

    Attributes
    ----------
    events : RunEvents
    timing : VolumeTiming
    gaps : ndarray of shape (n_gaps, 2)
        The start and end, in seconds, of each long stretch of the scan without an event.
    """

    events: RunEvents
    timing: VolumeTiming
    gaps: Floats

    @property
    def uncovered(self) -> Mask:
        """The volumes in a gap that follow the main response to the preceding event."""
        times = self.timing.times[:, None]
        starts = np.where(self.gaps[:, 0] > 0, self.gaps[:, 0] + _MAIN_RESPONSE_SECONDS, -np.inf)
        return ((times > starts) & (times < self.gaps[:, 1])).any(axis=1)

    @property
    def trial_rate(self) -> float:
        """Trials for each second of the scan."""
        return len(self.events.trial_onsets) / self.timing.duration

    @property
    def is_compressed(self) -> bool:
        """Whether the events are as short as they would be in a unit larger than seconds."""
        duration = self.timing.duration
        span = self.events.intervals[:, 1].max() - self.events.intervals[0, 0]
        if duration - span <= _MIN_GAP_SECONDS:
            return False
        fits_as_volumes = 0.75 <= self.events.trial_onsets[-1] * self.timing.tr / duration <= 1
        return bool(span < (0.7 if fits_as_volumes else 0.5) * duration)

    def describe_gaps(self) -> str:
        """Return the gaps as text, with the duration of the scan."""
        spans = ", ".join(f"{start:.0f} to {end:.0f} s" for start, end in self.gaps[:3])
        return f"no events from {spans} of its {self.timing.duration:g} s scan"


def compute_coverage(events: RunEvents, timing: VolumeTiming) -> Coverage:
    """Find the stretches without events that last over 64 s and over four typical trials."""
    intervals = events.intervals.clip(0, timing.duration)
    starts = np.append(0, np.maximum.accumulate(intervals[:, 1]))
    ends = np.append(intervals[:, 0], timing.duration)
    is_gap = ends - starts > _MIN_GAP_SECONDS
    if is_gap.any() and len(onsets := events.trial_onsets) > 2:
        is_gap &= ends - starts > _MIN_GAP_TRIALS * np.median(np.diff(onsets))
    return Coverage(events, timing, np.column_stack([starts, ends])[is_gap])


def check_onset_units(coverages: Sequence[Coverage]) -> list[str]:
    """Return a problem for each run whose events fill only a small part of its scan.

    A run with markedly fewer trials than the study's fully covered runs is truncated, not
    mistimed, and is no problem.
    """
    is_compressed = [coverage.is_compressed for coverage in coverages]
    rates = [
        coverage.trial_rate
        for coverage, flag in zip(coverages, is_compressed, strict=True)
        if not flag
    ]
    min_rate = 0.8 * np.median(rates) if rates else 0.0
    return [
        _describe_compressed_run(coverage)
        for coverage, flag in zip(coverages, is_compressed, strict=True)
        if flag and coverage.trial_rate >= min_rate
    ]


def _describe_compressed_run(coverage: Coverage) -> str:
    timing = coverage.timing
    start = coverage.events.intervals[0, 0]
    end = coverage.events.intervals[:, 1].max()
    fraction = (end - start) / timing.duration
    extent = "under half" if fraction < 0.5 else "only part"
    return (
        f"{coverage.events.path}: the events cover {extent} of the scan ({start:.0f} to "
        f"{end:.0f} s of {timing.duration:g} s), so the onsets may be in volumes, not seconds. "
        'If so, give each period\'s onset a scale, as in onset = { column = "onset", scale = '
        f'{timing.tr:g} }}. If they are right, set imaging.uncovered_volumes = "keep" if the '
        'remainder is rest, or "censor" if its events are missing.'
    )
