"""An agent's simulated decisions as BIDS events, and the study file that reads them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import InputError
from putamen.simulate.clock import MAX_RUN_DURATION, OPTION_SEPARATOR
from putamen.simulate.session import Timing

_DEFAULT_CHOICE_SECONDS = 1.0
_PERIODS = ("choice", "second_stage", "outcome")
_TIME_COLUMNS = [f"{period}_{part}" for period in _PERIODS for part in ("onset", "duration")]
_BEHAVIOUR_COLUMNS = (
    "options", "choice", "response", "second_state", "second_options", "second_choice", "outcome",
    "response_time",
)  # fmt: skip
EVENT_COLUMNS = (
    "onset", "duration", "trial_type", *_BEHAVIOUR_COLUMNS, *_TIME_COLUMNS, "block", "of_interest",
)  # fmt: skip
"""The columns that simulated events may have, beside those that the models read."""


def has_onsets(decisions: pd.DataFrame) -> bool:
    """Return whether every trial of interest has a time in its run."""
    columns = (
        ["choice_onset", "second_stage_onset"] if "second_choice" in decisions else ["choice_onset"]
    )
    onsets = decisions[decisions["of_interest"]].reindex(columns=columns)
    return bool(onsets.notna().all(axis=None)) and decisions["choice_onset"].notna().any().item()


def create_timing(run: pd.DataFrame, timing: Timing, rng: np.random.Generator) -> pd.DataFrame:
    """Return ``run`` with new times: a choice lasts until its response, and gaps are jittered."""
    trial_count = len(run)
    response_times = run["response_time"].fillna(_DEFAULT_CHOICE_SECONDS).to_numpy(float)
    durations = {"choice": np.maximum(response_times, timing.window)}
    if "second_choice" in run:
        durations["second_stage"] = np.full(trial_count, _DEFAULT_CHOICE_SECONDS)
    durations["outcome"] = np.where(run["outcome"].notna(), timing.feedback, 0.0)
    gaps = rng.uniform(*timing.delay, (trial_count, len(durations)))
    gaps[:, -2] *= run["outcome"].notna()
    gaps[:, -1] = rng.uniform(*timing.interval, trial_count)
    lengths = np.column_stack(list(durations.values())) + gaps
    onsets = lengths.cumsum().reshape(lengths.shape) - lengths
    return run.assign(
        **{f"{period}_onset": onsets[:, index] for index, period in enumerate(durations)},
        **{f"{period}_duration": values for period, values in durations.items()},
    )


def delay_late_outcomes(run: pd.DataFrame) -> pd.DataFrame:
    """Return ``run`` with each outcome, and all later events, delayed until after its response."""
    response_onsets = run["choice_onset"] + run["response_time"]
    delays = (response_onsets - run["outcome_onset"]).clip(lower=0).fillna(0).cumsum()
    return run.assign(
        choice_onset=run["choice_onset"] + delays.shift(fill_value=0),
        outcome_onset=run["outcome_onset"] + delays,
    )


def compute_run_duration(run: pd.DataFrame) -> float:
    """Return the seconds until the last period ends, or raise InputError if they are too many."""
    times = run.reindex(columns=_TIME_COLUMNS).to_numpy(float)
    duration = float(np.nanmax(times[:, ::2] + times[:, 1::2], initial=0))
    if duration > MAX_RUN_DURATION:
        raise InputError(
            f"agent: a run of {len(run):,} trials lasts {duration:,.0f} s, and the limit is "
            f"{MAX_RUN_DURATION:,.0f} s. Give a shorter delay and interval to replace the onsets."
        )
    return duration


def format_events(run: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Return the events file of one ``run`` of decisions, which has a column ``block``."""
    events = run.assign(
        onset=run["choice_onset"],
        duration=run["choice_duration"],
        trial_type=run["state"].replace("", None),
        of_interest=run["of_interest"].astype(int),
    )
    for column in events.filter(["options", "second_options"]):
        events[column] = events[column].map(OPTION_SEPARATOR.join)
    if study.decisions.choice is None:
        events = events.drop(columns=["options", "choice"])
    inputs = {name: run[f"column:{name}"] for name in study.models.columns}
    return events.filter(EVENT_COLUMNS).assign(**inputs).reset_index(drop=True)


def describe_events(source: Study, *, has_states: bool) -> dict[str, Any]:
    """Return the study-file sections that read the simulated events of the ``source`` study."""
    rules = source.decisions
    decisions: dict[str, Any] = {
        "reset": "block",
        "letter_case": "keep",
        "extreme_values": rules.extreme_values,
        # Several agents face the same trials.
        "allow": sorted({*rules.allow, "identical_runs", "repeated_trials"}),
    }
    periods = ["choice"]
    if has_states:
        decisions["state"] = "trial_type"
    if rules.choice:
        decisions |= {"choice": "choice", "options": _describe_options("options")}
    if rules.response:
        decisions["response"] = "response"
    if rules.second_stage:
        decisions["second_stage"] = {
            "state": "second_state",
            "options": _describe_options("second_options"),
            "choice": "second_choice",
        }
        periods.append("second_stage")
    if rules.outcome:
        decisions["outcome"] = {"column": "outcome", "optional": True}
        periods.append("outcome")
    return {
        "decisions": decisions,
        "periods": {
            name: {"onset": f"{name}_onset", "duration": f"{name}_duration"} for name in periods
        },
        "imaging": {"censor_fd": 0.5, "where": {"of_interest": 1}},
    }


def _describe_options(column: str) -> Mapping[str, str]:
    return {"column": column, "split": OPTION_SEPARATOR}
