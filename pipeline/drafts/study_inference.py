"""Inference of the study-file keys of a task with a choice and an outcome on each trial."""

from typing import Any

import pandas as pd

from putamen.pipeline.drafts.choice_inference import (
    find_choice_column,
    find_missed_flag_column,
    guess_choice_keys,
)
from putamen.pipeline.drafts.columns import (
    RESPONSE_TIME_PATTERNS,
    find_named_columns,
    has_value,
    list_levels,
    matches_words,
    parse_numbers,
)
from putamen.pipeline.drafts.guesses import Guess
from putamen.pipeline.drafts.outcome_inference import (
    find_outcome_rows,
    guess_outcome_timing,
    infer_outcome,
)
from putamen.pipeline.drafts.signal_inference import guess_model_signals
from putamen.pipeline.io.cells import parse_number

_CHOICE_EVENT_PATTERN = r"choice|decision|resp|left|right"
_NOT_RESPONSE_TIME_PATTERN = r"onset|mean|\blog\b|prev|\bz\b"
# A median response time of at least this is in milliseconds.
_MIN_MILLISECONDS = 50
_MIN_FILLED_FRACTION = 0.05


def guess_study(events: pd.DataFrame) -> list[Guess]:
    """Guess the keys of a study file from the names and values of columns.

    Parameters
    ----------
    events : DataFrame
        Labels, empty where missing, in chronological order. The first level of the index
        identifies the run, or the participant of a table.

    Returns
    -------
    list of Guess
    """
    type_column, outcome_types = find_outcome_rows(events)
    decisions = events
    outcome_rows = events
    guesses = []
    if type_column and outcome_types:
        is_outcome = events[type_column].isin(outcome_types)
        decisions = events[~is_outcome]
        outcome_rows = events[is_outcome]
        selector = {type_column: outcome_types}
        guesses.append(Guess("periods.outcome", "where", selector, "rows of their own"))
    choice_column = find_choice_column(decisions, type_column)
    outcome = infer_outcome(
        outcome_rows, decisions, choice_column, type_column if outcome_types else None
    )
    if choice_column:
        outcome_column = outcome.column if outcome else None
        where: dict[str, Any] = {}
        if type_column and (
            decision_types := _find_decision_types(
                decisions,
                type_column,
                choice_column,
                outcome_column,
                has_outcome_rows=bool(outcome_types),
            )
        ):
            where[type_column] = decision_types
            decisions = decisions[decisions[type_column].isin(decision_types)]
        decisions, selectors = _exclude_flagged_rows(decisions, choice_column, where)
        guesses += selectors
        guesses += guess_choice_keys(decisions, choice_column, outcome_column)
    guesses += _guess_response_time(decisions)
    if not outcome_types:
        guesses += guess_outcome_timing(decisions)
    # Without choices, an outcome matters only if it has a separate period.
    if outcome and (choice_column or any(guess.section == "periods.outcome" for guess in guesses)):
        guesses.append(outcome.guess)
    return guesses + guess_model_signals(events)


def _find_decision_types(
    rows: pd.DataFrame,
    type_column: str,
    choice_column: str,
    outcome_column: str | None,
    *,
    has_outcome_rows: bool,
) -> list[str]:
    """Return the row types that are decisions; empty if no selector is needed."""
    required_columns = [choice_column]
    if outcome_column and not has_outcome_rows:
        required_columns.append(outcome_column)
    if type_column in required_columns:
        row_types = list_levels(rows[type_column])
        return [label for label in row_types if matches_words(_CHOICE_EVENT_PATTERN, label)]
    is_filled = rows[required_columns].apply(has_value).all(axis=1)
    fractions = is_filled.groupby(rows[type_column]).mean()
    row_types = [str(label) or "n/a" for label in fractions.index[fractions > _MIN_FILLED_FRACTION]]
    return row_types if has_outcome_rows or len(row_types) < len(fractions) else []


def _exclude_flagged_rows(
    decisions: pd.DataFrame, choice_column: str, where: dict[str, Any]
) -> tuple[pd.DataFrame, list[Guess]]:
    """Return the decisions that are not flagged as missed, and the guesses for ``where``."""
    flag_column = find_missed_flag_column(decisions, choice_column)
    if flag_column is None:
        guesses = [Guess("decisions", "where", where, "the rows with choices")] if where else []
        return decisions, guesses
    is_flagged = decisions[flag_column].map(parse_number) == 1
    reason = f"{flag_column} flags {is_flagged.sum():,} rows whose {choice_column} is filled in"
    return decisions[~is_flagged], [
        Guess("periods.missed", "where", where | {flag_column: 1}, "a nuisance event for each"),
        Guess("decisions", "where", where | {flag_column: [0, "n/a"]}, reason),
    ]


def _guess_response_time(decisions: pd.DataFrame) -> list[Guess]:
    for name in find_named_columns(decisions, RESPONSE_TIME_PATTERNS, _NOT_RESPONSE_TIME_PATTERN):
        times = parse_numbers(decisions[name])
        if times.isna().any() or not (times > 0).any():
            continue
        median = times[times > 0].median()
        if median >= _MIN_MILLISECONDS:
            source = {"column": name, "scale": 0.001}
            return [Guess("decisions", "response_time", source, f"median {median:.0f} ms")]
        return [Guess("decisions", "response_time", name, f"median {median:.3g} s")]
    return []
