"""Models that give every trial a coefficient, and regressions on those coefficients."""

from collections.abc import Sequence

import numpy as np

from putamen.pipeline.arrays import Floats, Ints
from putamen.pipeline.config.events import PeriodName
from putamen.pipeline.first_level.design import RunDesign
from putamen.pipeline.first_level.design_matrix import (
    build_design_matrix,
    build_linear_model,
    build_task_regressors,
)
from putamen.pipeline.first_level.glm import (
    RANK_TOLERANCE,
    Estimator,
    GlmEstimates,
    LinearModel,
    compute_residual_sum_of_squares,
    fit_models,
)
from putamen.pipeline.first_level.noise import create_white_noise_model, whiten_rows
from putamen.pipeline.first_level.specs import GlmSpec, TermSpec

_MIN_REGRESSION_DOF = 2


def get_series_rows(design: RunDesign) -> dict[PeriodName, Ints]:
    """Return the rows of a beta-series model's estimates that belong to each period."""
    edges = np.cumsum([design.get_trials_of_interest(period).sum() for period in design.periods])
    return dict(zip(design.periods, np.split(np.arange(edges[-1]), edges[:-1]), strict=True))


def _stack_trial_regressors(design: RunDesign) -> Floats:
    return np.hstack([design.get_trial_regressors(period) for period in design.periods])


def _build_other_regressors(design: RunDesign, terms: Sequence[TermSpec] | None) -> list[Floats]:
    if terms is not None:
        other_terms = [
            TermSpec(term.name, term.period, term.modulator, trials="other", basis_count=1)
            for term in terms
            if term.trials == "other"
        ]
        return list(build_task_regressors(other_terms, design).values())
    return [
        design.get_events(period).toarray()[
            :, design.get_scanned_trials(period) & ~design.get_trials_of_interest(period)
        ]
        for period in design.periods
    ]


def build_lsa_model(design: RunDesign, terms: Sequence[TermSpec] | None = None) -> LinearModel:
    """Build the least-squares-all model: a regressor for each period of each trial of interest.

    The other decisions get their part of ``terms`` or, without any, a regressor each. Periods with
    the same timing are one event, and share its coefficient.
    """
    regressors = _stack_trial_regressors(design)
    first_indices: dict[bytes, int] = {}
    duplicates = [first_indices.setdefault(x.tobytes(), i) for i, x in enumerate(regressors.T)]
    distinct, columns = np.unique(np.array(duplicates, int), return_inverse=True)
    others = _build_other_regressors(design, terms)
    matrix = np.column_stack([regressors[:, distinct], *others, *design.nuisance.values()])
    return LinearModel(matrix, np.eye(matrix.shape[1])[columns])


class LssModel:
    """Least squares separate: each trial against the rest of its period, in a model of its own.

    Each of those models is the mean-response model plus one column, so all follow from one fit
    by the Frisch-Waugh-Lovell theorem.
    """

    def __init__(self, design: RunDesign) -> None:
        terms = [
            TermSpec(f"{trials}_{period}", period, trials=trials, basis_count=1)
            for period in design.periods
            for trials in ("interest", "other")
        ]
        contrasts = [
            {f"interest_{period}": 1.0}
            for period, rows in get_series_rows(design).items()
            for _ in rows
        ]
        self._mean_model = build_linear_model(build_design_matrix(terms, design), contrasts)
        self._trial_regressors = _stack_trial_regressors(design).T
        self.contrast_count = len(contrasts)

    def create_estimator(self, whitening_filter: Floats, dtype: np.dtype) -> Estimator:
        basis, readout = self._mean_model.whiten(whitening_filter)
        trials = whiten_rows(self._trial_regressors, whitening_filter)
        loadings = trials @ basis.T
        total = np.vecdot(trials, trials)
        unique = total - np.vecdot(loadings, loadings)
        # A period's only trial is its mean, and adds nothing.
        norms = np.sqrt(np.where(unique > RANK_TOLERANCE * total, unique, np.inf))[:, None]
        gains = (1 - np.vecdot(readout, loadings))[:, None] / norms
        dof = max(self._mean_model.dof - 1, 0) or np.nan
        factors = (np.vecdot(readout, readout)[:, None] + gains**2) / dof
        directions = (trials - loadings @ basis) / norms
        basis, readout, directions, gains, factors = (
            matrix.astype(dtype) for matrix in (basis, readout, directions, gains, factors)
        )

        def estimate(whitened: Floats, total_squares: Floats) -> GlmEstimates:
            coordinates = whitened @ basis.T
            scores = directions @ whitened.T
            explained = np.vecdot(coordinates, coordinates) + scores**2
            residual_squares = compute_residual_sum_of_squares(total_squares, explained)
            return GlmEstimates(
                readout @ coordinates.T + gains * scores, factors * residual_squares
            )

        return estimate


def standardize_betas(design: RunDesign, effects: Floats) -> dict[PeriodName, Floats]:
    """Z-score each period's LSA ``effects``, trials by voxels, over its estimable trials."""
    series = {}
    for period, rows in get_series_rows(design).items():
        betas = effects[rows]
        estimable = betas[~np.isnan(betas[:, 0])]
        if len(estimable) > 1:
            betas = (betas - estimable.mean(axis=0)) / np.maximum(estimable.std(axis=0), 1e-30)
        series[period] = betas
    return series


def regress_betas(glm: GlmSpec, design: RunDesign, betas: Floats) -> GlmEstimates:
    """Fit a beta-series ``glm`` to ``betas`` of shape (n_trials_of_interest, n_voxels)."""
    of_interest = design.get_trials_of_interest(glm.terms[0].period)
    predictors = {
        term.name: design.modulators[term.modulator][of_interest]
        if term.modulator
        else np.ones(len(betas))
        for term in glm.terms
    }
    rows = ~np.isnan([betas[:, 0], *predictors.values()]).any(axis=0)
    if rows.sum() < len(predictors) + _MIN_REGRESSION_DOF:
        return GlmEstimates(*np.full((2, len(glm.contrasts), betas.shape[1]), np.nan, betas.dtype))
    regressors = {name: values[rows] for name, values in predictors.items()}
    model = build_linear_model(regressors, [contrast.weights for contrast in glm.contrasts])
    data = np.ascontiguousarray(betas[rows].T)
    return fit_models(data, create_white_noise_model(len(data)), [model])[0]
