"""Rows that follow a decision but belong to a trial that ``decisions.where`` excludes."""

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Ints, Mask
from putamen.pipeline.config.base import Where
from putamen.pipeline.events.rows import TRIAL_COLUMN, EventRows, Texts
from putamen.pipeline.formatting import format_count, format_truncated_list
from putamen.pipeline.io.cells import NO_RESPONSE_WORDS
from putamen.pipeline.io.record import Record

_MIN_TRIAL_NUMBER_AGREEMENT = 0.5
_MAX_RARE_FRACTION = 0.1
_MIN_DELAY_RATIO = 1.5


def find_rows_of_other_trials(
    rows: EventRows, is_decision: Mask, is_attached: Mask, where: Where, key: str, record: Record
) -> Mask:
    """Return the rows of ``is_attached`` that do not belong to the decision before them.

    Parameters
    ----------
    rows : EventRows
        Every row, in order of occurrence.
    is_decision : ndarray of bool
        The decisions among ``rows``.
    is_attached : ndarray of bool
        The rows that match ``where`` and follow a decision in their file.
    where : dict
        The selector of the attached rows, such as feedback rows.
    key : str
        The study-file key of ``where``.
    record : Record
        Receives a message for whatever is inferred, not configured.
    """
    decision_indices = _find_previous(is_decision)
    other_trials = rows.config.other_trials
    if other_trials is False:
        return np.zeros(len(rows), bool)
    if other_trials:
        is_start = rows.match_where(other_trials) & ~is_decision
        if not is_start.any():
            record.cautions.append(rows.explain_no_match(other_trials, "decisions.other_trials"))
        return is_attached & (_find_previous(is_start) > decision_indices)

    is_other = _compare_trial_numbers(rows, is_attached, decision_indices)
    evidence = f"their {rows.get_header_name(TRIAL_COLUMN)} differs from the decision's"
    if not is_other.any() and rows.config.where and not (is_decision | is_attached).all():
        row_types = _read_row_types(rows, [*rows.config.where, *where])
        is_start = _infer_trial_starts(rows, row_types, is_decision, is_attached)
        start_indices = _find_previous(is_start)
        is_other = is_attached & (start_indices > decision_indices)
        start_types = row_types[start_indices[is_other]]
        evidence = f"they follow a row of {format_truncated_list(start_types)}"
    if is_other.any():
        record.notes.append(
            f"{key}: {format_count(is_other.sum(), 'row')} (first in "
            f"{rows.get_location(int(is_other.argmax()))}) were assigned to excluded trials, as "
            f"{evidence}. decisions.other_trials overrides this."
        )
    return is_other


def _find_previous(mask: Mask) -> Ints:
    """Return the index of the last true element at or before each one, or -1."""
    return np.maximum.accumulate(np.where(mask, np.arange(len(mask)), -1))


def _compare_trial_numbers(rows: EventRows, is_attached: Mask, decision_indices: Ints) -> Mask:
    """Return the attached rows with another trial number than their decision, if most agree."""
    numbers = rows.with_problem_list([]).read_numbers(TRIAL_COLUMN)
    differences = numbers - numbers[decision_indices]
    is_known = is_attached & ~np.isnan(differences)
    is_different = is_known & (differences != 0)
    decision_count = len(np.unique(decision_indices[is_known]))
    agreement_count = len(np.unique(decision_indices[is_known & ~is_different]))
    return is_different & (agreement_count > _MIN_TRIAL_NUMBER_AGREEMENT * decision_count)


def _read_row_types(rows: EventRows, columns: list[str]) -> Texts:
    first_column, *other_columns = dict.fromkeys(columns)
    row_types = rows.read_labels(first_column)
    for column in other_columns:
        row_types = row_types + "/" + rows.read_labels(column)
    return row_types


def _infer_trial_starts(
    rows: EventRows, row_types: Texts, is_decision: Mask, is_attached: Mask
) -> Mask:
    """Return the unselected rows whose type replaces a decision, such as a timeout.

    Such a type is usually followed by an attached row. Unlike a response or a fixation, it
    separates a decision from its first attached row only if that row comes unusually late.
    """
    # Anchors are the selected rows: decisions and attached rows.
    is_anchor = is_decision | is_attached
    previous_anchors = np.roll(_find_previous(is_anchor), 1)
    next_anchors = len(rows) - 1 - _find_previous(is_anchor[::-1])[::-1]
    is_later = is_attached & ~is_decision
    is_first = is_later & is_decision[previous_anchors] & ~is_attached[previous_anchors]
    is_extra = is_later & ~is_first
    if not is_first.any():
        return np.zeros(len(rows), bool)
    onsets = rows.with_problem_list([]).read_numbers("onset")
    delays = pd.Series(onsets - onsets[previous_anchors])[is_first]

    precedes_attached = np.append(is_later & (rows.file == np.roll(rows.file, 1)), False)
    candidates = pd.DataFrame({"row_type": row_types, "anchor": next_anchors})[~is_anchor]
    candidates["precedes_attached"] = precedes_attached[candidates["anchor"]]
    # One extra row in every trial is more likely a second part of that trial.
    extra_counts = np.bincount(np.cumsum(is_decision)[is_extra])
    has_excluded_trials = (extra_counts == 1).sum() < 0.9 * is_first.sum()
    start_types = []
    for row_type, type_rows in candidates.groupby("row_type"):
        anchors = type_rows.loc[type_rows["precedes_attached"], "anchor"].unique()
        if type_rows["precedes_attached"].mean() <= 0.5:
            continue
        extra_fraction = 0.0
        if has_excluded_trials:
            extra_fraction = is_extra[anchors].sum() / max(is_extra.sum(), 1)
        if _is_trial_start(str(row_type), delays, anchors, extra_fraction):
            start_types.append(row_type)
    return ~is_anchor & np.isin(row_types, start_types)


def _is_trial_start(row_type: str, delays: pd.Series, anchors: Ints, extra_fraction: float) -> bool:
    """Return whether rows of ``row_type`` start a trial.

    ``delays`` holds the seconds from each decision to its first attached row, indexed by that
    row. ``anchors`` are the attached rows that ``row_type`` precedes, and ``extra_fraction`` is the
    fraction of second and later attached rows that it precedes.
    """
    is_interrupted = delays.index.isin(anchors)
    interrupted_fraction = is_interrupted.mean()
    precedes_extra = extra_fraction > 2 * interrupted_fraction
    if not is_interrupted.any() or is_interrupted.all():
        return precedes_extra
    uninterrupted_delays = delays[~is_interrupted]
    delay = delays[is_interrupted].median()
    if delay <= _MIN_DELAY_RATIO * uninterrupted_delays.median():
        return False
    if precedes_extra or NO_RESPONSE_WORDS.search(row_type):
        return True
    is_rare = interrupted_fraction <= _MAX_RARE_FRACTION or is_interrupted.sum() == 1
    return bool(is_rare and delay > uninterrupted_delays.quantile(0.99))
