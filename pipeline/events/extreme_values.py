"""Detection of rare numbers far outside the range of the others in their column."""

import numpy as np
import pandas as pd

from putamen.models.outliers import compute_inlier_range
from putamen.pipeline.arrays import Floats
from putamen.pipeline.events.rows import EventRows
from putamen.pipeline.io.record import Record

# Gaps as a fraction of the other values' range. Continuous columns have longer tails.
_MIN_DISCRETE_GAP = 0.5
_MIN_OUTCOME_GAP = 2.0
_MIN_REGRESSOR_GAP = 5.0
_MAX_DISCRETE_VALUES = 10
# A mistyped value does not recur across the cohort.
_MIN_RECURRING_PARTICIPANTS = 3
_MIN_RECURRING_FRACTION = 0.25


def validate_extreme_values(
    rows: EventRows, name: str, values: Floats, participants: pd.Series, record: Record
) -> None:
    """Report outliers among ``values`` unless ``decisions.extreme_values`` lists them.

    Parameters
    ----------
    rows : EventRows
        The source row of each value.
    name : str
        ``"outcome"``, or the name of another column.
    values : ndarray of shape (n,)
        NaN where missing.
    participants : Series
        The participant of each value.
    record : Record
        Receives a caution, in place of the error, for a value that many participants have.
    """
    observed = values[~np.isnan(values)].astype(np.float64)
    if not observed.size:
        return
    minimum, maximum = compute_inlier_range(observed, _MIN_DISCRETE_GAP)
    if name != "outcome":
        minimum, maximum = compute_inlier_range(observed, _MIN_REGRESSOR_GAP)
    elif (
        len(np.unique(observed[(observed >= minimum) & (observed <= maximum)]))
        > _MAX_DISCRETE_VALUES
    ):
        minimum, maximum = compute_inlier_range(observed, _MIN_OUTCOME_GAP)
    is_outlier = (values < minimum) | (values > maximum)
    for confirmed_value in rows.config.extreme_values:
        is_outlier &= ~np.isclose(values, confirmed_value, rtol=1e-5, atol=0)
    if not is_outlier.any():
        return

    def describe_value(index: int) -> str:
        return f"{name} is {values[index]:g}, far outside the usual {minimum:g} to {maximum:g}"

    counts = participants[is_outlier].groupby(values[is_outlier]).nunique()
    min_count = max(_MIN_RECURRING_PARTICIPANTS, _MIN_RECURRING_FRACTION * participants.nunique())
    is_recurring = np.isin(values, counts.index[counts >= min_count])
    if is_recurring.any():
        index = int(is_recurring.argmax())
        record.cautions.append(
            f"{rows.get_location(index)}: {describe_value(index)}. It recurs across participants "
            f"and was taken as real; decisions.extreme_values = [{values[index]:g}] confirms that. "
            "If it is a code, list it under decisions.missing."
        )
    is_outlier &= ~is_recurring
    listed_values = ", ".join(f"{value:g}" for value in np.unique(values[is_outlier])[:20])
    rows.add_error(
        is_outlier,
        describe_value,
        "Correct the cell, list a code under decisions.missing, or confirm it with "
        f"decisions.extreme_values = [{listed_values}].",
    )
