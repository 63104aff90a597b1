"""Inference of the choice or response column, its no-response codes, options and state."""

import re
from typing import Any

import pandas as pd

from putamen.pipeline.drafts.columns import (
    CHOICE_PATTERNS,
    MAX_LEVELS,
    NO_RESPONSE_PATTERN,
    RESPONSE_TIME_PATTERNS,
    TIME_PATTERN,
    describe_levels,
    find_named_columns,
    has_value,
    is_numeric,
    list_levels,
    matches_words,
    normalize_words,
    parse_numbers,
)
from putamen.pipeline.drafts.guesses import Guess
from putamen.pipeline.io.cells import NO_RESPONSE_WORDS, parse_number

_NOT_CHOICE_PATTERN = rf"{TIME_PATTERN}|correct|\bacc|\bq\b|value|prob|switch|unchosen"
_STATE_PATTERNS = (r"state|\bcue\b", r"stimulus|context|pair", r"stim|cond", r"^trial type$")
# Labels that describe a trial after the choice, and so cannot be its state.
_POST_CHOICE_PATTERN = (
    r"correct|wrong|error|accura|\bhit\b|switch|\bstay\b|optimal|better|worse|rewarded"
)
_OPTION_PATTERN = r"left|right|option|stim|image|symbol|item|\b[lr]\b"
_OPTION_SEPARATORS = (",", ";", "|", "/", "_", "-", " ", "")
_POSITION_LABELS = (("left", "right"), ("l", "r"), ("1", "2"), ("0", "1"))
_MAX_SPLIT_OPTIONS = 8
_MAX_SAMPLED_ROWS = 200
_MAX_RARE_FRACTION = 0.05


def find_choice_column(decisions: pd.DataFrame, type_column: str | None) -> str | None:
    """Return the column of choices; ``type_column`` if only the row types name a side."""
    for name in find_named_columns(decisions, CHOICE_PATTERNS, _NOT_CHOICE_PATTERN):
        levels = list_levels(decisions[name])
        if any("correct" in label.casefold() for label in levels):
            continue
        if len(levels) <= MAX_LEVELS or parse_numbers(decisions[name]).isna().all():
            return name
    if type_column:
        row_types = list_levels(decisions[type_column])
        if sum(matches_words("left|right", label) for label in row_types) > 1:
            return type_column
    return None


def find_continuous_response_column(events: pd.DataFrame) -> str | None:
    """Return a numeric column that is named like a response and has over ``MAX_LEVELS``."""
    patterns = (*CHOICE_PATTERNS, r"prediction|estimate|rating")
    for name in find_named_columns(events, patterns, rf"{_NOT_CHOICE_PATTERN}|error"):
        if len(list_levels(events[name])) > MAX_LEVELS and is_numeric(events[name]):
            return name
    return None


def find_missed_flag_column(decisions: pd.DataFrame, choice_column: str) -> str | None:
    """Return a 0/1 column that marks missed trials whose choice looks like a real one."""
    choices = decisions[choice_column]
    is_answered = has_value(choices)
    for name in decisions:
        stem = re.sub(r"^(is|was) | (trial|flag|response)$", "", normalize_words(name))
        if not (NO_RESPONSE_WORDS.fullmatch(stem) or stem == "slow"):
            continue
        if not parse_numbers(decisions[name]).isin([0, 1]).all():
            continue
        is_flagged = decisions[name].map(parse_number) == 1
        valid_choices = choices[is_answered & ~is_flagged]
        if choices[is_flagged].isin(valid_choices).any() and is_flagged.mean() < 0.5:
            return str(name)
    return None


def guess_choice_keys(
    decisions: pd.DataFrame, choice_column: str, outcome_column: str | None
) -> list[Guess]:
    """Guess ``choice``, ``missed``, ``options`` and ``state`` of ``[decisions]``."""
    choices = decisions[choice_column]
    answered = decisions[has_value(choices)]
    options, positions = _guess_options(answered, choice_column)
    source = {"column": choice_column, "positions": positions} if positions else choice_column
    guesses = [Guess("decisions", "choice", source, describe_levels(choices, 6))]
    if codes := _find_missed_codes(decisions, choice_column, has_options=bool(options)):
        guesses.append(Guess("decisions", "missed", codes, "rare, or codes for no response"))
    if options:
        guesses.append(Guess("decisions", "options", options, "what was chosen among"))
        # If the offered stimuli vary, values belong to the stimuli and no state is needed.
        option_columns = options if isinstance(options, list) else [options["column"]]
        if len(answered[option_columns].drop_duplicates()) > 2:
            return guesses
    response_columns = [choice_column, outcome_column] if outcome_column else [choice_column]
    if state_column := _find_state_column(answered, response_columns):
        reason = describe_levels(answered[state_column])
        guesses.append(Guess("decisions", "state", state_column, reason))
    return guesses


def _find_missed_codes(
    decisions: pd.DataFrame, choice_column: str, *, has_options: bool
) -> list[str]:
    """Return the choice labels that probably mean no response."""
    choices = decisions[choice_column]
    is_answered = has_value(choices)
    counts = choices[is_answered].value_counts()
    codes = set(choices[~is_answered])
    if len(counts) > 2 and not has_options:
        codes.update(counts.index[counts < _MAX_RARE_FRACTION * counts.mean()])
    codes.update(label for label in counts.index if matches_words(NO_RESPONSE_PATTERN, label))
    codes.update(_find_untimed_choices(decisions[is_answered], choice_column))
    return sorted(codes - {""})


def _find_untimed_choices(answered: pd.DataFrame, choice_column: str) -> list[str]:
    """Return the choices that almost never have a response time, if two others do."""
    name = next(find_named_columns(answered, RESPONSE_TIME_PATTERNS), None)
    if name is None:
        return []
    has_time = answered[name].map(parse_number).astype(float) > 0
    is_timed = has_time.groupby(answered[choice_column]).mean() > _MAX_RARE_FRACTION
    return is_timed.index[~is_timed].tolist() if is_timed.sum() >= 2 else []


def _find_state_column(answered: pd.DataFrame, response_columns: list[str]) -> str | None:
    for name in find_named_columns(answered, _STATE_PATTERNS, TIME_PATTERN):
        column = answered[name]
        is_categorical = len(list_levels(column)) <= MAX_LEVELS and has_value(column).all()
        if is_categorical and not _depends_on_response(answered, name, response_columns):
            return name
    return None


def _depends_on_response(answered: pd.DataFrame, name: str, response_columns: list[str]) -> bool:
    """Return whether the column ``name`` follows from the choice or the outcome."""
    labels = (name, *list_levels(answered[name]))
    if any(matches_words(_POST_CHOICE_PATTERN, label) for label in labels):
        return True
    # The better option may be counterbalanced, so runs are grouped separately.
    groups = answered.groupby([answered.index.get_level_values(0), answered[name]])
    if groups.size().median() < 2:
        groups = answered.groupby(name)
    return any(groups[column].nunique().max() == 1 for column in response_columns)


def _guess_options(answered: pd.DataFrame, choice_column: str) -> tuple[Any, list[str]]:
    """Return ``decisions.options`` or None, and the position labels if the choice names a side."""
    if split_options := _guess_split_options(answered, choice_column):
        return split_options, []
    choices = answered[choice_column]
    names = [
        name
        for name in answered
        if name != choice_column
        and matches_words(_OPTION_PATTERN, name)
        and not matches_words(TIME_PATTERN, name)
    ]
    option_columns = [name for name in names if 0.02 < (answered[name] == choices).mean() < 0.98]
    if option_columns:
        match_counts = answered[option_columns].eq(choices, axis=0).sum(axis=1)
        if match_counts.eq(1).mean() > 0.98:
            return option_columns, []
    return _guess_side_options(answered, choices, names)


def _guess_split_options(answered: pd.DataFrame, choice_column: str) -> dict[str, str] | None:
    """Return a column and a separator that split every cell into options that hold the choice."""
    sample = answered.iloc[:: len(answered) // _MAX_SAMPLED_ROWS + 1]
    for name in answered.columns.drop(choice_column):
        pairs = set(zip(sample[choice_column].tolist(), sample[name].tolist(), strict=True))
        for separator in _OPTION_SEPARATORS:
            if all(_is_option_list(cell, separator, choice) for choice, cell in pairs):
                return {"column": name, "split": separator}
    return None


def _is_option_list(cell: str, separator: str, choice: str) -> bool:
    options = [part.strip() for part in (cell.split(separator) if separator else cell)]
    return choice in options and 1 < len(set(options)) == len(options) <= _MAX_SPLIT_OPTIONS


def _guess_side_options(
    answered: pd.DataFrame, choices: pd.Series, names: list[str]
) -> tuple[list[str] | None, list[str]]:
    """Return the left and right columns among ``names``, and the choice label of each side."""
    left_columns = [name for name in names if "left" in normalize_words(name).split()]
    right_columns = [name for name in names if "right" in normalize_words(name).split()]
    if not left_columns or not right_columns:
        return None, []
    left_options = answered[left_columns[0]]
    right_options = answered[right_columns[0]]
    if (left_options == right_options).any() or left_options.nunique() > MAX_LEVELS:
        return None, []
    spellings = {label.casefold(): label for label in list_levels(choices)}
    for positions in _POSITION_LABELS:
        if set(spellings) == set(positions):
            return [left_columns[0], right_columns[0]], [spellings[label] for label in positions]
    return None, []
