"""The participant level: read each run once, and feed every model from that pass."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats, Ints, Mask
from putamen.pipeline.bids.scans import Scan
from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.config.schema import Study
from putamen.pipeline.connectivity.ppi import get_contrast_name
from putamen.pipeline.connectivity.seeds import MEDIATION_ROLES, RegionMasks
from putamen.pipeline.connectivity.split_half_correlation import correlate_halves
from putamen.pipeline.first_level.default_specs import RunModel
from putamen.pipeline.first_level.diagnostics import compute_design_diagnostics
from putamen.pipeline.first_level.estimation import FirstLevelOptions, RunEffects, estimate_run
from putamen.pipeline.first_level.fixed_effects import FixedEffectsAccumulator
from putamen.pipeline.first_level.map_outputs import write_contrast_maps, write_mask
from putamen.pipeline.first_level.outliers import censor_volumes
from putamen.pipeline.first_level.participant import ParticipantData
from putamen.pipeline.first_level.response_patterns import (
    ResponsePatterns,
    average_blocks,
    combine_runs,
    compute_lagged_responses,
)
from putamen.pipeline.first_level.run_outputs import write_run_outputs
from putamen.pipeline.first_level.run_quality import (
    RunQuality,
    build_nuisance_matrix,
    build_quality_table,
    describe_unusable_run,
    find_deviant_rows,
    measure_run_quality,
)
from putamen.pipeline.first_level.specs import ContrastSpec
from putamen.pipeline.first_level.volumes import RunData, UnusableRunError, read_run
from putamen.pipeline.io.images import Grid
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.writers import write_table
from putamen.pipeline.mediation.search import MediatorAccumulator
from putamen.pipeline.mediation.stage import ParticipantMediation, summarize_participant


@dataclass
class ParticipantResult:
    """What the group level needs of one participant, beside their maps on disk.

    ``missing`` gives the reason for each requested map that could not be made. ``quality``
    and ``responses`` come only from the pass that estimates activation.
    """

    participant_id: str
    contrasts: list[ContrastSpec] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    term_names: list[str] = field(default_factory=list)
    mediation: ParticipantMediation | None = None
    has_mediator_moments: bool = False
    quality: list[RunQuality] = field(default_factory=list)
    responses: ResponsePatterns | None = None


def get_moments_path(outputs: OutputPaths, participant_id: str) -> Path:
    """Return the file that holds a participant's part of the search for mediators."""
    return outputs.get_participant_map_path(participant_id, "mediator", "own", "moments")


class ParticipantAccumulator:
    """One pass over a participant's runs, and the results that it accumulates."""

    def __init__(
        self, study: Study, grid: Grid, outputs: OutputPaths, regions: RegionMasks, activation: bool
    ) -> None:
        self._study = study
        self._grid = grid
        self._outputs = outputs
        self._regions = regions
        self._activation = activation
        self._ppi_signal = study.connectivity.signal if study.connectivity else "value"
        self._fixed_effects = FixedEffectsAccumulator(math.prod(grid.shape))
        self._coverage = np.zeros(math.prod(grid.shape), bool)
        self._beta_indices: list[pd.DataFrame] = []
        self._seed_amplitudes: list[pd.DataFrame] = []
        self.run_models: list[RunModel] = []
        self.lagged_responses: dict[str, tuple[Ints, Floats]] = {}
        self.path_series: list[tuple[RunModel, pd.DataFrame]] = []
        self.mediator_search: MediatorAccumulator | None = None

    def add_run(self, scan: Scan, runs: Sequence[RunModel]) -> RunQuality:
        """Read and measure ``scan``, and fit it unless it is unusable.

        ``runs`` model it under each source of learning parameters, the own one first.
        """
        imaging = self._study.imaging
        try:
            data = read_run(
                scan.bold,
                scan.mask,
                self._regions.get_masks_by_column(),
                fwhm=imaging.smoothing,
                percent=imaging.scaling == "percent",
                censor_spikes=imaging.censor_spikes,
            )
        except UnusableRunError as error:
            return describe_unusable_run(scan, error.reason)
        quality = measure_run_quality(scan, data, imaging)
        if not quality.exclusion_reason:
            scan = replace(scan, censored=scan.censored | data.outlier_volumes)
            self._fit_run(scan, [censor_volumes(run, data.outlier_volumes) for run in runs], data)
        return quality

    def _fit_run(self, scan: Scan, runs: Sequence[RunModel], data: RunData) -> None:
        effects = estimate_run(data.data, runs, self._study.imaging, self._build_options(data))
        self.run_models.append(runs[0])
        self._fixed_effects.add_run(effects.maps, data.voxels)
        self._coverage[data.voxels] = True
        if self._activation:
            self._beta_indices.append(
                write_run_outputs(effects, runs[0], scan, data.voxels, self._grid, self._outputs)
            )
            self._add_lagged_responses(scan, runs[0], data)
        if len(data.regions):
            write_table(
                self._outputs.get_run_table_path(scan.run, "regions", "timeseries"), data.regions
            )
        self._add_connectivity(runs[0], data, effects)

    def _add_lagged_responses(self, scan: Scan, run: RunModel, data: RunData) -> None:
        blocks, series = average_blocks(data.data, data.voxels, self._grid.shape)
        nuisance = build_nuisance_matrix(scan, data)
        responses = compute_lagged_responses(
            series, run.design, self._study.signal_periods, nuisance
        )
        if responses is not None:
            self.lagged_responses[scan.run] = blocks, responses

    def _build_options(self, data: RunData) -> FirstLevelOptions:
        seeds = {
            name: data.regions[f"seed_{name}"].to_numpy()
            for name in self._regions.seeds
            if f"seed_{name}" in data.regions
        }
        beta_series: tuple[Literal["lsa", "lss"], ...] = ()
        if self._activation:
            beta_series = ("lsa", "lss") if self._study.imaging.lss else ("lsa",)
        return FirstLevelOptions(self._activation, beta_series, seeds, self._ppi_signal)

    def _add_connectivity(self, run: RunModel, data: RunData, effects: RunEffects) -> None:
        if effects.seed_amplitudes:
            rows = run.design.get_trials_of_interest(self._study.signal_periods[self._ppi_signal])
            blocks = run.design.trials["learning_block"].to_numpy()[rows]
            self._seed_amplitudes.append(pd.DataFrame(effects.seed_amplitudes, index=blocks))
        if set(MEDIATION_ROLES) <= set(data.regions):
            self.path_series.append((run, data.regions[list(MEDIATION_ROLES)]))
            if self.mediator_search is not None:
                self.mediator_search.add(run, data.regions, data.data, data.voxels)

    def _get_coverage(self) -> Mask:
        return self._coverage.reshape(self._grid.shape, order="F")

    def write_images(self, participant_id: str) -> list[ContrastSpec]:
        """Write the participant's masks and maps, and return the contrasts that have a map."""
        masks = {f"{get_contrast_name(seed)}Seed": x for seed, x in self._regions.seeds.items()}
        if self._activation:
            masks["analysed"] = self._get_coverage()
        for desc, mask in masks.items():
            write_mask(mask, desc, participant_id, self._grid, self._outputs)
        maps = self._fixed_effects.compute_maps()
        return write_contrast_maps(maps, participant_id, self._grid, self._outputs)

    def explain_missing_maps(
        self, contrasts: Sequence[ContrastSpec], runs: Sequence[RunModel]
    ) -> dict[str, str]:
        """Return the reason for each requested map that is not among ``contrasts``."""
        requested = {get_contrast_name(seed): self._ppi_signal for seed in self._regions.seeds}
        if self._activation:
            requested = {name: name for name in self._study.signal_periods} | requested
        uncovered = {
            get_contrast_name(seed)
            for seed, mask in self._regions.seeds.items()
            if not (mask & self._get_coverage()).any()
        }
        written = {contrast.name for contrast in contrasts}
        reasons = {}
        for name in [name for name in requested if name not in written]:
            signal = requested[name]
            if not any(signal in run.signals.sds for run in runs):
                reasons[name] = f"{signal} is flat over the trials of interest"
            elif name in uncovered:
                reasons[name] = "the seed has no usable voxel"
            elif not any(name in run.signals.weights for run in runs) and name == signal:
                reasons[name] = "the expectation is flat, so only the outcome can be mapped"
            else:
                reasons[name] = "every run is too short, or it is collinear with another term"
        return reasons

    def build_tables(self, runs: Sequence[RunModel]) -> dict[str, pd.DataFrame]:
        tables = {}
        if self._activation:
            index = pd.concat(self._beta_indices)
            counts = index[["estimable", "collinear", "moved"]].sum().to_frame().T
            tables["beta_series"] = counts.assign(betas=len(index))
            tables["design"] = compute_design_diagnostics(runs)
        if self._seed_amplitudes:
            amplitudes = pd.concat(self._seed_amplitudes)
            tables["seed_correlations"] = correlate_halves(amplitudes, pd.Series(amplitudes.index))
        return tables


def _accumulate_usable_runs(
    scans: Sequence[Scan],
    models: Sequence[Sequence[RunModel]],
    imaging: ImagingSection,
    create_accumulator: Callable[[int], ParticipantAccumulator],
) -> tuple[ParticipantAccumulator, list[RunQuality]]:
    """Accumulate every run, then start again without any that deviate from the median run."""
    accumulator = create_accumulator(len(scans))
    qualities = list(map(accumulator.add_run, scans, models, strict=True))
    table = build_quality_table(qualities)
    usable = table[table["exclusion_reason"] == ""]
    if len(usable) < 2:
        return accumulator, qualities
    if reasons := find_deviant_rows(usable, imaging, "the participant's median run"):
        accumulator = create_accumulator(len(usable) - len(reasons))
        for index, scan in enumerate(scans):
            if scan.run in reasons:
                qualities[index] = replace(qualities[index], exclusion_reason=reasons[scan.run])
            elif scan.run in usable.index:
                accumulator.add_run(scan, models[index])
    return accumulator, qualities


def analyse_participant(
    participant: ParticipantData,
    study: Study,
    grid: Grid,
    outputs: OutputPaths,
    regions: RegionMasks,
    *,
    activation: bool,
) -> ParticipantResult:
    """Write beta series and signal maps if ``activation``, and connectivity maps for any seed."""
    participant_id = participant.participant_id

    def create_accumulator(run_count: int) -> ParticipantAccumulator:
        accumulator = ParticipantAccumulator(study, grid, outputs, regions, activation)
        if study.mediation is not None and study.mediation.search:
            accumulator.mediator_search = MediatorAccumulator(
                grid, study.mediation.period, run_count
            )
        return accumulator

    models = participant.build_run_models(study)
    accumulator, qualities = _accumulate_usable_runs(
        participant.scans, models, study.imaging, create_accumulator
    )
    if not activation:
        qualities = []
    if not accumulator.run_models:
        return ParticipantResult(participant_id, quality=qualities)
    contrasts = accumulator.write_images(participant_id)
    missing = accumulator.explain_missing_maps(contrasts, models[0])
    tables = accumulator.build_tables(accumulator.run_models)
    term_names = [term.name for term in models[0][0].default_glm.terms]
    result = ParticipantResult(participant_id, contrasts, missing, tables, term_names)
    result.quality = qualities
    result.responses = combine_runs(accumulator.lagged_responses)
    if "design" in tables:
        write_table(
            outputs.get_participant_table_path(participant_id, "design", "diagnostics"),
            tables["design"],
        )
    if study.mediation is not None and accumulator.path_series:
        result.mediation = summarize_participant(accumulator.path_series, study.mediation)
        if (search := accumulator.mediator_search) is not None:
            masks = regions.get_masks_by_column()
            path = get_moments_path(outputs, participant_id)
            written = search.write(path, masks["x"] | masks["y"], study.imaging.smoothing)
            result.has_mediator_moments = written is not None
    return result
