"""Simulate the timeline of one run: its events, population drives and ground-truth signals."""

from collections import defaultdict
from math import ceil, floor, isnan, nan
from typing import Any

import numpy as np
import pandas as pd

from putamen.models.compilation import compile_cached
from putamen.simulate.arrays import Floats, Ints
from putamen.simulate.session import (
    BIN_DURATION,
    POPULATIONS,
    Agent,
    Drive,
    Paradigm,
    SimulatedRun,
    Step,
    Timing,
    send_response,
)
from putamen.simulate.tasks.interface import Periods, Trial

OPTION_SEPARATOR = "|"
MAX_RUN_DURATION = 4 * 3600.0

_NO_PERIODS = Periods(nan, nan, nan, nan)
_MIN_OUTCOME_DURATION = 0.5

DriveInterval = tuple[float, float, float | Floats]
"""An interval of drive: onset (s), duration (s), and a constant level or a time course."""


class RunTooLongError(ValueError):
    """A run exceeds :data:`MAX_RUN_DURATION`. This also stops a task that never ends."""


def simulate_run(
    agent: Agent, paradigm: Paradigm, run: int, rng: np.random.Generator
) -> SimulatedRun:
    """Simulate ``agent`` performing one run of ``paradigm``.

    Parameters
    ----------
    agent : Agent
        Updated in place as it learns.
    paradigm : Paradigm
        The task and its timing.
    run : int
        Zero-based run index, passed to the task.
    rng : Generator
        Draws the trials and the jitter.

    Returns
    -------
    SimulatedRun

    Raises
    ------
    RunTooLongError
        If the run exceeds :data:`MAX_RUN_DURATION` seconds.
    ValueError
        If the agent drives a population that is not in ``POPULATIONS``.
    """
    timing = paradigm.timing
    signal_columns = [
        signal if isinstance(signal, str) else signal["column"]
        for signal in paradigm.study.get("signals", {}).values()
    ]
    bursts: dict[str, list[DriveInterval]] = defaultdict(list)
    events = []
    truth = []
    clock = choice_onset = run_end = 0.0
    trials = paradigm.task(rng, run, paradigm.n_trials)
    trial = next(trials, None)
    while trial is not None:
        step = agent.act(trial)
        onset = clock
        response_time = timing.perception + step.latency
        if trial.options[step.choice] == trial.deferral:
            periods = _NO_PERIODS
            clock = run_end = onset + response_time
        else:
            response_onset = onset + max(response_time, timing.window)
            periods = trial.periods or _draw_periods(choice_onset, response_onset, timing, rng)
            if trial.periods:
                onset = periods.choice_onset
                response_time = periods.choice_duration or response_time
            if isnan(trial.outcomes[step.choice]):
                periods = periods._replace(outcome_onset=nan, outcome_duration=nan)
            trial_end = _append_bursts(bursts, step, periods, response_time)
            run_end = max(run_end, trial_end)
            clock = choice_onset = trial_end + rng.uniform(*timing.interval)
        if run_end > MAX_RUN_DURATION:
            raise RunTooLongError(
                f"A run of {paradigm.name} lasts over {MAX_RUN_DURATION / 3600:g} hours."
            )
        signals = {name: step.signals[name] for name in signal_columns if name in step.signals}
        events.append(_build_event(trial, step, onset, response_time) | periods._asdict() | signals)
        truth.append({"onset": onset, **step.signals})
        trial = send_response(trials, trial, step, clock)
    if unknown_populations := bursts.keys() - set(POPULATIONS):
        raise ValueError(
            f"The agent drives unknown populations {sorted(unknown_populations)}. "
            f"The populations are {POPULATIONS}."
        )
    drives = {population: bin_drive_intervals(bursts[population], run_end) for population in bursts}
    return SimulatedRun(pd.DataFrame(events), truth, drives, run_end)


def _draw_periods(
    choice_onset: float, response_onset: float, timing: Timing, rng: np.random.Generator
) -> Periods:
    """Draw the feedback delay and return the periods of a self-paced trial."""
    delay = rng.uniform(*timing.delay) * rng.lognormal(0, timing.spread)
    choice_duration = response_onset + timing.approach * delay - choice_onset
    return Periods(choice_onset, choice_duration, response_onset + delay, timing.feedback)


def _append_bursts(
    bursts: dict[str, list[DriveInterval]], step: Step, periods: Periods, response_time: float
) -> float:
    """Append the drives of ``step`` to ``bursts`` and return the trial's end time."""

    def append_drive(drive: Drive, onset: float, duration: float) -> None:
        for population, level in drive.items():
            bursts[population].append((onset, duration, level))

    # A period with zero duration in a user's schedule still drives the circuit for a finite time.
    choice_duration = periods.choice_duration or response_time
    append_drive(step.choice_drive, periods.choice_onset, choice_duration)
    if isnan(periods.outcome_onset):
        return periods.choice_onset + choice_duration
    drive_duration = step.phasic or max(periods.outcome_duration, _MIN_OUTCOME_DURATION)
    append_drive(step.outcome_drive, periods.outcome_onset, drive_duration)
    return periods.outcome_onset + max(periods.outcome_duration, drive_duration)


def _build_event(trial: Trial, step: Step, onset: float, response_time: float) -> dict[str, Any]:
    """Return a decision's row of the events table, without its periods and signals."""
    return {
        "onset": onset,
        "duration": response_time,
        "trial_type": trial.state,
        "options": OPTION_SEPARATOR.join(trial.options),
        "choice": trial.options[step.choice],
        "target": trial.target,
        "outcome": trial.outcomes[step.choice],
        "response_time": response_time,
        **trial.columns,
    }


@compile_cached()
def _accumulate_bursts(
    drive: Floats, onsets: Floats, durations: Floats, levels: Floats, end_offsets: Ints
) -> None:
    """Add bursts to ``drive``; ``end_offsets`` splits ``levels`` into their time courses."""
    for burst, end_offset in enumerate(end_offsets):
        time_course = levels[end_offsets[burst - 1] if burst else 0 : end_offset]
        width = durations[burst] / len(time_course) / BIN_DURATION
        for sample_index, level in enumerate(time_course):
            start = onsets[burst] / BIN_DURATION + sample_index * width
            end = start + width
            for bin_index in range(max(floor(start), 0), min(ceil(end), len(drive))):
                drive[bin_index] += level * (min(end, bin_index + 1) - max(start, bin_index))


def bin_drive_intervals(bursts: list[DriveInterval], duration: float) -> Floats:
    """Sum bursts into bins of ``BIN_DURATION`` seconds, preserving the area of each burst.

    Parameters
    ----------
    bursts : list of DriveInterval
        At least one burst.
    duration : float
        Length of the run in seconds.

    Returns
    -------
    ndarray of float32, shape (ceil(duration / BIN_DURATION) + 1,)
        Mean drive in each bin.
    """
    drive = np.zeros(ceil(duration / BIN_DURATION) + 1)
    onsets, durations, levels = zip(*bursts, strict=True)
    time_courses = [level if isinstance(level, np.ndarray) else (level,) for level in levels]
    _accumulate_bursts(
        drive,
        np.array(onsets, float),
        np.array(durations, float),
        np.concatenate(time_courses, dtype=float),
        np.cumsum(list(map(len, time_courses))),
    )
    # Single precision halves the memory of a cohort with thousands of runs.
    return drive.astype(np.float32)
