"""Psychophysiological interactions at the level of trials."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.config.events import PeriodName
from putamen.pipeline.connectivity.amplitudes import AmplitudeFit, predict_trial_amplitudes
from putamen.pipeline.connectivity.curves import get_learning_curves
from putamen.pipeline.connectivity.variance_trend import VarianceTrendModel
from putamen.pipeline.first_level.default_specs import MIN_TRIALS_FOR_NUISANCE_MODULATORS, RunModel
from putamen.pipeline.first_level.design import Epoch, RunDesign
from putamen.pipeline.first_level.design_matrix import build_design_matrix, build_linear_model
from putamen.pipeline.first_level.glm import MIN_DOF
from putamen.pipeline.first_level.hrf_time_scale import select_time_scale
from putamen.pipeline.first_level.signals import get_unused_name
from putamen.pipeline.first_level.specs import ContrastKind, ContrastSpec, GlmSpec, TermSpec

_MIN_TRIALS = 3
_SLOW_NOISE_SECONDS = 3.0
_MIN_DURATION = 0.1
_CONSTANT_LOG_DURATION_SD = 0.02


class Ppi(NamedTuple):
    """A seed's GLM, the model that fits it, and the seed's amplitudes on the trials of interest."""

    glm: GlmSpec
    model: VarianceTrendModel
    amplitudes: Floats


def get_contrast_name(seed: str, prefix: str = "ppi") -> str:
    return prefix if seed == "seed" else f"{prefix}{seed[0].upper()}{seed[1:]}"


def can_estimate_ppi(run: RunModel, signal: str) -> bool:
    """Return whether ``signal`` varies, over enough trials of interest."""
    if signal not in run.signals.sds:
        return False
    return int(run.design.get_trials_of_interest(get_period(run, signal)).sum()) >= _MIN_TRIALS


def get_period(run: RunModel, signal: str) -> PeriodName:
    """Return the period of ``signal``, which may be represented by other terms."""
    signals = run.signals
    if signal in signals.periods:
        return signals.periods[signal]
    assert signals.error_parts is not None
    return signals.periods[signals.error_parts[0]]


def _add_modulators(design: RunDesign, modulators: Mapping[str, Floats]) -> RunDesign:
    return replace(design, modulators={**design.modulators, **modulators})


def _build_contrast(
    run: RunModel, signal: str, seed: str, prefix: str, kind: ContrastKind, **weights: float
) -> ContrastSpec:
    signals = run.signals
    name = get_unused_name(get_contrast_name(seed, prefix), signals.periods)
    return ContrastSpec(
        name, kind, weights, signal, signals.sds[signal], seed, {}, signals.parameter_source
    )


def _build_ppi_contrasts(
    run: RunModel, signal: str, seed: str, covariance_weights: Mapping[str, float]
) -> tuple[ContrastSpec, ...]:
    slope = _build_contrast(run, signal, seed, "ppi", "ppi", seed_product=1.0)
    explained = _build_contrast(
        run, signal, seed, "explainedVariance", "explained_variance", seed_amplitude=1.0
    )
    covariance = _build_contrast(
        run, signal, seed, "covariance", "covariance", **covariance_weights
    )
    conjunction = {covariance.name: 1, explained.name: 1}
    return slope, replace(covariance, conjunction=conjunction), explained


def _build_seed_terms(period: PeriodName, epochs: Mapping[PeriodName, Epoch]) -> list[TermSpec]:
    names = ("seed_product", "seed_duration", "seed_curve")
    return [
        *(TermSpec(name, period, name, epochs[period], basis_count=1) for name in names),
        TermSpec("seed_amplitude", period, f"seed_{period}", epochs[period]),
        TermSpec("seed_other_trials", period, f"seed_{period}", epochs[period], "other", 1),
        *(
            TermSpec(f"seed_at_{other}", other, f"seed_{other}", epoch, "all", 1)
            for other, epoch in epochs.items()
            if other != period
        ),
    ]


def _stack_variance_moderators(design: RunDesign, period: PeriodName, signal: Floats) -> Floats:
    """Return ``signal`` and, where durations vary, their logarithm relative to the median."""
    rows = design.get_trials_of_interest(period)
    durations = design.get_durations(period).clip(_MIN_DURATION)
    log_durations = np.where(rows, np.log(durations / np.median(durations[rows])), 0)
    if log_durations.std() < _CONSTANT_LOG_DURATION_SD:
        return signal[:, None]
    return np.column_stack([signal, 2 * log_durations])


def _compute_relative_variances(fit: AmplitudeFit, signal: Floats, rows: Mask) -> Floats:
    """Return the variance of the seed's amplitude on each trial, over its mean on ``rows``."""
    variances = np.exp(fit.variance_slopes[0] * signal)
    return variances / variances[rows].mean()


def _compute_covariance_weights(signal: Floats, variances: Floats) -> dict[str, float]:
    """Return the contrast that gives the linear trend in covariance over the centred ``signal``."""
    trend = signal / (signal @ signal or np.inf)
    return {
        "seed_product": float(trend @ (signal * np.sqrt(variances))),
        "seed_amplitude": float(trend @ variances),
    }


def _add_seed(
    design: RunDesign, period: PeriodName, signal: Floats, curves: Floats, fit: AmplitudeFit
) -> RunDesign:
    """Add the seed's predicted amplitudes as modulators, and its residual noise as nuisance."""
    rows = design.get_trials_of_interest(period)
    amplitudes = dict(zip(design.periods, fit.amplitudes, strict=True))
    amplitudes[period] = scaled = amplitudes[period] / (amplitudes[period][rows].std() or 1.0)
    variances = _compute_relative_variances(fit, signal, rows)
    durations = design.get_durations(period)
    modulators = {
        **{f"seed_{name}": values for name, values in amplitudes.items()},
        # Standardizing keeps the trials where the seed varies most from deciding the trend.
        "seed_product": scaled / np.sqrt(variances) * signal,
        "seed_duration": scaled * (durations - np.median(durations[rows])),
        "seed_curve": curves @ fit.curve_weights,
    }
    nuisance = {**design.nuisance, "seed_noise": fit.residuals}
    if rows.sum() >= MIN_TRIALS_FOR_NUISANCE_MODULATORS:
        # Slow noise resembles trial amplitudes, and is shared to another degree than fast noise.
        sigma = _SLOW_NOISE_SECONDS / design.repetition_time
        nuisance["seed_slow_noise"] = gaussian_filter1d(fit.residuals, sigma, mode="constant")
    return replace(_add_modulators(design, modulators), nuisance=nuisance)


def build_ppi(run: RunModel, signal: str, seed: str, series: Floats) -> Ppi | None:
    """Specify how coupling with a seed changes with ``signal``, or None if the run is too short.

    A voxel is regressed on the seed's predicted trial amplitudes and on their product with the
    signal (regression calibration; Carroll & Stefanski 1990). The predictions allow the seed's
    variance to follow the signal, since a seed that is measured more reliably would seem more
    coupled. The seed's residual absorbs the noise that it shares with the voxel. The signal's
    square and the seed's own learning curve are separate terms, since two regions that follow the
    same curve would seem to interact with it.

    Parameters
    ----------
    series : ndarray of shape (n_volumes,)
        The seed's time series.
    """
    period = get_period(run, signal)
    rows = run.design.get_trials_of_interest(period)
    scores = np.nan_to_num(run.design.modulators[signal]) * rows
    centred = (scores - scores[rows].mean()) * rows
    design = select_time_scale(run.design, run.default_glm.terms, series[None])
    design = _add_modulators(design, {"signal_squared": scores**2})
    epochs = run.get_epochs()
    square = TermSpec("signal_squared", period, "signal_squared", epochs[period], basis_count=1)
    terms = [*run.default_glm.terms, square]
    task_model = build_linear_model(build_design_matrix(terms, design))
    if task_model.dof <= MIN_DOF:
        return None
    curves = get_learning_curves(design, rows)
    events = {name: design.get_events(name, epochs[name]).toarray() for name in design.periods}
    covariates = _stack_variance_moderators(design, period, centred)
    moderators = [covariates * (name == period) for name in design.periods]
    blocks = list(events.values())
    fit = predict_trial_amplitudes(series, task_model, blocks, moderators, events[period] @ curves)
    design = _add_seed(design, period, centred, curves, fit)
    variances = _compute_relative_variances(fit, centred, rows)
    covariance_weights = _compute_covariance_weights(centred, variances)
    contrasts = _build_ppi_contrasts(run, signal, seed, covariance_weights)
    glm = GlmSpec(contrasts[0].name, (*terms, *_build_seed_terms(period, epochs)), contrasts)
    model = build_linear_model(
        build_design_matrix(glm.terms, design), [c.weights for c in contrasts]
    )
    if model.dof < MIN_DOF:
        return None
    trend_model = VarianceTrendModel(model, events[period][:, rows], covariates[rows])
    return Ppi(glm, trend_model, design.modulators[f"seed_{period}"][rows])


def build_beta_series_ppi(
    run: RunModel, signal: str, seed: str, betas: Floats
) -> tuple[GlmSpec, RunDesign]:
    """Specify the regression of betas on ``signal``, the seed's ``betas`` and their product."""
    period = get_period(run, signal)
    amplitudes = np.full(len(run.design.trials), np.nan)
    amplitudes[run.design.get_trials_of_interest(period)] = betas
    product = amplitudes * run.design.modulators[signal]
    design = _add_modulators(run.design, {"seed_amplitude": amplitudes, "seed_product": product})
    terms = (
        TermSpec(f"{period}_mean", period, basis_count=1),
        *(
            TermSpec(name, period, name, basis_count=1)
            for name in (signal, "seed_amplitude", "seed_product")
        ),
    )
    contrast = _build_contrast(run, signal, seed, "ppi", "ppi", seed_product=1.0)
    return GlmSpec(
        contrast.name, terms, (replace(contrast, signal_sd=None),), "beta_series"
    ), design
