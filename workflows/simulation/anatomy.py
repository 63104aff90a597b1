"""The phantom: each circuit population's anatomical regions, and each voxel's temporal SNR."""

from functools import cache

import numpy as np

from putamen.pipeline.errors import InputError
from putamen.pipeline.geometry.region_masks import build_brain_mask, build_region_mask
from putamen.pipeline.io.images import Grid
from putamen.simulate.bids import SPACE
from putamen.simulate.scanner.sensors import Phantom
from putamen.simulate.session import POPULATIONS

WHOLE_BRAIN = (-75.0, 75.0, -108.0, 75.0, -72.0, 84.0)

# A voxel in overlapping regions is assigned to the later population.
POPULATION_REGIONS = {
    "context": ["visual cortex", "parietal cortex", "somatosensory cortex"],
    "stripes": ["dlpfc"],
    "acc": ["dorsal acc"],
    "presma": ["sma", "premotor"],
    "limbic": ["vmpfc", "amygdala", "mediodorsal thalamus"],
    "hippocampus": ["hippocampus"],
    "gpe": ["gpe"],
    "gpi": ["gpi"],
    "dopamine": ["midbrain"],
    "stn": ["stn"],
    "thalamus": ["lateral thalamus"],
    "matrix": ["dorsal caudate"],
    "critic": ["ventral striatum", "caudate head"],
    "putamen": ["posterior putamen"],
}

_CORTICAL_TSNR = 90.0
_REGIONS_BY_TSNR = {
    60.0: ["striatum", "pallidum", "gpe", "gpi", "thalamus", "hippocampus"],
    40.0: ["ventral striatum", "vmpfc", "ofc", "amygdala", "midbrain", "stn"],
}


def create_scanner_grid(voxel_size: tuple[float, ...], field_of_view: tuple[float, ...]) -> Grid:
    """Return the grid that fills ``field_of_view``, aligned to a voxel centre at the origin."""
    sizes = np.array(voxel_size)
    lower_limits, upper_limits = np.reshape(field_of_view, (3, 2)).T
    first_indices = np.ceil(lower_limits / sizes)
    last_indices = np.floor(upper_limits / sizes)
    affine = np.diag([*sizes, 1.0])
    affine[:3, 3] = first_indices * sizes
    return Grid(tuple(int(length) for length in last_indices - first_indices + 1), affine)


@cache
def create_phantom(voxel_size: tuple[float, ...], field_of_view: tuple[float, ...]) -> Phantom:
    """Return the brain mask, population labels and temporal SNR on a scanner's grid.

    Parameters
    ----------
    voxel_size : tuple of 3 floats
        In millimetres.
    field_of_view : tuple of 6 floats
        The lower and upper limits of x, y and z, in MNI millimetres.

    Returns
    -------
    Phantom
    """
    grid = create_scanner_grid(voxel_size, field_of_view)
    if min(grid.shape) < 2 or not (brain_mask := build_brain_mask(grid)).any():
        raise InputError(
            f"field_of_view: {field_of_view} contains no brain that is two voxels thick. "
            "Give the lower and upper limits of x, y and z in MNI millimetres."
        )
    labels = np.zeros(grid.shape, np.uint8)
    for population, regions in POPULATION_REGIONS.items():
        population_mask = build_region_mask(regions, grid, SPACE) & brain_mask
        labels[population_mask] = POPULATIONS.index(population) + 1
    tsnr_map = np.full(grid.shape, _CORTICAL_TSNR)
    for tsnr, regions in _REGIONS_BY_TSNR.items():
        tsnr_map[build_region_mask(regions, grid, SPACE)] = tsnr
    return Phantom(grid.affine, brain_mask, labels, tsnr_map)
