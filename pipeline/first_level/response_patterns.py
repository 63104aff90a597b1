"""A run's spatial pattern of response to its events, with the onsets shifted by each lag."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import csc_array

from putamen.pipeline.arrays import Floats, Ints
from putamen.pipeline.config.events import PeriodName
from putamen.pipeline.first_level.design import RunDesign
from putamen.pipeline.first_level.glm import MIN_DOF, LinearModel
from putamen.pipeline.first_level.noise import build_whitening_filter, whiten_rows

MAX_LAG = 30
LAGS = np.arange(-MAX_LAG, MAX_LAG + 1)
"""Seconds added to every onset. Lag 0 has the index ``MAX_LAG``."""
TOLERATED_LAG = 2
"""Seconds. Haemodynamic responses differ from the canonical one by this much."""
IS_ACCEPTABLE_LAG = np.abs(LAGS) <= TOLERATED_LAG

MAX_BLOCKS = 2048
_GRID_STEP = 0.5
_MAX_AUTOCORRELATION = 0.9
_MIN_SINGULAR_VALUE = 1e-3


@dataclass
class ResponsePatterns:
    """A participant's responses in cubic blocks of voxels, in units of their standard errors.

    Attributes
    ----------
    blocks : ndarray of shape (n_blocks,)
        The blocks that the participant has, numbered alike for every image on one grid.
    by_lag : ndarray of shape (n_lags, n_regressors, n_blocks)
        Over all runs.
    by_run : mapping of str to ndarray of shape (n_tolerated_lags, n_regressors, n_blocks)
    """

    blocks: Ints
    by_lag: Floats
    by_run: dict[str, Floats] = field(default_factory=dict)


def average_blocks(data: Floats, voxels: Ints, shape: tuple[int, ...]) -> tuple[Ints, Floats]:
    """Return the blocks that ``voxels`` fall in, and the mean of ``data``'s rows in each."""
    edge = math.ceil((math.prod(shape) / MAX_BLOCKS) ** (1 / 3))
    coordinates = tuple(axis // edge for axis in np.unravel_index(voxels, shape, order="F"))
    labels = np.ravel_multi_index(coordinates, tuple(-(-length // edge) for length in shape))
    counts = np.bincount(labels)
    weights = (1 / counts[labels]).astype(data.dtype)
    means = csc_array((weights, labels, np.arange(len(voxels) + 1))) @ data
    blocks = np.flatnonzero(counts)
    return blocks, means[blocks]


def _build_lagged_regressors(design: RunDesign, signals: Mapping[str, PeriodName]) -> Floats:
    """Return each period's mean, each signal and the other events: (n_lags, n_terms, n_volumes)."""
    times = design.times
    grid = np.arange(times[0] - MAX_LAG, times[-1] + MAX_LAG + _GRID_STEP, _GRID_STEP)
    dense_design = replace(design, times=grid, _cache={})
    columns = [dense_design.get_events(period).sum(axis=1) for period in design.periods]
    for name, period in signals.items():
        weights = np.nan_to_num(design.modulators[name]) * design.get_trials_of_interest(period)
        columns.append(dense_design.get_events(period) @ weights)
    other_events = np.zeros(len(times))
    for name, regressor in design.nuisance.items():
        if name.startswith("nuisance_event_"):
            other_events += regressor
    columns.append(np.interp(grid, times, other_events, left=0, right=0))
    return np.stack([np.interp(times - LAGS[:, None], grid, column) for column in columns], axis=1)


def _normalize_rows(rows: Floats) -> Floats:
    norms = np.linalg.norm(rows, axis=-1, keepdims=True)
    return rows / np.where(norms > 0, norms, 1)


def compute_lagged_responses(
    series: Floats, design: RunDesign, signals: Mapping[str, PeriodName], nuisance: Floats
) -> Floats | None:
    """Project prewhitened series on the task regressors at each of ``LAGS``.

    The regressors are orthonormalized symmetrically, so each keeps its meaning across participants
    and the squared coordinates sum to the explained variance.

    Parameters
    ----------
    series : ndarray of shape (n_blocks, n_volumes)
    signals : mapping of str to period
        The modulators of ``design`` to use beside each period's mean.
    nuisance : ndarray of shape (n_volumes, n_columns)
        Regressors that do not depend on the onsets.

    Returns
    -------
    ndarray of shape (n_lags, n_regressors, n_blocks), or None if the run is too short
        Values with unit variance where there is no response.
    """
    regressors = _build_lagged_regressors(design, signals)
    model = LinearModel(nuisance)
    if model.dof < regressors.shape[1] + MIN_DOF:
        return None
    residuals = _normalize_rows(series - series @ model.basis @ model.basis.T)
    autocorrelation = np.vecdot(residuals[:, 1:], residuals[:, :-1]).mean(keepdims=True)
    whitening_filter = build_whitening_filter(autocorrelation.clip(0, _MAX_AUTOCORRELATION))
    basis, _ = model.whiten(whitening_filter)

    def whiten_and_project(rows: Floats) -> Floats:
        whitened = whiten_rows(_normalize_rows(rows), whitening_filter)
        return whitened - whitened @ basis.T @ basis

    columns = whiten_and_project(regressors.reshape(-1, regressors.shape[2]))
    left, singular_values, right = np.linalg.svd(
        columns.reshape(regressors.shape), full_matrices=False
    )
    orthonormal = (left * (singular_values > _MIN_SINGULAR_VALUE)[:, None]) @ right
    whitened = _normalize_rows(whiten_and_project(residuals)) * np.sqrt(model.dof)
    coordinates = orthonormal.reshape(columns.shape).astype(np.float32) @ whitened.T.astype("f")
    return coordinates.reshape(*regressors.shape[:2], -1)


def combine_runs(runs: Mapping[str, tuple[Ints, Floats]]) -> ResponsePatterns | None:
    """Pool each run's blocks and lagged responses. Half precision keeps large cohorts small."""
    if not runs:
        return None
    blocks = np.unique(np.concatenate([run_blocks for run_blocks, _ in runs.values()]))
    total = np.zeros((*next(iter(runs.values()))[1].shape[:2], len(blocks)), np.float32)
    by_run = {}
    for run, (run_blocks, responses) in runs.items():
        columns = np.searchsorted(blocks, run_blocks)
        total[..., columns] += responses
        by_run[run] = np.zeros((IS_ACCEPTABLE_LAG.sum(), *total.shape[1:]), np.float16)
        by_run[run][..., columns] = responses[IS_ACCEPTABLE_LAG]
    return ResponsePatterns(blocks, (total / np.sqrt(len(runs))).astype(np.float16), by_run)
