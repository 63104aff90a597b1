"""Checks for decisions that parse correctly but suggest a wrong study file."""

import numpy as np
import pandas as pd

from putamen.pipeline.config.schema import Study
from putamen.pipeline.events.rows import EventRows, find_changes
from putamen.pipeline.formatting import format_truncated_list

# By chance at most half of streaks have a length that is a multiple of a given number.
_MIN_STREAK_COUNT = 30
_MIN_MULTIPLE_FRACTION = 0.95
_MAX_ROWS_PER_TRIAL = 6


def validate_unique_rows(rows: EventRows, decisions: pd.DataFrame) -> None:
    """Report the decisions with the onset, state, choice and outcome of an earlier one."""
    # Numbers are much faster to compare than labels, and usually rule out duplicates.
    onsets = rows.with_problem_list([]).read_numbers("onset")
    if not (rows.find_repeats(onsets) & rows.is_present).any():
        return
    keys = decisions[["run", "state", "choice", "outcome"]].assign(onset=rows.read_labels("onset"))
    # Behaviour-only events may have one placeholder for every onset.
    run_onsets = keys.groupby("run")["onset"]
    has_varied_onsets = 2 * run_onsets.transform("nunique") > run_onsets.transform("size")
    rows.add_error(
        ((keys["onset"] != "") & has_varied_onsets & keys.duplicated()).to_numpy(),
        lambda _: "an earlier decision has the same onset, choice and outcome",
        "Remove the repeated row, or pick one row for each decision with decisions.where.",
    )


def list_fit_cautions(decisions: pd.DataFrame, study: Study) -> list[str]:
    """Return cautions about missing outcomes, constant outcomes and repeated rows."""
    answered = decisions[~decisions["missed"]]
    if not study.fits_learning:
        return _describe_repeated_rows(answered.drop(columns="outcome"))
    with_outcome = answered.dropna(subset="outcome")
    cautions = []
    participants = set(answered["participant_id"].unique())
    if without_outcomes := sorted(participants - set(with_outcome["participant_id"].unique())):
        cautions.append(
            f"No decision of {format_truncated_list(without_outcomes)} has an outcome, so no model "
            "can learn there. Check their events."
        )
    if with_outcome["outcome"].nunique() == 1:
        cautions.append(
            f"Every outcome is {with_outcome['outcome'].iloc[0]:g}, so there is nothing to learn. "
            "Check decisions.outcome."
        )
    return cautions + _describe_repeated_rows(with_outcome)


def _describe_repeated_rows(decisions: pd.DataFrame) -> list[str]:
    """Return a caution if responses and outcomes repeat in blocks of one size."""
    columns = decisions.columns.intersection(["run", "choice", "response", "outcome"])
    starts = np.flatnonzero(find_changes(decisions[columns]))
    streak_lengths = np.diff(starts, append=len(decisions))
    # Without responses, a schedule can be blocked by design.
    if len(streak_lengths) < _MIN_STREAK_COUNT or (
        "response" not in columns and decisions["choice"].eq("").all()
    ):
        return []
    for size in range(_MAX_ROWS_PER_TRIAL, 1, -1):
        if np.mean(streak_lengths % size == 0) >= _MIN_MULTIPLE_FRACTION:
            return [
                f"Decisions come {size} at a time with the same choice and outcome. If those are "
                "rows of one trial, each is being counted: pick one with decisions.where."
            ]
    return []
