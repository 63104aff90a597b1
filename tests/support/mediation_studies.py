"""Simulated series of three regions whose trial amplitudes follow known paths."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.signal import lfilter

from putamen.pipeline.arrays import Floats
from putamen.pipeline.config.events import PeriodName
from putamen.pipeline.first_level.default_specs import RunModel, build_run_models
from putamen.pipeline.first_level.design import PERIODS, RunDesign, build_run_design
from putamen.pipeline.first_level.hrf import compute_event_regressors

SIGNALS: dict[str, PeriodName] = {"value": "choice", "predictionError": "outcome"}


@dataclass(frozen=True)
class TrialSchedule:
    runs: int
    volumes: int
    tr: float
    trials: int
    choice: tuple[float, float]


SCHEDULES = {
    "short": TrialSchedule(runs=1, volumes=45, tr=2.8, trials=8, choice=(3, 8)),
    "four short": TrialSchedule(runs=4, volumes=45, tr=2.8, trials=8, choice=(3, 8)),
    "bandit": TrialSchedule(runs=2, volumes=240, tr=2.16, trials=50, choice=(2, 4)),
}


@dataclass(frozen=True)
class TruePaths:
    """Mean path coefficients, which vary by 20% between participants.

    x has unit SD; m and y have residuals of SD 0.6. ``noise`` is each region's noise SD,
    ``shared`` the noise correlation between regions, ``gains`` the between-participant SD of each
    region's log gain, and ``delays`` each region's HRF delay in seconds.
    """

    a: float = 0.0
    b: float = 0.0
    direct: float = 0.0
    noise: tuple[float, float, float] = (0.4, 0.4, 0.4)
    shared: float = 0.0
    gains: float = 0.0
    delays: tuple[float, float, float] = (0, 0, 0)
    resting: bool = False


@cache
def build_design(schedule: TrialSchedule, design_index: int) -> RunDesign:
    """Return a seeded run with jittered trials, six motion columns and a 128 s high-pass."""
    rng = np.random.default_rng(design_index)
    times = np.arange(schedule.volumes) * schedule.tr
    durations = rng.uniform(*schedule.choice, schedule.trials)
    gaps = rng.dirichlet(np.full(schedule.trials, 3)) * (times[-1] - 12 - durations.sum())
    outcome_onsets = np.cumsum(gaps + durations)
    trials = pd.DataFrame(
        {
            "choice_onset": outcome_onsets - durations,
            "choice_duration": durations,
            "outcome_onset": outcome_onsets,
            "outcome_duration": 0.0,
            "outcome": np.nan,
            "missed": False,
            "of_interest": True,
            **{name: rng.normal(size=schedule.trials) for name in SIGNALS},
        }
    )
    cycles = np.arange(1, 1 + int(2 * times[-1] / 128))
    cosines = np.cos(np.pi * np.outer(np.arange(len(times)) + 0.5, cycles) / len(times))
    motion = rng.normal(size=(len(times), 6)).cumsum(axis=0)
    nuisance_events = pd.DataFrame(columns=["name", "onset", "duration"])
    confounds = pd.DataFrame(np.c_[cosines, motion])
    return build_run_design(str(design_index), times, trials, nuisance_events, confounds)


@cache
def build_run_model(schedule: TrialSchedule, design_index: int) -> RunModel:
    return build_run_models([build_design(schedule, design_index)], SIGNALS)[0]


@cache
def _compute_trial_responses(schedule: TrialSchedule, design_index: int, delay: float) -> Floats:
    run = build_design(schedule, design_index)
    timings = [(run.get_column(f"{period}_onset"), run.get_durations(period)) for period in PERIODS]
    return np.hstack(
        [compute_event_regressors(run.times - delay, *timing).toarray() for timing in timings]
    )


@cache
def _get_signals(schedule: TrialSchedule, design_index: int) -> Floats:
    return build_design(schedule, design_index).trials[list(SIGNALS)].to_numpy().T


@cache
def load_resting_series() -> list[Floats]:
    """Return neurolib's resting runs as (n_volumes, n_regions), resampled to a TR of 2.16 s."""
    spec = find_spec("neurolib")
    if spec is None or spec.origin is None:
        return []
    paths = (Path(spec.origin).parent / "data/datasets/hcp/subjects").glob("*/functional/*.mat")
    return [loadmat(path)["tc"].T[::3] for path in sorted(paths)]


def _draw_noise(
    truth: TruePaths, volume_count: int, regions: list[int], rng: np.random.Generator
) -> Floats:
    """Return a noise column for each of ``regions``, in which x, m and y are 0, 1 and 2."""
    noise_sds = np.take(truth.noise, regions)
    region_count = len(regions)
    if truth.resting:
        run = load_resting_series()[rng.integers(len(load_resting_series()))]
        start = rng.integers(len(run) - volume_count)
        series = run[
            start : start + volume_count, rng.choice(run.shape[1], region_count, replace=False)
        ]
        return (series - series.mean(axis=0)) / series.std(axis=0) * noise_sds
    white = rng.normal(size=(2, volume_count, region_count + 1))
    series = (white[0] + lfilter([0.8], [1, -0.6], white[1], axis=0)) / np.sqrt(2)
    mixed = np.sqrt(1 - truth.shared) * series[:, :-1] + np.sqrt(truth.shared) * series[:, -1:]
    return mixed * noise_sds


def simulate_participant(
    truth: TruePaths,
    schedule: TrialSchedule,
    rng: np.random.Generator,
    design_count: int = 60,
    voxel_count: int = 1,
) -> Iterator[tuple[int, Floats]]:
    """Yield each run's design index and its series, with x, m and y as columns.

    m has ``voxel_count`` columns with independent noise. All regions respond to both periods, to
    value and to prediction error, and share their outcome amplitudes.
    """
    a, b, direct = np.multiply((truth.a, truth.b, truth.direct), rng.normal(1, 0.2, 3))
    gains = rng.lognormal(0, truth.gains, 3)
    regions = [0, *[1] * voxel_count, 2]
    for design_index in rng.choice(design_count, schedule.runs, replace=False).tolist():
        value, error = _get_signals(schedule, design_index)
        x, m_residual, y_residual, shared_amplitude = rng.normal(size=(4, schedule.trials))
        m = a * x + 0.6 * m_residual
        amplitudes = (x, m, b * m + direct * x + 0.6 * y_residual)
        signal = [
            _compute_trial_responses(schedule, design_index, delay)
            @ np.concatenate([2 + value / 2 + amplitude, 1 + error + shared_amplitude])
            for delay, amplitude in zip(truth.delays, amplitudes, strict=True)
        ]
        noise = _draw_noise(truth, schedule.volumes, regions, rng)
        yield design_index, (gains * np.transpose(signal))[:, regions] + noise
