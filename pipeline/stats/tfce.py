"""Threshold-free cluster enhancement (Smith & Nichols 2009), integrated exactly."""

from typing import Any

import numpy as np
from numba import njit

from putamen.pipeline.arrays import Floats, Ints, Mask


def build_adjacency(mask: Mask) -> Ints:
    """Index the six face neighbors of each voxel in the 3D ``mask``.

    Returns
    -------
    ndarray of uint32, of shape (n_voxels, 6)
        Indices among the voxels of ``mask``, in C order. A neighbor outside ``mask`` is replaced
        by the voxel's own index.
    """
    indices = np.arange(mask.sum(), dtype=np.int32)
    padded = np.full(np.add(mask.shape, 2), -1, np.int32)
    padded[1:-1, 1:-1, 1:-1][mask] = indices
    neighbors = [np.roll(padded, step, axis)[padded >= 0] for axis in range(3) for step in (1, -1)]
    columns = [np.where(neighbor < 0, indices, neighbor) for neighbor in neighbors]
    return np.column_stack(columns).astype(np.uint32)


def compute_tfce(scores: Floats, adjacency: Ints) -> Floats:
    """Integrate extent^0.5 · height² from zero to each voxel's score, for each sign separately.

    Parameters
    ----------
    scores : ndarray of shape (n_voxels,)
    adjacency : ndarray of shape (n_voxels, 6)
        From `build_adjacency`.

    Returns
    -------
    ndarray of shape (n_voxels,)
        The enhanced scores, with the sign of ``scores``. Extent is counted in voxels.
    """
    order = np.argsort(scores)
    sorted_scores = scores[order]
    negative_voxels = order[: np.searchsorted(sorted_scores, 0, "left")]
    positive_voxels = order[np.searchsorted(sorted_scores, 0, "right") :][::-1].copy()
    enhanced = np.zeros(len(scores))
    for voxels in (negative_voxels, positive_voxels):
        tree = _build_merge_tree(voxels, adjacency.take(voxels, axis=0), len(scores))
        enhanced[voxels] = _integrate_merge_tree(scores[voxels].astype(float), *tree)
    return enhanced


@njit(cache=True)
def _build_merge_tree(voxels: Ints, adjacency: Ints, mask_size: int) -> tuple[Ints, Ints]:
    """Add ``voxels`` in order; return the next step that grows each one's cluster, and its size."""
    step_count = len(voxels)
    successors = np.full(step_count + 1, step_count, np.int32)
    extents = np.zeros(step_count + 1, np.int32)
    # Union-find over clusters, numbered from 1. A voxel that has not been added has label 0.
    labels = np.zeros(mask_size, np.uint32)
    parents = np.zeros(step_count + 1, np.uint32)
    last_steps = np.full(step_count + 1, step_count, np.int32)
    cluster_count = 0
    for step in range(step_count):
        root = 0
        min_index = step_count
        for side in range(6):
            parent: Any = np.int64(parents[labels[adjacency[step, side]]])
            root = max(root, parent)
            # The bit mask wraps label 0 to the largest index, so that the minimum ignores it.
            min_index = min(min_index, (parent - 1) & 0x7FFFFFFF)
        size = 1
        if root == 0:
            cluster_count += 1
            root = cluster_count
            parents[root] = root
        elif min_index + 1 != root or parents[root] != root:
            # The rare, slow branch: clusters merge, or a parent is no longer a root.
            root = _find_root(parents, root)
            for side in range(6):
                neighbor_root = _find_root(parents, labels[adjacency[step, side]])
                if neighbor_root != 0 and neighbor_root != root:
                    merged_root = max(root, neighbor_root)
                    root = min(root, neighbor_root)
                    successors[last_steps[merged_root]] = step
                    size += extents[last_steps[merged_root]]
                    parents[merged_root] = root
        successors[last_steps[root]] = step
        extents[step] = size + extents[last_steps[root]]
        last_steps[root] = step
        labels[voxels[step]] = root
    return successors, extents


@njit(cache=True)
def _find_root(parents: Ints, cluster: Any) -> Any:
    """Return the union-find root of ``cluster``, with path halving."""
    root = np.int64(cluster)
    while parents[root] != root:
        parents[root] = parents[parents[root]]
        root = np.int64(parents[root])
    parents[cluster] = root
    return root


@njit(cache=True)
def _integrate_merge_tree(heights: Floats, successors: Ints, extents: Ints) -> Floats:
    """Integrate piecewise: the extent is constant from a step's height to its successor's."""
    antiderivatives = np.zeros(len(heights) + 1)
    integrals = np.zeros(len(heights) + 1)
    for step in range(len(heights) - 1, -1, -1):
        successor = successors[step]
        antiderivatives[step] = heights[step] ** 3 / 3
        increment = antiderivatives[step] - antiderivatives[successor]
        integrals[step] = integrals[successor] + np.sqrt(extents[step]) * increment
    return integrals[:-1]
