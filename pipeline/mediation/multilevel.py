"""A group's paths from its participants' covariances, with intervals from resampling them."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Literal, cast

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats
from putamen.pipeline.mediation.bootstrap import MeanStatistic, compute_bca_intervals
from putamen.pipeline.mediation.latent import LatentCovariance, compute_path_terms
from putamen.pipeline.mediation.moments import PATHS, compute_least_squares_paths, compute_paths
from putamen.pipeline.mediation.observed import ObservedCovariance

ParticipantCovariance = LatentCovariance | ObservedCovariance
# Five participants agree in sign by chance more often than 5%.
MIN_PARTICIPANT_COUNT = 6
_MAX_DIRECT_TO_INDIRECT_RATIO = 0.25


def estimate_group_paths(
    participants: Sequence[ParticipantCovariance],
    resamples: int,
    rng: np.random.Generator,
    covariates: Floats | None = None,
) -> pd.DataFrame:
    """Estimate a group's paths, with BCa intervals from resampling participants.

    Parameters
    ----------
    participants : sequence of LatentCovariance, or of ObservedCovariance
    resamples : int
    rng : Generator
    covariates : ndarray of shape (n_participants, n_covariates), optional

    Returns
    -------
    DataFrame
        As in `bootstrap_paths`: five rows of paths at the covariates' mean, then five for each
        covariate, with the paths' change over one standard deviation around that mean.
    """
    is_latent = isinstance(participants[0], LatentCovariance)
    statistic: MeanStatistic
    if is_latent:
        values = compute_path_terms(cast(Sequence[LatentCovariance], participants))
        statistic = compute_paths
    else:
        values = estimate_participant_paths(participants)
        statistic = np.asarray
    if covariates is not None and covariates.shape[1]:
        values, statistic = _add_moderators(values, statistic, covariates)
    return bootstrap_paths(values, statistic, resamples, rng, joint_significance=is_latent)


def bootstrap_paths(
    values: Floats,
    statistic: MeanStatistic,
    resamples: int,
    rng: np.random.Generator,
    *,
    joint_significance: bool,
) -> pd.DataFrame:
    """Bootstrap a ``statistic`` whose results are one or more sets of ``PATHS``.

    Parameters
    ----------
    values, statistic, resamples, rng
        As in `compute_bca_intervals`.
    joint_significance : bool
        Whether ab is significant only if a and b both are too. On its own, a product's BCa test
        rejects too often when just one of its factors is zero.

    Returns
    -------
    DataFrame
        ``path``, ``estimate``, ``lower``, ``upper``, ``p`` and ``n``.
    """
    columns = asdict(compute_bca_intervals(values, statistic, resamples, rng))
    if joint_significance:
        indices = [PATHS.index(path) for path in ("a", "b", "ab")]
        columns["p"][PATHS.index("ab")] = columns["p"][indices].max()
    columns["estimate"][np.isinf(columns["estimate"])] = np.nan
    names = PATHS * (len(columns["p"]) // len(PATHS))
    return pd.DataFrame({"path": names, **columns, "n": len(values)})


def estimate_participant_paths(participants: Sequence[ParticipantCovariance]) -> Floats:
    """Return ``PATHS``, of shape (n_participants, 5); NaN where a variance is not positive."""
    covariances = np.stack([participant.covariance for participant in participants], axis=1)
    estimates = compute_least_squares_paths(covariances).T
    return np.where(np.isfinite(estimates), estimates, np.nan)


def classify_mediation(table: pd.DataFrame) -> Literal["none", "partial", "full", "indirect"]:
    """Classify the result of `estimate_group_paths`.

    Full mediation needs a direct path whose whole interval is small beside ab. A significant ab
    with a direct path that is neither small nor significant is ``"indirect"``.
    """
    rows = table.iloc[: len(PATHS)].set_index("path")
    if not (rows.loc["ab", "p"] <= 0.05 and np.isfinite(rows.loc["ab", "estimate"])):
        return "none"
    if rows.loc["c'", "p"] <= 0.05:
        return "partial"
    direct_bound = np.abs(rows.loc["c'", ["lower", "upper"]].to_numpy(float)).max()
    if direct_bound <= _MAX_DIRECT_TO_INDIRECT_RATIO * abs(rows.loc["ab", "estimate"]):
        return "full"
    return "indirect"


def _add_moderators(
    values: Floats, statistic: MeanStatistic, covariates: Floats
) -> tuple[Floats, MeanStatistic]:
    """Return each participant's terms of the normal equations, and a statistic that solves them."""
    z_scores = (covariates - covariates.mean(axis=0)) / covariates.std(axis=0, ddof=1)
    design = np.column_stack([np.ones(len(z_scores)), z_scores])
    regressor_count = design.shape[1]
    products = design[:, :, None] * np.hstack([design, values])[:, None]

    def compute_moderated_paths(means: Floats) -> Floats:
        systems = means.T.reshape(-1, *products.shape[1:])
        # The ridge is for resamples that contain only one level of a category.
        gram = systems[..., :regressor_count] + 1e-9 * np.eye(regressor_count)
        coefficients = np.linalg.solve(gram, systems[..., regressor_count:])
        intercept, *slopes = coefficients.transpose(1, 2, 0)
        changes = [
            statistic(intercept + slope / 2) - statistic(intercept - slope / 2) for slope in slopes
        ]
        return np.concatenate([statistic(intercept), *changes])

    return products.reshape(len(values), -1), compute_moderated_paths
