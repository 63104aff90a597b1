"""Inference of the ``[signals]`` keys from numeric columns."""

import re
from collections.abc import Collection

import pandas as pd

from putamen.pipeline.drafts.columns import (
    AMOUNT_PATTERN,
    CHOICE_PATTERNS,
    OFFER_PATTERN,
    TIME_PATTERN,
    find_named_columns,
    is_numeric,
    list_levels,
    matches_words,
    normalize_words,
)
from putamen.pipeline.drafts.guesses import Guess
from putamen.pipeline.io.file_labels import transliterate_label

_MODEL_SIGNAL_PATTERNS = {
    "value": r"^(q|ev|v)( ?chosen)?$|chosen (value|q)$|expected value|^q value$|value chosen",
    "predictionError": r"^r?pe$|prediction error|^delta$",
}
_GAMBLE_PATTERN = r"^(gain|loss)$"
_MODULATOR_PATTERNS = (
    _GAMBLE_PATTERN,
    rf"{OFFER_PATTERN}|{AMOUNT_PATTERN}|loss|prob|delay",
    r"^(?!.*noise)",
)
_IDENTIFIER_PATTERN = r"trial|block|\brun\b|session|subj|participant|index|\bid\b|\bnum|miss"
_NOT_MODULATOR_PATTERN = "|".join([TIME_PATTERN, _IDENTIFIER_PATTERN, *CHOICE_PATTERNS])
_MAX_FALLBACK_SIGNALS = 3


def guess_model_signals(events: pd.DataFrame) -> list[Guess]:
    """Guess the columns that hold a model's values and prediction errors."""
    guesses = []
    for signal, pattern in _MODEL_SIGNAL_PATTERNS.items():
        names = find_named_columns(events, (pattern,))
        if column := next((name for name in names if is_numeric(events[name])), None):
            guesses.append(Guess("signals", signal, column, "from its name"))
    return guesses


def guess_fallback_signals(events: pd.DataFrame, used_columns: Collection[str]) -> list[Guess]:
    """Guess modulators among the numeric columns, for a task that no model can be fitted to."""
    names = dict.fromkeys(find_named_columns(events, _MODULATOR_PATTERNS, _NOT_MODULATOR_PATTERN))
    columns = [name for name in names if name not in used_columns and is_numeric(events[name])]
    # Columns named exactly gain and loss make the others redundant.
    columns = [name for name in columns if matches_words(_GAMBLE_PATTERN, name)] or columns
    columns.sort(key=lambda name: len(list_levels(events[name])) <= 2)
    return [
        Guess("signals", _create_signal_name(name), name, "a numeric column; keep it if it matters")
        for name in columns[:_MAX_FALLBACK_SIGNALS]
    ]


def _create_signal_name(column: str) -> str:
    words = normalize_words(column).split()
    name = "".join(transliterate_label(word).capitalize() for word in words)
    name = name[:1].lower() + name[1:]
    is_reserved = re.fullmatch(
        r"(?i)|line|state|options|outcome|reset|constant|.*(value|error)s?", name
    )
    return f"{name}Column" if is_reserved else name
