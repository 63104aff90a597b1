"""Block-level runs with a known response, for the checks on timing."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import gamma

from putamen.pipeline.first_level.default_specs import build_run_models
from putamen.pipeline.first_level.design import build_run_design
from putamen.pipeline.first_level.response_patterns import combine_runs, compute_lagged_responses

SIGNALS = {"value": "choice", "predictionError": "outcome"}
TIMES = 2.0 * np.arange(160)
BLOCK_COUNT = 200
_NUISANCE = np.cos(np.pi * np.outer(np.arange(len(TIMES)) + 0.5, np.arange(6)) / len(TIMES))
_LOADINGS = np.random.default_rng(0).normal(size=(BLOCK_COUNT, 5)) / np.sqrt(5)


def simulate_trials(rng, jitter):
    """36 trials of a delta-rule learner. Without ``jitter``, one starts every 8 s."""
    intervals = np.array([3.0, 5.0]) + jitter * rng.uniform(-1, 1, (36, 2)) * [1, 2]
    onsets = 10 + np.append(0, intervals.cumsum()[:-1]).reshape(-1, 2)
    outcomes = 1.0 * (rng.random(36) < 0.65)
    values = np.append(0.5, 0.5 + lfilter([0.3], [1, -0.7], outcomes - 0.5)[:-1])
    return pd.DataFrame(
        {
            "choice_onset": onsets[:, 0],
            "choice_duration": 0.0,
            "outcome_onset": onsets[:, 1],
            "outcome_duration": 0.0,
            "outcome": outcomes,
            "value": values,
            "predictionError": outcomes - values,
            "missed": False,
            "of_interest": True,
        }
    )


def simulate_series(rng, trials, amplitude, lag, peak_seconds):
    """A tenth of the blocks respond to choices and a tenth to outcomes; noise has an SD of 1."""

    def convolve(onsets, weights):
        lags = (TIMES[:, None] - onsets.to_numpy() - lag) * 5 / peak_seconds
        return (gamma.pdf(lags, 6) - gamma.pdf(lags, 16) / 6) @ weights / 0.175

    innovations = rng.normal(size=(BLOCK_COUNT, len(TIMES)))
    innovations += _LOADINGS @ rng.normal(size=(5, len(TIMES)))
    series = lfilter([np.sqrt((1 - 0.4**2) / 2)], [1, -0.4], innovations)
    series[:20] += amplitude * convolve(trials["choice_onset"], np.ones(len(trials)))
    errors = trials["predictionError"].to_numpy()
    series[20:40] += amplitude * convolve(trials["outcome_onset"], 1 + errors)
    return series


def simulate_patterns(
    rng, name, *, amplitude=1.0, lag=0.0, peak_seconds=5.0, jitter=True, swapped=False
):
    """One participant with one run. Amplitude varies by 30% and latency by 0.5 s between them."""
    trials = simulate_trials(rng, jitter)
    true_trials = simulate_trials(rng, jitter) if swapped else trials
    amplitude *= rng.lognormal(0, 0.3)
    series = simulate_series(rng, true_trials, amplitude, lag + rng.normal(0, 0.5), peak_seconds)
    design = build_run_design(name, TIMES, trials, pd.DataFrame(), pd.DataFrame(index=TIMES))
    (model,) = build_run_models([design], SIGNALS)
    responses = compute_lagged_responses(series, model.design, SIGNALS, _NUISANCE)
    return combine_runs({name: (np.arange(BLOCK_COUNT), responses)})
