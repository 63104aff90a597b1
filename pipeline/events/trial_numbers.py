"""Validation of blocks, and of trial numbers that repeat within a run."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.events.rows import (
    BLOCK_COLUMN,
    TRIAL_COLUMN,
    EventRows,
    find_changes,
    gather_rows,
)
from putamen.pipeline.io.record import Record
from putamen.pipeline.io.tables import TextTable, normalize_column_name

_MIN_BLOCK_LENGTH = 3
_MIN_COUNTER_VALUES = 10
_MIN_RESTART_FRACTION = 0.2
_COHORT_COLUMN = re.compile(r"site|cohort|cent(?:er|re)|^lab$|study|sample|dataset")


def read_trial_numbers(rows: EventRows) -> Floats:
    """Return each row's trial number; NaN if there is none, or if the column is no counter."""
    numbers = rows.with_problem_list([]).read_numbers(TRIAL_COLUMN)
    observed = numbers[~np.isnan(numbers)]
    if len(observed) < 2:
        return numbers
    # A column of this name can also hold trial types, or indices into a shuffled list.
    steps = np.diff(observed)
    is_incrementing = np.mean(steps == 1) > 0.4 and np.mean((steps == 0) | (steps == 1)) > 0.6
    is_plain_name = normalize_column_name(rows.get_header_name(TRIAL_COLUMN)) == "trial"
    if is_incrementing or (is_plain_name and len(np.unique(observed)) >= _MIN_COUNTER_VALUES):
        return numbers
    return np.full(len(rows), np.nan)


def validate_blocks(
    rows: EventRows, decisions: pd.DataFrame, record: Record, *, is_table: bool
) -> None:
    """Require ``decisions.reset`` where runs have blocks whose values could restart.

    ``rows`` and ``decisions`` describe the answered decisions. If trial numbers continue across
    the blocks, or an events file has none, a caution replaces the error.
    """
    if rows.config.has_explicit_reset or not rows.has_column(BLOCK_COLUMN).any():
        return
    blocks = decisions[["run"]].assign(block=rows.read_labels(BLOCK_COLUMN))
    has_block = (blocks["block"] != "").to_numpy()
    if not has_block.any() or blocks.groupby(["run", "block"]).size().median() < _MIN_BLOCK_LENGTH:
        return
    # A reset changes nothing if every block has its own states or options.
    first_blocks = blocks["block"].where(has_block).groupby(_get_value_keys(decisions))
    is_carried = has_block & (first_blocks.transform("first") != blocks["block"]).to_numpy()
    if not is_carried.any():
        return
    numbers = read_trial_numbers(rows)
    position = int(is_carried.argmax())
    message = _describe_block(rows, position, rows.get_header_name(BLOCK_COLUMN), blocks["block"])
    if _find_repeats(blocks[["run"]], numbers).any() or (is_table and np.isnan(numbers).all()):
        rows.problems.append(message)
    else:
        record.cautions.append(f"{message} They were carried.")


def _get_value_keys(decisions: pd.DataFrame) -> list[pd.Series]:
    return [decisions[name] for name in ("run", "state", "choice")]


def _describe_block(rows: EventRows, position: int, column: str, labels: pd.Series) -> str:
    return (
        f"{rows.get_location(position)}: {column} changes to {labels.iloc[position]!r:.40} within "
        f'a run. Under [decisions], give reset = "{column}" if values restart with each {column}, '
        'or reset = "never" if they carry over.'
    )


def _find_repeats(keys: pd.DataFrame, numbers: Floats) -> Mask:
    """Return the rows whose number an earlier row with the same ``keys`` has."""
    return keys.assign(trial_number=numbers).duplicated().to_numpy() & ~np.isnan(numbers)


def validate_trial_numbers(
    rows: EventRows, decisions: pd.DataFrame, tables: Sequence[TextTable], record: Record
) -> None:
    """Report trial numbers that repeat in a run of ``tables``, unless a column explains it.

    ``rows`` and ``decisions`` describe the answered decisions.
    """
    if "repeated_trials" in rows.config.allow:
        return
    numbers = read_trial_numbers(rows)
    if not _find_repeats(decisions[["run"]], numbers).any():
        return
    keys = decisions[["run"]].assign(
        block=rows.read_labels(BLOCK_COLUMN), epoch=decisions["epoch"].to_numpy()
    )
    is_repeat = _find_repeats(keys, numbers)
    # Trials may also be counted separately for each state or set of options.
    contexts = keys.assign(state=decisions["state"], options=decisions["options"].map(frozenset))
    if not is_repeat.any() or not _find_repeats(contexts, numbers).any():
        return
    if (column := _find_grouping_column(rows, keys, numbers, tables)) is not None:
        _report_grouping_column(rows, keys, column, int(is_repeat.argmax()), record)
    else:
        _report_repeats(rows, decisions, keys, numbers)


def _find_grouping_column(
    rows: EventRows, keys: pd.DataFrame, numbers: Floats, tables: Sequence[TextTable]
) -> pd.Series | None:
    """Return an unused column within whose values no trial number repeats."""
    is_repeat = _find_repeats(keys, numbers)
    is_affected = keys["run"].isin(keys["run"][is_repeat].unique()).to_numpy()
    if is_repeat.sum() < _MIN_RESTART_FRACTION * is_affected.sum():
        return None
    used_keys = set(map(normalize_column_name, rows.columns))
    names = dict.fromkeys(name for table in tables for name in table.header)
    unused_names = [name for name in names if name and normalize_column_name(name) not in used_keys]
    unused_rows = gather_rows(tables, unused_names, rows.config).with_index(rows.index)
    for name in sorted(
        unused_names, key=lambda name: not _COHORT_COLUMN.search(normalize_column_name(name))
    ):
        groups = keys.assign(group=unused_rows.read_labels(name))
        mean_length = is_affected.sum() / len(groups[is_affected].drop_duplicates())
        if mean_length >= _MIN_BLOCK_LENGTH and not _find_repeats(groups, numbers).any():
            return groups["group"].rename(name)
    return None


def _report_grouping_column(
    rows: EventRows, keys: pd.DataFrame, labels: pd.Series, position: int, record: Record
) -> None:
    column = str(labels.name)
    groups = keys.assign(group=labels)
    is_contiguous = find_changes(groups).sum() == len(groups.drop_duplicates())
    if _COHORT_COLUMN.search(normalize_column_name(column)):
        rows.problems.append(
            f"{rows.get_location(position)}: trial numbers of {keys['run'].iloc[position]} start "
            f"again where {column} is {labels.iloc[position]!r:.40}. Give different participants "
            'different labels or, if it is the same one, decisions.allow = ["repeated_trials"].'
        )
    elif is_contiguous and not rows.config.has_explicit_reset:
        rows.problems.append(_describe_block(rows, position, column, labels))
    else:
        record.cautions.append(
            f"Trial numbers start again for each {column}, but values are shared between them. If "
            f"each has its own, name {column} as decisions.{'reset' if is_contiguous else 'state'}."
        )


def _report_repeats(
    rows: EventRows, decisions: pd.DataFrame, keys: pd.DataFrame, numbers: Floats
) -> None:
    """Report the first repeated number of each run, and whether its rows are copies."""
    is_repeat = _find_repeats(keys, numbers)
    is_copy = _find_repeats(keys.join(decisions[["state", "choice", "outcome"]]), numbers)
    groups = [*(keys[name] for name in keys), np.nan_to_num(numbers, nan=np.inf)]
    first_positions = pd.Series(np.arange(len(rows))).groupby(groups).transform("min").to_numpy()
    runs = pd.factorize(keys["run"])[0]
    column = rows.get_header_name(TRIAL_COLUMN)

    def describe_repeat(position: int) -> str:
        is_run_repeat = is_repeat & (runs == runs[position])
        lines = rows.line[is_run_repeat]
        text = (
            f"{column} {numbers[position]:g} of {decisions['participant_id'].iloc[position]} "
            f"repeats (first in {rows.get_location(first_positions[position])})"
        )
        if is_copy[is_run_repeat].all() and len(lines) > 1:
            text += (
                f", and {len(lines):,} rows from line {lines.min()} to {lines.max()} duplicate "
                "earlier ones"
            )
        return text

    rows.add_error(
        is_repeat & ~pd.Series((runs + 1) * is_repeat).duplicated().to_numpy(),
        describe_repeat,
        "Remove duplicated rows, give different participants different labels, or add a column "
        "run or block. To keep the rows in the file's order, give decisions.allow = "
        '["repeated_trials"].',
    )
