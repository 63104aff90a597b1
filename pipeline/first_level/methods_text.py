"""The methods text of the participant level."""

from collections.abc import Sequence

from putamen.pipeline.config.base import Region
from putamen.pipeline.config.imaging import ImagingSection, PeakSeed
from putamen.pipeline.config.schema import Study
from putamen.pipeline.connectivity.seeds import get_named_seeds
from putamen.pipeline.first_level.default_specs import MIN_TRIALS_FOR_NUISANCE_MODULATORS
from putamen.pipeline.first_level.hrf import HRF_TIME_SCALES
from putamen.pipeline.first_level.noise import AR_SPAN_SECONDS
from putamen.pipeline.first_level.specs import ContrastSpec
from putamen.pipeline.formatting import split_camel_case
from putamen.pipeline.geometry.region_masks import format_region_label

_NOISE_MODELS = {
    "ar": f"autoregressive, with lags spanning up to {AR_SPAN_SECONDS:g} s",
    "ar1": "first-order autoregressive",
}


def _describe_preparation(imaging: ImagingSection) -> str:
    smoothed = "not smoothed"
    if imaging.smoothing:
        smoothed = f"smoothed with a Gaussian kernel of {imaging.smoothing:g} mm FWHM"
    scaled = (
        "scaled to percent of each voxel's mean" if imaging.scaling == "percent" else "not scaled"
    )
    noise = "Noise was taken to be uncorrelated in time."
    if imaging.noise in _NOISE_MODELS:
        noise = (
            f"Noise was modelled as {_NOISE_MODELS[imaging.noise]}. Each voxel's coefficients were "
            "corrected for the bias of regression residuals [@worsley2002] and shrunk towards the "
            "run's mean."
        )
    return (
        f"Images in {imaging.space} space were {smoothed} and {scaled}. Events were convolved "
        "with the canonical double-gamma HRF [@friston1998], and scaled so that an event of median "
        f"duration peaks at 1. {noise}"
    )


def _describe_glm(study: Study, contrasts: Sequence[ContrastSpec], terms: set[str]) -> str:
    later_periods = "second stage and the " if "second_stage" in study.trial_periods else ""
    sentences = [
        "were fitted jointly to the time series as parametric modulators, without "
        "orthogonalisation, beside the mean responses. All had temporal derivatives. In runs of "
        f"{MIN_TRIALS_FOR_NUISANCE_MODULATORS} or more trials, signals at the {later_periods}"
        "outcome also had dispersion derivatives. A signal at the choice was given the variance "
        "that it shared with its own derivative."
    ]
    if "second_stage_constant_epoch" in terms:
        sentences.append("The second stage also had an epoch of constant duration.")
    if any(contrast.conjunction and contrast.kind == "signal" for contrast in contrasts):
        sentences.append(
            "Prediction error entered as two modulators, the outcome and the expectation "
            "[@behrens2008], and its effect is the slope of their fitted response on it."
        )
    nuisance = {
        "reward_rate": "the running average of earlier outcomes",
        "value_squared": "the square of value",
    }
    if named := [text for name, text in nuisance.items() if name in terms]:
        sentences.append(
            f"Nuisance modulators, orthogonalised to the signals, were {' and '.join(named)}."
        )
    if "response_time_epoch" in terms:
        modulator = " and by a response-time modulator" if "response_time" in terms else ""
        sentences.append(
            "Time on task was modelled by a further epoch that lasted until the response "
            f"[@mumford2024]{modulator}."
        )
    elif "constant_epoch" in terms:
        sentences.append("Choices also had an epoch of constant duration [@mumford2024].")
    if study.imaging.response == "fitted":
        sentences.append(
            f"Each voxel's estimates were averaged over {len(HRF_TIME_SCALES)} time scales of the "
            f"HRF, from {HRF_TIME_SCALES[0]:.2f} to {HRF_TIME_SCALES[-1]:.2f} times the canonical "
            "one, by their posterior probabilities."
        )
    return " ".join(sentences)


def _describe_signal(study: Study, name: str) -> str:
    signal = study.signals.get(name)
    is_expression = signal and signal.model and study.model_signals[name] != {name: 1.0}
    definition = f" = `{signal.model}`" if signal and is_expression else ""
    period = study.signal_periods[name].replace("_", " ")
    return f"{split_camel_case(name)}{definition} at the {period}"


def _describe_activation(study: Study, contrasts: Sequence[ContrastSpec], terms: set[str]) -> str:
    series = "Single-trial beta series were estimated by least squares all [@rissman2004]"
    series += " and least squares separate [@mumford2012]." if study.imaging.lss else "."
    if not study.signal_periods:
        return f"{series} No trial-wise signal was modelled."
    signals = ", ".join(_describe_signal(study, name) for name in study.signal_periods)
    model = "each predicted their period's z-scored betas, beside an intercept [@horga2015]."
    if study.imaging.method == "joint":
        model = _describe_glm(study, contrasts, terms)
    if "value" in study.signal_periods:
        model += " A control model of value added linear time."
    return (
        f"{series} The signals ({signals}), z-scored within each participant, {model} Runs were "
        "combined by their precisions."
    )


def _describe_seed(seed: Region | PeakSeed) -> str:
    if not isinstance(seed, PeakSeed):
        return format_region_label(seed)
    return (
        f"a {seed.radius:g} mm sphere at each participant's peak of {seed.peak} within the group's "
        f"significant voxels in {format_region_label(seed.within)}"
    )


def _describe_connectivity(study: Study, signal: str) -> str:
    seeds = "; ".join(map(_describe_seed, get_named_seeds(study).values()))
    model = f"Z-scored betas were regressed on {signal}, the seed's betas and their product."
    if study.imaging.method == "joint":
        model = (
            "The HRF had the time scale that best fitted the seed's response to the task. The "
            "seed's trial amplitudes were best linear unbiased predictions from a mixed model that "
            "removed the task's effects and the seed's own learning curve, and in which their log "
            f"variance was linear in {signal}. Each voxel's time series was regressed on the "
            f"product of the standardised amplitudes with {signal}, beside the amplitudes, their "
            "product with the event's duration, the seed's residual series, its slow part and the "
            "task terms (regression calibration [@carroll1990]). The same fit gave the change in "
            "covariance "
            f"with the seed. It was tested in conjunction with a trend over {signal} in the "
            "voxel's residual variance [@breusch1979], in the direction that a change in the "
            "seed's variance cannot produce."
        )
    return f"Psychophysiological interactions [@friston1997] were seeded from: {seeds}. {model}"


def describe_methods(study: Study, contrasts: Sequence[ContrastSpec], terms: set[str]) -> list[str]:
    """Return paragraphs on the ``contrasts`` that were made and the ``terms`` that were fitted."""
    paragraphs = [
        _describe_preparation(study.imaging),
        _describe_activation(study, contrasts, terms),
    ]
    if study.connectivity is not None:
        paragraphs.append(_describe_connectivity(study, study.connectivity.signal))
    return paragraphs
