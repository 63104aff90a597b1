"""One run's events, modulators and nuisance regressors."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.config.events import PeriodName
from putamen.pipeline.first_level.hrf import compute_event_regressors, compute_peak_response

Epoch = Literal["period", "constant", "response_time"]
"""How long an event lasts: as its period does, the period's median, or the response time."""

PERIODS: tuple[PeriodName, ...] = ("choice", "outcome")
"""The periods that every design has."""


def get_trial_periods(trials: pd.DataFrame) -> tuple[PeriodName, ...]:
    """Return the periods that ``trials`` has timing columns for, in order."""
    return ("choice", "second_stage", "outcome") if "second_stage_onset" in trials else PERIODS


def get_period_label(period: PeriodName) -> str:
    """Return the name of ``period`` in file names, which allow no underscore."""
    return "secondStage" if period == "second_stage" else period


@dataclass(frozen=True)
class RunDesign:
    """Everything about a run that a GLM can refer to.

    Attributes
    ----------
    run : str
        The run's BIDS entities.
    times : ndarray of shape (n_volumes,)
        Acquisition times, in seconds.
    trials : DataFrame
        The answered decisions.
    nuisance : mapping of str to ndarray of shape (n_volumes,)
        The constant, the confounds and the events of no interest.
    modulators : mapping of str to ndarray of shape (n_trials,)
        Trial-wise values that terms can be weighted by. NaN means unknown.
    time_scale : float
        Factor that stretches the HRF in time.
    """

    run: str
    times: Floats
    trials: pd.DataFrame
    nuisance: Mapping[str, Floats]
    modulators: Mapping[str, Floats] = field(default_factory=dict)
    time_scale: float = 1.0
    _cache: dict[Any, Any] = field(default_factory=dict, repr=False)
    """Shared with the copies that ``dataclasses.replace`` makes, which must keep the timing."""

    @cached_property
    def periods(self) -> tuple[PeriodName, ...]:
        return get_trial_periods(self.trials)

    @cached_property
    def repetition_time(self) -> float:
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else np.inf

    def get_column(self, name: str) -> Floats:
        """Return a numeric column of ``trials``."""
        if name not in self._cache:
            self._cache[name] = self.trials[name].to_numpy(float)
        return self._cache[name]

    def get_scanned_trials(self, period: PeriodName) -> Mask:
        """Return which trials have ``period``, with a response inside the scan."""
        if (key := ("scanned", period)) not in self._cache:
            self._cache[key] = abs(self._convolve(period, "period", 1.0, 0)).sum(axis=0) > 0
        return self._cache[key]

    def get_trials_of_interest(self, period: PeriodName) -> Mask:
        return self.get_scanned_trials(period) & self.get_column("of_interest").astype(bool)

    def get_durations(self, period: PeriodName, epoch: Epoch = "period") -> Floats:
        """Return each trial's duration in seconds. An unknown response time is the median one."""
        if epoch == "response_time":
            durations = self.get_column("response_time")
            return np.where(np.isnan(durations), _compute_median(durations), durations)
        durations = self.get_column(f"{period}_duration")
        if epoch == "constant":
            return np.full_like(durations, _compute_median(durations))
        return durations

    def get_events(
        self, period: PeriodName, epoch: Epoch = "period", basis_index: int = 0
    ) -> csc_array:
        """Return regressors, volumes by trials, scaled so that a median-length event peaks at 1."""
        return self._convolve(period, epoch, self.time_scale, basis_index)

    def get_trial_regressors(self, period: PeriodName) -> Floats:
        """Return regressors of shape (n_volumes, n_trials_of_interest)."""
        return self.get_events(period).toarray()[:, self.get_trials_of_interest(period)]

    def shift_times(self, seconds: float) -> RunDesign:
        """Return the design for responses that come ``seconds`` early."""
        return replace(self, times=self.times + seconds, _cache={}) if seconds else self

    def _convolve(
        self, period: PeriodName, epoch: Epoch, time_scale: float, basis_index: int
    ) -> csc_array:
        if (key := (period, epoch, time_scale, basis_index)) not in self._cache:
            durations = self.get_durations(period, epoch)
            onsets = self.get_column(f"{period}_onset")
            events = compute_event_regressors(
                self.times, onsets, durations, time_scale, basis_index
            )
            events.data /= compute_peak_response(_compute_median(durations), time_scale)
            self._cache[key] = events
        return self._cache[key]


def _compute_median(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else 0.0


def build_run_design(
    run: str,
    times: Floats,
    trials: pd.DataFrame,
    nuisance_events: pd.DataFrame,
    confounds: pd.DataFrame,
) -> RunDesign:
    """Build the design of a run whose volumes were acquired at ``times``.

    Parameters
    ----------
    trials : DataFrame
        Decisions, with each period's onset and duration, ``missed``, ``of_interest`` and,
        optionally, ``response_time``. Missed decisions are dropped.
    nuisance_events : DataFrame
        Events of no interest, by ``name``, ``onset`` and ``duration``. Each name is one regressor.
    confounds : DataFrame of shape (n_volumes, n_confounds)
    """
    answered = trials[~trials["missed"].to_numpy(bool)].reset_index(drop=True)
    if "response_time" not in answered:
        answered = answered.assign(response_time=np.nan)
    nuisance: dict[str, Floats] = {"nuisance_constant": np.ones(len(times))}
    if len(nuisance_events):
        for name, events in nuisance_events.groupby("name"):
            onsets, durations = events[["onset", "duration"]].to_numpy(float).T
            regressors = compute_event_regressors(times, onsets, durations)
            nuisance[f"nuisance_event_{name}"] = regressors.sum(axis=1)
    for name, values in zip(confounds, confounds.to_numpy(float).T, strict=True):
        key = f"nuisance_{name}"
        nuisance[f"{key}_confound" if key in nuisance else key] = values
    return RunDesign(run, times, answered, nuisance)
