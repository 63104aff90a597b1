"""Shortcuts from a planted run to its first-level estimates."""

import numpy as np

from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.config.schema import MODEL_SIGNALS
from putamen.pipeline.first_level.default_specs import build_run_models
from putamen.pipeline.first_level.design import RunDesign
from putamen.pipeline.first_level.estimation import FirstLevelOptions, estimate_run


def assign_columns(design, **columns):
    """Return ``design`` with other trial columns, and without its cached regressors."""
    return RunDesign(design.run, design.times, design.trials.assign(**columns), design.nuisance)


def estimate_maps(design, data, signals=MODEL_SIGNALS, seeds=None, **settings):
    """Return the maps of ``data``, of shape (n_voxels, n_volumes), by contrast name."""
    imaging = ImagingSection(**settings)
    options = FirstLevelOptions(seeds=seeds or {})
    runs = build_run_models([design], signals, imaging.method)
    maps = estimate_run(np.atleast_2d(data), runs, imaging, options).maps
    return {item.contrast.name: item for item in maps}


def get_effects(maps):
    """Return the effects of single-voxel ``maps``."""
    return {name: item.effect.item() for name, item in maps.items()}
