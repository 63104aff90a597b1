"""Volumes encoded for the interactive viewer; ``templates/viewer.js`` decodes them."""

import zlib
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from putamen.pipeline.geometry.atlases import build_mni152_atlas, resample_nearest
from putamen.pipeline.report import formatting
from putamen.pipeline.report.blocks import Viewer
from putamen.pipeline.report.brain import slices
from putamen.pipeline.report.brain.maps import StoredGroupMap
from putamen.pipeline.report.brain.slices import BackgroundImage, Volume

MAX_ENCODED_LENGTH = 6_000_000
"""No further map is added once the encoded maps have this many characters."""

_Z_STEPS = 2
_SUPRATHRESHOLD_BIT = 128
_ANALYSED_BIT = 64
_GREY_STEP = 4


def encode_volume(volume: Volume) -> dict[str, Any]:
    """Encode ``volume`` as deflated byte differences, half the size of its deflated values."""
    values = volume.values.astype(np.uint8).ravel()
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)
    deflated = deflater.compress(np.diff(values, prepend=np.uint8(0)).tobytes()) + deflater.flush()
    return {
        "shape": volume.grid.shape,
        "inverse": np.linalg.inv(volume.grid.affine)[:3].tolist(),
        "data": b64encode(deflated).decode(),
    }


def _encode_background(volume: Volume) -> dict[str, Any]:
    return encode_volume(Volume(np.ceil(volume.values / np.float32(_GREY_STEP)), volume.grid))


@cache
def _encode_template() -> dict[str, Any]:
    return _encode_background(slices.load_template())


def _encode_map(group_map: StoredGroupMap) -> dict[str, Any]:
    """Encode the effect as int8, and |z| in steps of 0.5 with coverage and threshold bits."""
    window = group_map.coverage.get_bounding_slices()
    effect, z, suprathreshold, coverage = (
        volume.crop(window)
        for volume in (group_map.effect, group_map.z, group_map.suprathreshold, group_map.coverage)
    )
    effects = np.nan_to_num(effect.values)
    # An outlier at the edge of the brain must not coarsen the quantization of the other voxels.
    # It is stored as 127 steps, which the viewer reads as "at or beyond".
    step = min(float(np.abs(effects).max()) or 1.0, 4 * group_map.colour_limit) / 126
    evidence = np.rint(np.maximum(np.abs(z.values), slices.FADE_START_Z) * _Z_STEPS)
    evidence += _ANALYSED_BIT * coverage.values + _SUPRATHRESHOLD_BIT * (suprathreshold.values != 0)
    has_search_region = bool(group_map.facts.search)
    peak = group_map.get_table("clusters").head(1)
    return {
        "key": group_map.key,
        "contrast": formatting.capitalize_word(group_map.name),
        "label": f"{formatting.capitalize_word(group_map.name)}: {group_map.sample_label}",
        "unit": group_map.unit,
        "test": f"{formatting.capitalize_word(group_map.result_label)}. "
        f"Threshold: {group_map.threshold_label}.",
        "marked": group_map.significance_label,
        "unmarked": f"not {group_map.significance_label}"
        + (", or outside the search region" if has_search_region else ""),
        "peak": peak[["x", "y", "z"]].to_numpy(float)[0].tolist() if len(peak) else None,
        "limit": group_map.colour_limit,
        "step": step,
        "effect": encode_volume(
            Volume(np.rint(effects / step).clip(-127, 127).astype(np.int8), effect.grid)
        ),
        "evidence": encode_volume(Volume(evidence, effect.grid)),
    }


def _encode_atlas(coverage: Volume) -> dict[str, Any]:
    atlas = build_mni152_atlas()
    grid = coverage.grid
    labels = Volume(resample_nearest(atlas.labels, atlas.grid, grid), grid)
    return {"labels": encode_volume(labels), "names": atlas.names}


def build_viewer(
    maps: Sequence[StoredGroupMap], background: BackgroundImage
) -> tuple[Viewer, list[StoredGroupMap]]:
    """Return a viewer of as many of ``maps`` as fit in the size limit, and those maps."""
    encoded_maps = {}
    encoded_length = 0
    # Maps without suprathreshold voxels are the first to be omitted.
    for group_map in sorted(maps, key=lambda group_map: not group_map.suprathreshold_count):
        if encoded_length < MAX_ENCODED_LENGTH:
            entry = _encode_map(group_map)
            encoded_maps[group_map] = entry
            encoded_length += len(entry["effect"]["data"]) + len(entry["evidence"]["data"])
    included_maps = [group_map for group_map in maps if group_map in encoded_maps]
    coverage = maps[0].coverage
    content = {
        "maps": [encoded_maps[group_map] for group_map in included_maps],
        "background": _encode_template()
        if background.is_anatomical
        else _encode_background(background.volume),
        "atlas": _encode_atlas(coverage) if background.is_anatomical else None,
        "box": background.box.tolist(),
        "start": np.quantile(coverage.get_coordinates(), 0.5, axis=0, method="nearest").tolist(),
        "voxel": float(coverage.grid.voxel_size.min()),
        "colours": slices.EFFECT_COLORMAP(np.arange(256), bytes=True)[:, :3].tolist(),
        "fade": [slices.FADE_START_Z, slices.FADE_END_Z, slices.MAX_OPACITY],
        "uncoveredOpacity": slices.UNCOVERED_OPACITY,
        "coding": {
            "z": _Z_STEPS,
            "marked": _SUPRATHRESHOLD_BIT,
            "analysed": _ANALYSED_BIT,
            "grey": _GREY_STEP,
        },
    }
    return Viewer(content), included_maps
