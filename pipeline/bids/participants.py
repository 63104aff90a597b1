"""Reading and validating participants.tsv."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import InputError
from putamen.pipeline.formatting import format_truncated_list
from putamen.pipeline.io import cells
from putamen.pipeline.io.record import Record
from putamen.pipeline.io.tables import read_table

_MIN_DISTINCT_VALUES = 6


def read_participants(
    path: Path, participant_ids: Sequence[str], study: Study, record: Record
) -> pd.DataFrame:
    """Return ``participant_ids`` with their columns of the table at ``path``, if it exists."""
    participants = pd.DataFrame({"participant_id": participant_ids}, dtype=str)
    if not (path.exists() or path.is_symlink()):
        return participants
    group = study.group
    used_columns = [*group.covariates, *group.correlate, *([group.by] if group.by else [])]
    used_columns = list(
        dict.fromkeys(used_columns + (study.mediation.covariates if study.mediation else []))
    )
    table = read_table(path, ["participant_id", *used_columns])
    if "participant_id" not in table:
        raise InputError(
            f"{path}: there is no column 'participant_id'. The columns are "
            f"{format_truncated_list(table)}."
        )
    ids = _match_ids(table.pop("participant_id"), participant_ids)
    is_analysed = ids.isin(participant_ids)
    numeric_columns = [name for name in used_columns if name in table and name != group.by]
    for name in numeric_columns:
        _validate_numbers(path, table[name][is_analysed])
    table = table.apply(_parse_column, args=(is_analysed,)).assign(participant_id=ids)
    _validate_missing_codes(path, table, used_columns, participant_ids)
    for name, values in table[is_analysed].filter(numeric_columns).select_dtypes("number").items():
        record.cautions += _describe_outliers(path, str(name), values.dropna())
    if unlabelled_lines := table.index[ids == "sub-"].tolist():
        record.notes.append(
            f"Skipped in {path.name}, as participant_id is empty: line "
            f"{format_truncated_list(unlabelled_lines)}."
        )
    listed_ids = set(ids)
    if absent := sorted(
        listed_ids - set(participant_ids) - {"sub-"}, key=cells.get_natural_sort_key
    ):
        record.notes.append(
            f"In {path.name}, but with no decisions: {format_truncated_list(absent)}."
        )
    if unlisted := [
        participant_id for participant_id in participant_ids if participant_id not in listed_ids
    ]:
        record.notes.append(f"Not in {path.name}: {format_truncated_list(unlisted)}.")
    return participants.merge(_merge_repeated_rows(path, table[is_analysed], record), how="left")


def _validate_numbers(path: Path, column: pd.Series) -> None:
    """Refuse a covariate that would become categorical through one cell, or through a comma."""
    numbers = column.map(cells.parse_number)
    is_text = column.map(lambda text: cells.parse_number(text) is None)
    if is_text.any() and numbers.notna().any():
        line = is_text.idxmax()
        raise InputError(
            f"{path}, line {line}: {column.name} is {column[line]!r:.40}, but other rows hold "
            "numbers. Write a number, or n/a where it is unknown."
        )
    has_comma = column.str.contains(",") & numbers.notna()
    if has_comma.any() and not any(map(cells.has_decimal_comma, column)):
        line = has_comma.idxmax()
        raise InputError(
            f"{path}, line {line}: {column.name} is {column[line]!r}, whose mark could be for "
            "decimals or thousands. Write decimal points and no thousands separator."
        )


def _describe_outliers(path: Path, name: str, values: pd.Series) -> list[str]:
    """Return a caution for a value that lies further from the others than twice their range."""
    if values.nunique() < _MIN_DISTINCT_VALUES:
        return []
    cautions = []
    for line in (values.idxmin(), values.idxmax()):
        other_values = values.drop(line)
        if (other_values - values[line]).abs().min() > 2 * (
            other_values.max() - other_values.min()
        ):
            cautions.append(
                f"{path.name}, line {line}: {name} is {values[line]:g}, far outside the others' "
                f"{other_values.min():g} to {other_values.max():g}, and will dominate the slope on "
                f"{name}."
            )
    return cautions


def _validate_missing_codes(
    path: Path, table: pd.DataFrame, used_columns: list[str], participant_ids: Sequence[str]
) -> None:
    """Reject a code such as -99 in a covariate, where it would dominate the regression."""
    for column, values in (
        table.filter([*dict.fromkeys(used_columns)]).select_dtypes("number").items()
    ):
        coded = cells.find_missing_codes(values.to_numpy()) & table["participant_id"].isin(
            participant_ids
        )
        if coded.any():
            raise InputError(
                f"{path}: {column} is {values[coded].iloc[0]:g} for "
                f"{format_truncated_list(table['participant_id'][coded])}, which looks like a code "
                "for a missing value. Write n/a instead."
            )


def _match_ids(raw_ids: pd.Series, participant_ids: Sequence[str]) -> pd.Series:
    """Match IDs that a spreadsheet changed, such as sub-01 to 1. A blank ID becomes "sub-"."""

    def normalize_id(name: str) -> str:
        return cells.normalize_label(name.casefold().removeprefix("sub-")).lstrip("0")

    ids_by_key = {
        normalize_id(participant_id): participant_id for participant_id in participant_ids
    }
    if len(ids_by_key) < len(participant_ids):
        ids_by_key = {}
    is_blank = raw_ids.isin(cells.BLANK)
    ids = "sub-" + raw_ids.mask(is_blank, "").str.removeprefix("sub-")
    missing = set(participant_ids) - set(ids)
    return ids.map(
        lambda name: (
            ids_by_key[normalize_id(name)]
            if ids_by_key.get(normalize_id(name)) in missing
            else name
        )
    ).mask(is_blank, "sub-")


def _parse_column(column: pd.Series, is_analysed: pd.Series) -> pd.Series:
    """Infer a column's type from the analysed participants, ignoring rows of units or totals."""
    values = _infer_column_type(column[is_analysed])
    if not pd.api.types.is_float_dtype(values):
        return values.reindex(column.index)
    # The other rows' numbers still show whether a value is a code.
    return column.map(cells.parse_number).astype(float)


def _infer_column_type(column: pd.Series) -> pd.Series:
    """Return floats if every cell is a number; else labels in their most frequent spelling."""
    numbers = [cells.parse_number(text) for text in column]
    folded = column.str.casefold()
    if None in numbers or folded.isin(["true", "false"]).any():
        labels = column.str.normalize("NFKC")
        canonical_labels = {
            text: group[0] for group in cells.group_spellings(labels) for text in group
        }
        return labels.map(canonical_labels).mask(
            column.isin(cells.BLANK) | folded.isin(cells.NOT_AVAILABLE)
        )
    # 1,200 is as likely to be an income as a ratio: leave it for an analysis to refuse.
    if column.str.contains(",").any() and not any(map(cells.has_decimal_comma, column)):
        return column.mask(np.isnan(np.array(numbers)))
    return pd.Series(numbers, column.index, float)


def _merge_repeated_rows(path: Path, table: pd.DataFrame, record: Record) -> pd.DataFrame:
    """Merge each participant's rows, such as one for each session; conflicts become n/a."""
    if table["participant_id"].is_unique:
        return table
    groups = table.groupby("participant_id")
    differs = groups.nunique() > 1
    if differs.any(axis=None):
        repeated = format_truncated_list(differs.index[differs.any(axis=1)])
        record.cautions.append(
            f"{path.name} has several rows for {repeated}, "
            f"which disagree on {format_truncated_list(differs.columns[differs.any()])}; those "
            "cells were taken as n/a."
        )
    return groups.first().mask(differs).reset_index()
