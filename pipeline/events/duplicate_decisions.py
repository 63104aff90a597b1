"""Detection of runs that are copies of each other."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Ints
from putamen.pipeline.events.rows import RESPONSE_TIME_COLUMN, EventRows, find_changes

_MIN_TIMED_LENGTH = 10
# Below these, two good learners on one schedule can make the same choices.
_MIN_UNTIMED_LENGTH = 30
_MIN_SWITCH_COUNT = 8
_CONTENT_COLUMNS = ("state", "choice", "response", "second_state", "second_choice", "outcome")
_FIX = (
    "Remove the copy or, if the data really are identical, give decisions.allow = "
    '["identical_runs"].'
)


def validate_distinct_runs(rows: EventRows, decisions: pd.DataFrame) -> None:
    """Report a run that equals another run, or whose second half equals its first.

    ``rows`` and ``decisions`` describe the answered decisions. Equality covers states, choices,
    outcomes, onsets and response times. It counts only if chance cannot explain it: either most
    runs have unique timing, or both choices and outcomes alternate often.
    """
    if "identical_runs" in rows.config.allow:
        return
    timing = _combine_codes(
        decisions["choice_onset"], rows.with_problem_list([]).read_numbers(RESPONSE_TIME_COLUMN)
    )
    content = _combine_codes(
        timing, *(decisions[name] for name in _CONTENT_COLUMNS if name in decisions)
    )
    starts = np.flatnonzero(find_changes(decisions[["run"]]))
    runs = [slice(start, stop) for start, stop in pairwise([*starts, len(rows)])]
    timing_counts = Counter(timing[run].tobytes() for run in runs if np.ptp(timing[run]))
    has_unique_timing = sum(count == 1 for count in timing_counts.values()) >= len(runs) / 2

    def is_distinctive(run: slice) -> bool:
        if has_unique_timing and len(np.unique(timing[run])) >= _MIN_TIMED_LENGTH:
            return True
        return _has_varied_behaviour(decisions.iloc[run])

    original_starts = np.full(len(rows), -1)
    first_starts: dict[bytes, int] = {}
    for run in runs:
        first_start = first_starts.setdefault(content[run].tobytes(), run.start)
        first_half = slice(run.start, (run.start + run.stop) // 2)
        if first_start != run.start:
            # Runs that inherit one events file share it on purpose.
            is_inherited = rows.get_location(first_start) == rows.get_location(run.start)
            if not is_inherited and is_distinctive(run):
                original_starts[run.start] = first_start
        elif np.array_equal(
            content[first_half], content[first_half.stop : run.stop]
        ) and is_distinctive(first_half):
            original_starts[first_half.stop] = run.start
    rows.add_error(
        original_starts >= 0,
        lambda index: (
            f"the decisions of {decisions['run'].iloc[index]} from here on duplicate those of "
            f"{decisions['run'].iloc[original_starts[index]]} "
            f"({rows.get_location(original_starts[index])})"
        ),
        _FIX,
    )


def _combine_codes(*columns: pd.Series | np.ndarray) -> Ints:
    """Return an integer for each distinct combination of the values in ``columns``."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        column_codes, values = pd.factorize(column)
        codes = pd.factorize(codes * (len(values) + 1) + column_codes + 1)[0]
    return codes


def _has_varied_behaviour(decisions: pd.DataFrame) -> bool:
    """Return whether choices and outcomes both change often within a state and its options."""
    if len(decisions) < _MIN_UNTIMED_LENGTH:
        return False
    contexts = _combine_codes(decisions["state"], decisions["options"].map(frozenset))
    current = decisions[["response" if "response" in decisions else "choice", "outcome"]]
    previous = current.groupby(contexts).shift()
    switch_counts = (current.ne(previous) & current.notna() & previous.notna()).sum()
    return bool(switch_counts.min() >= _MIN_SWITCH_COUNT)
