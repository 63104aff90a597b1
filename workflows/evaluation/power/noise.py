"""The simulator's noise, scaled region by region until it matches a pilot study's scans.

The measure is the first-level standard error. The pilot's smoothed voxels and simulated noise
are fitted with the same designs, so autocorrelation and confounds count as they will in the study.
"""

from dataclasses import replace
from math import ceil

import numpy as np
import pandas as pd
from scipy.ndimage import distance_transform_edt

from putamen.pipeline.arrays import Floats, Ints, Mask
from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.errors import InputError
from putamen.pipeline.first_level.default_specs import RunModel
from putamen.pipeline.first_level.estimation import FirstLevelOptions, estimate_run
from putamen.pipeline.first_level.participant import ParticipantData
from putamen.pipeline.first_level.volumes import read_run
from putamen.pipeline.geometry.atlases import is_mni
from putamen.pipeline.geometry.region_masks import build_region_mask
from putamen.simulate.scanner.noise import generate_noise_blocks
from putamen.simulate.scanner.sensors import Phantom
from putamen.simulate.session import POPULATIONS
from putamen.workflows.analysis.inputs import AnalysisInputs
from putamen.workflows.evaluation.power.findings import build_phantom_mask
from putamen.workflows.evaluation.power.probes import SensorLayout
from putamen.workflows.simulation.anatomy import POPULATION_REGIONS

_MAX_PARTICIPANT_COUNT = 8
_MAX_VOXEL_COUNT = 300
_BRAIN = "brain"
_REPORTED_REGIONS = {"putamen": "putamen", "critic": "ventral striatum", "thalamus": "thalamus"}


def calibrate_phantom_noise(
    inputs: AnalysisInputs, trials: pd.DataFrame, layout: SensorLayout, rng: np.random.Generator
) -> tuple[Phantom, str]:
    """Return the layout's phantom with the pilot's noise, and a sentence that gives the ratios."""
    ratios = estimate_noise_ratios(inputs, trials, layout, rng)
    phantom = layout.phantom
    population_ratios = ratios.reindex(POPULATIONS).fillna(ratios[_BRAIN]).to_numpy()
    # Smoothing mixes in neighbouring voxels, so these take the nearest population's ratio.
    nearest_indices = distance_transform_edt(
        phantom.labels == 0, return_distances=False, return_indices=True
    )
    ratio_map = population_ratios[phantom.labels[tuple(nearest_indices)].astype(int) - 1]
    regional_text = "".join(
        f", {ratios[population]:.2f} in the {region}"
        for population, region in _REPORTED_REGIONS.items()
        if population in ratios
    )
    note = f"The pilot's noise is {ratios[_BRAIN]:.2f} times the simulator's{regional_text}."
    return replace(phantom, tsnr=phantom.tsnr / ratio_map), note


def estimate_noise_ratios(
    inputs: AnalysisInputs, trials: pd.DataFrame, layout: SensorLayout, rng: np.random.Generator
) -> pd.Series:
    """Estimate the ratio of the pilot's first-level standard errors to the simulator's.

    Parameters
    ----------
    inputs : AnalysisInputs
        The pilot study, with scans.
    trials : DataFrame
        Its decisions, with their fitted signals.
    layout : SensorLayout
    rng : Generator

    Returns
    -------
    Series
        For ``"brain"`` and each population in the field of view, the median ratio over the first
        runs of up to eight participants.
    """
    assert inputs.scans is not None
    grid = inputs.scans.grid
    imaging = inputs.study.imaging.model_copy(update={"method": "joint"})
    study = inputs.study.model_copy(update={"imaging": imaging})
    regions = POPULATION_REGIONS if is_mni(imaging.space) else {}
    pilot_masks = {
        name: build_region_mask(region, grid, imaging.space) for name, region in regions.items()
    }
    pilot_masks[_BRAIN] = np.ones(grid.shape, bool)
    phantom_masks = {
        name: build_phantom_mask(region, layout.phantom) for name, region in regions.items()
    }
    phantom_masks[_BRAIN] = layout.phantom.brain
    first_scans = {scan.participant_id: scan for scan in reversed(inputs.scans.scans)}
    stride = ceil(len(first_scans) / _MAX_PARTICIPANT_COUNT)
    scans = [first_scans[participant_id] for participant_id in sorted(first_scans)[::stride]]
    longest_scan = max(scans, key=lambda scan: len(scan.times))
    noise = _simulate_noise(layout, phantom_masks, len(longest_scan.times), longest_scan.tr, rng)
    scan_ratios = []
    for scan in scans:
        participant_trials = trials[trials["participant_id"] == scan.participant_id]
        participant = ParticipantData(
            scan.participant_id, [scan], participant_trials, inputs.dataset.nuisance_events
        )
        model = participant.build_run_models(study)[0][0]
        run = read_run(scan.bold, scan.mask, {}, fwhm=imaging.smoothing, percent=True)
        voxel_indices = {
            name: _subsample_voxels(mask.ravel("F")[run.voxels])
            for name, mask in pilot_masks.items()
        }
        scan_ratios.append(
            {
                name: _compute_standard_error(run.data[indices], model, imaging)
                / _compute_standard_error(noise[name][:, : len(scan.times)], model, imaging)
                for name, indices in voxel_indices.items()
                if len(indices) and len(noise[name])
            }
        )
    ratios = pd.DataFrame(scan_ratios).median().dropna()
    if _BRAIN not in ratios:
        raise InputError(
            "pilot: its runs are too short, or its signals vary too little, to estimate noise."
        )
    return ratios


def _subsample_voxels(mask: Mask) -> Ints:
    """Return up to ``_MAX_VOXEL_COUNT`` evenly spaced flat indices of ``mask``."""
    indices = np.flatnonzero(mask)
    return indices[:: max(ceil(len(indices) / _MAX_VOXEL_COUNT), 1)]


def _simulate_noise(
    layout: SensorLayout,
    masks: dict[str, Mask],
    volume_count: int,
    tr: float,
    rng: np.random.Generator,
) -> dict[str, Floats]:
    """Return smoothed noise in percent, of shape (n_subsampled_voxels, n_volumes) per mask."""
    indices_by_mask = {name: _subsample_voxels(mask) for name, mask in masks.items()}
    voxel_indices = np.concatenate(list(indices_by_mask.values()))
    blocks = (block for _, block in generate_noise_blocks(layout.phantom, volume_count, tr, rng))
    series = np.array(
        [layout.smooth_channels(volume).take(voxel_indices) for block in blocks for volume in block]
    )
    series = series.astype(float) / layout.smooth_volume(layout.phantom.brain).take(voxel_indices)
    split_indices = np.cumsum([len(indices) for indices in indices_by_mask.values()])[:-1]
    return dict(zip(indices_by_mask, np.split(series.T, split_indices), strict=True))


def _compute_standard_error(data: Floats, model: RunModel, imaging: ImagingSection) -> float:
    """Return the median standard error over voxels of the first contrast; NaN if there is none."""
    maps = estimate_run(data, [model], imaging, FirstLevelOptions()).maps
    return next((float(np.sqrt(np.median(contrast_map.variance))) for contrast_map in maps), np.nan)
