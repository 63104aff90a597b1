"""The time scale of the HRF, estimated from the data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from putamen.pipeline.arrays import Floats
from putamen.pipeline.first_level.design import RunDesign
from putamen.pipeline.first_level.design_matrix import build_task_regressors, stack_regressors
from putamen.pipeline.first_level.glm import (
    Estimator,
    GlmEstimates,
    LinearModel,
    compute_residual_sum_of_squares,
    create_least_squares_estimator,
)
from putamen.pipeline.first_level.hrf import CANONICAL_PRIOR_ODDS, HRF_TIME_SCALES
from putamen.pipeline.first_level.noise import build_whitening_filter, whiten_rows
from putamen.pipeline.first_level.specs import TermSpec

_LOG_PRIOR = np.log(np.where(np.equal(HRF_TIME_SCALES, 1), CANONICAL_PRIOR_ODDS, 1))
_NOISE_DECAY_SECONDS = 2.5
"""The time constant of the working noise model under which a region's time scale is selected."""
_MIN_LOG_WEIGHT = -30.0
"""Keeps denormal numbers, which are slow, out of the weights."""


class AveragedHrfModel:
    """One GLM under each of ``HRF_TIME_SCALES``, averaged by posterior probability."""

    def __init__(self, models: Sequence[LinearModel]) -> None:
        self._models = models
        self.contrast_count = models[0].contrast_count
        self.dof = min(model.dof for model in models)

    def create_estimator(self, whitening_filter: Floats, dtype: np.dtype) -> Estimator:
        factors = [model.whiten(whitening_filter) for model in self._models]
        estimators = [create_least_squares_estimator(*pair, dtype) for pair in factors]
        bases = [basis.astype(dtype) for basis, _ in factors]

        def estimate(whitened: Floats, total_squares: Floats) -> GlmEstimates:
            results = np.array([estimator(whitened, total_squares) for estimator in estimators])
            effects, variances = results.swapaxes(0, 1)
            explained = np.array([np.square(whitened @ basis.T).sum(axis=1) for basis in bases])
            weights = _compute_posterior(total_squares, explained, self.dof)[:, None]
            effect = (weights * effects).sum(axis=0)
            return GlmEstimates(
                effect, (weights * (variances + (effects - effect) ** 2)).sum(axis=0)
            )

        return estimate


def _compute_log_likelihoods(total_squares: Floats, explained: Floats, dof: int) -> Floats:
    residual_squares = compute_residual_sum_of_squares(total_squares, explained)
    return -dof / 2 * np.log(np.maximum(residual_squares, np.finfo(explained.dtype).tiny))


def _compute_posterior(total_squares: Floats, explained: Floats, dof: int) -> Floats:
    """Return probabilities of shape (n_time_scales, n_voxels)."""
    logs = _compute_log_likelihoods(total_squares, explained, dof) + _LOG_PRIOR[:, None]
    weights = np.exp(np.maximum(logs - logs.max(axis=0), _MIN_LOG_WEIGHT))
    return weights / weights.sum(axis=0)


def select_time_scale(design: RunDesign, terms: Sequence[TermSpec], series: Floats) -> RunDesign:
    """Return ``design`` with the time scale that best explains regions' responses to the task.

    Parameters
    ----------
    terms : sequence of TermSpec
        The task's terms. Their derivatives are left out, so that timing is not absorbed.
    series : ndarray of shape (n_regions, n_volumes)
        Regions that are taken to share a time scale.
    """
    terms = [replace(term, basis_count=1) for term in terms if not term.orthogonalized]
    correlation = np.exp(-design.repetition_time / _NOISE_DECAY_SECONDS)
    whitening_filter = build_whitening_filter(np.array([correlation]))
    nuisance, _ = LinearModel(stack_regressors(dict(design.nuisance))).whiten(whitening_filter)

    def remove_nuisance(rows: Floats) -> Floats:
        whitened = whiten_rows(np.asarray(rows, float), whitening_filter)
        return whitened - (whitened @ nuisance.T) @ nuisance

    residuals = remove_nuisance(series)
    candidates = [replace(design, time_scale=time_scale) for time_scale in HRF_TIME_SCALES]
    explained = []
    for candidate in candidates:
        if not (regressors := build_task_regressors(terms, candidate)):
            return design
        task = remove_nuisance(stack_regressors(regressors).T)
        fitted = task.T @ np.linalg.lstsq(task.T, residuals.T)[0]
        explained.append(np.square(fitted).sum(axis=0))
    dof = max(len(design.times) - len(nuisance) - len(task), 0)
    logs = _compute_log_likelihoods(np.vecdot(residuals, residuals), np.array(explained), dof)
    return candidates[int(np.argmax(logs.sum(axis=1) + _LOG_PRIOR))]
