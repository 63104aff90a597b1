"""Tables of choices, divided into participants and runs."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import InputError, raise_problems
from putamen.pipeline.events.decisions import list_used_columns
from putamen.pipeline.events.rows import (
    BLOCK_COLUMN,
    TRIAL_COLUMN,
    EventRows,
    Texts,
    find_changes,
    gather_rows,
    map_unique,
)
from putamen.pipeline.events.trial_numbers import read_trial_numbers
from putamen.pipeline.events.trials import find_decision_rows
from putamen.pipeline.formatting import format_truncated_list
from putamen.pipeline.io import cells
from putamen.pipeline.io.file_labels import create_file_labels
from putamen.pipeline.io.record import Record
from putamen.pipeline.io.tables import TextTable, normalize_column_name

DEFAULT_COLUMNS = ("choice", "outcome", "state", "run")
_ORDER_COLUMNS = ("trial", "onset")
_RUN_KEYS = ["participant_id", "session", "run"]
_MIN_SEGMENT_LENGTH = 10


def split_runs(
    tables: Sequence[TextTable], participant_column: str, study: Study, record: Record
) -> tuple[EventRows, pd.DataFrame]:
    """Order the rows of ``tables`` as they were experienced, and divide them into runs.

    Returns
    -------
    rows : EventRows
        With each run as a source of its own.
    runs : DataFrame
        The ``participant_id``, ``source_id``, ``session`` and ``run`` of each source.
    """
    names = [participant_column, "session", "run", *_ORDER_COLUMNS, *list_used_columns(study)]
    rows = gather_rows(tables, names, study.decisions)
    rows.require_column(participant_column, "decisions.participant")
    if study.decisions.reset in ("run", "session"):
        rows.require_column(str(study.decisions.reset), "decisions.reset")
    raise_problems(rows.problems)

    labels = pd.DataFrame(
        {"source_id": _read_required_labels(rows, participant_column), "file": rows.file}
    )
    labels["session"] = _read_required_labels(rows, "session")
    labels["run"] = _read_required_labels(rows, "run")
    raise_problems(rows.problems)
    labels["participant_id"] = _create_participant_ids(rows, labels["source_id"].to_numpy(object))
    _validate_edge_rows(rows, study)
    _validate_segments(rows, labels)
    if len(tables) > 1 and study.fits_learning:
        _validate_file_order(rows, labels)
    order = _compute_row_order(rows, labels, record)
    rows = rows[order]
    labels = labels.iloc[order].reset_index(drop=True)

    starts = find_changes(labels)
    files = rows.files.copy()
    files[rows.index] = np.cumsum(starts) - 1
    runs = labels[starts].reset_index(drop=True)
    runs["run"] = _create_run_names(runs, study.task)
    sources = [rows.sources[index] for index in runs.pop("file")]
    return replace(rows, sources=sources, files=files), runs


def create_default_study(table: TextTable, participant_column: str) -> Study:
    """Return the study of a table whose columns have the default names."""
    keys = set(map(normalize_column_name, table.header))
    required = (participant_column, "choice", "outcome")
    if absent := [name for name in required if normalize_column_name(name) not in keys]:
        raise InputError(
            f"{table.path}: there is no column {' or '.join(map(repr, absent))}. The columns are "
            f"{format_truncated_list(table.header, 30)}. Name them participant_id, choice, outcome "
            "and, optionally, state and run; or describe them in a study file, given with --study. "
            "`putamen init` drafts one."
        )
    state = {"state": "state"} if "state" in keys else {}
    decisions = {"choice": "choice", "outcome": "outcome", **state}
    return Study.model_validate({"task": "choices", "decisions": decisions})


def _read_required_labels(rows: EventRows, column: str) -> Texts:
    """Return the labels in ``column``, adding an error for each empty cell if it is in use."""
    labels = rows.read_labels(column)
    is_required = np.isin(rows.file, rows.file[labels != ""]) | (column not in ("session", "run"))
    rows.add_error(
        (labels == "") & is_required,
        lambda _: f"{column} is empty",
        "Fill it in on every row, and remove totals and notes.",
    )
    return labels


def _normalize_participant(name: str) -> str:
    """Return what is left of ``name`` without prefix, case, accents and punctuation."""
    text = unicodedata.normalize("NFKD", name).casefold().removeprefix("sub-")
    return "".join(
        character
        for character in text
        # Outside the Latin alphabet, a mark can be the vowel that tells two names apart.
        if character.isalnum()
        or (unicodedata.category(character)[0] == "M" and character > "\u036f")
    )


def _create_participant_ids(rows: EventRows, source_ids: Texts) -> Texts:
    """Convert each row's participant label to a BIDS ID that is valid in file names."""
    normalized = map_unique(_normalize_participant, source_ids)
    participants = pd.DataFrame({"source_id": source_ids, "id": normalized})
    first_spellings = participants.groupby("id")["source_id"].transform("first").to_numpy(object)
    is_first_row = ~participants.duplicated().to_numpy()
    rows.add_error(
        is_first_row & ((first_spellings != source_ids) | (normalized == "")),
        lambda index: (
            f"the participant {source_ids[index]!r:.40} "
            + (
                f"could be {first_spellings[index]!r:.40}"
                if first_spellings[index] != source_ids[index]
                else "has no letter or digit"
            )
        ),
        "Give each participant one label, which differs from the others in a letter or digit.",
    )
    row_counts = participants.groupby("id")["id"].transform("size").to_numpy()
    rows.add_error(
        (row_counts == 1) & (np.median(row_counts) >= 5),
        lambda index: f"this is the only row of the participant {source_ids[index]!r:.40}",
        "Remove it if it is a total or a note, or correct the name.",
    )
    raise_problems(rows.problems)
    names = {name: re.sub("(?i)^sub-", "", name) for name in pd.unique(source_ids)}
    file_labels = create_file_labels(names.values())
    return map_unique(lambda name: f"sub-{file_labels[names[name]]}", source_ids)


def _validate_edge_rows(rows: EventRows, study: Study) -> None:
    """Refuse a row of units or totals, which has text in place of a file's trial number."""
    labels = rows.read_labels(TRIAL_COLUMN)
    is_text = map_unique(lambda label: cells.parse_number(label) is None, labels, bool)
    is_edge = (np.diff(rows.file, prepend=-1) != 0) | (np.diff(rows.file, append=-1) != 0)
    if is_text.any() and not is_text[~is_edge].any() and (labels[~is_edge] != "").any():
        rows.add_error(
            is_text & find_decision_rows(rows, study),
            lambda index: f"{rows.get_header_name(TRIAL_COLUMN)} is {labels[index]!r:.40}",
            "Remove the row if it holds units, totals or a note, or give it a number.",
        )


def _validate_segments(rows: EventRows, labels: pd.DataFrame) -> None:
    """Refuse a run that starts again after other participants' rows, or in another file.

    Trial numbers, where a table has them, decide this later.
    """
    rules = rows.config
    if "repeated_trials" in rules.allow or not np.isnan(read_trial_numbers(rows)).all():
        return
    segments = np.cumsum(find_changes(labels[["participant_id", "file"]]))
    if segments[-1] == labels["participant_id"].nunique():
        return
    columns = [BLOCK_COLUMN, *rules.state_columns, *filter(None, [rules.reset_column])]
    keys = [*(labels[name] for name in _RUN_KEYS), *map(rows.read_labels, columns)]
    is_long = np.bincount(segments)[segments] >= _MIN_SEGMENT_LENGTH
    positions = pd.Series(np.arange(len(rows))).where(is_long)
    first_positions = positions.groupby(keys).transform("min").fillna(0).to_numpy(int)
    is_repeat = is_long & (segments != segments[first_positions])
    is_first_repeat = is_repeat & ~pd.Series(segments * is_repeat).duplicated().to_numpy()
    rows.add_error(
        is_first_repeat,
        lambda index: (
            f"the rows of participant {labels['source_id'][index]!r:.40} start again (first in "
            f"{rows.get_location(first_positions[index])})"
        ),
        "Remove duplicated rows, give different participants different labels, or number the runs "
        'in a column run. If the rows do continue, give decisions.allow = ["repeated_trials"].',
    )


def _validate_file_order(rows: EventRows, labels: pd.DataFrame) -> None:
    """Refuse to carry values between files whose order is only alphabetical."""
    if rows.config.reset in ("run", "session"):
        return
    for column, keys in (("session", ["participant_id"]), ("run", ["participant_id", "session"])):
        files = labels.drop_duplicates([*keys, "file"]).drop_duplicates([*keys, column])
        files = files[files.duplicated(keys, keep=False)]
        names = files[column].unique().tolist()
        if not all(re.search(r"\d", name) or name in _get_order(rows, column) for name in names):
            rows.problems.append(
                f"{rows.get_location(files.index[0])}: values carry between the {column}s "
                f"{format_truncated_list(names)}, but nothing says which came first. Under "
                "[decisions], give "
                f'order = {names[:4]} in the right order, or reset = "{column}".'
            )


def _get_order(rows: EventRows, column: str) -> list[str]:
    """Return the labels of ``decisions.order``, without the prefix of the entity ``column``."""
    return [
        cells.normalize_label(name.removeprefix(f"{column[:3]}-")) for name in rows.config.order
    ]


def _rank_labels(labels: pd.Series, order: list[str]) -> pd.Series:
    """Rank by ``order``, else numerically. Other labels rank equally, and keep the file's order."""
    if labels.isin(order).any():
        return labels.map({name: rank for rank, name in enumerate(order)}).fillna(len(order))
    numbers = pd.to_numeric(labels, errors="coerce")
    return numbers if numbers.notna().all() else pd.Series(0, labels.index)


def _compute_row_order(rows: EventRows, labels: pd.DataFrame, record: Record) -> np.ndarray:
    """Return the row indices by participant, session, run, block and trial, or in file order."""
    participant_ids = labels["participant_id"]
    names = sorted(participant_ids.unique(), key=cells.get_natural_sort_key)
    keys = pd.DataFrame({"participant": pd.Categorical(participant_ids, names).codes})
    file_order = keys.sort_values("participant", kind="stable").index.to_numpy()
    for name, parent_columns in (
        ("session", ["participant_id"]),
        ("run", ["participant_id", "session"]),
    ):
        keys[name] = _rank_labels(labels[name], _get_order(rows, name))
        row_indices = pd.Series(labels.index).groupby(
            [labels[column] for column in (*parent_columns, name)]
        )
        keys[f"first_{name}"] = row_indices.transform("min")
    # Onsets start again in each run, so they order nothing unless the runs are named.
    columns = _ORDER_COLUMNS if labels["run"].ne("").all() else _ORDER_COLUMNS[:1]
    if trial_keys := _find_trial_keys(rows, keys, columns, file_order):
        keys = keys.assign(**trial_keys)
    elif find_changes(keys.iloc[file_order]).sum() > len(keys.drop_duplicates()):
        # Without trial numbers, a run label that recurs later starts a new run.
        return file_order
    order = keys.sort_values(list(keys), kind="stable").index.to_numpy()
    if not np.array_equal(order, file_order):
        sort_columns = [name for name in ("session", "run", *trial_keys) if keys[name].any()]
        record.notes.append(
            f"The rows were out of order, and were sorted by {', '.join(sort_columns)}."
        )
    return order


def _find_trial_keys(
    rows: EventRows, run_keys: pd.DataFrame, columns: Sequence[str], file_order: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the sorting keys that number each run's rows uniquely, if there are any."""
    numbers = {column: rows.with_problem_list([]).read_numbers(column) for column in columns}
    numbers = {column: values for column, values in numbers.items() if not np.isnan(values).any()}
    for column, values in numbers.items():
        if not run_keys.assign(count=values).duplicated().any():
            return {column: values}
    blocks = rows.read_labels(rows.config.reset_column or BLOCK_COLUMN)
    block_keys = run_keys.assign(block=blocks)
    if "trial" not in numbers or block_keys.assign(count=numbers["trial"]).duplicated().any():
        return {}
    # Contiguous blocks keep the file's order, as their labels need not count them.
    block_ranks = block_keys.groupby(list(block_keys), sort=False).ngroup()
    is_contiguous = find_changes(block_keys.iloc[file_order]).sum() == block_ranks.max() + 1
    if not is_contiguous:
        block_ranks += len(rows) * _rank_labels(block_keys["block"], []).rank(method="dense")
    return {"block": block_ranks.to_numpy(), "trial": numbers["trial"]}


def _create_run_names(runs: pd.DataFrame, task: str) -> pd.Series:
    def format_entity(entity: str, labels: pd.Series) -> pd.Series:
        file_labels = create_file_labels(labels[labels != ""])
        return labels.map(lambda label: f"_{entity}-{file_labels[label]}" if label else "")

    sessions = format_entity("ses", runs["session"])
    return runs["participant_id"] + sessions + f"_task-{task}" + format_entity("run", runs["run"])
