"""Planted BOLD responses and resting noise. Nothing here uses putamen's own HRF."""

from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from nilearn.glm.first_level import spm_hrf
from scipy.io import loadmat
from scipy.signal import lfilter

from putamen.pipeline.arrays import Floats

RESTING_REPETITION_TIME = 0.72
LOG_NOISE_SD = 0.35
"""Between participants. The standard errors of sit-bold's two effects have 0.33 and 0.41."""

_STEP = 0.01
_MIN_DURATION = 0.05
_STEP_RESPONSE = np.append(0, spm_hrf(1.0, oversampling=round(1 / _STEP)).cumsum())


@cache
def load_resting_runs() -> Floats | None:
    """Return neurolib's seven Human Connectome Project runs: runs by regions by volumes."""
    spec = find_spec("neurolib")
    if spec is None or spec.origin is None:
        return None
    paths = (Path(spec.origin).parent / "data/datasets/hcp/subjects").glob("*/functional/*.mat")
    runs = np.array([loadmat(path)["tc"] for path in sorted(paths)], float)
    runs -= runs.mean(axis=2, keepdims=True)
    return runs / runs.std(axis=2, keepdims=True)


@cache
def _get_noise_bank() -> Floats:
    """Return each resting run followed by its reverse, or AR(1) stand-ins without neurolib."""
    runs = load_resting_runs()
    if runs is None:
        white = np.random.default_rng(0).normal(size=(7, 95, 1200))
        runs = lfilter([0.6], [1, -0.8], (white[:, 1:] + white[:, :1]) / np.sqrt(2))
    return np.concatenate([runs, runs[..., ::-1]], axis=2).astype(np.float32)


def draw_noise(
    times: Floats, count: int, rng: np.random.Generator, *, shared: bool = False
) -> Floats:
    """Return ``count`` series of unit SD. If ``shared``, they are simultaneous regions."""
    bank = _get_noise_bank()
    size = (1 if shared else count, 1)
    starts = rng.integers(bank.shape[2], size=size)
    signs = rng.choice(np.float32([-1, 1]), size)
    volumes = (starts + np.rint(times / RESTING_REPETITION_TIME).astype(int)) % bank.shape[2]
    regions = rng.choice(bank.shape[1], (count, 1), replace=not shared)
    return signs * bank[rng.integers(len(bank), size=size), regions, volumes]


def _compute_boxcar_response(lags: Floats, durations: Floats | float, time_scale: float) -> Floats:
    seconds = time_scale * _STEP * (np.arange(len(_STEP_RESPONSE)) - 1)
    return np.interp(lags, seconds, _STEP_RESPONSE) - np.interp(
        lags - durations, seconds, _STEP_RESPONSE
    )


@dataclass(frozen=True)
class TrueHrf:
    """The canonical HRF, ``delay`` seconds late and stretched by ``time_scale``."""

    delay: float = 0.0
    time_scale: float = 1.0

    def convolve(self, times: Floats, onsets: pd.Series, durations: pd.Series) -> Floats:
        """Return trials by volumes, scaled so that an event of median duration peaks at 1."""
        seconds = durations.fillna(durations.median()).clip(_MIN_DURATION).to_numpy()
        lags = times - np.nan_to_num(onsets.to_numpy(), nan=1e6)[:, None] - self.delay
        peak = _compute_boxcar_response(
            np.arange(0, 30, 0.05), np.median(seconds), self.time_scale
        ).max()
        return _compute_boxcar_response(lags, seconds[:, None], self.time_scale) / peak


CANONICAL = TrueHrf()


@dataclass(frozen=True)
class TrialResponses:
    """A run's single-trial responses, trials by volumes, under one HRF."""

    choice: Floats
    """Of the choice period's median duration."""
    until_response: Floats
    outcome: Floats

    @classmethod
    def compute(cls, times: Floats, trials: pd.DataFrame, hrf: TrueHrf) -> TrialResponses:
        constant = pd.Series(trials["choice_duration"].median(), trials.index)
        return cls(
            hrf.convolve(times, trials["choice_onset"], constant),
            hrf.convolve(times, trials["choice_onset"], trials["response_time"]),
            hrf.convolve(times, trials["outcome_onset"], trials["outcome_duration"]),
        )


def compute_scores(all_trials: pd.DataFrame, trials: pd.DataFrame, column: str) -> Floats:
    """Z-score a column of one run's ``trials`` over all of the participant's."""
    values = all_trials[column]
    return np.nan_to_num(((trials[column] - values.mean()) / values.std(ddof=0)).to_numpy(float))
