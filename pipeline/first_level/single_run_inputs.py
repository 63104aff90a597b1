"""Validation and defaults for the arguments of ``FirstLevel``."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from putamen.pipeline.bids.confounds import build_cosine_drifts, is_drift
from putamen.pipeline.config.events import PeriodName
from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.config.schema import MODEL_SIGNALS
from putamen.pipeline.errors import InputError
from putamen.pipeline.first_level.design import get_trial_periods

_COLUMN_DEFAULTS = {
    "choice_duration": 0.0, "outcome_onset": np.nan, "outcome_duration": 0.0, "missed": False,
    "of_interest": True, "state": "", "choice": "", "outcome": np.nan, "reset": False,
    "response_time": np.nan,
}  # fmt: skip


def validate_settings(settings: Mapping[str, Any], tr: float, start_time: float) -> ImagingSection:
    """Return ``settings`` as an ``[imaging]`` section."""
    for name, seconds in {"tr": tr, "start_time": start_time}.items():
        if not (isinstance(seconds, Real) and math.isfinite(seconds)):
            raise InputError(f"{name} must be a number of seconds, not {seconds!r}.")
    if tr <= 0:
        raise InputError(f"tr must be positive, not {tr}.")
    try:
        return ImagingSection(**settings)
    except ValidationError as error:
        raise InputError(*(f"{e['loc'][0]}: {e['msg']}." for e in error.errors())) from None


def _convert_to_numbers(column: pd.Series, table_name: str) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    if (invalid := column.notna() & ~np.isfinite(numbers)).any():
        raise InputError(
            f"Row {invalid.argmax()} of the {table_name}: {column.name} is "
            f"{column[invalid].iloc[0]!r}, which is not a finite number."
        )
    return numbers


def _validate_table(table: object, name: str) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{name} must be a pandas DataFrame, not {type(table).__name__}.")
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()][0]
        raise InputError(f"The {name} have more than one column named {repeated!r}.")
    return table.reset_index(drop=True)


def _validate_timing(trials: pd.DataFrame, scan_seconds: float) -> None:
    for period in get_trial_periods(trials):
        onset = trials[f"{period}_onset"]
        duration = trials[f"{period}_duration"]
        invalid = (onset > scan_seconds) | (onset.notna() & ~(duration >= 0) & ~trials["missed"])
        for row in trials.index[invalid]:
            raise InputError(
                f"Row {row} of the trials: the {period} starts at {onset[row]:g} s and lasts "
                f"{duration[row]:g} s, in a scan of {scan_seconds:g} s. Give both in seconds."
            )
    median = trials["response_time"].median()
    if median > 5 * scan_seconds / len(trials):
        raise InputError(f"The trials' median response_time is {median:g}. Give it in seconds.")


def prepare_trials(trials: pd.DataFrame, scan_seconds: float) -> pd.DataFrame:
    """Return the table with every column that a design needs. Text outcomes count as unknown."""
    trials = _validate_table(trials, "trials")
    if "choice_onset" not in trials:
        trials = trials.rename(columns={"onset": "choice_onset", "duration": "choice_duration"})
    if "choice_onset" not in trials:
        raise InputError(f"The trials have no column 'onset', only {list(trials)}.")
    if trials.empty:
        raise InputError("The trials have no rows.")
    trials = trials.assign(**{k: v for k, v in _COLUMN_DEFAULTS.items() if k not in trials})
    if "second_stage_onset" in trials and "second_stage_duration" not in trials:
        trials["second_stage_duration"] = 0.0
    periods = get_trial_periods(trials)
    time_columns = [f"{period}_{name}" for period in periods for name in ("onset", "duration")]
    for name in (*time_columns, "response_time"):
        trials[name] = _convert_to_numbers(trials[name], "trials")
    for name in ("missed", "of_interest", "reset"):
        trials[name] = _convert_to_numbers(trials[name], "trials").fillna(0).astype(bool)
    trials["outcome"] = pd.to_numeric(trials["outcome"], errors="coerce").astype(float)
    trials["response_time"] = trials["response_time"].where(trials["response_time"] > 0)
    _validate_timing(trials, scan_seconds)
    return trials


def get_missed_events(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the missed decisions as nuisance events. The default duration is the median."""
    durations = trials["choice_duration"]
    median = durations[~trials["missed"]].median()
    events = {"onset": trials["choice_onset"], "duration": durations.where(durations > 0, median)}
    return pd.DataFrame(events).assign(name="missed")[trials["missed"]].dropna()


def validate_signals(
    trials: pd.DataFrame, signals: Mapping[str, PeriodName] | None, *, require_timing: bool = False
) -> dict[str, PeriodName]:
    """Return ``signals``, or by default the model signals that ``trials`` has."""
    if signals is None:
        signals = {name: period for name, period in MODEL_SIGNALS.items() if name in trials}
    if not isinstance(signals, Mapping):
        raise InputError(f"signals must map columns to periods, but is {signals!r}.")
    for name, period in signals.items():
        if name not in trials:
            raise InputError(f"The trials have no column {name!r}.")
        if period not in get_trial_periods(trials):
            raise InputError(
                f"signals[{name!r}] is {period!r}. Give 'choice' or 'outcome' or, if the trials "
                "have second_stage_onset, 'second_stage'."
            )
        if require_timing and trials[f"{period}_onset"].isna().all():
            raise InputError(f"{name} is at the {period}, but no trial has an {period}_onset.")
        _convert_to_numbers(trials[name], "trials")
    return dict(signals)


def prepare_confounds(
    confounds: pd.DataFrame | None, volume_count: int, tr: float, cutoff: float
) -> pd.DataFrame:
    """Return the confounds, with cosine drifts up to ``cutoff`` seconds unless they have some."""
    table = pd.DataFrame(index=range(volume_count)) if confounds is None else confounds
    table = _validate_table(table, "confounds").rename(columns=str)
    if len(table) != volume_count:
        raise InputError(
            f"The confounds have {len(table)} rows, but the image has {volume_count} volumes."
        )
    table = table.assign(**{name: _convert_to_numbers(table[name], "confounds") for name in table})
    if gaps := [name for name in table if table[name].iloc[1:].isna().any()]:
        raise InputError(f"The confound {gaps[0]!r} has missing values after the first volume.")
    if not any(map(is_drift, table)):
        table = table.assign(**build_cosine_drifts(volume_count, tr, cutoff))
    return table.fillna(table.mean())
