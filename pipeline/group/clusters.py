"""Clusters of significant voxels, with their peaks named from an atlas."""

from collections import Counter
from typing import Any

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from putamen.pipeline.arrays import Floats
from putamen.pipeline.geometry.atlases import Parcellation
from putamen.pipeline.group.inference import GroupMap
from putamen.pipeline.io.images import Grid

COLUMNS = (
    *("cluster", "sign", "n_voxels", "volume_mm3", "x", "y", "z", "region", "regions"),
    *("effect", "t", "probability", "p_corrected", "n"),
)
_PEAK_VOLUMES = {
    "effect": "effect",
    "t": "t",
    "probability": "probability",
    "n": "n",
    "p_corrected": "pCorrected",
}
"""The volume that supplies each column's value at the peak."""
_MAX_LABEL_DISTANCE_MM = 6


def find_clusters(
    result: GroupMap, grid: Grid, atlases: list[Parcellation]
) -> list[dict[str, Any]]:
    """Return a row of ``COLUMNS`` for each cluster of significant voxels, largest first.

    A cluster's voxels have one sign and share a face or an edge. Its peak is its largest |t|,
    with coordinates in mm.
    """
    volumes = result.volumes
    absolute_t = np.abs(volumes["t"])
    voxel_volume = abs(np.linalg.det(grid.affine[:3, :3]))
    connectivity = ndimage.generate_binary_structure(3, 2)
    rows: list[dict[str, Any]] = []
    for sign in (1, -1):
        labels, _ = ndimage.label(volumes["significant"] == sign, connectivity)
        for indices in ndimage.value_indices(labels, ignore_value=0).values():
            voxels = np.column_stack(indices)
            peak_index = absolute_t[indices].argmax()
            coordinates = apply_affine(grid.affine, voxels)
            row = {
                "sign": sign,
                "n_voxels": len(voxels),
                "volume_mm3": len(voxels) * voxel_volume,
                **dict(zip("xyz", coordinates[peak_index].round(1), strict=True)),
                "region": _find_peak_region(coordinates[peak_index], atlases),
                "regions": _format_region_overlap(coordinates, atlases),
            }
            for column, name in _PEAK_VOLUMES.items():
                if name in volumes:
                    row[column] = volumes[name][tuple(voxels[peak_index])]
            rows.append(row)
    rows.sort(key=lambda row: -row["n_voxels"])
    return [{"cluster": number} | row for number, row in enumerate(rows, start=1)]


def _find_peak_region(peak: Floats, atlases: list[Parcellation]) -> str | None:
    """Return the region that contains ``peak`` or, failing that, one near it."""
    names = (
        atlas.find_region_name(peak, distance)
        for distance in (0, _MAX_LABEL_DISTANCE_MM)
        for atlas in atlases
    )
    return next(filter(None, names), None)


def _format_region_overlap(coordinates: Floats, atlases: list[Parcellation]) -> str | None:
    """List the three regions that contain most of ``coordinates``, with their percentages."""
    counts: Counter[str] = Counter()
    unlabeled = coordinates
    for atlas in atlases:
        labels = atlas.get_labels(unlabeled)
        counts.update(atlas.names[label] for label in labels[labels != 0].tolist())
        unlabeled = unlabeled[labels == 0]
    overlaps = [f"{name} {count / len(coordinates):.0%}" for name, count in counts.most_common(3)]
    return ", ".join(overlaps) or None
