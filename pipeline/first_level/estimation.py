"""Every effect of one run, from arrays. The same code serves images and regional series."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from putamen.pipeline.arrays import Floats
from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.connectivity.ppi import (
    build_beta_series_ppi,
    build_ppi,
    can_estimate_ppi,
)
from putamen.pipeline.first_level.beta_series import (
    LssModel,
    build_lsa_model,
    regress_betas,
    standardize_betas,
)
from putamen.pipeline.first_level.default_specs import RunModel
from putamen.pipeline.first_level.design import RunDesign
from putamen.pipeline.first_level.design_matrix import (
    build_design_matrix,
    build_linear_model,
    get_derivative_weights,
    get_null_weights,
)
from putamen.pipeline.first_level.glm import (
    MIN_DOF,
    GlmEstimates,
    LinearModel,
    VoxelwiseModel,
    fit_models,
)
from putamen.pipeline.first_level.hrf import HRF_TIME_SCALES
from putamen.pipeline.first_level.hrf_time_scale import AveragedHrfModel
from putamen.pipeline.first_level.noise import (
    NoiseModel,
    choose_ar_order,
    create_white_noise_model,
    estimate_noise_model,
)
from putamen.pipeline.first_level.specs import CONNECTIVITY_KINDS, ContrastSpec, GlmSpec

LATENCY_WEIGHTS = {"early": 0.25, "late": -0.25}
"""The weight of the temporal derivative, per second, in an early and a late amplitude.

Equal responses up to about 1.5 s apart differ with opposite signs in those two amplitudes.
"""


@dataclass(frozen=True)
class FirstLevelOptions:
    """What to estimate.

    Attributes
    ----------
    activation : bool
        Whether to fit the run's GLMs.
    beta_series : tuple of {"lsa", "lss"}
    seeds : mapping of str to ndarray of shape (n_volumes,)
        The time series of each PPI seed.
    ppi_signal : str
        The signal that connectivity is tested against.
    """

    activation: bool = True
    beta_series: tuple[Literal["lsa", "lss"], ...] = ()
    seeds: Mapping[str, Floats] = field(default_factory=dict)
    ppi_signal: str = "value"


class ContrastMap(NamedTuple):
    """A contrast's estimates, each of shape (n_voxels,).

    ``early`` and ``late`` are the effect's amplitudes under ``LATENCY_WEIGHTS``, where a test
    between participants needs them.
    """

    glm: GlmSpec
    contrast: ContrastSpec
    effect: Floats
    variance: Floats
    early: Floats | None = None
    late: Floats | None = None


@dataclass
class RunEffects:
    """A run's estimable contrasts, its beta series with their VIFs, and its seeds' amplitudes."""

    maps: list[ContrastMap] = field(default_factory=list)
    beta_series: dict[str, GlmEstimates] = field(default_factory=dict)
    beta_vif: Floats = field(default_factory=lambda: np.zeros(0))
    seed_amplitudes: dict[str, Floats] = field(default_factory=dict)


def estimate_run_noise(data: Floats, run: RunModel, imaging: ImagingSection) -> NoiseModel:
    """Estimate noise from the default GLM's residuals; a single-trial model leaves too few."""
    if imaging.noise == "ols":
        return create_white_noise_model(len(data))
    model = build_linear_model(build_design_matrix(run.default_glm.terms, run.design))
    if model.dof < MIN_DOF:
        return create_white_noise_model(len(data))
    order = choose_ar_order(run.design.repetition_time, model.dof) if imaging.noise == "ar" else 1
    return estimate_noise_model(data, model.basis, order)


def _has_latency_effects(glm: GlmSpec, contrast: ContrastSpec) -> bool:
    is_tested_directly = not contrast.conjunction and contrast.kind not in CONNECTIVITY_KINDS
    return is_tested_directly and glm.response_variable == "time_series"


def _build_glm_model(
    glm: GlmSpec, design: RunDesign, imaging: ImagingSection
) -> LinearModel | AveragedHrfModel:
    """Build a model whose rows are the contrasts, followed by their early and late amplitudes."""
    weights = [contrast.weights for contrast in glm.contrasts]
    weights += [
        {**contrast.weights, **get_derivative_weights(contrast, factor)}
        for contrast in glm.contrasts
        if _has_latency_effects(glm, contrast)
        for factor in LATENCY_WEIGHTS.values()
    ]
    nulls = [get_null_weights(contrast) for contrast in glm.contrasts]
    nulls += [{}] * (len(weights) - len(nulls))

    def build_model(time_scale: float) -> LinearModel:
        regressors = build_design_matrix(glm.terms, replace(design, time_scale=time_scale))
        return build_linear_model(regressors, weights, nulls)

    if imaging.response == "fitted":
        return AveragedHrfModel([build_model(time_scale) for time_scale in HRF_TIME_SCALES])
    return build_model(1.0)


def _collect_maps(glm: GlmSpec, estimates: GlmEstimates) -> Iterator[ContrastMap]:
    latency_rows = iter(estimates.effect[len(glm.contrasts) :])
    for contrast, effect, variance in zip(glm.contrasts, *estimates, strict=False):
        rows = islice(latency_rows, len(LATENCY_WEIGHTS) * _has_latency_effects(glm, contrast))
        latency_effects = [np.where(np.isnan(row), effect, row) for row in rows]
        if not np.isnan(variance).all():
            yield ContrastMap(glm, contrast, effect, variance, *latency_effects)


def _build_time_series_models(
    run: RunModel, imaging: ImagingSection, options: FirstLevelOptions, effects: RunEffects
) -> Iterator[tuple[GlmSpec, VoxelwiseModel]]:
    """Yield the GLMs that leave enough degrees of freedom, and store the seeds' amplitudes."""
    if options.activation:
        for glm in run.glms:
            if (model := _build_glm_model(glm, run.design, imaging)).dof >= MIN_DOF:
                yield glm, model
    if can_estimate_ppi(run, options.ppi_signal):
        for seed, series in options.seeds.items():
            if ppi := build_ppi(run, options.ppi_signal, seed, series):
                effects.seed_amplitudes.setdefault(seed, ppi.amplitudes)
                yield ppi.glm, ppi.model


def _regress_beta_series(
    runs: Sequence[RunModel],
    lsa_model: LinearModel,
    imaging: ImagingSection,
    options: FirstLevelOptions,
    effects: RunEffects,
) -> None:
    """Add the published route's maps, from the LSA series of the voxels and of the seeds."""
    design = runs[0].design
    signal = options.ppi_signal
    glms = [(glm, run.design) for run in runs if options.activation for glm in run.glms]
    ppi_runs = [run for run in runs if can_estimate_ppi(run, signal)]
    for seed, series in options.seeds.items():
        if ppi_runs:
            data = np.array([series])
            (lsa,) = fit_models(data, estimate_run_noise(data, runs[0], imaging), [lsa_model])
            amplitudes = standardize_betas(design, lsa.effect)[runs[0].signals.periods[signal]]
            effects.seed_amplitudes[seed] = amplitudes[:, 0]
            glms += [build_beta_series_ppi(run, signal, seed, amplitudes[:, 0]) for run in ppi_runs]
    betas = standardize_betas(design, effects.beta_series["lsa"].effect)
    for glm, glm_design in glms:
        estimates = regress_betas(glm, glm_design, betas[glm.terms[0].period])
        effects.maps += _collect_maps(glm, estimates)


def estimate_run(
    data: Floats, runs: Sequence[RunModel], imaging: ImagingSection, options: FirstLevelOptions
) -> RunEffects:
    """Fit every requested model in one pass over ``data``.

    Parameters
    ----------
    data : ndarray of shape (n_voxels, n_volumes)
    runs : sequence of RunModel
        The same run under each source of learning parameters, the participant's own first.
    """
    own_run = runs[0]
    effects = RunEffects()
    is_joint = imaging.method == "joint"
    series_models: dict[str, VoxelwiseModel] = {}
    if "lsa" in options.beta_series or not is_joint:
        lsa_model = build_lsa_model(own_run.design, own_run.default_glm.terms if is_joint else None)
        series_models["lsa"] = lsa_model
        effects.beta_vif = lsa_model.compute_vif()
    if "lss" in options.beta_series:
        series_models["lss"] = LssModel(own_run.design)
    glms: list[tuple[GlmSpec, VoxelwiseModel]] = []
    if is_joint:
        for run in runs:
            glms += _build_time_series_models(run, imaging, options, effects)
    models = [*(model for _, model in glms), *series_models.values()]
    results = fit_models(data, estimate_run_noise(data, own_run, imaging), models)
    effects.beta_series = dict(zip(series_models, results[len(glms) :], strict=True))
    for (glm, _), estimates in zip(glms, results, strict=False):
        effects.maps += _collect_maps(glm, estimates)
    if not is_joint:
        _regress_beta_series(runs, lsa_model, imaging, options, effects)
    return effects
