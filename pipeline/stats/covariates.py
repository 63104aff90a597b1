"""Conversion of a user's table columns to regressors, and their validation."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_numeric_dtype


def encode_covariates(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Encode the columns ``names`` of ``table`` as regressors.

    Returns
    -------
    DataFrame of float, with the index of ``table``
        Numeric columns are unchanged. A text column becomes an indicator ``name=level`` for each
        level after the first, or for its only level. A missing cell is NaN.
    """
    columns = {}
    for name in names:
        if is_numeric_dtype(table[name]):
            columns[name] = table[name].to_numpy(float, na_value=np.nan)
            continue
        text = normalize_levels(table[name])
        levels = sorted(text.dropna().unique())
        for level in levels[1:] or levels:
            columns[f"{name}={level}"] = np.where(text.isna(), np.nan, text == level)
    return pd.DataFrame(columns, index=table.index, dtype=float)


def normalize_levels(column: pd.Series) -> pd.Series:
    """Return ``column`` as case-folded text without surrounding whitespace."""
    if is_float_dtype(column):
        column = column.map("{:g}".format, na_action="ignore")
    return column.astype("str").str.strip().str.casefold()


def check_numeric_columns(table: pd.DataFrame, names: Sequence[str], key: str) -> list[str]:
    """Return an error, prefixed by ``key``, for each of ``names`` that is missing or is text."""
    return _check_missing_columns(table, names, key) + [
        f"{key}: the column {name!r} must hold only numbers, or n/a."
        for name in names
        if name in table and not is_numeric_dtype(table[name])
    ]


def check_covariates(table: pd.DataFrame, names: Sequence[str], key: str) -> list[str]:
    """Return an error, prefixed by ``key``, for each of ``names`` that cannot be encoded."""
    return _check_missing_columns(table, names, key) + [
        f"{key}: the column {name!r} {error}"
        for name in names
        if name in table and (error := _find_encoding_error(table[name]))
    ]


def describe_missing_column(table: pd.DataFrame, name: str, key: str) -> str:
    """Return the error message for a missing column, with the closest match if there is one."""
    message = f"{key}: there is no column {name!r}."
    columns = {str(column).casefold(): str(column) for column in table}
    if matches := get_close_matches(name.casefold(), columns, n=1):
        return f"{message} Did you mean {columns[matches[0]]!r}?"
    message += f" The columns are {', '.join(columns.values())}."
    if key.startswith("["):
        message += " Add it to participants.tsv."
    return message


def _check_missing_columns(table: pd.DataFrame, names: Sequence[str], key: str) -> list[str]:
    return [describe_missing_column(table, name, key) for name in names if name not in table]


def _find_encoding_error(column: pd.Series) -> str | None:
    if column.count() == 0:
        return "is empty."
    if is_numeric_dtype(column):
        return None
    cells = column.dropna()
    text_cells = cells[pd.to_numeric(cells, errors="coerce").isna()]
    if 0 < len(text_cells) < len(cells):
        return (
            f"mixes numbers with text such as {text_cells.iloc[0]!r}. "
            "Write a number, or n/a where it is unknown."
        )
    level_count = normalize_levels(cells).nunique()
    if level_count > max(2, len(cells) // 2):
        return (
            f"is text with {level_count} different values in {len(cells)} rows. "
            "Give numbers, or a few categories."
        )
    return None
