"""One participant's analysed voxels, seeds and t maps."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats
from putamen.pipeline.connectivity.ppi import get_contrast_name
from putamen.pipeline.formatting import format_count, split_camel_case
from putamen.pipeline.report import charts, formatting
from putamen.pipeline.report.blocks import Block, Chart, Text
from putamen.pipeline.report.brain.montage import ColourScale, choose_cuts, draw_montage
from putamen.pipeline.report.brain.slices import (
    BackgroundImage,
    EffectOverlay,
    OutlineOverlay,
    Overlay,
    Volume,
)
from putamen.pipeline.report.labels import get_seed_label
from putamen.pipeline.report.results import Results

_MAX_MAPS = 4
_T_LIMIT = 5.0
_SEED_COLOURS = {
    "Orange": charts.ORANGE, "Green": charts.GREEN, "Pink": charts.PURPLE, "Blue": charts.BLUE,
}  # fmt: skip


def build_coverage_blocks(results: Results, participant: str, signals: list[str]) -> list[Block]:
    """Build the montage of the analysed voxels and seeds, and of the t maps of ``signals``."""
    path = results.outputs.get_participant_mask_path(participant, "analysed")
    if not path.exists() or not (analysed_mask := Volume.read(path)).values.any():
        return []
    seeds = _read_seed_masks(results, participant)
    overlays: list[Overlay] = [OutlineOverlay(analysed_mask, charts.SKY, 0.22)]
    overlays += map(OutlineOverlay, seeds.values(), cycle(_SEED_COLOURS.values()), cycle([0.7]))
    rows = {"Analysed voxels" + (" and seeds" if seeds else ""): overlays}
    mapped_signals = [
        signal
        for signal in signals
        if results.outputs.get_participant_map_path(participant, signal, "own", "effect").exists()
    ]
    for signal in mapped_signals[:_MAX_MAPS]:
        rows[formatting.capitalize_word(split_camel_case(signal))] = [
            _build_t_overlay(results, participant, signal)
        ]
    peaks = np.concatenate([np.zeros((0, 3)), *map(_find_median_voxel, seeds.values())])
    cuts = choose_cuts(analysed_mask.get_coordinates(), peaks)
    scale = ColourScale(_T_LIMIT, "t, uncorrected") if mapped_signals else None
    figure = draw_montage(
        BackgroundImage.from_coverage(results.outputs.space, analysed_mask),
        cuts,
        rows,
        scale,
        dpi=110,
    )
    counts = _count_voxels({"analysed": analysed_mask, **seeds}, analysed_mask)
    caption = _describe_colours(results, counts)
    if mapped_signals:
        caption += " The maps are for spotting artefacts, and are not tested."
    blocks: list[Block] = [Chart(f"{participant}/brain", "", caption, figure, counts)]
    if missing_signals := [
        split_camel_case(signal) for signal in signals if signal not in mapped_signals
    ]:
        reason = "it is flat, or the runs are too short to identify it"
        blocks.append(
            Text(
                f"No map of this participant's {' or '.join(missing_signals)}: {reason}.", "caution"
            )
        )
    return blocks


def _read_seed_masks(results: Results, participant: str) -> dict[str, Volume]:
    connectivity = results.settings.connectivity
    if connectivity is None:
        return {}
    paths = {
        name: results.outputs.get_participant_mask_path(
            participant, f"{get_contrast_name(name)}Seed"
        )
        for name in connectivity.named_seeds
    }
    return {name: Volume.read(path) for name, path in paths.items() if path.exists()}


def _build_t_overlay(results: Results, participant: str, signal: str) -> EffectOverlay:
    effect, variance = (
        Volume.read(results.outputs.get_participant_map_path(participant, signal, "own", stat))
        for stat in ("effect", "variance")
    )
    t = np.zeros_like(effect.values)
    np.divide(effect.values, np.sqrt(variance.values), out=t, where=variance.values > 0)
    return EffectOverlay(Volume(t, effect.grid), Volume(t, effect.grid), None, _T_LIMIT)


def _find_median_voxel(mask: Volume) -> Floats:
    """Return the voxel at the median z of ``mask``; a bilateral mask's centroid is outside it."""
    points = mask.get_coordinates()
    return points[np.argsort(points[:, 2], kind="stable")[len(points) // 2 :][:1]]


def _count_voxels(masks: Mapping[str, Volume], analysed_mask: Volume) -> pd.DataFrame:
    rows = [
        (name, np.count_nonzero(mask.values), np.count_nonzero(mask.values * analysed_mask.values))
        for name, mask in masks.items()
    ]
    return pd.DataFrame(rows, columns=["mask", "n_voxels", "n_analysed"])


def _describe_colours(results: Results, counts: pd.DataFrame) -> str:
    (_, total_count, _), *seeds = counts.itertuples(index=False)
    sentences = [
        f"Pale blue: the {format_count(total_count, 'analysed voxel')}.",
        *(
            f"{colour}: {get_seed_label(results, name)}, "
            f"with {analysed_count} of its {voxel_count} voxels analysed."
            for colour, (name, voxel_count, analysed_count) in zip(cycle(_SEED_COLOURS), seeds)
        ),
        "Positions are in mm, and left (L) is on the left.",
    ]
    return " ".join(sentences)
