"""Seeds at each participant's own peak.

A peak is chosen on a signal's mean effect, which every coupling and mediation model removes, so
the choice cannot favour their results.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from nibabel.affines import apply_affine

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.config.imaging import PeakSeed
from putamen.pipeline.connectivity.ppi import get_contrast_name
from putamen.pipeline.io.images import read_image
from putamen.pipeline.io.output_paths import OutputPaths, ParameterSource
from putamen.pipeline.io.writers import read_output_table


@dataclass
class ParticipantSeeds:
    """``missing`` says, by contrast, why a seed could not be placed."""

    masks: dict[str, Mask]
    peaks: list[dict[str, Any]] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)


def _rank_parameter_sources(
    participant: str, outputs: OutputPaths
) -> tuple[ParameterSource, ParameterSource]:
    """Learners' maps are made from their own signals, and the others' from the average's."""
    participants = read_output_table(outputs.get_group_table_path("participants")).set_index(
        "participant_id"
    )
    return (
        ("own", "average") if participants["learner"].eq(True)[participant] else ("average", "own")
    )


def _find_peak(
    participant: str, contrast: str, search_mask: Mask, outputs: OutputPaths
) -> tuple[Floats, Floats] | None:
    """Return the peak's position in millimetres, and the map's affine."""
    for parameter_source in _rank_parameter_sources(participant, outputs):
        paths = [
            outputs.get_participant_map_path(participant, contrast, parameter_source, statistic)
            for statistic in ("effect", "variance")
        ]
        if paths[0].exists():
            (effect, grid), (variance, _) = map(read_image, paths)
            if (is_valid := search_mask & (variance > 0)).any():
                t = effect[is_valid] / np.sqrt(variance[is_valid])
                return apply_affine(grid.affine, np.argwhere(is_valid)[t.argmax()]), grid.affine
    return None


def find_participant_seeds(
    participant: str,
    peaks: Mapping[str, PeakSeed],
    masks: Mapping[str, Mask],
    clusters: Mapping[str, Mask],
    outputs: OutputPaths,
) -> ParticipantSeeds:
    """Return ``masks``, with each of ``peaks`` cut to a sphere about the participant's peak."""
    seeds = ParticipantSeeds(dict(masks))
    for name, peak in peaks.items():
        search_mask = masks[name] & clusters[peak.peak]
        if location := _find_peak(participant, peak.peak, search_mask, outputs):
            centre, affine = location
            distance = np.linalg.norm(
                apply_affine(affine, np.argwhere(masks[name])) - centre, axis=1
            )
            seeds.masks[name] = sphere = masks[name].copy()
            sphere[masks[name]] = distance <= peak.radius + 1e-6
            position = dict(zip("xyz", centre, strict=True))
            seeds.peaks.append({"seed": name, **position, "n_voxels": sphere.sum()})
        else:
            del seeds.masks[name]
            seeds.missing[get_contrast_name(name)] = (
                f"they have no {peak.peak} map in the group's cluster"
                if search_mask.any()
                else f"no significant {peak.peak} cluster to seed from"
            )
    return seeds
