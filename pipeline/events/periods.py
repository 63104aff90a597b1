"""Onsets and durations of each decision's periods, and of nuisance events."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.config.events import PeriodSection, ScaledColumn
from putamen.pipeline.config.schema import Study
from putamen.pipeline.events.rows import EventRows, Texts
from putamen.pipeline.events.trials import Trials
from putamen.pipeline.formatting import format_count
from putamen.pipeline.io.record import Record

_ROW_ONSET = ScaledColumn(column="onset")
_ROW_DURATION = ScaledColumn(column="duration")
# Seconds by which an outcome may precede its choice, as their clocks may be rounded differently.
_ONSET_TOLERANCE = 1.0
# A period that overlaps this many later decisions is in the wrong unit.
_MAX_OVERLAPPED_DECISIONS = 5


class _PeriodTimes(NamedTuple):
    """The timing of one period at each row, in seconds; NaN where unknown."""

    onsets: Floats
    durations: Floats


def read_decision_periods(
    answered: Trials, decisions: pd.DataFrame, study: Study, problems: list[str], record: Record
) -> dict[str, Floats]:
    """Read the timing of the choice, second-stage and outcome periods.

    Parameters
    ----------
    answered : Trials
        The rows of each decision, blank where it was missed.
    decisions : DataFrame
        The participant and behaviour columns of each decision.
    study : Study
    problems : list of str
        Receives the errors, which prevent imaging only.
    record : Record
        Receives the notes and cautions.

    Returns
    -------
    dict of str to ndarray of shape (n_decisions,)
        ``<period>_onset`` and ``<period>_duration``, in seconds; NaN where there is no period.
    """
    rows = answered.periods["choice"].with_problem_list(problems)
    choice_times = _read_choice_times(rows, decisions, study, record)
    times = {"choice": choice_times}
    if "second_stage" in study.trial_periods:
        rows = answered.periods["second_stage"].with_problem_list(problems)
        times["second_stage"] = _read_second_stage_times(
            rows, decisions, choice_times, study, record
        )
    rows = answered.periods["outcome"].with_problem_list(problems)
    times["outcome"] = _read_outcome_times(rows, decisions, times, study, record)
    has_outcome_signal = "outcome" in study.signal_periods.values()
    if has_outcome_signal and np.array_equal(choice_times, times["outcome"], equal_nan=True):
        record.cautions.append(
            "Every outcome has the onset and duration of its choice, so imaging cannot tell the "
            "two periods apart. Give the outcome's own timing under [periods.outcome]."
        )
    if np.isnan(choice_times.onsets).all() and not problems:
        problems.append("periods.choice.onset: no decision has an onset.")
    return {
        f"{name}_{column}": values
        for name, period_times in times.items()
        for column, values in zip(("onset", "duration"), period_times, strict=True)
    }


def _read_choice_times(
    rows: EventRows, decisions: pd.DataFrame, study: Study, record: Record
) -> _PeriodTimes:
    participants = decisions["participant_id"].to_numpy(object)
    period = study.periods.get("choice", PeriodSection())
    times = _read_imputed_times(rows, "choice", period, participants, record)
    rows.add_error(
        rows.find_repeats(times.onsets) & ~np.isnan(times.onsets),
        lambda index: f"an earlier decision also starts at {times.onsets[index]:g} s",
        "Remove the repeated row, or pick one row for each decision with decisions.where.",
    )
    _validate_durations(rows, "choice", times, times.onsets)
    return times


def _read_second_stage_times(
    rows: EventRows,
    decisions: pd.DataFrame,
    choice_times: _PeriodTimes,
    study: Study,
    record: Record,
) -> _PeriodTimes:
    stage = study.decisions.second_stage
    period = study.periods.get("second_stage", PeriodSection())
    if stage and stage.where and not period.where:
        period = period.model_copy(update={"where": stage.where})
    if period.starts_with_row and not period.where:
        message = (
            "The second stage has no onset. Give its rows as where, or its column as onset, under "
            "[periods.second_stage]."
        )
        is_required = "second_stage" in study.signal_periods.values() or (
            "outcome" not in study.periods and study.decisions.outcome
        )
        if is_required:
            rows.problems.append(message)
        else:
            record.cautions.append(message)
        return _create_unknown_times(len(rows))
    is_shown = decisions["second_choice"].notna().to_numpy() if stage else rows.is_present
    participants = decisions["participant_id"].to_numpy(object)
    times = _read_imputed_times(rows, "second_stage", period, participants, record)
    return _validate_later_period(rows, "second_stage", times, is_shown, {"choice": choice_times})


def _read_outcome_times(
    rows: EventRows,
    decisions: pd.DataFrame,
    earlier_periods: Mapping[str, _PeriodTimes],
    study: Study,
    record: Record,
) -> _PeriodTimes:
    """Read the outcome period. ``earlier_periods`` is in chronological order."""
    period = study.periods.get("outcome")
    source = study.decisions.outcome
    is_shown = decisions["outcome"].notna().to_numpy() | (source is None)
    if period is None and source is None and "outcome" not in study.signal_periods.values():
        return _create_unknown_times(len(rows))
    if period is None:
        name, previous = list(earlier_periods.items())[-1]
        record.notes.append(
            "The study has no [periods.outcome], so imaging takes each outcome as an impulse at "
            f"the end of its {name} period."
        )
        onsets = np.where(is_shown, previous.onsets + previous.durations, np.nan)
        return _PeriodTimes(onsets, np.where(np.isfinite(onsets), 0.0, np.nan))
    # A separate row or onset implies a stimulus, even where the outcome is missing.
    if period.follows_row and not period.where:
        rows = rows.mask_rows(is_shown)
    if source and source.optional:
        has_columns = np.logical_and.reduce([rows.has_column(name) for name in period.columns])
        rows = rows.mask_rows(is_shown | has_columns)
    participants = decisions["participant_id"].to_numpy(object)
    times = _read_imputed_times(rows, "outcome", period, participants, record)
    return _validate_later_period(rows, "outcome", times, is_shown, earlier_periods)


def _create_unknown_times(row_count: int) -> _PeriodTimes:
    return _PeriodTimes(np.full(row_count, np.nan), np.full(row_count, np.nan))


def _read_seconds(rows: EventRows, source: float | ScaledColumn, key: str) -> Floats:
    """Return a constant or a scaled column for each row; NaN for a blank row."""
    if not isinstance(source, ScaledColumn):
        return np.where(rows.is_present, source, np.nan)
    rows.require_column(source.column, key)
    return rows.read_numbers(source.column) * source.scale


def _read_times(rows: EventRows, name: str, period: PeriodSection) -> _PeriodTimes:
    key = f"periods.{name}"
    onsets = _read_seconds(rows, period.onset, f"{key}.onset")
    if not isinstance(period.onset, ScaledColumn):
        onsets += _read_seconds(rows, _ROW_ONSET, f"{key}.onset")
    onsets += _read_seconds(rows, period.offset, f"{key}.offset")
    rows = rows.mask_rows(~np.isnan(onsets))
    duration = period.duration
    if duration is None:
        # The duration column applies only to the event that the row describes.
        is_row_event = period.follows_row and (name == "choice" or period.where)
        duration = _ROW_DURATION if is_row_event else 0.0
    durations = _read_seconds(rows, duration, f"{key}.duration")
    rows.add_error(
        durations < 0,
        lambda index: f"the {name} period lasts {durations[index]:g} s",
        "A duration is never negative. If the cell is a code, list it under decisions.missing.",
    )
    return _PeriodTimes(onsets, np.where(durations < 0, np.nan, durations))


def _compute_median_durations(durations: Floats, participants: Texts) -> Floats:
    """Return, for each row, its participant's median duration; 0 if all are unknown."""
    return pd.Series(durations).groupby(participants).transform("median").fillna(0.0).to_numpy()


def _read_imputed_times(
    rows: EventRows, name: str, period: PeriodSection, participants: Texts, record: Record
) -> _PeriodTimes:
    """Read a period's times, with the participant's median in place of a missing duration."""
    onsets, durations = _read_times(rows, name, period)
    is_missing = np.isnan(durations) & ~np.isnan(onsets)
    if is_missing.any():
        record.notes.append(
            f"The duration of {format_count(is_missing.sum(), f'{name} period')} is n/a; each was "
            "given the participant's median duration, or 0 s if all are unknown."
        )
    medians = _compute_median_durations(durations, participants)
    return _PeriodTimes(onsets, np.where(is_missing, medians, durations))


def _validate_durations(
    rows: EventRows, name: str, times: _PeriodTimes, choice_onsets: Floats
) -> None:
    """Report the periods that overlap ``_MAX_OVERLAPPED_DECISIONS`` later decisions."""
    onsets_by_file = pd.Series(choice_onsets).groupby(rows.file)
    max_ends = onsets_by_file.shift(-_MAX_OVERLAPPED_DECISIONS).to_numpy()
    rows.add_error(
        (max_ends > times.onsets) & (times.onsets + times.durations > max_ends),
        lambda index: (
            f"the {name} period lasts {times.durations[index]:g} s, "
            f"past {_MAX_OVERLAPPED_DECISIONS} more decisions"
        ),
        f"Times are in seconds; for milliseconds, give periods.{name}.duration = "
        '{ column = "...", scale = 0.001 }.',
    )


def _validate_later_period(
    rows: EventRows,
    name: str,
    times: _PeriodTimes,
    is_shown: Mask,
    earlier_periods: Mapping[str, _PeriodTimes],
) -> _PeriodTimes:
    """Drop the periods that start before an earlier one, and report those that were shown."""
    onsets, durations = times
    earlier_names = list(earlier_periods)
    earlier_onsets = np.array([period.onsets for period in earlier_periods.values()])
    is_before = onsets < earlier_onsets - _ONSET_TOLERANCE

    def describe_order(index: int) -> str:
        period_index = is_before[:, index].argmax()
        return (
            f"the {name} is at {onsets[index]:g} s, before its {earlier_names[period_index]} at "
            f"{earlier_onsets[period_index, index]:g} s"
        )

    is_early = is_before.any(axis=0)
    rows.add_error(
        is_early & is_shown,
        describe_order,
        "Onsets count from the start of the run: give a delay from the row's onset as "
        f"periods.{name}.offset, and n/a where nothing was shown.",
    )
    # Where nothing was shown, an early onset is a placeholder such as 0.
    times = _PeriodTimes(np.where(is_early, np.nan, onsets), np.where(is_early, np.nan, durations))
    _validate_durations(rows, name, times, earlier_onsets[0])
    return times


def _create_event_table(rows: EventRows, name: str, times: _PeriodTimes) -> pd.DataFrame:
    columns = {"file": rows.file, "name": name, "onset": times.onsets, "duration": times.durations}
    return pd.DataFrame(columns)[~np.isnan(times.onsets)]


def read_missed_events(trials: Trials, decisions: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Return the choice periods of the missed ``decisions`` as nuisance events.

    Their cells may hold any placeholder, so invalid cells are not reported.
    """
    is_missed = decisions["missed"].to_numpy()
    rows = trials.decision.mask_rows(is_missed).with_problem_list([])
    period = study.periods.get("choice", PeriodSection())
    period_rows = trials.periods["choice"].mask_rows(is_missed).with_problem_list([])
    onsets, durations = _read_times(period_rows, "choice", period)
    row_onsets = rows.read_numbers("onset")
    is_placeholder = np.isnan(onsets)
    if not period.follows_row:
        # Missed trials often have 0 or -99 in place of a time.
        is_placeholder |= (onsets <= 0) & (row_onsets > 0)
    medians = _compute_median_durations(
        decisions["choice_duration"].to_numpy(), decisions["participant_id"].to_numpy(object)
    )
    times = _PeriodTimes(
        np.where(is_placeholder, row_onsets, onsets), np.where(durations > 0, durations, medians)
    )
    return _create_event_table(rows, "missed", times)


def read_nuisance_periods(
    rows: EventRows, answered: EventRows, file_participants: Texts, study: Study, record: Record
) -> tuple[list[pd.DataFrame], list[EventRows]]:
    """Return the event table and the rows of each period that is not part of a decision.

    ``file_participants`` holds the participant of each of ``rows.sources``. A period without
    ``where`` is read from the ``answered`` decision rows.
    """
    event_tables = []
    used_rows = []
    for name, period in study.periods.items():
        if name in study.trial_periods:
            continue
        period_rows = rows[rows.match_where(period.where)] if period.where else answered
        period_rows = period_rows.with_problem_list(rows.problems)
        if not len(period_rows):
            record.cautions.append(rows.explain_no_match(period.where, f"periods.{name}.where"))
        participants = file_participants[period_rows.file]
        times = _read_imputed_times(period_rows, name, period, participants, record)
        event_tables.append(_create_event_table(period_rows, name, times))
        used_rows.append(period_rows)
    return event_tables, used_rows
