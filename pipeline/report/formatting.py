"""Formatting of numbers and names for the report."""

import math
import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from putamen.pipeline.formatting import split_camel_case

MISSING = "–"
_GROUP_LABELS = {"all": "everyone"}
_ABBREVIATIONS = {
    "acc": "ACC", "dlpfc": "dlPFC", "gpe": "GPe", "gpi": "GPi", "ofc": "OFC", "sma": "SMA",
    "stn": "STN", "vmpfc": "vmPFC",
}  # fmt: skip

_MEASURE_LABELS = {
    "accuracy": "share correct",
    "accuracy_change": "change in share correct",
    "alpha": "learning rate",
    "alpha_gain": "learning rate, gains",
    "alpha_loss": "learning rate, losses",
    "beta": "inverse temperature",
    "bias": "response bias (log odds)",
    "censored_fraction": "share of volumes censored",
    "mean_fd": "mean displacement (mm)",
    "n_choices": "choices",
    "n_runs": "runs scanned",
    "time_to_reward": "time to reward (s)",
    "time_to_reward_change": "change in time to reward (s)",
    "value_change": "change in value",
}


def _replace_math_symbols(text: str) -> str:
    return text.replace("-", "−").replace("inf", "∞")


def format_number(value: float) -> str:
    """Format ``value`` to three significant digits, or in full if it is whole or at least 100."""
    if pd.isna(value):
        return MISSING
    if math.isfinite(value) and (abs(value) >= 100 or value == round(value)):
        return _replace_math_symbols(f"{round(value):,}")
    return _replace_math_symbols(f"{value:#.3g}".rstrip("."))


def format_fixed(value: float, decimals: int = 2) -> str:
    """Format ``value`` with a fixed number of ``decimals``."""
    return MISSING if pd.isna(value) else _replace_math_symbols(f"{value:z,.{decimals}f}")


def format_millimetres(value: float) -> str:
    """Format a coordinate to 0.1 mm, without a trailing zero."""
    return _replace_math_symbols(f"{round(value, 1):zg}")


def format_p_value(p: float) -> str:
    """Format ``p`` for a table cell."""
    if pd.isna(p):
        return MISSING
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def format_p_clause(p: float) -> str:
    """Format ``p`` for a sentence, such as ``p = 0.012``."""
    return f"p {format_p_value(p)}" if p < 0.001 else f"p = {format_p_value(p)}"


def _count_decimals(value: float, minimum: int, maximum: int) -> int:
    """Return the fewest decimals in the range at which a non-zero ``value`` does not round to 0."""
    return next(
        (decimals for decimals in range(minimum, maximum) if round(value, decimals) or not value),
        maximum,
    )


def _format_interval_values(estimate: float, lower: float, upper: float) -> list[str]:
    """Format to decimals that resolve the estimate from its nearer bound, and each bound from 0."""
    values = (estimate, lower, upper)
    width = abs(upper - lower)
    if not 1e-6 < width < math.inf:
        return [format_number(value) for value in values]
    nearer_distance = min(abs(estimate - lower), abs(estimate - upper))
    scale = min(width, max(2 * nearer_distance, 1e-4 * width)) if nearer_distance > 0 else width
    decimals = max(0, 1 - math.floor(math.log10(scale)))
    if math.isfinite(estimate):
        decimals = _count_decimals(estimate, decimals, max(decimals, 2))
    decimals = max(_count_decimals(bound, decimals, decimals + 3) for bound in (lower, upper))
    return [format_fixed(value, decimals) for value in values]


def format_interval(estimate: float, lower: float, upper: float) -> str:
    """Format an estimate and its interval, such as ``0.12 [0.05, 0.19]``."""
    if pd.isna(lower) or pd.isna(upper):
        return format_number(estimate)
    return "{} [{}, {}]".format(*_format_interval_values(estimate, lower, upper))


def format_intervals(table: pd.DataFrame, estimate: str) -> list[str]:
    """Format each row's ``estimate`` column with its ``lower`` and ``upper`` columns."""
    return [format_interval(*row) for row in table[[estimate, "lower", "upper"]].to_numpy(float)]


def format_cell(value: Any) -> str:
    """Format a missing value, boolean, number or string for a table cell."""
    if pd.isna(value):
        return MISSING
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    return format_number(value) if pd.api.types.is_number(value) else str(value)


def capitalize_word(text: str) -> str:
    """Capitalize ``text`` if it starts with a lower-case word, unlike ``vmPFC`` or a file name."""
    return text[0].upper() + text[1:] if re.match(r"[a-z-]+([ ,:]|$)", text) else text


def truncate_label(text: object, limit: int = 28) -> str:
    """Elide the middle of ``text`` so that it has at most ``limit`` characters."""
    text = " ".join(str(text).split())
    return text if len(text) <= limit else f"{text[: limit - 7]}…{text[-6:]}"


def format_group_name(group: str, labels: Mapping[str, str] | None = None) -> str:
    """Return the text for a group or a difference. ``labels`` holds the study's own spellings."""
    groups = re.split(r"Vs(?=[A-Z])", group, maxsplit=1)
    names = [group_name[0].lower() + group_name[1:] for group_name in groups]
    return " − ".join(
        _GROUP_LABELS.get(group_name) or (labels or {}).get(name) or split_camel_case(name)
        for group_name, name in zip(groups, names, strict=True)
    )


def format_region_name(region: object) -> str:
    """Return the name of ``region`` with the conventional case of its abbreviations."""
    return " ".join(_ABBREVIATIONS.get(word, word) for word in str(region).split(" "))


def format_correlate_name(column: str) -> str:
    """Return the display name of the variable in a design table's column ``r_<variable>``."""
    return split_camel_case(column.removeprefix("r_")).replace("linear_time", "time")


def format_measure_name(column: str) -> str:
    """Return the display name and unit of a parameter or a column of the participants table."""
    return _MEASURE_LABELS.get(column, split_camel_case(column).replace("_", " "))
