"""Regional series with known effects, for measuring the first level's error rates and power.

Responses use nilearn's HRF on a fine time grid, independently of the pipeline's HRF.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.signal import fftconvolve, lfilter

from putamen.pipeline.arrays import Floats
from putamen.pipeline.connectivity.curves import add_learning_curves
from putamen.pipeline.first_level.design import RunDesign, build_run_design

TR = 2.0
STEP = 0.05
NO_EVENTS = pd.DataFrame(columns=["name", "onset", "duration"])


@cache
def _compute_hrf_kernel(time_scale: float) -> Floats:
    from nilearn.glm.first_level import spm_hrf

    return time_scale * spm_hrf(1.0, oversampling=round(time_scale / STEP))


def standardize(values: Floats) -> Floats:
    return (values - values.mean()) / values.std()


def simulate_bandit_trials(
    rng: np.random.Generator, n_trials: int, outcome_delay_range: tuple[float, float]
) -> pd.DataFrame:
    """Return the trials of a Q-learner on an 80/20 bandit that reverses every 20 trials.

    ``outcome_delay_range`` bounds the seconds from response to outcome. The columns ``slow`` and
    ``slow_error`` are the value and the prediction error at a third of the learning rate.
    """
    learning_rate = rng.uniform(0.2, 0.5)
    values = np.full((2, 2), 0.5)
    rows = []
    time_s = 4.0
    for trial in range(n_trials):
        choice = int(rng.random() < 1 / (1 + np.exp(-5 * (values[0, 1] - values[0, 0]))))
        reward = float(rng.random() < (0.8 if choice == trial // 20 % 2 else 0.2))
        latency = rng.uniform(0.6, 1.4)
        outcome_onset = time_s + latency + rng.uniform(*outcome_delay_range)
        errors = reward - values[:, choice]
        rows.append(
            (str(choice), reward, time_s, latency, outcome_onset, *values[:, choice], *errors)
        )
        values[:, choice] += np.array([learning_rate, learning_rate / 3]) * errors
        time_s = outcome_onset + rng.uniform(2, 5)
    signals = ["value", "slow", "predictionError", "slow_error"]
    timing = ["choice_onset", "choice_duration", "outcome_onset"]
    trials = pd.DataFrame(rows, columns=["choice", "outcome", *timing, *signals])
    trials[signals] = trials[signals].apply(standardize)
    constant_columns = {"state": "", "outcome_duration": 0.0, "missed": False, "of_interest": True}
    return add_learning_curves(trials.assign(**constant_columns, reset=trials.index == 0), "value")


@dataclass(frozen=True)
class PlantedRun:
    """One participant's run design, with generators of responses and noise for it."""

    design: RunDesign
    rng: np.random.Generator

    def get_signal(self, name: str) -> Floats:
        return self.design.trials[name].to_numpy()

    def draw_amplitudes(self, sd: float = 1.0) -> Floats:
        return sd * self.rng.standard_normal(len(self.design.trials))

    def simulate_response(
        self,
        choice: Floats | float,
        outcome: Floats | float,
        delay_s: float = 0,
        time_scale: float = 1,
    ) -> Floats:
        """Return the BOLD series for the trial amplitudes ``choice`` and ``outcome``.

        An amplitude of 1 for one second peaks near 0.2. The HRF is delayed by ``delay_s`` seconds
        and stretched by ``time_scale``.
        """
        trials = self.design.trials
        times = self.design.times
        onsets, durations, outcomes = (
            np.round(trials[name].to_numpy() / STEP).astype(int)
            for name in ("choice_onset", "choice_duration", "outcome_onset")
        )
        edges = np.zeros(round(times[-1] / STEP) + 1)
        edges[onsets] = choice
        edges[onsets + durations] = -choice
        neural = edges.cumsum()
        neural[outcomes] += outcome / STEP
        bold = fftconvolve(neural, _compute_hrf_kernel(time_scale))
        # The kernel's first sample is a step late, and a boxcar's steps are half a step early.
        return np.interp(times - delay_s + STEP / 2, STEP * np.arange(len(bold)), bold)

    def draw_noise(self, sd: float, rho: float = 0.3) -> Floats:
        """Return stationary AR(1) noise with standard deviation ``sd`` and coefficient ``rho``."""
        white = self.rng.standard_normal(len(self.design.times) + 20)
        return sd * np.sqrt(1 - rho**2) * lfilter([1], [1, -rho], white)[20:]


def create_bandit_run(
    rng: np.random.Generator, n_trials: int = 60, outcome_delay_range: tuple[float, float] = (1, 4)
) -> PlantedRun:
    trials = simulate_bandit_trials(rng, n_trials, outcome_delay_range)
    times = np.arange(0, trials["outcome_onset"].iloc[-1] + 16, TR)
    orders = np.arange(1, int(2 * len(times) * TR / 128) + 1)
    drift = np.cos(np.pi * np.outer(np.arange(len(times)) + 0.5, orders) / len(times))
    confounds = pd.DataFrame(drift).add_prefix("cosine")
    return PlantedRun(
        build_run_design("sub-01_task-bandit", times, trials, NO_EVENTS, confounds), rng
    )
