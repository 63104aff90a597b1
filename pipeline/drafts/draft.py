"""A first study file, drafted from a dataset's events or from tables of choices."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from putamen.pipeline.behaviour.stage import check_behaviour
from putamen.pipeline.bids.choice_table import DEFAULT_COLUMNS
from putamen.pipeline.bids.dataset import (
    describe_empty_runs,
    read_choice_table,
    read_dataset,
    read_events_tables,
)
from putamen.pipeline.bids.layout import BidsLayout
from putamen.pipeline.bids.runs import find_runs
from putamen.pipeline.bids.table_sources import is_table_source, read_source_tables
from putamen.pipeline.config.events import DecisionsSection
from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.config.study_file import parse_study
from putamen.pipeline.drafts import task_inference
from putamen.pipeline.drafts.columns import normalize_words
from putamen.pipeline.drafts.guesses import Draft, Guess
from putamen.pipeline.drafts.repairs import repair_draft
from putamen.pipeline.drafts.signal_inference import guess_fallback_signals
from putamen.pipeline.drafts.study_inference import guess_study
from putamen.pipeline.drafts.toml_text import (
    describe_missing_keys,
    format_draft,
    summarize_column,
)
from putamen.pipeline.errors import InputError, raise_problems
from putamen.pipeline.events.rows import gather_rows
from putamen.pipeline.formatting import format_count
from putamen.pipeline.io.record import Record
from putamen.pipeline.io.tables import TextTable, normalize_column_name

_SAMPLE_SIZE = 60
_MAX_REPAIRS = 12
_STANDARD_COLUMNS = {"onset", "duration", "trial_type", "response_time"}
_PARTICIPANT_NAME = re.compile(r"subj|participant|\b(pid|ppt|pp|vp|id)\b|worker|patient|animal")


def draft_study(source: Path, task: str | None = None) -> str:
    """Draft a commented study file, and verify that it reads all of the behaviour.

    Parameters
    ----------
    source : Path
        A BIDS dataset, a table of choices, or a directory of such tables.
    task : str, optional
        By default, the task that is likeliest to be a learning task.

    Returns
    -------
    str
        TOML with each guess marked.

    Raises
    ------
    InputError
        If no draft reads the data. The best one is then a note on the error.
    """
    if is_table_source(source):
        draft = _draft_from_tables(source, task or "choices")
        problems = _find_remaining_problems(source, draft)
    else:
        draft = _draft_likeliest_task(source, task)
        if problems := _find_remaining_problems(source, draft):
            # The sample may have lacked a rare label.
            draft = replace(
                _draft_from_events(source, draft.task, None), other_tasks=draft.other_tasks
            )
            problems = _find_remaining_problems(source, draft)
    if problems:
        error = InputError(
            *problems,
            "No study file was written. Correct the data and try again, or save the draft above "
            "and edit it.",
        )
        error.add_note(format_draft(draft))
        raise error
    return format_draft(draft)


def _find_remaining_problems(source: Path, draft: Draft) -> list[str]:
    """Repair ``draft`` in place; return the problems that still prevent reading the behaviour."""
    if draft.is_table and not draft.can_fit:
        return [f"{source}: {' '.join(describe_missing_keys(draft))}"]
    for _ in range(_MAX_REPAIRS):
        problems, imaging_problems = _find_problems(source, draft)
        if not repair_draft(draft, problems + imaging_problems):
            return problems
    return _find_problems(source, draft)[0]


def _find_problems(source: Path, draft: Draft) -> tuple[list[str], list[str]]:
    """Return the problems that prevent reading the behaviour, and those that prevent imaging."""
    try:
        study = parse_study(tomllib.loads(format_draft(draft)), source)
        dataset = (read_choice_table if draft.is_table else read_dataset)(source, study)
    except InputError as error:
        return list(error.problems), []
    return check_behaviour(dataset), [] if draft.is_table else dataset.imaging_problems


def _draft_likeliest_task(bids_directory: Path, task: str | None) -> Draft:
    tasks = [task] if task else sorted(BidsLayout(bids_directory).tasks) or ["<task>"]
    drafts = []
    problems: list[str] = []
    for name in tasks:
        try:
            drafts.append(_draft_from_events(bids_directory, name, _SAMPLE_SIZE))
        except InputError as error:
            problems += error.problems
    if not drafts:
        raise InputError(*problems)
    best_draft = max(drafts, key=lambda draft: (draft.can_fit, len(draft.guesses)))
    return replace(best_draft, other_tasks=tuple(name for name in tasks if name != best_draft.task))


def _draft_from_events(bids_directory: Path, task: str, sample_size: int | None) -> Draft:
    runs, _ = find_runs(BidsLayout(bids_directory, task), task, {})
    indices = np.unique(np.linspace(0, len(runs) - 1, sample_size or len(runs)).round().astype(int))
    problems: list[str] = []
    tables = list(read_events_tables((runs[index].events for index in indices), problems))
    names = _get_column_names(tables)
    rows = gather_rows(tables, ["onset", *names], DecisionsSection())
    if not len(rows):
        raise_problems(problems)
        raise InputError(describe_empty_runs(runs))
    rows = rows[np.lexsort((rows.read_numbers("onset"), rows.file))]
    events = _create_event_table({name: rows.read_labels(name) for name in names}, rows.file)
    draft = _create_draft(task, format_count(len(indices), "events file"), events)
    has_signals = any(section == "signals" for section, _ in draft.guesses)
    if not draft.can_fit and not has_signals:
        _add_fallback_signals(draft, runs[0].events)
    if space := _guess_space(bids_directory / "derivatives" / "fmriprep", task):
        draft.set_value("imaging", "space", space, "from the names of the images")
    return draft


def _add_fallback_signals(draft: Draft, path: Path) -> None:
    """Add numeric columns as signals to a draft that fits no model, or raise InputError."""
    events = draft.events
    choice = draft.get_value("decisions", "choice")
    used_columns = [choice, *draft.get_value("decisions", "where", {})]
    signals = guess_fallback_signals(events, used_columns)
    # A choice and an outcome need at least two non-standard columns.
    if not signals or (not choice and len(set(events) - _STANDARD_COLUMNS) < 2):
        summary = "; ".join(f"{name}: {summarize_column(events[name])}" for name in events)
        raise InputError(
            f"{path}: no column of task {draft.task!r} seems to hold "
            f"{'outcomes' if choice else 'choices'}, so there is nothing to fit ({summary}). "
            "Name the columns in a study file of your own, or add each decision's choice and "
            "outcome to the events, or your own model's values for [signals]."
        )
    draft.guesses |= {(signal.section, signal.key): signal for signal in signals}


def _guess_space(fmriprep_directory: Path, task: str) -> str | None:
    """Return the template of the first participant's images, unless it is the default."""
    for directory in sorted(fmriprep_directory.glob("sub-*/")):
        names = " ".join(path.name for path in directory.rglob(f"*_task-{task}_*_bold.nii*"))
        if spaces := sorted(set(re.findall(r"_space-(MNI[A-Za-z0-9+]*)_", names))):
            return None if ImagingSection().space in spaces else spaces[0]
    return None


def _draft_from_tables(source: Path, task: str) -> Draft:
    config = DecisionsSection()
    try:
        tables, participant_column = read_source_tables(source, DEFAULT_COLUMNS, config, Record())
    except InputError as error:
        if "decisions.sheet" not in str(error):
            raise
        config = DecisionsSection(sheet=["*"])
        tables, participant_column = read_source_tables(source, DEFAULT_COLUMNS, config, Record())
    names = _get_column_names(tables)
    candidates = [
        name
        for name in names
        if normalize_column_name(name) == normalize_column_name(participant_column)
    ]
    candidates += [name for name in names if _PARTICIPANT_NAME.search(normalize_words(name))]
    rows = gather_rows(tables, names, config)
    participants = rows.read_labels(candidates[0]) if candidates else rows.file
    labels = {name: rows.read_labels(name) for name in names if name not in candidates[:1]}
    events = _create_event_table(labels, pd.factorize(participants)[0])
    draft = _create_draft(task, format_count(len(tables), "table"), events)
    draft.is_table = True
    if candidates:
        reason = f"holds {format_count(len(set(participants)), 'label')}"
        draft.set_value("decisions", "participant", candidates[0], reason)
    if config.sheet:
        draft.set_value("decisions", "sheet", "*", "several sheets hold decisions")
    return draft


def _get_column_names(tables: Sequence[TextTable]) -> list[str]:
    return list(dict.fromkeys(name for table in tables for name in table.header if name))


def _create_event_table(labels: dict[str, np.ndarray], runs: np.ndarray) -> pd.DataFrame:
    index = pd.MultiIndex.from_arrays([runs, np.arange(len(runs))])
    return pd.DataFrame(labels, index, dtype=str)


def _create_draft(task: str, description: str, events: pd.DataFrame) -> Draft:
    guesses = {(guess.section, guess.key): guess for guess in guess_study(events)}
    draft = Draft(task, description, events, guesses)
    for guess in _guess_other_task(draft):
        guesses[guess.section, guess.key] = guess
    second_stage = draft.get_value("decisions", "second_stage", {})
    if second_stage and draft.get_value("decisions", "state") == second_stage["state"]:
        del guesses["decisions", "state"]
    return draft


def _guess_other_task(draft: Draft) -> list[Guess]:
    """Return the further keys of a task that is not a choice followed by its outcome."""
    choice = draft.get_value("decisions", "choice")
    if choice is None:
        return task_inference.guess_continuous_task(draft.events)
    if not isinstance(choice, str):
        return []
    if draft.can_fit:
        return task_inference.guess_second_stage(draft.events, choice)
    missed = draft.get_value("decisions", "missed", [])
    return task_inference.guess_gambles(draft.events, choice, missed)
