"""A participant's contrast maps and masks, as files."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from putamen.pipeline.arrays import Mask
from putamen.pipeline.first_level.contrast_sources import (
    STATISTICS,
    ContrastSource,
    mark_conjunction,
    write_sidecar,
)
from putamen.pipeline.first_level.estimation import ContrastMap
from putamen.pipeline.first_level.specs import ContrastSpec
from putamen.pipeline.io.images import Grid
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.writers import create_nifti, write_image


def write_mask(
    mask: Mask, desc: str, participant_id: str, grid: Grid, outputs: OutputPaths
) -> None:
    write_image(
        outputs.get_participant_mask_path(participant_id, desc),
        create_nifti(mask.astype(np.uint8), grid),
    )


def _write_statistics(
    contrast_map: ContrastMap, participant_id: str, grid: Grid, outputs: OutputPaths
) -> ContrastSource:
    contrast = contrast_map.contrast
    paths = {}
    for statistic in STATISTICS:
        if (values := getattr(contrast_map, statistic)) is not None:
            volume = values.astype(np.float32, copy=False).reshape(grid.shape, order="F")
            path = outputs.get_participant_map_path(
                participant_id, contrast.name, contrast.parameter_source, statistic
            )
            paths[statistic] = write_image(
                path, mark_conjunction(create_nifti(volume, grid), contrast)
            )
    return ContrastSource(**paths, spec=contrast, components={})


def write_contrast_maps(
    maps: Iterable[ContrastMap], participant_id: str, grid: Grid, outputs: OutputPaths
) -> list[ContrastSpec]:
    """Write each map, whose values are in file order, and its sidecar. Return the contrasts."""
    written = [
        (item.glm, item.contrast, _write_statistics(item, participant_id, grid, outputs))
        for item in maps
    ]
    sources = {(spec.name, spec.parameter_source): source for _, spec, source in written}
    for glm, spec, source in written:
        keys = [(name, spec.parameter_source) for name in spec.conjunction]
        components = {key[0]: sources[key] for key in keys if key in sources}
        write_sidecar(replace(source, components=components), glm)
    return [spec for _, spec, _ in written]
