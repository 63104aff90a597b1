"""Cell labels: missing-value codes, recoding through a map, and spelling variants."""

from collections.abc import Iterable, Mapping
from itertools import chain

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Mask
from putamen.pipeline.events.rows import EventRows, Texts, map_unique
from putamen.pipeline.formatting import format_truncated_list
from putamen.pipeline.io import cells
from putamen.pipeline.io.record import Record


def zip_columns(columns: list[Texts]) -> Texts:
    """Return an object array with one tuple of the ``columns``' values per row."""
    return np.fromiter(zip(*columns, strict=True), object, len(columns[0]))


def is_not_available(labels: Texts) -> Mask:
    """Return which ``labels`` are a spelling of "not available"."""
    return map_unique(lambda label: label.casefold() in cells.NOT_AVAILABLE, labels, bool)


def is_missed_code(rows: EventRows, labels: Texts) -> Mask:
    """Return which ``labels`` mean no response. A second stage defaults to the first's codes."""
    codes = rows.stage.missed or rows.config.missed
    # Escape "?" and "*": they are literal codes, not globs.
    patterns = [f"[{code}]" if code in ("?", "*") else code for code in codes]
    return rows.match_labels(labels, patterns)


def recode_labels(
    rows: EventRows, column: str, labels: Texts, mapping: Mapping[str, object], key: str
) -> Texts:
    """Look up each label in ``mapping``, and report the labels that it lacks.

    Parameters
    ----------
    rows : EventRows
        The source row of each label.
    column : str
        The column of ``labels``, for messages.
    labels : ndarray of shape (n_rows,)
    mapping : mapping
        Values by label or glob. An exact label takes precedence, then the first matching glob.
    key : str
        The study-file key of ``mapping``, for messages.

    Returns
    -------
    ndarray of shape (n_rows,)
        The mapped values; ``"n/a"`` for a missing or unmapped label.
    """
    patterns = sorted(mapping, key=cells.is_glob)
    letter_case = rows.config.letter_case

    def look_up_label(label: str) -> object:
        is_missing = not label or label.casefold() in cells.NOT_AVAILABLE
        for spelling in (label, "") if is_missing else (label,):
            for pattern in patterns:
                if is_missing and pattern == "*":
                    continue
                if cells.match_label(spelling, pattern, letter_case):
                    return mapping[pattern]
        return "n/a" if is_missing else None

    values = map_unique(look_up_label, labels)
    is_unmapped = pd.isna(values)
    rows.add_error(
        is_unmapped,
        lambda index: f"{column} is {labels[index]!r:.40}, which {key} lacks",
        f"Correct the cell, or add it beside {format_truncated_list(mapping)}.",
    )
    return np.where(is_unmapped, "n/a", values)


def find_canonical_spellings(
    rows: EventRows, labels: Iterable[tuple[str, ...]], noun: str, record: Record
) -> dict[str, str]:
    """Map each label to its most frequent spelling, and report ambiguous variants.

    ``labels`` has one tuple per row of ``rows``. ``noun`` names the labels in messages.
    """
    labels_by_row = list(labels)
    letter_case = rows.config.letter_case
    groups = cells.group_spellings(chain.from_iterable(labels_by_row))
    if letter_case == "keep":
        groups = [[label] for group in groups for label in group]

    def add_label_error(label: str, description: str, fix: str) -> None:
        has_label = np.array([label in row_labels for row_labels in labels_by_row])
        rows.add_error(has_label, lambda _: f"the {noun} {label!r:.40} {description}", fix)

    for canonical, *variants in groups:
        if cells.SPREADSHEET_ERROR.fullmatch(canonical):
            add_label_error(canonical, "is a spreadsheet's error", "Correct the cell.")
        for variant in variants:
            if cells.fold_label(canonical, letter_case) == cells.fold_label(variant, letter_case):
                record.notes.append(f"The {noun} {variant!r} was read as {canonical!r}.")
            else:
                add_label_error(
                    variant,
                    f"could be {canonical!r:.40}",
                    'Spell them alike, or give decisions.letter_case: "keep" tells them apart, '
                    'and "ignore" ignores case.',
                )
    return {"": ""} | {label: group[0] for group in groups for label in group}
