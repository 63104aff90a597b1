"""The permutation test: two-sided family-wise p values by the maximum over random sign flips."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.stats.samples import VOXEL_BLOCK_SIZE, Comparison, iterate_slices
from putamen.pipeline.stats.statistic import compute_studentized_statistic, convert_t_to_z

# Flips are computed in single precision; one that reproduces the data must count as a tie.
_TIE_TOLERANCE = 2e-5
_TFCE_BATCH_SIZE = 16


@dataclass(frozen=True)
class PermutationResult:
    """Observed statistics, and the null distribution of their maximum.

    Attributes
    ----------
    t, df, design_df : ndarray of shape (n_voxels,)
        As in `StudentizedStatistic`.
    maxima : ndarray of shape (n_flips,)
        The largest absolute ``score`` under each sign flip.
    enhancement : callable, optional
        Maps z to its TFCE. Without it, ``score`` is z.
    """

    t: Floats
    df: Floats
    design_df: Floats
    maxima: Floats
    enhancement: Callable[[Floats], Floats] | None = None

    @property
    def z(self) -> Floats:
        return convert_t_to_z(self.t, self.design_df)

    @cached_property
    def score(self) -> Floats:
        return self.z if self.enhancement is None else self.enhancement(self.z.astype(np.float32))

    @property
    def p(self) -> Floats:
        """The family-wise corrected p value of each voxel."""
        thresholds = np.abs(self.score) * (1 - _TIE_TOLERANCE)
        smaller_counts = np.searchsorted(np.sort(self.maxima), thresholds)
        return (1 + len(self.maxima) - smaller_counts) / (1 + len(self.maxima))


def create_named_rng(seed: int, name: str) -> np.random.Generator:
    """Create the random stream of the analysis ``name``, independent of which others are run."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def compute_min_participant_count(alpha: float) -> int:
    """Return the smallest sample in which a two-sided sign-flip test can reach ``alpha``."""
    return int(np.ceil(np.log2(2 / alpha)))


def generate_sign_flips(
    samples: Comparison, participant_count: int, max_flip_count: int, rng: np.random.Generator
) -> Floats:
    """Generate random sign flips, or all but the identity if ``max_flip_count`` allows it.

    Returns
    -------
    ndarray of float32, of shape (n_flips, participant_count)
        ±1 for participants in ``samples``, and 0 for the others.
    """
    rows = np.concatenate([sample.rows for sample in samples])
    # A flip and its negation give the same two-sided statistic, so the last sign can be fixed.
    pattern_count = 2 ** (len(rows) - 1)
    if pattern_count <= max_flip_count:
        bits = np.arange(1, pattern_count)[:, None] >> np.arange(len(rows)) & 1
    else:
        bits = rng.integers(2, size=(max_flip_count, len(rows)))
    flips = np.zeros((len(bits), participant_count), np.float32)
    flips[:, rows] = 1 - 2 * bits
    return flips


def run_max_statistic_test(
    effects: Floats, variances: Floats | None, samples: Comparison, flips: Floats
) -> PermutationResult:
    """Control the family-wise error by the maximum over voxels of the equivalent z.

    Parameters
    ----------
    effects, variances, samples
        As in `compute_studentized_statistic`.
    flips : ndarray of shape (n_flips, n_participants)
        From `generate_sign_flips`. With no rows, only the observed statistics are computed.

    Returns
    -------
    PermutationResult
    """
    from putamen.pipeline.stats.sign_flip_tables import SignFlipTables

    t, df, design_df = np.empty((3, effects.shape[1]))
    maxima = np.zeros(len(flips))
    tables = SignFlipTables(samples, flips) if len(flips) else None
    for voxels in iterate_slices(effects.shape[1], VOXEL_BLOCK_SIZE):
        block_variances = None if variances is None else variances[:, voxels]
        statistic = compute_studentized_statistic(effects[:, voxels], block_variances, samples)
        t[voxels] = statistic.t
        df[voxels] = statistic.df
        design_df[voxels] = statistic.design_df
        if tables is not None:
            np.maximum(maxima, tables.compute_max_z(statistic), out=maxima)
    return PermutationResult(t, df, design_df, maxima)


def run_tfce_test(
    effects: Floats, variances: Floats | None, samples: Comparison, flips: Floats, mask: Mask
) -> PermutationResult:
    """Control the family-wise error by the maximum of threshold-free cluster enhancement.

    Parameters
    ----------
    effects, variances, samples, flips
        As in `run_max_statistic_test`.
    mask : ndarray of bool, of shape (x, y, z)
        The voxels that the columns of ``effects`` belong to, in C order.

    Returns
    -------
    PermutationResult
    """
    from putamen.pipeline.stats.sign_flip_tables import compute_squared_t
    from putamen.pipeline.stats.tfce import build_adjacency, compute_tfce

    statistic = compute_studentized_statistic(effects, variances, samples)
    adjacency = build_adjacency(mask)
    design_df = statistic.design_df.astype(np.float32)
    maxima = []
    for batch in iterate_slices(len(flips), _TFCE_BATCH_SIZE):
        first_sum, *other_sums = (
            flips[batch, sample.rows] @ terms
            for sample, terms in zip(samples, statistic.terms, strict=True)
        )
        second_sum = sum(other_sums)
        squared_t = compute_squared_t(first_sum, second_sum, *statistic.inverse_dfs)
        t = np.copysign(np.sqrt(squared_t), first_sum - second_sum)
        maxima += [np.abs(compute_tfce(z, adjacency)).max() for z in convert_t_to_z(t, design_df)]
    return PermutationResult(
        statistic.t,
        statistic.df,
        statistic.design_df,
        np.array(maxima),
        lambda z: compute_tfce(z, adjacency),
    )
