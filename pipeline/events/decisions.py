"""Conversion of chronologically ordered event rows to the table of decisions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import raise_problems
from putamen.pipeline.events import periods, plausibility
from putamen.pipeline.events.behaviour_columns import read_behaviour_columns
from putamen.pipeline.events.response_times import get_response_time_source, read_response_times
from putamen.pipeline.events.rows import (
    IMPLICIT_COLUMN_KEYS,
    EventRows,
    Texts,
    find_changes,
    map_unique,
)
from putamen.pipeline.events.supplied_signals import read_supplied_signals
from putamen.pipeline.events.trials import Trials, find_trials
from putamen.pipeline.formatting import format_count, format_truncated_list
from putamen.pipeline.io.cells import fold_label, normalize_label
from putamen.pipeline.io.facts import EventFacts
from putamen.pipeline.io.record import Record


@dataclass(frozen=True)
class ParsedEvents:
    """The result of `read_decisions`.

    Attributes
    ----------
    decisions : DataFrame
        One row per decision, including missed ones, in chronological order.
    nuisance_events : DataFrame
        ``participant_id``, ``run``, ``name``, and ``onset`` and ``duration`` in seconds.
    imaging_problems : list of str
        Errors that prevent imaging but not model fitting.
    answered : Trials
        The source rows of each decision, blank where it was missed.
    """

    decisions: pd.DataFrame
    nuisance_events: pd.DataFrame
    imaging_problems: list[str]
    answered: Trials


def list_used_columns(study: Study) -> list[str]:
    """Return the name of every column that reading ``study`` may access."""
    config = study.decisions
    names = ["onset", "duration", *config.columns, *IMPLICIT_COLUMN_KEYS]
    if config.other_trials:
        names += config.other_trials
    if config.response:
        names += [config.response.column, *config.response.where]
    if config.second_stage:
        names += config.second_stage.columns
    if config.outcome:
        names += config.outcome.columns
    if config.reset_column:
        names.append(config.reset_column)
    if response_time := get_response_time_source(config):
        names.append(response_time.column)
    names += [column for period in study.periods.values() for column in period.columns]
    names += study.supplied_signals.values()
    return list(dict.fromkeys([*names, *study.models.columns, *study.imaging.where]))


def read_decisions(
    rows: EventRows,
    runs: pd.DataFrame,
    study: Study,
    record: Record,
    *,
    has_timing: bool = True,
    unread_files: Sequence[str] = (),
) -> ParsedEvents:
    """Parse event rows into decisions and nuisance events.

    Parameters
    ----------
    rows : EventRows
        The cohort's rows, in chronological order within each participant.
    runs : DataFrame
        The ``participant_id``, ``session`` and ``run`` of each of ``rows.sources``.
    study : Study
    record : Record
        Receives the counts, notes and cautions.
    has_timing : bool, default True
        If false, notes and cautions about onsets and durations are discarded.
    unread_files : sequence of str
        Names of further files to count as skipped.

    Returns
    -------
    ParsedEvents

    Raises
    ------
    InputError
        With every problem that prevents reading the behaviour.
    """
    trials = find_trials(rows, study, record)
    decisions = runs[["participant_id", "session", "run"]].iloc[trials.decision.file]
    decisions = decisions.reset_index(drop=True)
    decisions["line"] = trials.decision.line
    behaviour, answered = read_behaviour_columns(trials, study, record)
    decisions = decisions.assign(**behaviour)
    decisions["reset"] = _find_resets(answered.decision, decisions)
    if study.fits_models and not rows.problems:
        record.cautions += plausibility.list_fit_cautions(decisions, study)
        if has_timing:
            plausibility.validate_unique_rows(answered.decision, decisions)

    imaging_problems: list[str] = []
    decisions["of_interest"] = _match_imaging_where(answered, decisions, study, imaging_problems)
    timing_record = record if has_timing else Record()
    times = periods.read_decision_periods(
        answered, decisions, study, imaging_problems, timing_record
    )
    times["response_time"] = read_response_times(
        answered, times["choice_onset"], study, imaging_problems
    )
    signal_problems = imaging_problems if study.fits_models else rows.problems
    signals = read_supplied_signals(answered, study, signal_problems, record)
    model_columns = _read_model_columns(answered, study)
    decisions = decisions.assign(**times, **signals, **model_columns).drop(columns="session")
    raise_problems(rows.problems)

    run_rows = rows[np.isin(rows.file, trials.decision.file)].with_problem_list(imaging_problems)
    event_tables, nuisance_rows = periods.read_nuisance_periods(
        run_rows, answered.decision, runs["participant_id"].to_numpy(object), study, timing_record
    )
    event_tables.append(periods.read_missed_events(trials, decisions, study))
    modelled_indices = np.concatenate([part.index for part in nuisance_rows + trials.parts])
    unmodelled_count = int((~np.isin(run_rows.index, modelled_indices)).sum())
    skipped_runs = runs["run"][~runs.index.isin(trials.decision.file)].tolist()
    _record_counts(decisions, unmodelled_count, [*skipped_runs, *unread_files], study, record)
    if skipped_runs:
        record.notes.insert(
            1, f"Skipped, as no row is a decision: {format_truncated_list(skipped_runs)}."
        )
    return ParsedEvents(decisions, _merge_events(event_tables, runs), imaging_problems, answered)


def _find_resets(answered: EventRows, decisions: pd.DataFrame) -> Mask:
    """Return the decisions before which a model's latent state is reinitialized."""
    config = answered.config
    keys = decisions[["participant_id"]]
    if column := config.reset_column:
        answered.require_column(
            column, 'decisions.reset (unless it is "run", "session" or "never")'
        )
        labels = map_unique(
            lambda label: fold_label(label, config.letter_case), answered.read_labels(column)
        )
        # An empty cell, or a missed decision, belongs to the previous block.
        participants = decisions["participant_id"]
        blocks = pd.Series(labels).where(labels != "").groupby(participants).ffill()
        keys = keys.assign(block=blocks.groupby(participants).bfill().fillna(""))
    elif config.reset != "never":
        keys = decisions[["participant_id", config.reset]]
    return find_changes(keys)


def _match_imaging_where(
    answered: Trials, decisions: pd.DataFrame, study: Study, problems: list[str]
) -> Mask:
    """Return the answered decisions that match ``imaging.where``."""
    parsed_labels: dict[str, Texts] = {
        name: decisions[name].fillna("").to_numpy(object) for name in ("state", "choice")
    }
    parsed_labels["outcome"] = map_unique(
        normalize_label, decisions["outcome"].astype(object).fillna("").to_numpy()
    )
    where = study.imaging.where
    is_match = answered.decision.is_present
    for column, expected in where.items():
        rows = answered.select_column_rows(column, "choice").with_problem_list(problems)
        if column not in parsed_labels:
            rows.require_column(column, "imaging.where")
        is_match &= rows.match_where({column: expected}, parsed_labels)
    if not is_match.any() and not problems:
        problems.append(answered.decision.explain_no_match(where, "imaging.where", parsed_labels))
    return is_match


def _read_model_columns(answered: Trials, study: Study) -> dict[str, Floats]:
    """Read the feature and input columns that ``[models]`` names."""
    if not study.fits_models:
        return {}
    problems = answered.decision.problems
    return {
        f"column:{column}": answered.read_numbers(column, "choice", "[models]", problems)
        for column in study.models.columns
    }


def _merge_events(event_tables: list[pd.DataFrame], runs: pd.DataFrame) -> pd.DataFrame:
    events = pd.concat(event_tables).sort_values(
        ["file", "onset"], kind="stable", ignore_index=True
    )
    return events.join(runs, on="file")[["participant_id", "run", "name", "onset", "duration"]]


def _report_partial_trials(decisions: pd.DataFrame, record: Record) -> None:
    """Note the trials that count although a response, or their second choice, is missing."""
    descriptions = {
        "response": "no response, but an outcome that the model learns from",
        "second_choice": "no second choice, and so no outcome",
    }
    for column, description in descriptions.items():
        if column not in decisions:
            continue
        if count := int((decisions[column].isna() & ~decisions["missed"]).sum()):
            record.notes.append(f"{format_count(count, 'decision')} had {description}.")


def _record_counts(
    decisions: pd.DataFrame,
    unmodelled_count: int,
    skipped_files: list[str],
    study: Study,
    record: Record,
) -> None:
    """Set ``record.facts``, and insert their summary as the first note."""
    run_count = decisions["run"].nunique()
    missed_count = int(decisions["missed"].sum())
    no_outcome_count = 0
    if study.decisions.outcome:
        no_outcome_count = int(decisions["outcome"].isna().sum()) - missed_count
    _report_partial_trials(decisions, record)
    record.facts = EventFacts(
        n_runs=run_count,
        n_decisions=len(decisions),
        n_missed=missed_count,
        n_without_outcome=no_outcome_count,
        n_unmodelled_rows=unmodelled_count,
        n_skipped_files=len(skipped_files),
        skipped_files=skipped_files,
    )
    record.notes.insert(
        0,
        f"Read {format_count(len(decisions), 'decision')} in {format_count(run_count, 'run')}: "
        f"{missed_count:,} missed, {no_outcome_count:,} without an outcome; "
        f"{format_count(unmodelled_count, 'other row')} not modelled; "
        f"{format_count(len(skipped_files), 'file')} skipped.",
    )
