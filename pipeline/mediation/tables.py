"""Mediation between the columns of a plain table."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats
from putamen.pipeline.errors import InputError, raise_problems
from putamen.pipeline.first_level.glm import LinearModel
from putamen.pipeline.mediation.bayesian import sample_posterior_paths
from putamen.pipeline.mediation.moments import compute_least_squares_paths
from putamen.pipeline.mediation.multilevel import (
    MIN_PARTICIPANT_COUNT,
    bootstrap_paths,
    estimate_group_paths,
)
from putamen.pipeline.mediation.observed import estimate_observed_covariance
from putamen.pipeline.stats.covariates import (
    check_covariates,
    check_numeric_columns,
    encode_covariates,
)

_MIN_RESAMPLES = 100
_MIN_ROW_COUNT = 8
"""For a single-level model, with one more row for each covariate."""


def mediate(
    table: pd.DataFrame,
    x: str,
    m: str,
    y: str,
    *,
    covariates: Sequence[str] = (),
    participant: str | None = None,
    bayesian: bool = False,
    resamples: int = 10_000,
    seed: int = 0,
) -> pd.DataFrame:
    """Estimate the linear mediation model x → m → y from the columns of a table.

    Parameters
    ----------
    table : DataFrame
        One observation in each row. Rows with a missing value in a column that is used are
        omitted. Values are assumed to have no measurement error.
    x, m, y : str
        The numeric columns of the predictor, the mediator and the outcome.
    covariates : sequence of str, optional
        Numeric or categorical columns that every path is adjusted for.
    participant : str, optional
        The column that identifies participants. If given, paths are fitted within each
        participant and averaged; at least 6 participants must have enough rows, and the others
        are omitted. By default rows are independent.
    bayesian : bool, default False
        Fit a multilevel model in PyMC in place of the bootstrap. Requires ``participant``.
    resamples : int, default 10000
        The number of bootstrap resamples, of rows or of participants; at least 100.
    seed : int, default 0
        The seed of the bootstrap or the sampler.

    Returns
    -------
    DataFrame with five rows
        - ``path``: ``a`` (x → m), ``b`` (m → y, given x), ``c`` (total effect), ``c'`` (direct
          effect) and ``ab`` (indirect effect).
        - ``estimate``: an unstandardized slope, in the columns' units.
        - ``lower``, ``upper``: the 95% BCa interval or, if ``bayesian``, credible interval.
        - ``p``: the two-sided p value. For independent rows, that of ``ab`` is at least those of
          ``a`` and ``b``. If ``bayesian``, it is replaced by ``probability`` (of a positive
          path), ``r_hat`` and ``divergences``.
        - ``n``: the number of rows, or of participants, that were used.

    Raises
    ------
    InputError
        If a column is missing, repeated or of the wrong type, or too few rows or participants
        are usable.
    """
    raise_problems(
        _check_arguments(table, [x, m, y], list(covariates), participant, bayesian, resamples)
    )
    values = encode_covariates(table, [x, m, y, *covariates]).to_numpy()
    complete = np.isfinite(values).all(axis=1)
    rng = np.random.default_rng(seed)
    if participant is None:
        return _fit_single_level(values[complete], resamples, rng)
    covariances = []
    for rows in table.groupby(participant).indices.values():
        covariance = estimate_observed_covariance(*np.hsplit(values[rows[complete[rows]]], [3]))
        if covariance is not None:
            covariances.append(covariance)
    if len(covariances) < MIN_PARTICIPANT_COUNT:
        raise InputError(
            f"Multilevel mediation needs {MIN_PARTICIPANT_COUNT} participants with several rows "
            f"over which {x} and {m} vary, and found {len(covariances)}. "
            "With one row per participant, omit the participant argument."
        )
    if bayesian:
        return sample_posterior_paths(covariances, rng)
    return estimate_group_paths(covariances, resamples, rng)


def _check_arguments(
    table: pd.DataFrame,
    variables: list[str],
    covariates: list[str],
    participant: str | None,
    bayesian: bool,
    resamples: int,
) -> list[str]:
    errors = check_numeric_columns(table, variables, "x, m and y")
    errors += check_covariates(table, covariates, "covariates")
    if len({*variables, *covariates}) < len(variables) + len(covariates):
        errors.append("x, m, y and the covariates must all be different columns.")
    if participant is not None and participant not in table:
        errors.append(f"participant: the table has no column {participant!r}.")
    if bayesian and participant is None:
        errors.append("bayesian=True fits a multilevel model: name the participant column.")
    if resamples < _MIN_RESAMPLES:
        errors.append(f"resamples must be at least {_MIN_RESAMPLES}, not {resamples}.")
    return errors


def _fit_single_level(values: Floats, resamples: int, rng: np.random.Generator) -> pd.DataFrame:
    """Bootstrap the rows of ``values``, whose columns are x, m, y and the covariates."""
    variables, covariates = np.hsplit(values, [3])
    if (
        len(values) < covariates.shape[1] + _MIN_ROW_COUNT
        or estimate_observed_covariance(variables, covariates) is None
    ):
        raise InputError(
            f"The {len(values)} complete rows are too few, or x, m and the covariates do not "
            "vary independently in them."
        )
    basis = LinearModel(np.column_stack([np.ones(len(values)), covariates])).basis
    columns = np.hstack([variables - variables.mean(axis=0), basis * np.sqrt(len(values))])
    first, second = np.triu_indices(columns.shape[1])
    cross_products = columns[:, first] * columns[:, second]
    statistic = partial(_compute_adjusted_paths, column_count=columns.shape[1])
    return bootstrap_paths(cross_products, statistic, resamples, rng, joint_significance=True)


def _compute_adjusted_paths(means: Floats, column_count: int) -> Floats:
    """Compute paths from mean cross-products, eliminating every column after x, m and y."""
    entries = dict(zip(combinations_with_replacement(range(column_count), 2), means, strict=True))
    for k in range(column_count - 1, 2, -1):
        # The ridge is for resamples that contain only one level of a category.
        pivot = entries[k, k] + 1e-10
        entries = {
            (i, j): entry - entries[i, k] * entries[j, k] / pivot
            for (i, j), entry in entries.items()
            if j < k
        }
    return compute_least_squares_paths(np.stack(list(entries.values())))
