"""Sentences on which effects a design can separate."""

import math

from putamen.pipeline.formatting import split_camel_case
from putamen.pipeline.report import formatting
from putamen.pipeline.report.brain.maps import StoredGroupMap

_INSEPARABLE_CORRELATION = 0.9
_MAX_ESTIMABLE_VIF = 10.0


def get_design_median(group_map: StoredGroupMap, column: str, signal: str | None = None) -> float:
    """Return the median of a column of ``design.tsv`` over the map's group, or NaN."""
    results = group_map.results
    rows = results.get_table("design", signal=signal or group_map.spec.signal)
    if column not in rows:
        return float("nan")
    if group_map.group in results.groups:
        rows = rows[rows["participant_id"].isin(results.groups[group_map.group])]
    return float(rows[column].astype(float).median())


def describe_collinearity(group_map: StoredGroupMap) -> str:
    """Return why a null result says nothing, or an empty string if the design is adequate."""
    if group_map.spec.kind != "signal":
        return ""
    tested_signals = group_map.spec.conjunction or [group_map.spec.signal]
    max_vif = max(
        get_design_median(group_map, "variance_inflation", name) for name in tested_signals
    )
    if not max_vif > _MAX_ESTIMABLE_VIF:
        return ""
    if math.isinf(max_vif):
        return "it is collinear with other terms"
    return f"other terms inflate its variance {formatting.format_fixed(max_vif, 0)}-fold"


def describe_prediction_error_test(group_map: StoredGroupMap) -> str:
    """Return which parts of a prediction error the map tested."""
    signs = group_map.spec.conjunction
    names = sorted(signs, key=signs.__getitem__, reverse=True)
    parts = list(map(split_camel_case, names))
    if not parts:
        return "This test does not tell prediction error from the outcome itself."
    if len(parts) == 1:
        return (
            "The outcome does not vary over the decisions of interest, so only the "
            f"{parts[0]} was tested: activity had to fall as it rose."
        )
    text = f"Both the {parts[0]} and, with the opposite sign, the {parts[1]} had to be significant."
    correlation = get_design_median(group_map, f"r_{names[0]}")
    if correlation >= _INSEPARABLE_CORRELATION:
        text += (
            f" The outcome and prediction error correlate at "
            f"r = {formatting.format_fixed(correlation)}, so this design can hardly tell them "
            "apart. Where only the outcome is significant, that is the finding it can state."
        )
    return text
