"""The textbook GLM and deconvolved gPPI, fitted with nilearn."""

import numpy as np
from nilearn.glm import compute_contrast
from nilearn.glm.first_level import compute_regressor, run_glm, spm_hrf
from scipy.linalg import toeplitz

from putamen.pipeline.arrays import Floats
from putamen.pipeline.first_level.default_specs import RunModel

RIDGE_PENALTIES = (0.1, 1.0)
"""Noise-to-signal ratios of the deconvolution. The better one is reported."""

_MICROTIME_STEP = 0.25


def build_textbook_design(run: RunModel) -> Floats:
    """Return value, prediction error, both mean responses and the run's nuisance regressors."""
    trials = run.design.trials
    columns = []
    for modulated in (True, False):
        for signal, period in (("value", "choice"), ("predictionError", "outcome")):
            is_present = trials[f"{period}_onset"].notna().to_numpy()
            weights = (
                np.nan_to_num(run.design.modulators[signal]) if modulated else 1.0 * is_present
            )
            timing = trials.loc[is_present, [f"{period}_onset", f"{period}_duration"]].to_numpy()
            # The response-time epoch is a choice of the analyst; the textbook's is constant.
            durations = np.full(len(timing), max(np.median(timing[:, 1]), 0.1))
            events = timing[:, 0], durations, weights[is_present]
            columns.append(compute_regressor(events, "spm", run.design.times)[0][:, 0])
    return np.column_stack([*columns, *run.design.nuisance.values()])


def fit_first_columns(data: Floats, design: Floats, count: int) -> Floats:
    """Return the first ``count`` coefficients under AR(1) noise, as coefficients by series."""
    labels, results = run_glm(np.asarray(data.T, float), design)
    vectors = np.eye(design.shape[1])[:count]
    return np.array([compute_contrast(labels, results, v).effect_size().ravel() for v in vectors])


class DeconvolvedPpi:
    """Generalized PPI (McLaren et al. 2012), with the seed deconvolved by ridge regression."""

    def __init__(self, run: RunModel) -> None:
        times = run.design.times
        trials = run.design.trials
        grid = np.arange(0, times[-1] + _MICROTIME_STEP, _MICROTIME_STEP)
        kernel = np.zeros(len(grid))
        response = spm_hrf(1.0, oversampling=round(1 / _MICROTIME_STEP))
        kernel[: len(response)] = response
        rows = np.rint(times / _MICROTIME_STEP).astype(int).clip(max=len(grid) - 1)
        self._convolution = toeplitz(kernel, np.zeros(len(grid)))[rows]
        self._design = build_textbook_design(run)
        self._projection = self._design @ np.linalg.pinv(self._design)
        gram = self._convolution @ self._convolution.T
        ridge = gram.diagonal().mean() * np.eye(len(times))
        self._inverses = [np.linalg.inv(gram + penalty * ridge) for penalty in RIDGE_PENALTIES]
        boxcars = {}
        for period in ("choice", "outcome"):
            lags = grid - trials[f"{period}_onset"].to_numpy()[:, None]
            duration = max(trials[f"{period}_duration"].median(), _MICROTIME_STEP)
            boxcars[period] = (lags >= 0) & (lags < duration)
        values = np.nan_to_num(run.design.modulators["value"])
        self._conditions = np.array(
            [values @ boxcars["choice"], *(x.sum(0) for x in boxcars.values())]
        )

    def fit(self, seed: Floats, targets: Floats) -> Floats:
        """Return the interaction with value, as ridge penalties by targets."""
        residual = seed - self._projection @ seed
        effects = []
        for inverse in self._inverses:
            neural = self._convolution.T @ (inverse @ residual)
            products = self._convolution @ (self._conditions * neural).T
            design = np.column_stack([products / products.std(axis=0), seed, self._design])
            effects.append(fit_first_columns(targets, design, 1)[0])
        return np.array(effects)
