"""Validation of a cohort's decisions against each other."""

from collections.abc import Sequence

import pandas as pd

from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import raise_problems
from putamen.pipeline.events import codings
from putamen.pipeline.events.decisions import ParsedEvents
from putamen.pipeline.events.duplicate_decisions import validate_distinct_runs
from putamen.pipeline.events.extreme_values import validate_extreme_values
from putamen.pipeline.events.rows import EventRows
from putamen.pipeline.events.trial_numbers import validate_blocks, validate_trial_numbers
from putamen.pipeline.events.trials import Trials
from putamen.pipeline.io.record import Record
from putamen.pipeline.io.tables import TextTable


def validate_consistency(
    events: ParsedEvents, study: Study, record: Record, tables: Sequence[TextTable] = ()
) -> None:
    """Raise InputError for duplicated data, outliers, and codings that differ in the cohort.

    Parameters
    ----------
    events : ParsedEvents
        The decisions and their source rows.
    study : Study
    record : Record
        Receives the cautions.
    tables : sequence of TextTable
        The tables of choices that were read; empty for a BIDS dataset.
    """
    is_answered = ~events.decisions["missed"].to_numpy()
    decisions = events.decisions.assign(epoch=events.decisions["reset"].cumsum())
    decisions = decisions[is_answered].reset_index(drop=True)
    trials = events.answered.select(is_answered)
    rows = trials.decision
    if tables:
        validate_trial_numbers(rows, decisions, tables, record)
    if (study.decisions.choice or study.decisions.response) and not rows.problems:
        validate_distinct_runs(rows, decisions)
    if study.fits_learning:
        validate_blocks(rows, decisions, record, is_table=bool(tables))
    if study.fits_models:
        _validate_codings(trials, decisions, study, record)
    _validate_regressors(trials, decisions, study, record, events.imaging_problems)
    raise_problems(rows.problems)


def _validate_codings(
    trials: Trials, decisions: pd.DataFrame, study: Study, record: Record
) -> None:
    """Validate choices, responses and outcomes. Stop at the first error, which causes others."""
    config = study.decisions
    problems = trials.decision.problems
    problem_count = len(problems)
    participants = decisions["participant_id"]
    if config.choice:
        _validate_choices(trials.response, decisions, record)
    if trials.second_stage and len(problems) == problem_count:
        is_answered = decisions["second_choice"].notna().to_numpy()
        second_decisions = decisions.assign(choice=decisions["second_choice"])[is_answered]
        rows = trials.second_stage.response[is_answered]
        _validate_choices(rows, second_decisions.reset_index(drop=True), record)
    if config.response:
        responses = decisions["response"].to_numpy(float)
        validate_extreme_values(trials.response, "the response", responses, participants, record)
    outcome_rows = trials.periods["outcome"]
    if config.outcome and len(problems) == problem_count:
        codings.validate_outcome_coding(outcome_rows, decisions)
    if config.outcome and len(problems) == problem_count and not config.outcome.map:
        outcomes = decisions["outcome"].to_numpy(float)
        validate_extreme_values(outcome_rows, "outcome", outcomes, participants, record)


def _validate_choices(rows: EventRows, decisions: pd.DataFrame, record: Record) -> None:
    """Validate the labels of one stage's choices, unless the study lists the options."""
    stage = rows.stage
    if stage.options is not None or stage.choice is None:
        return
    problem_count = len(rows.problems)
    codings.validate_choice_coding(rows, decisions)
    if not stage.choice.map and len(rows.problems) == problem_count:
        codings.validate_missed_codes(rows, decisions, record)


def _validate_regressors(
    trials: Trials,
    decisions: pd.DataFrame,
    study: Study,
    record: Record,
    imaging_problems: list[str],
) -> None:
    """Validate signal and feature columns. If models are fitted, signals affect only imaging."""
    participants = decisions["participant_id"]
    for name, column in study.supplied_signals.items():
        rows = trials.select_column_rows(column, study.signal_periods[name])
        if study.fits_models:
            rows = rows.with_problem_list(imaging_problems)
        values = decisions[name].to_numpy(float)
        validate_extreme_values(rows, f"the signal {name}", values, participants, record)
    if not study.fits_models:
        return
    for column in study.models.feature_columns:
        values = decisions[f"column:{column}"].to_numpy(float)
        rows = trials.select_column_rows(column, "choice")
        validate_extreme_values(rows, f"the feature {column}", values, participants, record)
