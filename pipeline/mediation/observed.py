"""Covariances of variables assumed free of measurement error: table columns, or trial betas."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats
from putamen.pipeline.config.events import PeriodName
from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.first_level.beta_series import build_lsa_model, get_series_rows
from putamen.pipeline.first_level.default_specs import RunModel
from putamen.pipeline.first_level.estimation import estimate_run_noise
from putamen.pipeline.first_level.glm import LinearModel, fit_models
from putamen.pipeline.mediation.moments import UPPER_INDICES


@dataclass(frozen=True)
class ObservedCovariance:
    """One participant's sample covariance of x, m and y, after regressing out covariates.

    Attributes
    ----------
    covariance : ndarray of shape (6,)
        xx, xm, xy, mm, my and yy.
    dof : int
        The residual degrees of freedom.
    """

    covariance: Floats
    dof: int


def estimate_observed_covariance(trials: Floats, covariates: Floats) -> ObservedCovariance | None:
    """Estimate the partial covariance of x, m and y.

    Parameters
    ----------
    trials : ndarray of shape (n_trials, 3)
    covariates : ndarray of shape (n_trials, n_covariates)

    Returns
    -------
    ObservedCovariance or None
        None if there are under 3 residual degrees of freedom, a column is all zero, or the
        residuals of x and m are collinear.
    """
    if len(trials) < 4:
        return None
    model = LinearModel(np.column_stack([np.ones(len(trials)), covariates]))
    residuals = trials - model.basis @ (model.basis.T @ trials)
    norms = np.linalg.norm(trials, axis=0)
    if model.dof < 3 or not norms.all():
        return None
    if np.linalg.matrix_rank((residuals / norms)[:, :2], 1e-9) < 2:
        return None
    return ObservedCovariance((residuals.T @ residuals)[UPPER_INDICES] / model.dof, model.dof)


def estimate_from_beta_series(
    runs: Sequence[tuple[RunModel, Floats]],
    period: PeriodName,
    covariates: list[str],
) -> ObservedCovariance | None:
    """Apply the published method: least-squares-all betas of ``period``, z-scored in each run.

    Parameters
    ----------
    runs : sequence of (RunModel, ndarray of shape (n_volumes, 3))
        Each run with its series of x, m and y.
    period : {"choice", "outcome"}
    covariates : list of str
        Those that name a trial-wise signal are regressed out.

    Returns
    -------
    ObservedCovariance or None
    """
    run_tables = []
    for run, series in runs:
        design = run.design
        model = build_lsa_model(design)
        if model.dof < 1:
            continue
        data = np.ascontiguousarray((series - series.mean(axis=0)).T)
        (estimates,) = fit_models(data, estimate_run_noise(data, run, ImagingSection()), [model])
        betas = pd.DataFrame(estimates.effect[get_series_rows(design)[period]])
        rows = design.get_trials_of_interest(period)
        signals = [design.modulators[name][rows] for name in covariates if name in run.signals.sds]
        run_tables.append(
            np.column_stack([(betas - betas.mean()) / betas.std(), *np.nan_to_num(signals)])
        )
    if not run_tables:
        return None
    table = np.vstack(run_tables)
    table = table[np.isfinite(table).all(axis=1)]
    return estimate_observed_covariance(table[:, :3], table[:, 3:])
