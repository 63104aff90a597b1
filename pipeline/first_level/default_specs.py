"""The GLMs that putamen fits: the default, its time control, and the published route."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from putamen.pipeline.config.events import PeriodName
from putamen.pipeline.first_level.design import Epoch, RunDesign, get_period_label
from putamen.pipeline.first_level.signals import (
    DUPLICATE_CORRELATION,
    PREDICTION_ERROR,
    REWARD_RATE,
    VALUE,
    VALUE_SQUARED,
    SignalSet,
    get_unused_name,
    standardize_signals,
)
from putamen.pipeline.first_level.specs import ContrastKind, ContrastSpec, GlmSpec, TermSpec
from putamen.pipeline.io.output_paths import ParameterSource

_RESPONSE_LOCKED_CORRELATION = 0.95
"""A choice period whose duration correlates this well with response time ends at the response."""
_CONSTANT_DURATION_SD = 0.02
"""Seconds. Durations that vary less than this differ only by the screen's refresh."""
MIN_TRIALS_FOR_NUISANCE_MODULATORS = 20
"""With fewer trials of interest in the median run, these would use up the degrees of freedom."""


@dataclass(frozen=True)
class RunModel:
    """A run's design under one set of learning parameters, and its GLMs.

    ``default_glm`` is always built, since noise and connectivity are estimated beside its terms.
    """

    design: RunDesign
    signals: SignalSet
    default_glm: GlmSpec
    glms: tuple[GlmSpec, ...]

    def get_epochs(self) -> dict[PeriodName, Epoch]:
        """Return the epoch of each period's mean response, which its trial amplitudes share."""
        terms = self.default_glm.terms
        return {term.period: term.epoch for term in terms if term.name == f"{term.period}_mean"}


def _select_choice_epochs(designs: Sequence[RunDesign]) -> list[Epoch]:
    """Return the epoch of the choice's mean and signals, then those that model time on task."""
    durations, response_times = (
        np.concatenate([design.get_column(name) for design in designs])
        for name in ("choice_duration", "response_time")
    )
    timed = ~np.isnan(durations)
    known = timed & ~np.isnan(response_times)
    epochs: list[Epoch] = ["period"]
    if timed.any() and durations[timed].std() > _CONSTANT_DURATION_SD:
        epochs.append("constant")
    if known.sum() < 3 or np.ptp(response_times[known]) == 0:
        return epochs
    if "constant" in epochs and np.ptp(durations[known]) > 0:
        correlation = np.corrcoef(durations[known], response_times[known])[0, 1]
        if correlation > _RESPONSE_LOCKED_CORRELATION:
            epochs.remove("period")
    return [*epochs, "response_time"]


def _build_period_terms(period: PeriodName, signals: SignalSet, epoch: Epoch) -> Iterator[TermSpec]:
    """Decisions of no interest get a derivative only for their mean, since runs can be short."""
    yield TermSpec(f"{period}_mean", period, epoch=epoch)
    yield TermSpec(f"other_{period}_mean", period, epoch=epoch, trials="other")
    for name in [name for name in signals.periods if signals.periods[name] == period]:
        # An outcome predicts the next value, whose response a wide one to the outcome overlaps.
        yield TermSpec(name, period, name, epoch, basis_count=2 if period == "choice" else 3)
        yield TermSpec(f"other_{name}", period, name, epoch, trials="other", basis_count=1)


def _build_time_on_task_terms(epochs: Sequence[Epoch]) -> Iterator[TermSpec]:
    """Let activity last for, or scale with, the response time (Mumford et al. 2024)."""
    nuisance = TermSpec("", "choice", trials="all", basis_count=1, orthogonalized=True)
    for epoch in epochs[1:]:
        yield replace(nuisance, name=f"{epoch}_epoch", epoch=epoch)
    if "response_time" in epochs:
        yield replace(nuisance, name="response_time", modulator="response_time", epoch="constant")


def _build_second_stage_terms(
    signals: SignalSet, designs: Sequence[RunDesign]
) -> Iterator[TermSpec]:
    """A stage that ends with its response also gets an epoch of constant duration."""
    if "second_stage" not in designs[0].periods:
        return
    yield from _build_period_terms("second_stage", signals, "period")
    durations = np.concatenate([design.get_column("second_stage_duration") for design in designs])
    if pd.Series(durations).std(ddof=0) > _CONSTANT_DURATION_SD:
        yield TermSpec(
            "second_stage_constant_epoch",
            "second_stage",
            epoch="constant",
            trials="all",
            basis_count=1,
            orthogonalized=True,
        )


def _build_misfit_terms(signals: SignalSet, choice_epoch: Epoch) -> Iterator[TermSpec]:
    """Let errors be relative to the recent reward rate, and the response to value be curved.

    Either departure from the fitted model would otherwise pass for a signal of the other period.
    """
    if signals.error_parts:
        period = signals.periods[signals.error_parts[0]]
        yield TermSpec(REWARD_RATE, period, REWARD_RATE)
    if signals.periods.get(VALUE) == "choice":
        yield TermSpec(VALUE_SQUARED, "choice", VALUE_SQUARED, choice_epoch, basis_count=1)


def _build_signal_contrast(
    signals: SignalSet, signal: str, name: str, kind: ContrastKind, weights: Mapping[str, float]
) -> ContrastSpec:
    source = signals.parameter_source
    contrast = ContrastSpec(
        name, kind, weights, signal, signals.sds[signal], parameter_source=source
    )
    # For an outcome's signal this would cancel a quick response, which the striatum often has.
    at_choice = all(signals.periods[term] == "choice" for term in weights)
    return replace(contrast, derivative_orthogonalized=at_choice)


def _build_default_contrasts(
    signals: SignalSet, periods: Sequence[PeriodName]
) -> Iterator[ContrastSpec]:
    for name, weights in signals.weights.items():
        contrast = _build_signal_contrast(signals, name, name, "signal", weights)
        if name == PREDICTION_ERROR and signals.error_parts:
            signs = dict(zip(signals.error_parts, (1, -1), strict=True))
            contrast = replace(contrast, conjunction={part: signs[part] for part in weights})
        yield contrast
    parts = signals.error_parts
    if parts and signals.expectation_is_value and {VALUE, parts[1]} <= signals.weights.keys():
        name = get_unused_name("valueEitherPeriod", signals.periods)
        weights = {**signals.weights[VALUE], parts[1]: 1.0}
        yield _build_signal_contrast(signals, VALUE, name, "either_period", weights)
    if signals.parameter_source == "own":
        for period in periods:
            name = get_unused_name(f"{get_period_label(period)}Mean", signals.periods)
            yield ContrastSpec(name, "mean", {f"{period}_mean": 1.0})


def _has_response_time_signal(signals: SignalSet, designs: Sequence[RunDesign]) -> bool:
    """Return whether one of the study's signals at the choice is the response time itself."""
    names = [name for name, period in signals.periods.items() if period == "choice"]
    columns = {
        name: np.concatenate([design.modulators[name] for design in designs])
        for name in (*names, "response_time")
    }
    correlations = pd.DataFrame(columns).corr()["response_time"].drop("response_time")
    return bool((correlations.abs() > DUPLICATE_CORRELATION).any())


def build_default_glm(signals: SignalSet, designs: Sequence[RunDesign]) -> GlmSpec:
    """Return the parametric-modulation GLM of every period. No signal is orthogonalized."""
    choice_epochs = _select_choice_epochs(designs)
    terms = (
        *_build_period_terms("choice", signals, choice_epochs[0]),
        *_build_time_on_task_terms(choice_epochs),
        *_build_second_stage_terms(signals, designs),
        *_build_period_terms("outcome", signals, "period"),
        *_build_misfit_terms(signals, choice_epochs[0]),
    )
    omitted = set()
    trial_counts = [design.get_column("of_interest").sum() for design in designs]
    if np.median(trial_counts) < MIN_TRIALS_FOR_NUISANCE_MODULATORS:
        terms = tuple(replace(term, basis_count=min(term.basis_count, 2)) for term in terms)
        omitted = {"response_time", REWARD_RATE, VALUE_SQUARED}
        omitted |= {"constant_epoch"} if "response_time" in choice_epochs else set()
    if _has_response_time_signal(signals, designs):
        omitted |= {"response_time", "response_time_epoch"}
    terms = tuple(term for term in terms if term.name not in omitted)
    return GlmSpec("default", terms, tuple(_build_default_contrasts(signals, designs[0].periods)))


def build_time_control_glm(glm: GlmSpec, signals: SignalSet) -> GlmSpec:
    """Return ``glm`` with each mean term also modulated by linear time, and its value contrast."""
    time_terms = [
        replace(term, name=f"{term.name}_time", modulator=f"{term.period}_onset", basis_count=1)
        for term in glm.terms
        if term.modulator is None and not term.orthogonalized
    ]
    weights = signals.weights[VALUE]
    contrast = _build_signal_contrast(signals, VALUE, "valueTime", "time_control", weights)
    return replace(glm, name="timeControl", terms=(*glm.terms, *time_terms), contrasts=(contrast,))


def build_beta_series_glm(signals: SignalSet, name: str) -> GlmSpec:
    """Return the regression of z-scored betas on one signal (Horga et al. 2015)."""
    period = signals.periods[name]
    terms = (
        TermSpec(f"{period}_mean", period, basis_count=1),
        TermSpec(name, period, name, basis_count=1),
    )
    contrast = _build_signal_contrast(signals, name, name, "signal", {name: 1.0})
    # Z-scored betas have no unit that the signal's own could be related to.
    return GlmSpec(name, terms, (replace(contrast, signal_sd=None),), "beta_series")


def _build_glms(default_glm: GlmSpec, signals: SignalSet, method: str) -> tuple[GlmSpec, ...]:
    if method == "joint":
        glms = {VALUE: default_glm}
    else:
        glms = {name: build_beta_series_glm(signals, name) for name in signals.weights}
    if VALUE not in signals.weights:
        return tuple(glms.values())
    return *glms.values(), build_time_control_glm(glms[VALUE], signals)


def build_run_models(
    designs: Sequence[RunDesign],
    periods: Mapping[str, PeriodName],
    method: str = "joint",
    parameter_source: ParameterSource = "own",
    *,
    split_error: bool = True,
    column_names: Mapping[str, str] | None = None,
) -> list[RunModel]:
    """Standardize a participant's signals, and specify the GLMs of ``[imaging].method``.

    Parameters
    ----------
    designs : sequence of RunDesign
        All of the participant's runs.
    periods : mapping of str to period
        The columns of the trials that are signals, and the period that each modulates.
    split_error, column_names
        As in :func:`standardize_signals`. Only the joint method splits prediction error.
    """
    signals, designs = standardize_signals(
        designs,
        periods,
        parameter_source,
        split_error=split_error and method == "joint",
        column_names=column_names,
    )
    default_glm = build_default_glm(signals, designs)
    glms = _build_glms(default_glm, signals, method)
    return [RunModel(design, signals, default_glm, glms) for design in designs]
