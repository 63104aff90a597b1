"""The outcome parser: ``decisions.outcome`` of the study file, applied to each decision's rows."""

import numpy as np

from putamen.pipeline.arrays import Floats
from putamen.pipeline.config.events import OutcomeSource
from putamen.pipeline.config.schema import Study
from putamen.pipeline.events.labels import is_not_available, recode_labels
from putamen.pipeline.events.rows import EventRows, Texts, map_unique
from putamen.pipeline.events.trials import Trials
from putamen.pipeline.io import cells


def parse_outcomes(trials: Trials, study: Study) -> Floats:
    """Parse the outcome of each decision. Invalid cells are added to the rows' ``problems``.

    Parameters
    ----------
    trials : Trials
        The rows of each decision, blank where it was missed.
    study : Study
        ``study.decisions.outcome`` selects the form: two columns to compare, a column of labels
        with a map, or numeric columns to sum.

    Returns
    -------
    ndarray of shape (n_decisions,)
        In the units of the data or of the map; NaN where there was no outcome.
    """
    source = study.decisions.outcome
    if source is None:
        return np.full(len(trials.decision), np.nan)
    rows = _require_outcome_columns(_select_outcome_rows(trials, source), source)
    if source.equal:
        outcomes = _parse_equality_outcomes(trials, rows, *source.equal)
    elif source.column and source.map:
        labels = rows.read_labels(source.column)
        values = recode_labels(rows, source.column, labels, source.map, "decisions.outcome.map")
        outcomes = np.where(rows.is_present & (values != "n/a"), values, np.nan).astype(float)
    else:
        outcomes = _parse_numeric_outcomes(rows, source)
    if study.fits_models and np.isnan(outcomes).all() and not trials.decision.problems:
        trials.decision.problems.append(
            "decisions.outcome: no decision has an outcome, so there is nothing to learn from. "
            "If outcomes have rows of their own, pick them with where, under [periods.outcome]."
        )
    return outcomes


def _parse_equality_outcomes(
    trials: Trials, rows: EventRows, first_column: str, second_column: str
) -> Floats:
    """Return 1 where the two columns have the same label, 0 where not, NaN if one is missing."""
    letter_case = rows.config.letter_case or "ignore"
    is_missing = ~rows.is_present
    folded_labels = []
    for column in (first_column, second_column):
        labels = trials.select_column_rows(column, "outcome").read_labels(column)
        # The code for no response also marks feedback that was never shown.
        is_missed = rows.match_labels(labels, rows.config.missed)
        is_missing |= (labels == "") | is_not_available(labels) | is_missed
        folded_labels.append(map_unique(lambda label: cells.fold_label(label, letter_case), labels))
    return np.where(is_missing, np.nan, folded_labels[0] == folded_labels[1])


def _parse_numeric_outcomes(rows: EventRows, source: OutcomeSource) -> Floats:
    """Return the sum of the outcome's columns; NaN where all are missing."""
    error_hint = "Correct the cell or, if outcomes are words, give decisions.outcome a map."
    terms = np.array(
        [
            rows.reject_missing_codes(name, rows.read_numbers(name, error_hint))
            for name in source.columns
        ]
    )
    return np.where(np.isnan(terms).all(axis=0), np.nan, np.nansum(terms, axis=0))


def _select_outcome_rows(trials: Trials, source: OutcomeSource) -> EventRows:
    """Return the row that holds each outcome's value.

    That is the outcome period's row, except in files where all such rows hold only timing.
    """
    rows = trials.periods["outcome"]
    if source.equal or np.array_equal(rows.index, trials.decision.index):
        return rows
    labels = _read_outcome_labels(rows, source)
    is_timing_only = rows.is_present & ~np.isin(rows.file, rows.file[labels != ""])
    if not is_timing_only.any():
        return rows
    for candidate_rows in trials.response_row_sets:
        candidate_labels = _read_outcome_labels(candidate_rows, source)
        # A value that contradicts an outcome row elsewhere is a placeholder.
        has_conflict = (labels != "") & (candidate_labels != "") & (labels != candidate_labels)
        if (candidate_labels[is_timing_only] != "").any() and not has_conflict.any():
            return rows.with_index(np.where(is_timing_only, candidate_rows.index, rows.index))
    return rows


def _read_outcome_labels(rows: EventRows, source: OutcomeSource) -> Texts:
    """Return the outcome's cells concatenated, or an empty string where all are missing."""
    labels = np.full(len(rows), "", object)
    for column in source.columns:
        column_labels = rows.read_labels(column)
        labels += np.where(is_not_available(column_labels), "", column_labels)
    return labels


def _require_outcome_columns(rows: EventRows, source: OutcomeSource) -> EventRows:
    """Report the files that lack an outcome column, or blank their rows if it is optional."""
    has_columns = np.logical_and.reduce([rows.has_column(column) for column in source.columns])
    if source.optional and has_columns.any():
        rows = rows.mask_rows(has_columns)
    for column in source.columns:
        rows.require_column(column, "decisions.outcome")
    has_complete_file = any(
        all(map(table.matching_columns.get, source.columns)) for table in rows.sources
    )
    if has_complete_file and not has_columns[rows.is_present].all():
        rows.problems[-1] += (
            " If those runs gave no feedback, add optional = true to decisions.outcome, as in "
            '{ column = "...", optional = true }.'
        )
    return rows
