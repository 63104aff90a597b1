"""The canonical double-gamma HRF and its derivatives, convolved with events."""

from functools import cache

import numpy as np
from scipy.sparse import csc_array
from scipy.special import gammainc

from putamen.pipeline.arrays import Floats

HRF_TIME_SCALES: tuple[float, ...] = tuple((1.2 ** np.arange(-4, 3)).tolist())
"""Factors that stretch the canonical HRF in time. The responses peak after 2.4 to 7.2 seconds."""

CANONICAL_PRIOR_ODDS = 20.0
"""Prior odds of the canonical time scale against each other one."""

BASIS_NAMES = ("canonical", "derivative", "dispersion")
"""The informed basis set (Friston et al. 1998)."""

_PEAK_SHAPE = 6.0
_UNDERSHOOT_SHAPE = 16.0
_UNDERSHOOT_RATIO = 1 / 6
_HRF_SECONDS = 32.0
_TABLE_STEP = 0.002
_HALF_STEP = 0.5
"""Seconds on either side of the central difference that gives the temporal derivative."""
_DISPERSION_STEP = 0.01
_TABLE_LAGS = np.arange(-_HALF_STEP - _TABLE_STEP, _HRF_SECONDS + 2 * _HALF_STEP, _TABLE_STEP)


def _integrate_hrf(lags: Floats, dispersion: float = 1.0) -> Floats:
    """Return the response to a unit step at ``lags`` seconds, which levels off at 1."""
    seconds = np.append(lags.clip(0, _HRF_SECONDS), _HRF_SECONDS)
    peak = gammainc(_PEAK_SHAPE / dispersion, seconds / dispersion)
    area = peak - _UNDERSHOOT_RATIO * gammainc(_UNDERSHOOT_SHAPE, seconds)
    return area[:-1] / area[-1]


@cache
def _tabulate_basis(basis_index: int) -> tuple[Floats, Floats]:
    """Return the step and impulse responses of one basis function at ``_TABLE_LAGS``."""
    step = _integrate_hrf(_TABLE_LAGS)
    if BASIS_NAMES[basis_index] == "derivative":
        step = _integrate_hrf(_TABLE_LAGS + _HALF_STEP) - _integrate_hrf(_TABLE_LAGS - _HALF_STEP)
    elif BASIS_NAMES[basis_index] == "dispersion":
        step = (step - _integrate_hrf(_TABLE_LAGS, 1 + _DISPERSION_STEP)) / _DISPERSION_STEP
        # As in SPM, it is orthogonal to the first two functions, and leaves them their variance.
        steps, impulses = np.array([_tabulate_basis(0), _tabulate_basis(1)]).transpose(1, 2, 0)
        step -= steps @ np.linalg.lstsq(impulses, np.gradient(step, _TABLE_STEP))[0]
    return step, np.gradient(step, _TABLE_STEP)


def _interpolate_table(table: Floats, lags: Floats) -> Floats:
    """Interpolate linearly on the uniform grid, which needs no search, unlike ``np.interp``."""
    positions = ((lags - _TABLE_LAGS[0]) / _TABLE_STEP).clip(0, len(table) - 1)
    indices = np.minimum(positions.astype(int), len(table) - 2)
    lower = table[indices]
    return lower + (positions - indices) * (table[indices + 1] - lower)


def _evaluate_response(
    lags: Floats, durations: Floats, time_scale: float, basis_index: int
) -> Floats:
    step, impulse = _tabulate_basis(basis_index)
    onset_response = _interpolate_table(step, lags / time_scale)
    response = onset_response - _interpolate_table(step, (lags - durations) / time_scale)
    if (durations > 0).all():
        return response
    impulse_response = _interpolate_table(impulse, lags / time_scale) / time_scale
    return np.where(durations > 0, response, impulse_response)


def compute_event_regressors(
    times: Floats, onsets: Floats, durations: Floats, time_scale: float = 1.0, basis_index: int = 0
) -> csc_array:
    """Convolve each event with one basis function of the HRF.

    A long block levels off at 1. An event of zero duration is an impulse with the area of a
    one-second event, so its scale does not depend on the repetition time.

    Parameters
    ----------
    times : ndarray of shape (n_volumes,)
        Increasing acquisition times, in seconds.
    onsets, durations : ndarray of shape (n_events,)
        In seconds. An event with NaN in either gets a column of zeros.
    time_scale : float
        Factor that stretches the HRF in time.
    basis_index : int
        Index into ``BASIS_NAMES``.

    Returns
    -------
    csc_array of shape (n_volumes, n_events)
    """
    # NaN sorts last, so an event without timing spans no volume.
    offsets = onsets + durations
    starts = np.searchsorted(times, offsets - durations + _TABLE_LAGS[0] * time_scale)
    counts = np.searchsorted(times, offsets + _TABLE_LAGS[-1] * time_scale) - starts
    pointers = np.append(0, counts.cumsum())
    events = np.repeat(np.arange(len(onsets)), counts)
    volumes = np.arange(pointers[-1]) + (starts - pointers[:-1])[events]
    lags = times[volumes] - onsets[events]
    values = _evaluate_response(lags, durations[events], time_scale, basis_index)
    return csc_array((values, volumes, pointers), shape=(len(times), len(onsets)))


@cache
def compute_peak_response(duration: float, time_scale: float = 1.0) -> float:
    """Return the maximum of the regressor of one event that lasts ``duration`` seconds."""
    lags = np.arange(0, 20, 0.05) * time_scale
    return float(_evaluate_response(lags, np.array([duration]), time_scale, 0).max())
