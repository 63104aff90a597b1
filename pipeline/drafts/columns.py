"""Queries on the names and values of event columns. Cells are labels, empty where missing."""

import re
from collections.abc import Iterator

import pandas as pd

from putamen.pipeline.formatting import format_truncated_list
from putamen.pipeline.io.cells import NO_RESPONSE, get_natural_sort_key, parse_number

MAX_LEVELS = 64
"""The maximum number of distinct labels in a categorical column."""

# Regular expressions for the result of `normalize_words`. Tuples are in order of priority.
TIME_PATTERN = r"time|\brt\b|onset|dur|latency"
OFFER_PATTERN = r"offer|stake|potential|possible|left|right|option|later|sooner|\bcue\b"
AMOUNT_PATTERN = r"gain|\bwin\b|magnitude|amount|size"
NO_RESPONSE_PATTERN = r"miss|no ?resp|late|time ?out|too ?slow"
CHOICE_PATTERNS = (
    r"choice|chosen|choose|picked|selected",
    r"action|decision",
    r"resp|key|button|answer",
    r"^(deck|arm|door|machine|bandit)$",
)
RESPONSE_TIME_PATTERNS = (
    r"^response time$",
    r"^(rt|reaction time)\b",
    r"\brt\b|(response|reaction) time",
)


def normalize_words(name: str) -> str:
    """Return ``name`` in lower case, with a space between its words."""
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).lower().strip()


def matches_words(pattern: str, name: str) -> bool:
    """Return whether the regular expression ``pattern`` occurs in the normalized ``name``."""
    return re.search(pattern, normalize_words(name)) is not None


def has_value(column: pd.Series) -> pd.Series:
    """Return whether each cell is neither empty nor a no-response code."""
    return (column != "") & ~column.str.casefold().isin(NO_RESPONSE)


def list_levels(column: pd.Series) -> list[str]:
    """Return the distinct labels of the cells that have a value, in natural order."""
    return sorted(column[has_value(column)].unique(), key=get_natural_sort_key)


def describe_levels(column: pd.Series, max_count: int = 4) -> str:
    """Return the reason for a guess that is based on the levels of ``column``."""
    return f"holds {format_truncated_list(list_levels(column), max_count)}"


def parse_numbers(column: pd.Series) -> pd.Series:
    """Return the cells that have a value as numbers; NaN where they are not numeric."""
    return column[has_value(column)].map(parse_number).astype(float)


def is_numeric(column: pd.Series) -> bool:
    """Return whether every cell that has a value is a number."""
    return bool(parse_numbers(column).notna().all())


def find_named_columns(
    events: pd.DataFrame, patterns: tuple[str, ...], exclude: str | None = None
) -> Iterator[str]:
    """Yield the non-constant columns whose names match one of ``patterns`` and not ``exclude``.

    The order is by pattern, then by fewest words in the name, then by most cells with a value.
    """

    def get_sort_key(name: str) -> tuple[int, float]:
        return len(normalize_words(name).split()), -has_value(events[name]).mean()

    for pattern in patterns:
        names = [
            name
            for name in events
            if matches_words(pattern, name)
            and not (exclude and matches_words(exclude, name))
            and len(list_levels(events[name])) > 1
        ]
        yield from sorted(names, key=get_sort_key)
