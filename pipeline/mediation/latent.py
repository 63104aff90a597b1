"""The covariance of regions' trial amplitudes, free of measurement noise, by participant.

In the voxel-wise search, every array has a trailing axis of voxels.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from putamen.pipeline.arrays import Floats
from putamen.pipeline.mediation.kernels import KernelBlock
from putamen.pipeline.mediation.moments import UPPER_INDICES, compute_minors


@dataclass(frozen=True)
class LatentCovariance:
    """One participant's unbiased estimates, in units of their series' typical variance.

    Attributes
    ----------
    covariance : ndarray of shape (6, ...)
        xx, xm, xy, mm, my and yy.
    minors : ndarray of shape (3, ...)
        D, B and C, from products of different blocks; NaN if there is only one block.
    information : float or ndarray of shape (n_voxels,)
        The sum of the blocks' precisions.
    wishart_scale : ndarray of shape (3, 3), optional
        ``covariance`` varies like a Wishart matrix with one degree of freedom and scale
        ``wishart_scale / sqrt(information)``.
    """

    covariance: Floats
    minors: Floats
    information: Any
    wishart_scale: Any = None


class CovarianceAccumulator:
    """Weighted sums of independent covariances, for their mean and their distinct pairs' minors."""

    def __init__(self, *voxel_shape: int) -> None:
        self.covariance_sum = np.zeros((6, *voxel_shape))
        self.weight_sum = np.zeros(voxel_shape)
        self._self_minor_sum = np.zeros((3, *voxel_shape))
        self._squared_weight_sum = np.zeros(voxel_shape)

    def add(self, covariance: Floats, weight: Any, voxels: Any = ...) -> None:
        """Add ``covariance``, of shape (6, ...), at the indices ``voxels`` (by default, all)."""
        self.covariance_sum[:, voxels] += weight * covariance
        self.weight_sum[voxels] += weight
        self._self_minor_sum[:, voxels] += weight**2 * compute_minors(covariance, covariance)
        self._squared_weight_sum[voxels] += weight**2

    def estimate(self, scale: float = 1.0, wishart_scale: Any = None) -> LatentCovariance:
        """Return the weighted means, in units of the variance ``scale``."""
        pair_weight = self.weight_sum**2 - self._squared_weight_sum
        pair_weight = np.where(pair_weight > 1e-9 * self._squared_weight_sum, pair_weight, np.nan)
        mean = self.covariance_sum / np.where(self.weight_sum > 0, self.weight_sum, np.inf)
        all_pairs_sum = compute_minors(self.covariance_sum, self.covariance_sum)
        minors = (all_pairs_sum - self._self_minor_sum) / pair_weight
        return LatentCovariance(mean / scale, minors / scale**2, self.weight_sum, wishart_scale)


def estimate_latent_covariance(
    blocks: Iterable[tuple[KernelBlock, Floats]],
) -> LatentCovariance | None:
    """Pool one participant's blocks, weighted by their information.

    Parameters
    ----------
    blocks : iterable of (KernelBlock, ndarray of shape (n_volumes, 3))
        Each block with its whole run's series of x, m and y.

    Returns
    -------
    LatentCovariance or None
        None if no block has residual variance in all three series.
    """
    accumulator = CovarianceAccumulator()
    wishart_scale = np.zeros((3, 3))
    variances = []
    for block, series in blocks:
        residuals = block.compute_residuals(series)
        if residuals is None:
            continue
        weighted = block.kernel @ residuals
        accumulator.add((residuals.T @ weighted)[UPPER_INDICES], block.information)
        wishart_scale += weighted.T @ block.working_covariance @ weighted * block.information**2
        variances.append(np.vecdot(residuals.T, residuals.T) / len(residuals))
    if not variances:
        return None
    scale = compute_typical_variance(variances)
    return accumulator.estimate(scale, wishart_scale / accumulator.weight_sum / scale)


def compute_typical_variance(variances: Sequence[Floats]) -> float:
    """Return the geometric mean over regions of the mean of ``variances`` over blocks.

    One scale for all regions leaves the paths unchanged and keeps noisy participants from
    dominating the group.
    """
    return float(np.exp(np.log(np.mean(variances, axis=0)).mean()))


def compute_path_terms(participants: Sequence[LatentCovariance]) -> Floats:
    """Compute each participant's terms, such that the group's paths are ratios of their means.

    Participants have equal weights, except those whose information is below the median.

    Returns
    -------
    ndarray of shape (n_participants, 6, ...)
        The weighted xx, xm, xy, D, B and C.
    """
    informations = [participant.information for participant in participants]
    median_information = np.median([np.max(information, initial=0) for information in informations])
    weights = [np.minimum(information / median_information, 1) for information in informations]
    group = CovarianceAccumulator(*np.shape(weights[0]))
    for participant, weight in zip(participants, weights, strict=True):
        group.add(participant.covariance, weight)
    between_minors = group.estimate().minors
    dtype = participants[0].covariance.dtype
    terms = np.empty((len(participants), *group.covariance_sum.shape), dtype)
    for row, participant, weight in zip(terms, participants, weights, strict=True):
        # A single block is paired with the other participants, as a jackknife pseudo-value.
        others_sum = group.covariance_sum - weight * participant.covariance
        others_mean = others_sum / (group.weight_sum - weight)
        pseudo_minors = 2 * compute_minors(participant.covariance, others_mean) - between_minors
        row[:3] = weight * participant.covariance[:3]
        row[3:] = weight * np.where(np.isnan(participant.minors), pseudo_minors, participant.minors)
    return terms
