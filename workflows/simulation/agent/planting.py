"""Population drives that give a model's signals a stated effect on BOLD."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Real

import numpy as np
import pandas as pd

from putamen.pipeline.config.error_messages import suggest_name
from putamen.pipeline.errors import InputError
from putamen.simulate.arrays import Floats
from putamen.simulate.clock import DriveInterval, bin_drive_intervals
from putamen.simulate.scanner.acquisition import Acquisition
from putamen.simulate.scanner.haemodynamics import HRF_PRESETS, compute_bold_response
from putamen.simulate.session import BIN_DURATION, TYPICAL_EVENT_INPUT

REGION_POPULATIONS = {
    "posterior putamen": "putamen",
    "ventral striatum": "critic",
    "dorsal acc": "acc",
    "dlpfc": "stripes",
    "sma": "presma",
    "hippocampus": "hippocampus",
    "vmpfc": "limbic",
    "dorsal caudate": "matrix",
    "lateral thalamus": "thalamus",
    "midbrain": "dopamine",
}
"""The simulator's population in each region that can hold a signal."""
DEFAULT_REGIONS = {"value": "posterior putamen", "predictionError": "ventral striatum"}
DEFAULT_EFFECT_SIZE = 0.2
MAX_EFFECT_SIZE = 1.0
"""Percent per SD. Beyond it, the haemodynamic model's nonlinearity distorts the effect."""

_SHORTEST_EVENT = 0.1
_RESPONSE_SECONDS = 20.0
_CALIBRATION_DRIVE = 0.01

type SignalRequest = str | Iterable[str] | Mapping[str, str] | None
type Numbers = float | Iterable[float] | None


@dataclass(frozen=True)
class PlantedEffect:
    """The BOLD response to one signal.

    Attributes
    ----------
    signal, period, region : str
    size, sd : float
        The mean, and the SD between participants, of the peak percent signal change for one SD of
        the signal.
    """

    signal: str
    period: str
    region: str
    size: float
    sd: float

    @property
    def population(self) -> str:
        """The simulator's population that the signal drives."""
        return REGION_POPULATIONS[self.region]

    def __str__(self) -> str:
        return (
            f"{self.signal} in the {self.region}, at {self.size:g}% signal change per SD (SD "
            f"{self.sd:g} between participants)"
        )


def _parse_signals(signals: SignalRequest) -> dict[str, str]:
    """Return each signal's region, which is empty if none was given."""
    if isinstance(signals, Mapping):
        signals = [f"{name}={region}" for name, region in signals.items()]
    items = [signals] if isinstance(signals, str) else signals or ()
    parts = (str(item).partition("=") for item in items)
    return {
        name.strip(): " ".join(region.lower().replace("-", " ").replace("_", " ").split())
        for name, _, region in parts
    }


def _assign_regions(requested: Mapping[str, str]) -> dict[str, str]:
    """Give each signal without a region its default, or else the next unused one."""
    regions = {name: region or DEFAULT_REGIONS.get(name, "") for name, region in requested.items()}
    reserved = {*regions.values(), *DEFAULT_REGIONS.values()}
    unused = (region for region in REGION_POPULATIONS if region not in reserved)
    regions = {name: region or next(unused, "") for name, region in regions.items()}
    for name, region in regions.items():
        if region not in REGION_POPULATIONS:
            raise InputError(
                f"signals: {name} cannot be planted in {region!r}. Write {name}=REGION with one "
                f"of {', '.join(REGION_POPULATIONS)}."
            )
    return regions


def _expand_numbers(key: str, numbers: Numbers, count: int, minimum: float) -> list[float]:
    values = list(numbers) if isinstance(numbers, Iterable) else [numbers]
    if not all(
        isinstance(value, Real) and minimum <= float(value) <= MAX_EFFECT_SIZE for value in values
    ):
        raise InputError(
            f"{key} = {numbers!r:.80}: give the percent signal change per SD of the signal, from "
            f"{minimum:g} to {MAX_EFFECT_SIZE:g}."
        )
    if len(values) not in (1, count):
        raise InputError(f"{key} has {len(values)} numbers. Give one, or one for each of {count}.")
    return [float(value) for value in np.resize(np.array(values, float), count)]


def create_effects(
    signals: SignalRequest, sizes: Numbers, sds: Numbers, periods: Mapping[str, str]
) -> tuple[PlantedEffect, ...]:
    """Return the effects that the options of ``simulate`` request.

    Parameters
    ----------
    signals : str, iterable of str, mapping or None
        ``NAME`` or ``NAME=REGION``. The default is ``value`` and ``predictionError``.
    sizes, sds : float, iterable of float or None
        One number, or one for each signal. The default SD is half of the size.
    periods : mapping of str to str
        The period of each signal that the agent has.
    """
    requested = _parse_signals(signals) or {name: "" for name in DEFAULT_REGIONS if name in periods}
    for name in requested:
        if name not in periods:
            raise InputError(
                f"signals: the agent has no signal {name!r}. It has {', '.join(periods)}."
                + suggest_name(name, list(periods))
            )
    regions = _assign_regions(requested)
    sizes = DEFAULT_EFFECT_SIZE if sizes is None else sizes
    sizes = _expand_numbers("effect_size", sizes, len(regions), -MAX_EFFECT_SIZE)
    sds = [abs(size) / 2 for size in sizes] if sds is None else sds
    sds = _expand_numbers("effect_sd", sds, len(regions), 0)
    return tuple(
        PlantedEffect(name, periods[name], region, size, sd)
        for (name, region), size, sd in zip(regions.items(), sizes, sds, strict=True)
    )


@cache
def compute_peak_gain(duration: float, acquisition: Acquisition) -> float:
    """Return the peak percent signal change per unit of a small drive that lasts ``duration`` s."""
    drive = bin_drive_intervals([(0.0, duration, _CALIBRATION_DRIVE)], duration + _RESPONSE_SECONDS)
    balloon = HRF_PRESETS[acquisition.response]
    bold = compute_bold_response(
        TYPICAL_EVENT_INPUT * drive[:, None], BIN_DURATION, balloon, acquisition.te
    )
    return float(bold.max()) / _CALIBRATION_DRIVE


def _get_epochs(trials: pd.DataFrame, period: str) -> pd.DataFrame:
    epochs = trials[[f"{period}_onset", f"{period}_duration"]].dropna()
    epochs = epochs.set_axis(["onset", "duration"], axis=1)
    return epochs.assign(duration=epochs["duration"].clip(lower=_SHORTEST_EVENT))


def _compute_levels(
    trials: pd.DataFrame, effect: PlantedEffect, size: float, acquisition: Acquisition
) -> pd.DataFrame:
    """Return the epochs of one signal, with the drive that its z-score gives each."""
    epochs = _get_epochs(trials, effect.period).join(trials[effect.signal].rename("level")).dropna()
    analysed = epochs[trials.loc[epochs.index, "of_interest"]]
    mean = analysed["level"].mean()
    sd = analysed["level"].std(ddof=0)
    if not sd > 1e-9 * abs(mean) or not math.isfinite(sd):
        return epochs.iloc[:0]
    gain = compute_peak_gain(round(analysed["duration"].median(), 2), acquisition)
    return epochs.assign(level=size / gain * (epochs["level"] - mean) / sd)


def compute_bursts(
    trials: pd.DataFrame,
    effects: Sequence[PlantedEffect],
    sizes: Floats,
    acquisition: Acquisition,
) -> dict[str, dict[str, list[DriveInterval]]]:
    """Return each population's bursts in each run of one participant.

    Signals are z-scored over the trials of interest of all runs, as the first level does. Sensory
    cortex also responds to every choice and outcome.

    Parameters
    ----------
    trials : DataFrame
        The participant's decisions, with a column for each signal.
    effects : sequence of PlantedEffect
    sizes : ndarray of shape (n_effects,)
        The participant's effect sizes, in peak percent signal change per SD.
    acquisition : Acquisition
    """
    parts = [
        ("context", _get_epochs(trials, period).assign(level=1.0))
        for period in ("choice", "outcome")
    ]
    parts += [
        (effect.population, _compute_levels(trials, effect, size, acquisition))
        for effect, size in zip(effects, sizes, strict=True)
    ]
    bursts: dict[str, dict[str, list[DriveInterval]]] = defaultdict(lambda: defaultdict(list))
    for population, epochs in parts:
        runs = trials.loc[epochs.index, "run"]
        for run, (onset, duration, level) in zip(runs, epochs.to_numpy().tolist(), strict=True):
            bursts[run][population].append((onset, duration, level))
    return bursts
