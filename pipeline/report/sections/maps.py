"""Montages of group maps, and their cluster tables."""

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats
from putamen.pipeline.formatting import format_count
from putamen.pipeline.geometry.atlases import build_mni152_atlas
from putamen.pipeline.report import formatting
from putamen.pipeline.report.blocks import Block, Cell, Chart, build_table
from putamen.pipeline.report.brain.maps import MEDIATOR, StoredGroupMap
from putamen.pipeline.report.brain.montage import ColourScale, SliceCut, choose_cuts, draw_montage
from putamen.pipeline.report.brain.slices import (
    BackgroundImage,
    CoverageOverlay,
    EffectOverlay,
    OutlineOverlay,
    Overlay,
    Volume,
)

STRIATAL_BOX = np.array([[-42.0, -28, -20], [42, 32, 30]])
_STRIATAL_CUTS = (SliceCut(1, -9), SliceCut(1, 2), SliceCut(1, 12), SliceCut(2, -8), SliceCut(2, 4))
_NUCLEI = ("Caudate", "Putamen", "N_Acc")
_MAX_CLUSTERS = 8


@cache
def _load_striatum_labels() -> Volume:
    """Return the HCPEx labels of the caudate, putamen and accumbens, and 0 elsewhere."""
    atlas = build_mni152_atlas()
    label_lookup = np.zeros(max(atlas.names) + 1, np.uint8)
    for label, name in atlas.names.items():
        if name.startswith(_NUCLEI):
            label_lookup[label] = label
    return Volume(label_lookup[atlas.labels], atlas.grid)


def _get_peaks(maps: Sequence[StoredGroupMap]) -> Floats:
    """Return the peaks in mm of every map's largest cluster, then of the second, and so on."""
    clusters = pd.concat(group_map.get_table("clusters") for group_map in maps)
    return clusters.sort_values("cluster", kind="stable")[["x", "y", "z"]].to_numpy(float)


def _build_montage_rows(
    maps: Sequence[StoredGroupMap], underlays: Sequence[Overlay]
) -> tuple[dict[str, list[Overlay]], ColourScale]:
    maps_with_clusters = [group_map for group_map in maps if group_map.suprathreshold_count]
    limit = max(group_map.colour_limit for group_map in maps_with_clusters or maps)
    rows = {
        f"{formatting.capitalize_word(group_map.sample_label)}: {group_map.result_label}": [
            CoverageOverlay(group_map.coverage),
            *underlays,
            EffectOverlay(group_map.effect, group_map.z, group_map.suprathreshold, limit),
        ]
        for group_map in maps
    }
    return rows, ColourScale(limit, maps[0].scale_label)


def _tabulate_maps(
    maps: Sequence[StoredGroupMap], cuts: Sequence[SliceCut], scale: ColourScale
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "group": group_map.group,
            "contrast": group_map.contrast,
            "n": sum(group_map.facts.n),
            "n_tested": group_map.facts.n_tested,
            "n_positive": group_map.facts.n_positive,
            "n_negative": group_map.facts.n_negative,
            "threshold": group_map.threshold_label,
            "slices": "; ".join(map(str, cuts)),
            "colour_limit": scale.limit,
            "marked": group_map.results.outputs.get_group_map_path(
                group_map.group, group_map.contrast, "significant"
            ).name,
        }
        for group_map in maps
    )


def build_whole_brain_chart(
    maps: Sequence[StoredGroupMap], background: BackgroundImage, *, dpi: int = 150
) -> Chart:
    """Draw the ``maps`` of one contrast on shared slices and a shared colour scale."""
    first_map = maps[0]
    cuts = choose_cuts(first_map.coverage.get_coordinates(), _get_peaks(maps))
    rows, scale = _build_montage_rows(maps, [])
    template_text = "the ICBM 152 template, which is pale where there are no data"
    background_text = template_text if background.is_anatomical else "the analysed voxels, in grey"
    caption = (
        f"Solid, outlined voxels pass the threshold: {first_map.threshold_label}. "
        "The others fade with their evidence and are context, not findings. "
        "Slices pass through the largest clusters, "
        f"if any, on {background_text}. "
        "Positions are in mm, and left (L) is on the left."
    )
    figure = draw_montage(background, cuts, rows, scale, dpi=dpi)
    chart_data = _tabulate_maps(maps, cuts, scale)
    return Chart(f"map-{first_map.key}", "Maps", caption, figure, chart_data)


def build_striatum_chart(
    maps: Sequence[StoredGroupMap], background: BackgroundImage
) -> list[Block]:
    """Draw ``maps`` on fixed striatal slices, if they are in MNI space and cover the striatum."""
    points = maps[0].coverage.get_coordinates()
    inside = ((points >= STRIATAL_BOX[0]) & (points <= STRIATAL_BOX[1])).all(axis=1)
    if not (background.is_anatomical and inside.any()):
        return []
    rows, scale = _build_montage_rows(maps, [OutlineOverlay(_load_striatum_labels(), "white")])
    figure = draw_montage(background, _STRIATAL_CUTS, rows, scale, box=STRIATAL_BOX)
    caption = (
        "The same maps on fixed slices. White lines are the caudate, putamen and accumbens of the "
        "HCPEx atlas."
    )
    name = f"striatum-{maps[0].key}"
    chart_data = _tabulate_maps(maps, _STRIATAL_CUTS, scale)
    return [Chart(name, "Striatal close-up", caption, figure, chart_data)]


def format_coordinates(row: pd.Series) -> str:
    """Format the ``x``, ``y`` and ``z`` of ``row``, in mm."""
    return ", ".join(formatting.format_millimetres(row[axis]) for axis in "xyz")


def build_cluster_table(
    maps: Sequence[StoredGroupMap], viewable: Collection[StoredGroupMap]
) -> list[Block]:
    """Tabulate the largest clusters of ``maps``. Peaks of ``viewable`` maps link to the viewer."""
    rows = []
    omitted_count = 0
    for group_map in maps:
        clusters = group_map.get_table("clusters")
        omitted_count += max(0, len(clusters) - _MAX_CLUSTERS)
        for _, row in clusters.head(_MAX_CLUSTERS).iterrows():
            position = (
                (group_map.key, *(float(row[axis]) for axis in "xyz"))
                if group_map in viewable
                else ()
            )
            cells = {
                "group": formatting.capitalize_word(group_map.group_label),
                "sign": "+" if row["sign"] > 0 else "−",
                "peak": Cell(format_coordinates(row), viewer_position=position),
            }
            rows.append(row.to_dict() | cells)
    headers = {
        "group": "Group", "sign": "Sign", "peak": "Peak (mm)", "region": "Region at peak",
        "n_voxels": "Voxels", "volume_mm3": "mm³",
        "t": "Peak t" if maps[0].is_corrected else "Peak mean / SD",
        "p_corrected": "Peak p, corrected", "regions": "Extent",
    }  # fmt: skip
    caption = "A peak's effect size is inflated by its selection, so none is given. "
    if viewable:
        caption += "A peak opens in the viewer. "
    if omitted_count:
        caption += f"The table on disk has {format_count(omitted_count, 'smaller cluster')} more."
    title = "Clusters" if maps[0].is_corrected else "Clusters, uncorrected"
    source = "group/mediator_clusters.tsv" if maps[0].contrast == MEDIATOR else "group/clusters.tsv"
    return build_table(title, pd.DataFrame(rows), headers, caption=caption, source=source)
