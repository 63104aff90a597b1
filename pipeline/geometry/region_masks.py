"""Regions of the study file as boolean arrays on a grid."""

from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import apply_affine

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.config.base import Region, Sphere, is_image_name
from putamen.pipeline.config.group import AtlasSection
from putamen.pipeline.errors import InputError
from putamen.pipeline.geometry import atlases
from putamen.pipeline.geometry.atlases import (
    PACKAGED_ATLASES,
    Parcellation,
    load_packaged_atlas,
    resample_nearest,
)
from putamen.pipeline.geometry.region_names import (
    REGIONS,
    SYNONYMS,
    RegionDefinition,
    find_matching_labels,
    get_region_definition,
    split_hemisphere,
)
from putamen.pipeline.io.images import Grid


def build_region_mask(
    region: Region, grid: Grid, space: str, atlas: AtlasSection | None = None
) -> Mask:
    """Build the mask of a region on a grid.

    Parameters
    ----------
    region : Region
        A mask file, a region name, a sphere, or a list of files and names to unite.
    grid : Grid
    space : str
        The template space of ``grid``.
    atlas : AtlasSection, optional
        The study's ``[atlas]`` section.

    Returns
    -------
    bool ndarray of shape ``grid.shape``
        The voxels whose centres are in the region or, if there are none, the voxel that overlaps
        it most. All false only if the region is outside ``grid``.

    Raises
    ------
    InputError
        If a name is unknown, or a file is invalid or in another space.
    """
    if isinstance(region, Sphere):
        return _build_sphere_mask(region, grid)
    mask = np.zeros(grid.shape, bool)
    names = [region] if isinstance(region, str) else region
    for name in names:
        if is_image_name(name):
            source_mask, source_grid = _read_mask_file(Path(name), space)
        else:
            source_mask, source_grid = _build_named_mask(name, space, atlas)
        mask |= _resample_mask(source_mask, source_grid, grid)
    return mask


def resample_mask_image(image: Any, grid: Grid) -> Mask:
    """Binarize the nibabel image ``image`` and resample it to ``grid``."""
    return _resample_mask(
        _binarize(np.nan_to_num(np.asarray(image.dataobj))), Grid.from_image(image), grid
    )


def check_region(
    region: Region, grid: Grid, space: str, atlas: AtlasSection | None, key: str
) -> list[str]:
    """Return the problems of ``region``, each prefixed with its study-file ``key``."""
    try:
        if build_region_mask(region, grid, space, atlas).any():
            return []
    except InputError as error:
        return [f"{key}: {problem}" for problem in error.problems]
    return [f"{key}: {format_region_label(region)} has no voxel in the images ({grid})."]


def format_region_label(region: Region) -> str:
    """Return a short name of ``region`` for tables and figures."""
    if isinstance(region, Sphere):
        centre = ", ".join(f"{mm:g}" for mm in region.sphere)
        return f"{region.radius:g} mm sphere at ({centre})"
    if isinstance(region, str):
        return Path(region).name if is_image_name(region) else region
    return " + ".join(map(format_region_label, region))


def build_brain_mask(grid: Grid) -> Mask:
    """Return the MNI152 template's brain mask on ``grid``."""
    from nilearn.datasets import load_mni152_brain_mask

    image = load_mni152_brain_mask()
    return resample_nearest(np.asarray(image.dataobj) > 0, Grid.from_image(image), grid)


def _build_sphere_mask(sphere: Sphere, grid: Grid) -> Mask:
    points = apply_affine(grid.affine, np.moveaxis(np.indices(grid.shape), 0, -1))
    mask = np.linalg.norm(points - sphere.sphere, axis=-1) <= sphere.radius
    centre_voxel = atlases.find_voxel_indices(np.array([sphere.sphere]), grid)
    mask[tuple(atlases.select_voxels_in_grid(centre_voxel, grid).T)] = True
    return mask


def _resample_mask(mask: Mask, source: Grid, grid: Grid) -> Mask:
    resampled = resample_nearest(mask, source, grid)
    if not resampled.any():
        points = apply_affine(source.affine, np.argwhere(mask))
        overlapping = atlases.select_voxels_in_grid(atlases.find_voxel_indices(points, grid), grid)
        if len(overlapping):
            voxels, counts = np.unique(overlapping, axis=0, return_counts=True)
            resampled[tuple(voxels[counts.argmax()])] = True
    return resampled


def _read_mask_file(path: Path, space: str) -> tuple[Mask, Grid]:
    values, grid = atlases.read_volume(path, space)
    return _binarize(values), grid


def _binarize(values: Floats) -> Mask:
    # A probabilistic or interpolated mask is faintly above zero far outside its region.
    maximum = values.max()
    return values > maximum / 2 if 0 < maximum <= 1.001 else values != 0


def _build_named_mask(name: str, space: str, atlas: AtlasSection | None) -> tuple[Mask, Grid]:
    """Look up ``name`` in the study's atlas, then in ``REGIONS``, then in a packaged atlas."""
    study_atlas = atlases.read_study_atlas(atlas, space)
    if study_atlas is not None and (labels := find_matching_labels(name, study_atlas.names)):
        return np.isin(study_atlas.labels, labels, kind="sort"), study_atlas.grid
    prefix, _, label_name = name.partition(":")
    atlas_names = {atlas_name.casefold(): atlas_name for atlas_name in PACKAGED_ATLASES}
    if atlas_name := atlas_names.get(prefix.strip().casefold()):
        packaged_atlas = load_packaged_atlas(atlas_name)
    else:
        packaged_atlas = atlases.get_default_atlas(space, atlas)
        label_name = name
    stem, hemisphere = split_hemisphere(name)
    definition = get_region_definition(stem)
    labels = find_matching_labels(label_name, packaged_atlas.names)
    if definition is None and not labels:
        raise InputError(_format_unknown_region(name, packaged_atlas, study_atlas))
    if not atlases.is_mni(space):
        raise InputError(
            f"region {name!r} comes from an atlas in MNI space, but the images are in {space} "
            "space. Set [imaging].space to an MNI space, or give a mask or [atlas] in theirs."
        )
    if definition:
        return _build_defined_mask(definition, hemisphere, packaged_atlas)
    return _build_label_mask(packaged_atlas, labels)


def _build_label_mask(atlas: Parcellation, labels: list[int]) -> tuple[Mask, Grid]:
    cropped = atlas.crop_to_labels(labels)
    return np.isin(cropped.labels, labels, kind="sort"), cropped.grid


def _build_defined_mask(
    definition: RegionDefinition, hemisphere: int, default_atlas: Parcellation
) -> tuple[Mask, Grid]:
    atlas = load_packaged_atlas(definition.atlas) if definition.atlas else default_atlas
    names = [name + {-1: "_L", 0: "", 1: "_R"}[hemisphere] for name in definition.labels]
    labels = [index for name in names for index in find_matching_labels(name, atlas.names)]
    if labels:
        mask, grid = _build_label_mask(atlas, labels)
    else:
        grid = atlas.grid
        mask = _evaluate_predicate(grid, lambda x, y, z: x * hemisphere >= 0)
    if (predicate := definition.predicate) is not None:
        mask = mask & _evaluate_predicate(grid, lambda x, y, z: predicate(np.abs(x), y, z))
    return mask, grid


def _evaluate_predicate(grid: Grid, predicate: Callable[[Floats, Floats, Floats], Mask]) -> Mask:
    """Evaluate ``predicate`` at each voxel's x, y and z in mm. ``grid`` must be axis-aligned."""
    indices = np.indices(grid.shape, sparse=True)
    x, y, z = (grid.affine[i, i] * index + grid.affine[i, 3] for i, index in enumerate(indices))
    return np.broadcast_to(predicate(x, y, z), grid.shape)


def _format_unknown_region(
    name: str, packaged_atlas: Parcellation, study_atlas: Parcellation | None
) -> str:
    labels = [*packaged_atlas.names.values(), *(study_atlas.names.values() if study_atlas else ())]
    labels_by_stem = {split_hemisphere(label)[0]: label for label in [*labels, *SYNONYMS, *REGIONS]}
    matches = get_close_matches(
        split_hemisphere(name.rpartition(":")[2])[0], labels_by_stem, n=3, cutoff=0.6
    )
    if matches:
        suggestions = " or ".join(labels_by_stem[stem] for stem in matches)
        return f"no region is named {name!r}. Did you mean {suggestions}?"
    return (
        f"no region is named {name!r}. Give a .nii or .nii.gz mask, an atlas label, "
        f"or one of: {', '.join(REGIONS)}."
    )
