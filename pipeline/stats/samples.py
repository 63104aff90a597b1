"""The participants and the design matrix of each sample in a second-level model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from putamen.pipeline.arrays import Floats, Ints, Mask

MIN_DF = 2
VOXEL_BLOCK_SIZE = 1024
"""The number of voxels whose data, for all participants, fit in the processor's cache."""


class NotEstimableError(ValueError):
    """The contrast cannot be estimated from these participants; the message gives the reason."""


@dataclass(frozen=True)
class GroupSample:
    """One group of participants in a second-level model.

    Attributes
    ----------
    rows : ndarray of shape (n_members,)
        The group's row indices in the data.
    design : ndarray of shape (n_members, n_regressors)
        The design matrix. Its first column is the tested one.
    """

    rows: Ints
    design: Floats


Comparison = Sequence[GroupSample]
"""One sample against zero, or the first of two minus the second."""


def build_comparison(
    groups: Sequence[Ints], covariates: Floats | None = None, predictor: Floats | None = None
) -> Comparison:
    """Build the designs that test the mean, or a slope, of one group or between two.

    Each group has separate covariate slopes. Groups are compared at the covariates' pooled
    mean or, for a covariate that is constant in one group, at that group's value.

    Parameters
    ----------
    groups : sequence of one or two ndarrays of int
        The row indices of each group.
    covariates : ndarray of shape (n_participants, n_covariates), optional
    predictor : ndarray of shape (n_participants,), optional
        If given, the slope per standard deviation of it is tested in place of the mean.

    Returns
    -------
    sequence of GroupSample

    Raises
    ------
    NotEstimableError
        If a group is too small, or the tested column is constant or collinear with the others.
    """
    min_size = min(map(len, groups))
    if min_size <= MIN_DF:
        raise NotEstimableError(
            f"a group needs at least {MIN_DF + 1} participants, and has {min_size}"
        )
    all_rows = np.concatenate(groups)
    if covariates is None:
        covariates = np.zeros((all_rows.max() + 1, 0))
    reference = covariates[all_rows].mean(axis=0)
    for rows in groups:
        reference = np.where(np.ptp(covariates[rows], axis=0) == 0, covariates[rows[0]], reference)
    samples = []
    for rows in groups:
        centered = covariates[rows] - reference
        centered = centered[:, centered.any(axis=0)]
        columns = [np.ones(len(rows)), centered / np.abs(centered).max(axis=0)]
        if predictor is not None:
            columns.insert(0, _standardize_predictor(predictor[rows], predictor[all_rows]))
        samples.append(GroupSample(rows, _drop_collinear_covariates(np.column_stack(columns))))
    return samples


def _standardize_predictor(values: Floats, pooled_values: Floats) -> Floats:
    if np.ptp(values) == 0:
        raise NotEstimableError(f"the predictor has zero variance (n={len(values)})")
    return (values - pooled_values.mean()) / pooled_values.std(ddof=1)


def _drop_collinear_covariates(design: Floats) -> Floats:
    """Return ``design`` without the covariates that are linear combinations of earlier ones."""
    independent_columns: list[int] = []
    for column in [*range(1, design.shape[1]), 0]:
        rank = np.linalg.matrix_rank(design[:, [*independent_columns, column]], tol=1e-6)
        if rank > len(independent_columns):
            independent_columns.append(column)
    if len(design) < len(independent_columns) + MIN_DF:
        raise NotEstimableError(
            f"{len(design)} participants are too few for {len(independent_columns)} regressors"
        )
    if 0 not in independent_columns:
        raise NotEstimableError("the covariates are collinear with the tested effect")
    return design[:, sorted(independent_columns)]


def find_estimable_voxels(present: Mask, samples: Comparison) -> Mask:
    """Find the voxels at which every sample's design has full rank and ``MIN_DF`` residual df.

    Parameters
    ----------
    present : ndarray of bool, of shape (n_participants, n_voxels)
        Whether each participant has data at each voxel.
    samples : sequence of GroupSample

    Returns
    -------
    ndarray of bool, of shape (n_voxels,)
    """
    estimable = np.ones(present.shape[1], bool)
    for sample in samples:
        design = sample.design
        sample_present = present[sample.rows]
        counts = sample_present.sum(axis=0)
        estimable &= counts >= design.shape[1] + MIN_DF
        if design.shape[1] == 1:
            continue
        incomplete_voxels = np.flatnonzero(estimable & (counts < len(design)))
        outer_products = design[:, :, None] * design[:, None]
        for block in iterate_slices(len(incomplete_voxels), VOXEL_BLOCK_SIZE):
            voxels = incomplete_voxels[block]
            gram = np.tensordot(sample_present[:, voxels].T, outer_products, axes=1)
            estimable[voxels] = np.linalg.eigvalsh(gram)[:, 0] > 1e-4
    return estimable


def iterate_slices(length: int, size: int) -> Iterator[slice]:
    """Yield consecutive slices of at most ``size`` elements that cover ``range(length)``."""
    return (slice(start, min(start + size, length)) for start in range(0, length, size))
