"""Whether the variance that a seed leaves unexplained in a voxel changes with a signal."""

import numpy as np

from putamen.pipeline.arrays import Floats
from putamen.pipeline.first_level.glm import (
    RANK_TOLERANCE,
    Estimator,
    GlmEstimates,
    LinearModel,
    create_least_squares_estimator,
)
from putamen.pipeline.first_level.noise import whiten_rows


class VarianceTrendModel:
    """A linear model whose last contrast is replaced by a score test of heteroscedasticity.

    The residuals are projected on each trial's regressor, and the squared projections are
    regressed on the signal (Breusch & Pagan 1979). The last effect is their relative decrease per
    unit of signal, times the sign of the model's last contrast.

    Parameters
    ----------
    trial_regressors : ndarray of shape (n_volumes, n_trials)
    moderators : ndarray of shape (n_trials, n_moderators)
        The signal, then what its slope is adjusted for.
    """

    def __init__(self, model: LinearModel, trial_regressors: Floats, moderators: Floats) -> None:
        self._model = model
        self._trial_regressors = trial_regressors.T
        self._moderators = moderators
        self.contrast_count = model.contrast_count

    def _compute_score_weights(
        self, basis: Floats, whitening_filter: Floats
    ) -> tuple[Floats, Floats, float]:
        """Return unit trial directions, their weights in the slope, and the slope's variance."""
        trials = whiten_rows(self._trial_regressors, whitening_filter)
        residuals = trials - (trials @ basis.T) @ basis
        information = np.vecdot(residuals, residuals)
        usable = information > RANK_TOLERANCE * np.vecdot(trials, trials)
        directions = residuals[usable] / np.sqrt(information[usable, None])
        overlaps = np.square(directions @ directions.T)
        # Trials that are longer, or overlap more, show more of a constant amplitude variance.
        signal, *covariates = self._moderators[usable].T
        gains = overlaps @ information[usable]
        controls = np.column_stack([np.ones(len(signal)), gains, *covariates])
        weights = signal - controls @ np.linalg.lstsq(controls, signal)[0]
        length = weights @ weights
        weights = weights / (length if length > RANK_TOLERANCE else np.nan)
        return directions, weights, float(2 * weights @ overlaps @ weights) or np.nan

    def create_estimator(self, whitening_filter: Floats, dtype: np.dtype) -> Estimator:
        basis, readout = self._model.whiten(whitening_filter)
        estimate_contrasts = create_least_squares_estimator(basis, readout, dtype)
        directions, weights, variance = self._compute_score_weights(basis, whitening_filter)
        directions = directions.astype(dtype)
        weights = weights.astype(dtype)

        def estimate(whitened: Floats, total_squares: Floats) -> GlmEstimates:
            estimates = estimate_contrasts(whitened, total_squares)
            squares = np.square(whitened @ directions.T)
            totals = np.maximum(squares.sum(axis=1), np.finfo(dtype).tiny)
            slopes = len(weights) * (squares @ weights) / totals
            estimates.effect[-1] = -np.sign(estimates.effect[-1]) * slopes
            estimates.variance[-1] = np.where(np.isnan(estimates.effect[-1]), np.nan, variance)
            return estimates

        return estimate
