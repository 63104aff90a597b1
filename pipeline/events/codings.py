"""Detection of undeclared no-response codes, and of codings that differ between participants."""

import numpy as np
import pandas as pd

from putamen.pipeline.events.rows import EventRows
from putamen.pipeline.formatting import format_truncated_list
from putamen.pipeline.io import cells
from putamen.pipeline.io.record import Record

_MISSED_CODES = ("0", "-1", "-2", "9", "99")
_MAX_MISSED_FRACTION = 0.05
_MAX_SUSPECT_FRACTION = 0.15
_MIN_EARLY_CHOICE_RATIO = 1.5

# A code is a value that makes up a substantial part of some run.
_MIN_CODE_FRACTION = 0.1
_MIN_CODE_COUNT = 5
_MAX_CODES = 12
_MAX_SHARING_FRACTION = 0.25
_MIN_DECISION_COUNT = 20
_MIN_CONTINUOUS_VALUES = 10
_MIN_SCALE_RATIO = 5
_OUTCOME_FIX = (
    "Correct the data, or recode them with decisions.outcome.map. If the payoffs really differ, "
    'give decisions.allow = ["mixed_outcomes"].'
)


def validate_missed_codes(rows: EventRows, decisions: pd.DataFrame, record: Record) -> None:
    """Report a numeric choice that behaves like a no-response code, given two other options.

    ``rows`` and ``decisions`` describe the answered decisions.
    """
    if decisions["choice"].nunique() < 3:
        return
    outcomes = decisions.groupby("choice")["outcome"]
    summary = pd.DataFrame({"count": outcomes.size(), "outcome_count": outcomes.nunique()})
    for label, count, outcome_count in summary.itertuples():
        other_labels = summary.drop(label)
        if cells.parse_number(label) is None or count >= other_labels["count"].mean():
            continue
        is_code = label in _MISSED_CODES
        is_rarest = count < other_labels["count"].min()
        # Rescaled to three options, so that the threshold suits any count.
        fraction = count / len(decisions) * len(summary) / 3
        # A conventional code may have one placeholder outcome; any other label must have none.
        max_outcome_count = 1 if is_code else 0
        has_constant_outcome = (
            outcome_count <= max_outcome_count and (other_labels["outcome_count"] > 1).all()
        )
        is_suspect = is_code and is_rarest and fraction < _MAX_SUSPECT_FRACTION
        if not (
            has_constant_outcome or (is_suspect and not _is_chosen_mostly_early(decisions, label))
        ):
            continue
        detail = ", whose outcome never varies" if has_constant_outcome else ""
        message = (
            f"{rows.get_location(int((decisions['choice'] == label).argmax()))}: the choice "
            f"{label!r} ({count:,} of {len(decisions):,} decisions"
            f"{detail}) may mean no response. If so, "
            f'give missed = ["{label}"] under [{rows.stage.key}]; if it is an option, list them '
            "all as options = { labels = [...] }."
        )
        if has_constant_outcome or fraction < _MAX_MISSED_FRACTION:
            rows.problems.append(message)
        else:
            record.cautions.append(message)


def _is_chosen_mostly_early(decisions: pd.DataFrame, label: str) -> bool:
    """Return whether ``label`` is chosen mostly early in learning, as a poor option is."""
    epochs = decisions.groupby("epoch")["choice"]
    is_early = epochs.cumcount() < epochs.transform("size") / 4
    is_chosen = decisions["choice"] == label
    return bool(is_chosen[is_early].mean() > _MIN_EARLY_CHOICE_RATIO * is_chosen[~is_early].mean())


def validate_choice_coding(rows: EventRows, decisions: pd.DataFrame) -> None:
    """Report choice labels that only some participants use, when all are taken as options."""
    if decisions["choice"].nunique() <= 2:
        return
    if conflict := _find_exclusive_codes(decisions, "choice"):
        _report_codings(
            rows,
            decisions,
            "choice",
            conflict,
            f"Recode them with {rows.stage.key}.choice.map or, if the options differ, give "
            f"{rows.stage.key}.options.",
        )


def validate_outcome_coding(rows: EventRows, decisions: pd.DataFrame) -> None:
    """Report outcomes whose codes or scale differ between participants."""
    if "mixed_outcomes" in rows.config.allow:
        return
    has_outcome = decisions["outcome"].notna().to_numpy()
    decisions = decisions.loc[has_outcome, ["participant_id", "run", "outcome"]]
    if decisions["outcome"].nunique() <= 2:
        return
    conflict = (
        _find_exclusive_codes(decisions, "outcome")
        or _find_minority_code(decisions)
        or _find_scale_gap(decisions)
    )
    if conflict:
        _report_codings(rows[has_outcome], decisions, "outcome", conflict, _OUTCOME_FIX)


_CodingConflict = tuple[pd.Series, pd.Series]
"""Two masks over the decisions, one for each coding."""


def _count_codes(decisions: pd.DataFrame, column: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return two boolean tables of runs by codes: whether each occurs, and is frequent."""
    counts = decisions.groupby(["participant_id", "run", column], sort=False).size()
    totals = counts.groupby("run").transform("sum")
    value_counts = counts.groupby("run").transform("size")
    # Among many distinct values, one can be frequent by chance.
    min_fractions = np.where(value_counts > _MIN_CONTINUOUS_VALUES, 1 / 3, _MIN_CODE_FRACTION)
    is_frequent = (counts >= _MIN_CODE_COUNT) & (counts >= min_fractions * totals)
    codes = counts.index[is_frequent].unique(column)
    if not 1 < len(codes) <= _MAX_CODES:
        return pd.DataFrame(), pd.DataFrame()
    # A run with a single value, as of a perfect learner, shows no coding.
    is_informative = value_counts > 1
    flags = is_frequent[is_informative & counts.index.isin(codes, column)].astype(float).unstack()
    return flags.notna(), flags.eq(1)


def _select_runs(decisions: pd.DataFrame, is_selected: pd.Series) -> pd.Series:
    return decisions["run"].isin(is_selected.index[is_selected].get_level_values("run"))


def _find_exclusive_codes(decisions: pd.DataFrame, column: str) -> _CodingConflict | None:
    """Find two codes that replace each other, and that few participants have both of."""
    is_observed, is_frequent = _count_codes(decisions, column)
    if is_observed.empty:
        return None
    by_participant = is_observed.groupby("participant_id").any()
    for index, first in enumerate(is_observed):
        for second in is_observed.columns[index + 1 :]:
            first_runs = is_frequent[first] & ~is_observed[second]
            second_runs = is_frequent[second] & ~is_observed[first]
            sharing_fraction = (by_participant[first] & by_participant[second]).mean()
            if first_runs.any() and second_runs.any() and sharing_fraction < _MAX_SHARING_FRACTION:
                return (
                    _select_runs(decisions, is_observed[first] & ~is_observed[second]),
                    _select_runs(decisions, is_observed[second] & ~is_observed[first]),
                )
    return None


def _find_minority_code(decisions: pd.DataFrame) -> _CodingConflict | None:
    """Find a frequent outcome of a few participants that lies outside the others' range."""
    by_participant = decisions.groupby("participant_id")["outcome"]
    ranges = by_participant.agg(["min", "max", "size"])
    ranges = ranges[(ranges["size"] >= _MIN_DECISION_COUNT) & (ranges["min"] < ranges["max"])]
    for bound, sign in (("min", -1), ("max", 1)):
        if ranges.empty:
            break
        modal_bound = ranges[bound].mode().iloc[0]
        if (ranges[bound] == modal_bound).mean() < 1 - _MAX_SHARING_FRACTION:
            continue
        is_beyond = sign * decisions["outcome"] > sign * modal_bound
        statistics = is_beyond.groupby(decisions["participant_id"]).agg(["sum", "mean"])
        is_frequent = (statistics["sum"] >= _MIN_CODE_COUNT) & (
            statistics["mean"] >= _MIN_CODE_FRACTION
        )
        if is_frequent.any():
            return (
                decisions["participant_id"].isin(statistics.index[statistics["sum"] == 0]),
                decisions["participant_id"].isin(statistics.index[is_frequent]),
            )
    return None


def _find_scale_gap(decisions: pd.DataFrame) -> _CodingConflict | None:
    """Find continuous outcomes whose unit differs between participants (cents and euros)."""
    by_participant = decisions["outcome"].abs().groupby(decisions["participant_id"])
    scales = by_participant.quantile(0.9)[by_participant.nunique() >= _MIN_CONTINUOUS_VALUES]
    scales = scales[scales > 0].sort_values()
    gap_indices = np.flatnonzero(scales / scales.shift() >= _MIN_SCALE_RATIO)
    if not gap_indices.size:
        return None
    return (
        decisions["participant_id"].isin(scales.index[: gap_indices[0]]),
        decisions["participant_id"].isin(scales.index[gap_indices[0] :]),
    )


def _report_codings(
    rows: EventRows, decisions: pd.DataFrame, column: str, conflict: _CodingConflict, fix: str
) -> None:
    first, second = sorted(conflict, key=lambda mask: -mask.sum())
    is_conflicting = second & ~decisions[column].isin(decisions[column][first].unique())
    participants = decisions["participant_id"]
    shares_participant = bool(set(participants[first]) & set(participants[second]))
    descriptions = [
        f"{_format_values(decisions[column][mask])} for "
        f"{format_truncated_list(decisions[unit][mask], 12)}"
        for mask, unit in (
            (first, "participant_id"),
            (second, "run" if shares_participant else "participant_id"),
        )
    ]
    rows.problems.append(
        f"{rows.get_location(int(is_conflicting.argmax()))}: the coding of the {column} differs "
        f"between participants: {descriptions[0]}, but {descriptions[1]}. {fix}"
    )


def _format_values(values: pd.Series) -> str:
    unique_values = sorted(values.unique())
    if not pd.api.types.is_numeric_dtype(values):
        return f"({format_truncated_list(unique_values)})"
    if len(unique_values) > _MIN_CONTINUOUS_VALUES:
        return f"({unique_values[0]:g} to {unique_values[-1]:g})"
    return f"({', '.join(f'{value:g}' for value in unique_values)})"
