"""Multilevel mediation in PyMC.

Each participant's a, b and c' are drawn from a multivariate normal, and their three standard
deviations from log-normals. The indirect effect is the mean of participants' ab, which is a·b plus
the covariance of a and b. x, m and y are first divided by their pooled standard deviations, so the
priors do not depend on units: N(0, 2.5²) for the means of the paths and log SDs, half-normal with
scale 0.5 for their between-participant SDs, and LKJ(2) for the paths' correlations.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats
from putamen.pipeline.mediation.latent import LatentCovariance
from putamen.pipeline.mediation.moments import PATHS, UPPER_INDICES
from putamen.pipeline.mediation.multilevel import ParticipantCovariance
from putamen.pipeline.mediation.observed import ObservedCovariance
from putamen.pipeline.stats import mcmc

_VARIANCE_INDICES = [0, 3, 5]


def sample_posterior_paths(
    participants: Sequence[ParticipantCovariance], rng: np.random.Generator
) -> pd.DataFrame:
    """Sample the posterior of the group's mean paths.

    Parameters
    ----------
    participants : sequence of LatentCovariance, or of ObservedCovariance
    rng : Generator

    Returns
    -------
    DataFrame with a row for each of ``PATHS``
        ``path``, the columns of `mcmc.summarize_draws` in the data's units, and ``n``.
    """
    covariances = np.stack([participant.covariance for participant in participants])
    pooled_sds = np.sqrt(np.abs(covariances[:, _VARIANCE_INDICES]).mean(axis=0))
    scales = np.outer(pooled_sds, pooled_sds)
    data = {"covariances": covariances.T / scales[UPPER_INDICES][:, None]}
    latent = [item for item in participants if isinstance(item, LatentCovariance)]
    if latent:
        # A participant's own scale rises with their estimates, so as a weight it would bias them.
        mean_scale = np.mean([participant.wishart_scale for participant in latent], axis=0)
        data["whitening"] = _compute_whitening_matrix(mean_scale / scales)
        weights = [participant.information for participant in latent]
    else:
        weights = [item.dof for item in participants if isinstance(item, ObservedCovariance)]
    data["weights"] = np.array(weights, float)
    model = _compile_mediation_model(len(participants), bool(latent)).with_data(**data)
    draws, divergence_count = mcmc.sample_variable(model, "paths", rng)
    x_sd, m_sd, y_sd = pooled_sds
    path_units = [m_sd / x_sd, y_sd / m_sd, y_sd / x_sd, y_sd / x_sd, y_sd / x_sd]
    summary = mcmc.summarize_draws(draws * path_units, divergence_count)
    summary.insert(0, "path", PATHS)
    return summary.assign(n=len(participants))


@cache
def _compile_mediation_model(participant_count: int, is_latent: bool) -> Any:
    import pymc as pm

    compute_deviance = _compute_normal_deviance if is_latent else _compute_wishart_deviance
    with pm.Model() as model:
        covariances = pm.Data("covariances", np.zeros((6, participant_count)))
        paths, sds = _add_participant_parameters(pm, participant_count)
        unit_deviance = compute_deviance(pm, paths, sds, covariances)
        deviance = unit_deviance * pm.Data("weights", np.ones(participant_count))
        pm.Potential("likelihood", -deviance.sum() / 2)
    return mcmc.compile_model(model)


def _add_participant_parameters(pm: Any, participant_count: int) -> tuple[list[Any], list[Any]]:
    """Return each participant's a, b and c', and the SDs of x and of the residuals of m and y."""
    mean = pm.Normal("mean", 0, 2.5, shape=6)
    scale = pm.HalfNormal("scale", 0.5, shape=6)
    # LKJ(2) by its partial correlations, which needs no matrix factorization.
    beta_shapes = np.array([2.5, 2.5, 2.0])
    partial = 2 * pm.Beta("partial", beta_shapes, beta_shapes) - 1
    complement = pm.math.sqrt(1 - partial**2)
    z = pm.Normal("z", shape=(6, participant_count))
    correlated_z = (
        z[0],
        partial[0] * z[0] + complement[0] * z[1],
        partial[1] * z[0] + complement[1] * (partial[2] * z[1] + complement[2] * z[2]),
    )
    indirect = mean[0] * mean[1] + partial[0] * scale[0] * scale[1]
    group_paths = [mean[0], mean[1], mean[2] + indirect, mean[2], indirect]
    pm.Deterministic("paths", pm.math.stack(group_paths))
    paths = [mean[k] + scale[k] * correlated_z[k] for k in range(3)]
    sds = [pm.math.exp(mean[k] + scale[k] * z[k]) for k in range(3, 6)]
    return paths, sds


def _compute_wishart_deviance(pm: Any, paths: list[Any], sds: list[Any], covariances: Any) -> Any:
    """Return each participant's deviance per degree of freedom, from their sample covariance."""
    a, b, direct = paths
    xx, xm, xy, mm, my, yy = (covariances[k] for k in range(6))
    mean_squares = (
        xx,
        mm - 2 * a * xm + a**2 * xx,
        yy - 2 * (b * my + direct * xy - b * direct * xm) + b**2 * mm + direct**2 * xx,
    )
    return sum(
        2 * pm.math.log(sd) + mean_square / sd**2
        for sd, mean_square in zip(sds, mean_squares, strict=True)
    )


def _compute_normal_deviance(pm: Any, paths: list[Any], sds: list[Any], covariances: Any) -> Any:
    """Return the deviance under normal errors: latent covariances need not be positive definite."""
    a, b, direct = paths
    x_variance, m_variance, y_variance = (sd**2 for sd in sds)
    c = direct + a * b
    implied_covariances = [
        x_variance,
        a * x_variance,
        c * x_variance,
        a**2 * x_variance + m_variance,
        a * c * x_variance + b * m_variance,
        c**2 * x_variance + b**2 * m_variance + y_variance,
    ]
    errors = pm.math.stack(implied_covariances) - covariances
    return ((pm.Data("whitening", np.eye(6))[:, :, None] * errors).sum(axis=1) ** 2).sum(axis=0)


def _compute_whitening_matrix(scale: Floats) -> Floats:
    """Whiten the six entries of a Wishart matrix with one degree of freedom and this ``scale``."""
    rows, columns = UPPER_INDICES
    covariance = (
        scale[np.ix_(rows, rows)] * scale[np.ix_(columns, columns)]
        + scale[np.ix_(rows, columns)] * scale[np.ix_(columns, rows)]
    )
    return np.linalg.inv(np.linalg.cholesky(covariance))
