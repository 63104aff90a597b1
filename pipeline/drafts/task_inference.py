"""Guesses for tasks that Q-learning does not describe: gambles, predictions and two stages."""

import re

import pandas as pd

from putamen.pipeline.drafts.choice_inference import find_continuous_response_column
from putamen.pipeline.drafts.columns import (
    TIME_PATTERN,
    describe_levels,
    find_named_columns,
    has_value,
    is_numeric,
    list_levels,
    normalize_words,
    parse_numbers,
)
from putamen.pipeline.drafts.guesses import Guess

_OUTCOME_PATTERNS = (r"outcome|reward|feedback|shock|\bus\b",)
_NOT_OUTCOME_PATTERN = r"time|onset|dur|noise|\bsd\b|prob|total|cum|expect|predict"
_NOISE_PATTERNS = (r"noise|\bsd\b|\bstd\b|sigma",)
_FIRST_STAGE_PATTERN = re.compile(r"1|first", re.IGNORECASE)
_SECOND_STATE_PATTERNS = (r"(final|second|next|2) ?state|state ?2|planet", r"state")
_CUE_PATTERNS = (r"\bcue\b|\bcs\b|stimulus",)


def _parse_all_rows(column: pd.Series) -> pd.Series:
    """Return every cell as a number; NaN where it has no value."""
    return parse_numbers(column).reindex(column.index)


def guess_continuous_task(events: pd.DataFrame) -> list[Guess]:
    """Guess the keys of a task whose response is a number that follows earlier outcomes."""
    response = find_continuous_response_column(events)
    if response is None:
        return []
    responses = _parse_all_rows(events[response])
    correlations = pd.Series(
        {
            name: abs(responses.corr(_parse_all_rows(events[name]).shift()))
            for name in find_named_columns(events, _OUTCOME_PATTERNS, _NOT_OUTCOME_PATTERN)
            if name != response and is_numeric(events[name])
        },
        dtype=float,
    ).dropna()
    if correlations.empty:
        return []
    guesses = [
        Guess("decisions", "response", response, "looks continuous"),
        Guess("decisions", "outcome", correlations.idxmax(), "the next response follows it"),
    ]
    for name in find_named_columns(events, _NOISE_PATTERNS):
        if (parse_numbers(events[name]) > 0).all():
            return [
                *guesses,
                Guess("models", "compare", ["none", "pavlovian", "change_point"], "of predictions"),
                Guess("models", "inputs", {"outcome_sd": name}, "the SD of the outcomes"),
            ]
    if cue := next(find_named_columns(events, _CUE_PATTERNS, TIME_PATTERN), None):
        guesses.append(Guess("decisions", "state", cue, describe_levels(events[cue])))
    return [*guesses, Guess("models", "compare", ["none", "pavlovian"], "a delta rule")]


def guess_gambles(events: pd.DataFrame, choice: str, missed: list[str]) -> list[Guess]:
    """Guess the keys of a task in which a gain and a loss are accepted or rejected."""
    columns = list(find_named_columns(events, ("^gain$", "^loss$")))
    if len(columns) != 2 or not all(is_numeric(events[name]) for name in columns):
        return []
    gain, loss = columns
    answered = events[has_value(events[choice]) & ~events[choice].isin(missed)]
    guesses = []
    responses = answered[choice]
    keywords = {
        label: re.findall("accept|reject", label.casefold()) for label in list_levels(responses)
    }
    if len(keywords) > 2 and all(keywords.values()):
        mapping = {label: matches[0] for label, matches in keywords.items()}
        source = {"column": choice, "map": mapping}
        guesses.append(Guess("decisions", "choice", source, "grades are merged"))
        responses = responses.map(mapping)
    elif len(keywords) > 2 and (column := _find_binary_response(answered)):
        responses = answered[column]
        codes = sorted({*events[column]} - {*responses, ""})
        guesses.append(Guess("decisions", "choice", column, f"{choice} without its grades"))
        guesses.append(Guess("decisions", "missed", codes, "codes for no response"))
    net_amounts = _parse_all_rows(answered[gain]) - _parse_all_rows(answered[loss]).abs()
    labels = net_amounts.groupby(responses).mean().sort_values().index.tolist()
    if len(labels) != 2:
        return []
    reject, accept = labels
    inputs = {
        "gain": {accept: gain, reject: 0},
        "loss": {accept: loss, reject: 0},
        "probability": [0.5, 0.5],
    }
    return [
        *guesses,
        Guess("models", "compare", ["none", "prospect"], "gambles without feedback"),
        Guess("models", "inputs", inputs, f"{accept} accepts even odds; the alternative is 0"),
        Guess("signals", "value", {"model": "value + unchosenValue"}, "the gamble's value"),
    ]


def _find_binary_response(answered: pd.DataFrame) -> str | None:
    names = find_named_columns(answered, (r"choice|decision|resp|accept",), TIME_PATTERN)
    return next((name for name in names if answered[name].nunique() == 2), None)


def guess_second_stage(events: pd.DataFrame, choice: str) -> list[Guess]:
    """Guess the second stage of a task whose columns of choices are numbered 1 and 2."""
    expected_name = _FIRST_STAGE_PATTERN.sub(
        lambda match: "2" if match[0] == "1" else "second", normalize_words(choice)
    )
    second_choice = next(
        (name for name in events if normalize_words(name) == expected_name), choice
    )
    state = next(find_named_columns(events, _SECOND_STATE_PATTERNS, TIME_PATTERN), None)
    if second_choice == choice or state is None:
        return []
    stage = {"state": state, "choice": second_choice}
    return [
        Guess("decisions", "second_stage", stage, "from their names"),
        Guess("models", "compare", ["none", "two_step"], "a task with two stages"),
    ]
