"""A region's trial-to-trial fluctuations, estimated with shrinkage.

The series is fixed effects, plus a random amplitude for each period of each trial, plus AR(1)
noise. The log variance of the amplitudes is linear in moderators. Restricted maximum likelihood
sets the variances, and the amplitudes are their best linear unbiased predictions. Unlike
single-trial betas, these stay stable when trials overlap.
"""

from collections.abc import Sequence
from math import cosh, log, sqrt, tanh
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.linalg import solve_triangular
from scipy.linalg.blas import dsyrk
from scipy.linalg.lapack import dpotrf, dtbtrs
from scipy.optimize import minimize

from putamen.pipeline.arrays import Floats, Ints
from putamen.pipeline.first_level.glm import LinearModel

_MAX_LOG_VARIANCE_RATIO = 9.0
_MAX_VARIANCE_SLOPE = 2.0
_VARIANCE_SLOPE_PRIOR_SD = 3.0
_GRADIENT_STEP = 1e-5


class AmplitudeFit(NamedTuple):
    """Predictions of a mixed model.

    Attributes
    ----------
    amplitudes : list of ndarray of shape (n_events,)
        One for each block of events.
    curve_weights : ndarray of shape (n_curves,)
    variance_slopes : ndarray of shape (n_moderators,)
        The change in the amplitudes' log variance per unit of each moderator.
    residuals : ndarray of shape (n_volumes,)
        The series less its predicted random effects and its fixed effects.
    """

    amplitudes: list[Floats]
    curve_weights: Floats
    variance_slopes: Floats
    residuals: Floats


def _expand_precision(rows: Floats) -> Floats:
    """Return A, B and C such that the AR(1) precision times ``rows`` is A - rho B + rho^2 C."""
    parts = np.zeros((3, *rows.shape))
    parts[0] = rows
    parts[1, :, 1:] += rows[:, :-1]
    parts[1, :, :-1] += rows[:, 1:]
    parts[2, :, 1:-1] = rows[:, 1:-1]
    return parts


def _sort_events(events: Floats) -> tuple[Ints, int]:
    """Return the order of the rows' onsets, and the bandwidth of their products in that order."""
    nonzero = events != 0
    starts = nonzero.argmax(axis=1)
    ends = np.where(nonzero.any(axis=1), nonzero.shape[1] - nonzero[:, ::-1].argmax(axis=1), 0)
    order = starts.argsort(kind="stable")
    overlaps = np.searchsorted(starts[order], ends[order], "right") - np.arange(len(order))
    return order, int(overlaps.max())


def _compute_bands(left: Floats, right: Floats, bandwidth: int) -> Floats:
    """Return each symmetric ``left @ right.T`` in banded storage, from the diagonal onwards."""
    bands = np.zeros((len(left), len(right), bandwidth))
    for lag in range(bandwidth):
        bands[:, : len(right) - lag, lag] = np.vecdot(left[:, lag:], right[: len(right) - lag])
    return bands


@njit(cache=True, fastmath=True, error_model="numpy")
def _evaluate_precision(parts: Floats, rho: float) -> Floats:
    """Return A - rho B + rho^2 C."""
    total = np.empty(parts.shape[1:])
    for i in range(total.shape[0]):
        for j in range(total.shape[1]):
            total[i, j] = parts[0, i, j] - rho * parts[1, i, j] + rho**2 * parts[2, i, j]
    return total


@njit(cache=True, fastmath=True, error_model="numpy")
def _subtract_multiple(target: Floats, factor: float, source: Floats) -> None:
    for j in range(len(source)):
        target[j] -= factor * source[j]


@njit(cache=True, fastmath=True, error_model="numpy")
def _eliminate_events(
    bands: Floats, crosses: Floats, corners: Floats, rho: float, log_variances: Floats
) -> tuple[float, Floats, Floats, Floats]:
    """Factorize the events' rows of the penalized equations, and return their log determinant.

    ``log_variances`` are those of the events, then of the curves. LAPACK's banded solver takes one
    column at a time, and is several times slower.
    """
    band = _evaluate_precision(bands, rho)
    cross = _evaluate_precision(crosses, rho)
    corner = _evaluate_precision(corners, rho)
    log_determinant = float(log_variances.sum())
    penalties = np.exp(-log_variances)
    for curve in range(len(penalties) - len(band)):
        corner[curve, curve] += penalties[len(band) + curve]
    for i in range(len(band)):
        band[i, 0] += penalties[i]
        log_determinant += log(band[i, 0])
        scale = 1 / sqrt(band[i, 0])
        for rows in (band, cross):
            for j in range(rows.shape[1]):
                rows[i, j] *= scale
        for lag in range(1, min(band.shape[1], len(band) - i)):
            if band[i, lag]:
                _subtract_multiple(band[i + lag], band[i, lag], band[i, lag:])
                _subtract_multiple(cross[i + lag], band[i, lag], cross[i])
    return log_determinant, band, cross, corner


class _MixedModel:
    """Henderson's equations, with the series as a last column so that one factor gives all.

    Only neighbouring events overlap. So they come first, in order of time, where their part of
    the equations is banded. The parameters are the inverse hyperbolic tangent of the noise
    coefficient, each block's log variance ratio, and the variance slopes.
    """

    def __init__(
        self, series: Floats, fixed: LinearModel, blocks: Sequence[Floats], moderators: Floats
    ) -> None:
        """``blocks`` are those of the events, then the curves; ``moderators`` are the events'."""
        self._dof = fixed.dof
        self._sizes = [block.shape[1] for block in blocks]
        # Unit-norm events make the variance ratios comparable between periods and designs.
        self._norms = [np.sqrt((x**2).sum() / max(x.shape[1], 1)) or 1.0 for x in blocks]
        *events, curves = (block / norm for block, norm in zip(blocks, self._norms, strict=True))
        rows = np.hstack(events).T
        self._order, bandwidth = _sort_events(rows)
        rows = rows[self._order]
        membership = np.repeat(np.eye(len(blocks)), self._sizes, axis=0)
        predictors = np.hstack([membership, np.pad(moderators, [(0, self._sizes[-1]), (0, 0)])])
        self._variance_predictors = np.vstack([predictors[self._order], predictors[len(rows) :]])
        residuals = series - fixed.basis @ (fixed.basis.T @ series)
        dense = np.column_stack([curves, fixed.basis, residuals])
        expanded = _expand_precision(rows)
        bands = _compute_bands(expanded, rows, bandwidth)
        self._products = bands, expanded @ dense, _expand_precision(dense.T) @ dense

    def _factorize(self, parameters: Floats) -> tuple[float, Floats, Floats, Floats]:
        """Return the REML deviance, and the Cholesky factor's band, off-diagonal and corner."""
        log_variances = self._variance_predictors @ parameters[1:]
        deviance, band, cross, corner = _eliminate_events(
            *self._products, tanh(parameters[0]), log_variances
        )
        corner = dsyrk(-1.0, cross.T, 1.0, corner.T, overwrite_c=True)
        corner, failed = dpotrf(corner, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("The seed's series is explained without any noise.")
        logs = np.log(corner.diagonal()).tolist()
        deviance += 2 * (log(cosh(parameters[0])) + sum(logs[:-1]) + self._dof * logs[-1])
        return deviance, band, cross, corner

    def compute_objective(self, parameters: Floats) -> float:
        """Return the deviance, with a weak prior against zero variances (Chung et al. 2013)."""
        slopes = parameters[len(self._sizes) + 1 :] / _VARIANCE_SLOPE_PRIOR_SD
        penalty = slopes @ slopes - sum(parameters[1 : len(self._sizes) + 1])
        return self._factorize(parameters)[0] + penalty

    def compute_objective_and_gradient(self, parameters: Floats) -> tuple[float, Floats]:
        steps = np.vstack([np.zeros(len(parameters)), _GRADIENT_STEP * np.eye(len(parameters))])
        values = np.array([self.compute_objective(point) for point in parameters + steps])
        return values[0], (values[1:] - values[0]) / _GRADIENT_STEP

    def predict_effects(self, parameters: Floats) -> list[Floats]:
        _, band, cross, corner = self._factorize(parameters)
        dense = solve_triangular(corner[:-1, :-1], corner[:-1, -1])
        right = cross[:, -1] - cross[:, :-1] @ dense
        events, _ = dtbtrs(band.T, right[:, None], uplo="L", trans="T")
        solution = np.append(events[self._order.argsort()], dense[: self._sizes[-1]])
        blocks = np.split(solution, np.cumsum(self._sizes)[:-1])
        return [block / norm for block, norm in zip(blocks, self._norms, strict=True)]


def predict_trial_amplitudes(
    series: Floats,
    fixed: LinearModel,
    events: Sequence[Floats],
    moderators: Sequence[Floats],
    curves: Floats,
) -> AmplitudeFit:
    """Predict each event's departure from the ``fixed`` effects.

    Parameters
    ----------
    series : ndarray of shape (n_volumes,)
    events : sequence of ndarray of shape (n_volumes, n_events)
        Blocks of regressors. Each block has a variance of its own.
    moderators : sequence of ndarray of shape (n_events, n_moderators)
        For each block, what its events' log variance is linear in.
    curves : ndarray of shape (n_volumes, n_curves)
        Further random effects, which may span the run.
    """
    blocks = [*events, curves]
    model = _MixedModel(series, fixed, blocks, np.concatenate(moderators))
    counts = [1, len(events), 1, moderators[0].shape[1]]
    limits = np.repeat([2.0, *[_MAX_LOG_VARIANCE_RATIO] * 2, _MAX_VARIANCE_SLOPE], counts)
    # Parameters of similar curvature spare the optimizer most of its iterations.
    scales = np.repeat([0.1, 0.5, 1.0, 0.3], counts)

    def evaluate_scaled(point: Floats) -> tuple[float, Floats]:
        value, gradient = model.compute_objective_and_gradient(point * scales)
        return value, gradient * scales

    start = np.repeat([0.3, 0, 0, 0], counts) / scales
    bounds = np.column_stack([-limits, limits]) / scales[:, None]
    options = {"gtol": 0.05, "maxiter": 30}
    result = minimize(evaluate_scaled, start, jac=True, bounds=bounds, options=options)
    parameters = result.x * scales
    effects = model.predict_effects(parameters)
    residuals = series - sum(x @ effect for x, effect in zip(blocks, effects, strict=True))
    residuals -= fixed.basis @ (fixed.basis.T @ residuals)
    return AmplitudeFit(effects[:-1], effects[-1], parameters[-counts[-1] :], residuals)
