"""Inference of the outcome's rows, column, coding and timing."""

from typing import Any, NamedTuple

import pandas as pd

from putamen.pipeline.drafts.columns import (
    AMOUNT_PATTERN,
    MAX_LEVELS,
    NO_RESPONSE_PATTERN,
    OFFER_PATTERN,
    TIME_PATTERN,
    describe_levels,
    find_named_columns,
    has_value,
    is_numeric,
    list_levels,
    matches_words,
    parse_numbers,
)
from putamen.pipeline.drafts.guesses import Guess
from putamen.pipeline.io.cells import parse_number

_OUTCOME_PATTERNS = (
    r"outcome|reward|payoff|reinforce",
    r"feedback|\bfb\b|balance|points|money|result|\bwin\b|\bwon\b|gain",
    r"\b[fr]\b|correct|\bacc",
)
_NOT_OUTCOME_PATTERN = rf"{TIME_PATTERN}|{OFFER_PATTERN}|prob|total|cum|noise|expect|predict"
_LOSS_PATTERN = r"^loss(es)?$"
_ROW_TYPE_PATTERN = r"^(trial type|event|event type|event name|type|phase|value)$"
_OUTCOME_EVENT_PATTERN = r"feedback|outcome|reward|result|\bfb\b|\bwin\b|\bloss\b|\blose\b"
# The first pattern that matches a label gives its outcome.
_OUTCOMES_BY_PATTERN: dict[str, int | str] = {
    r"^(no|non|not|un) ?(reward|win|gain|hit)|incorrect|wrong|error|neutral|nothing|^no$": 0,
    r"\blo(ss|se|st)|punish|negative": -1,
    r"reward|\bw[io]n\b|gain|correct|\bhit\b|positive|success|^yes$": 1,
    NO_RESPONSE_PATTERN: "n/a",
}
_MAX_DISCRETE_LEVELS = 12
_MAX_SECONDS = 60


class InferredOutcome(NamedTuple):
    """The outcome's column, and the guess for ``decisions.outcome`` that reads it."""

    column: str
    guess: Guess


def find_outcome_rows(events: pd.DataFrame) -> tuple[str | None, list[str]]:
    """Return the column of row types, and those of its labels that mark outcome rows."""
    type_columns = [
        name
        for name in events
        if matches_words(_ROW_TYPE_PATTERN, name) and 1 < events[name].nunique() <= MAX_LEVELS
    ]
    for name in type_columns:
        column = events[name]
        levels = list_levels(column)
        named_types = [label for label in levels if matches_words(_OUTCOME_EVENT_PATTERN, label)]
        later_types = [label for label in levels if label != column.iloc[0]]
        for outcome_types, min_fraction in ((named_types, 0.1), (later_types, 0.4)):
            is_outcome = column.isin(outcome_types)
            # An outcome follows a decision, so two outcome rows are never consecutive.
            is_consecutive = is_outcome & is_outcome.shift(fill_value=False)
            if is_outcome.mean() > min_fraction and is_consecutive.mean() < 0.01:
                return name, outcome_types
    return next(iter(type_columns), None), []


def infer_outcome(
    outcome_rows: pd.DataFrame,
    decisions: pd.DataFrame,
    choice_column: str | None,
    type_column: str | None,
) -> InferredOutcome | None:
    """Infer the outcome's column and coding.

    ``type_column`` is the column of row types if outcomes have separate rows, and otherwise None.
    """
    if choice_column and not type_column:
        outcome_rows = outcome_rows[has_value(outcome_rows[choice_column])]
    names = _list_outcome_columns(outcome_rows, choice_column)
    if type_column and not names:
        # The outcome rows may hold only timing.
        names = _list_outcome_columns(decisions, choice_column)
        outcome_rows = pd.concat([outcome_rows, decisions[names]]).fillna("")
    # A centred regressor may share the outcome's name; the outcome has fewer values.
    names.sort(key=lambda name: len(list_levels(outcome_rows[name])) > _MAX_DISCRETE_LEVELS)
    if type_column:
        names.append(type_column)
    for name in names:
        levels = list_levels(outcome_rows[name])
        if name != type_column and is_numeric(outcome_rows[name]):
            source = _guess_numeric_source(outcome_rows, name)
            reason = describe_levels(outcome_rows[name])
        elif choice_column and set(levels) <= set(list_levels(decisions[choice_column])):
            source = {"equal": [choice_column, name]}
            reason = "it seems to hold the right answer"
        else:
            source = _guess_mapped_source(name, levels)
            reason = "check each number"
        if source:
            return InferredOutcome(name, Guess("decisions", "outcome", source, reason))
    return None


def _list_outcome_columns(rows: pd.DataFrame, choice_column: str | None) -> list[str]:
    names = find_named_columns(rows, _OUTCOME_PATTERNS, _NOT_OUTCOME_PATTERN)
    return [name for name in names if name != choice_column]


def _guess_numeric_source(rows: pd.DataFrame, name: str) -> str | dict[str, Any] | None:
    """Return ``decisions.outcome`` for a numeric column, or None if the column holds offers."""
    if not matches_words(AMOUNT_PATTERN, name):
        return name
    gains = rows[name].map(parse_number).astype(float)
    loss_column = next((other for other in rows if matches_words(_LOSS_PATTERN, other)), None)
    if loss_column is None:
        # An amount that is offered before the choice is never zero.
        return name if (gains <= 0).any() else None
    losses = rows[loss_column].map(parse_number).astype(float)
    is_mixed_gamble = ((gains.abs() > 0) & (losses.abs() > 0)).mean() > 0.9
    return None if is_mixed_gamble or (losses > 0).any() else {"sum": [name, loss_column]}


def _guess_mapped_source(name: str, levels: list[str]) -> dict[str, Any] | None:
    """Return ``decisions.outcome`` for a column of words, or None if a word is unrecognized."""
    mapping = {label: _guess_outcome_value(label) for label in levels}
    values = set(mapping.values())
    if None in values or len(values - {"n/a"}) < 2:
        return None
    return {"column": name, "map": mapping}


def _guess_outcome_value(label: str) -> int | str | None:
    for pattern, value in _OUTCOMES_BY_PATTERN.items():
        if matches_words(pattern, label):
            return value
    return None


def guess_outcome_timing(decisions: pd.DataFrame) -> list[Guess]:
    """Guess the columns of the outcome's onset and, if there is one, of its duration."""
    if "onset" not in decisions:
        return []
    row_onsets = parse_numbers(decisions["onset"])
    onset_column = _find_timing_column(decisions, r"onset|time|start", row_onsets)
    if onset_column is None:
        return []
    reason = "from its name and values"
    guesses = [Guess("periods.outcome", "onset", onset_column, reason)]
    if duration_column := _find_timing_column(decisions, r"dur", 0):
        guesses.append(Guess("periods.outcome", "duration", duration_column, reason))
    return guesses


def _find_timing_column(
    decisions: pd.DataFrame, pattern: str, origin: pd.Series | float
) -> str | None:
    """Return an outcome column that matches ``pattern`` and is within a minute after ``origin``."""
    for name in decisions:
        if matches_words(_OUTCOME_EVENT_PATTERN, name) and matches_words(pattern, name):
            seconds = (parse_numbers(decisions[name]) - origin).dropna()
            if seconds.between(0, _MAX_SECONDS).mean() > 0.95:
                return str(name)
    return None
