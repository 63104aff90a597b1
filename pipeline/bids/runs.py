"""Finding a task's runs and their events files, and sorting them by acquisition order."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from putamen.pipeline.bids.layout import (
    IMAGE_EXTENSIONS,
    RUN_ENTITIES,
    BidsFile,
    BidsLayout,
    normalize_entity,
    parse_file_name,
)
from putamen.pipeline.config.base import Where
from putamen.pipeline.config.error_messages import suggest_name
from putamen.pipeline.config.events import DecisionsSection
from putamen.pipeline.errors import InputError
from putamen.pipeline.formatting import format_truncated_list
from putamen.pipeline.io.cells import BLANK, get_natural_sort_key, match_label, normalize_label
from putamen.pipeline.io.tables import read_table

_NUMERIC_DATE = re.compile(r"\d{1,2}[./-]\d{1,2}[./-]\d{2,4}\b")
# Sequences of labels that have a conventional order.
_CONVENTIONAL_ORDERS = (
    ["baseline", "pre", "mid", "post", "followup"],
    ["test", "retest"],
    ["before", "after"],
    ["first", "second", "third"],
    ["one", "two", "three"],
)


@dataclass(frozen=True)
class BidsRun:
    """A run and its ``events`` file. ``file``, the raw image or that table, has its entities."""

    file: BidsFile
    events: Path

    @property
    def participant_id(self) -> str:
        return f"sub-{self.file.entities['sub']}"

    @property
    def session(self) -> str:
        return self.file.entities.get("ses", "")

    @property
    def name(self) -> str:
        return format_run_name(self.file.entities)


def format_run_name(entities: Mapping[str, str]) -> str:
    """Join the entities that identify a run, as in ``sub-01_task-maze_run-2``."""
    return "_".join(f"{key}-{entities[key]}" for key in RUN_ENTITIES if key in entities)


def find_runs(layout: BidsLayout, task: str, files: Where) -> tuple[list[BidsRun], list[str]]:
    """Return the runs that match ``files``, and the names of those with an image but no events."""
    if misnamed := [path for path in layout.misnamed if path.name.endswith("_events.tsv")]:
        raise InputError(f"{misnamed[0]}: this is not a BIDS name. Rename or remove the file.")
    if unknown := [key for key in files if key not in RUN_ENTITIES]:
        raise InputError(f"decisions.files: {unknown[0]!r} is none of {', '.join(RUN_ENTITIES)}.")
    runs = []
    names_without_events = []
    for participant_label in sorted(layout.participant_labels, key=get_natural_sort_key):
        participant_runs, images_without_events = _find_participant_runs(layout, participant_label)
        runs += participant_runs
        names_without_events += [
            format_run_name(file.entities)
            for file in images_without_events
            if _is_requested(file, files)
        ]
    if not runs:
        raise InputError(_format_no_runs_error(layout, task))
    if not (requested := [run for run in runs if _is_requested(run.file, files)]):
        raise InputError(
            "decisions.files: no run matches. The runs are "
            f"{format_truncated_list(run.name for run in runs)}."
        )
    return requested, list(dict.fromkeys(names_without_events))


def _format_no_runs_error(layout: BidsLayout, task: str) -> str:
    if shared := layout.find_files(None, "events", ".tsv"):
        return (
            f"{shared[0].path}: no run inherits this file. Add the raw images or their sidecars, "
            "which show what runs there are, or give each run an events file of its own."
        )
    if task in layout.tasks:
        return (
            f"{layout.root}: task {task!r} has no events files. They are named like "
            f"sub-01/func/sub-01_task-{task}_events.tsv, in the raw dataset."
        )
    if not layout.tasks:
        return (
            f"{layout.root}: no file belongs to a task. Give the root directory of a BIDS dataset, "
            f"which holds files like sub-01/func/sub-01_task-{task}_events.tsv."
        )
    return (
        f"{layout.root}: no file belongs to task {task!r}.{suggest_name(task, layout.tasks)} "
        f"The tasks are {format_truncated_list(sorted(layout.tasks), 20)}."
    )


def _is_requested(file: BidsFile, files: Where) -> bool:
    for entity, requested in files.items():
        patterns = requested if isinstance(requested, list) else [requested]
        keys = (
            normalize_entity(entity, normalize_label(pattern).removeprefix(f"{entity}-"))
            for pattern in patterns
        )
        if not any(match_label(file.keys.get(entity, ""), key, "keep") for key in keys):
            return False
    return True


def _find_participant_runs(
    layout: BidsLayout, participant_label: str
) -> tuple[list[BidsRun], list[BidsFile]]:
    tables = [
        file
        for file in layout.find_files(participant_label, "events", ".tsv")
        if "task" in file.keys
    ]
    for other in layout.find_files(participant_label, "events", ".csv", ".txt", ".xls", ".xlsx"):
        if "task" in other.keys and not any(file.keys == other.keys for file in tables):
            raise InputError(f"{other.path}: an events file must be text that ends in .tsv.")
    images = layout.find_files(participant_label, "bold", *IMAGE_EXTENSIONS)
    if not images and not any(Path(file.directory).name == "func" for file in tables):
        images = layout.find_files(participant_label, "bold", ".json")
    runs: dict[str, BidsRun] = {}
    used_tables = set()
    images_without_events = []
    for image in (file for file in images if "task" in file.keys):
        if not (inherited := layout.find_inherited_files(image, "events", ".tsv")):
            images_without_events.append(image)
            continue
        used_tables.update(inherited)
        # Echoes, parts and reconstructions are images of one run, not further runs.
        entity_names = [key for key in RUN_ENTITIES if key != "rec" or key in inherited[-1].keys]
        run = BidsRun(_select_entities(image, entity_names), inherited[-1].path)
        runs.setdefault(run.name, run)
    # A table of defaults that a nearer one replaces is not a run of its own.
    tables = [
        file
        for file in tables
        if file not in used_tables
        and not any(
            other.directory != file.directory and file.applies_to(other) for other in tables
        )
    ]
    return _add_runs_without_images(
        list(runs.values()), tables + layout.find_files(participant_label, "beh", ".tsv")
    ), images_without_events


def _select_entities(file: BidsFile, names: list[str]) -> BidsFile:
    entities = {key: file.entities[key] for key in names if key in file.keys}
    return replace(file, entities=entities, keys={key: file.keys[key] for key in entities})


def _add_runs_without_images(runs: list[BidsRun], tables: list[BidsFile]) -> list[BidsRun]:
    """Add the runs that have only a table, skipping a session's tables of a lower rank."""

    def get_rank(file: BidsFile) -> tuple[bool, bool, str]:
        datatype = Path(file.directory).name
        return datatype != "func", file.suffix != "events", datatype

    best_ranks = dict.fromkeys((run.session for run in runs), (False, False, "func"))
    for file in sorted((file for file in tables if "task" in file.keys), key=get_rank):
        run = BidsRun(file, file.path)
        if best_ranks.setdefault(run.session, get_rank(file)) != get_rank(file):
            continue
        if duplicates := [other for other in runs if other.file.identity == file.identity]:
            raise InputError(
                f"{run.events} and {duplicates[0].events} are the same run. Remove one."
            )
        runs.append(run)
    return runs


def order_runs(
    layout: BidsLayout, runs: list[BidsRun], section: DecisionsSection
) -> tuple[list[BidsRun], list[str]]:
    """Sort a participant's runs. Also return a problem if values carry across an unknown order."""
    if len(runs) == 1:
        return runs, []
    sort_keys = {run.name: _get_sort_key(run, runs, section.order) for run in runs}
    if not section.order and (times := _read_acquisition_times(layout, runs)):
        return sorted(runs, key=lambda run: (times[run.name], sort_keys[run.name])), []
    ordered = sorted(runs, key=lambda run: sort_keys[run.name])
    for first, second in pairwise(ordered):
        if section.reset == "run" or (
            section.reset == "session" and first.session != second.session
        ):
            continue
        if labels := _find_unordered_labels(sort_keys[first.name], sort_keys[second.name]):
            return ordered, [
                f"{first.name} and {second.name}: values carry from one to the other, but nothing "
                "says which came first. Under [decisions], give "
                f'order = ["{labels[0]}", "{labels[1]}"] or the reverse, or reset; or give '
                "acq_time in each participant's scans.tsv."
            ]
    return ordered, []


class _EntitySortKey(NamedTuple):
    configured_rank: int
    conventional_rank: int
    natural_key: list[str | int]
    label: str


def _get_sort_key(run: BidsRun, runs: list[BidsRun], order: list[str]) -> list[_EntitySortKey]:
    """Return the key that sorts ``run`` among ``runs``: by session, run, then other entities."""
    sort_key = []
    for entity in ("ses", "run", "acq", "ce", "rec", "dir"):
        value = run.file.keys.get(entity, "")
        label = f"{entity}-{value}"
        configured_rank = next(
            (index for index, text in enumerate(order) if text in (label, value)), len(order)
        )
        values = {other.file.keys.get(entity, "").casefold() for other in runs}
        conventions = [names for names in _CONVENTIONAL_ORDERS if values.issubset(names)]
        conventional_rank = conventions[0].index(value.casefold()) if conventions else 0
        sort_key.append(
            _EntitySortKey(configured_rank, conventional_rank, get_natural_sort_key(value), label)
        )
    return sort_key


def _find_unordered_labels(
    first_key: list[_EntitySortKey], second_key: list[_EntitySortKey]
) -> tuple[str, str] | None:
    """Return the labels of the first entity that differs, if only the alphabet orders them."""
    for first, second in zip(first_key, second_key, strict=True):
        if first != second:
            is_ordered = (
                first.configured_rank != second.configured_rank
                or first.conventional_rank != second.conventional_rank
                or _is_sequential(first.natural_key, second.natural_key)
            )
            return None if is_ordered else (first.label, second.label)
    return None


def _is_sequential(first_key: list[str | int], second_key: list[str | int]) -> bool:
    """Return whether two natural sort keys first differ in a number or in a single letter."""
    for first, second in zip(first_key, second_key, strict=False):
        if first != second:
            return isinstance(first, int) or len(first) == len(str(second)) == 1
    return True


def _read_acquisition_times(layout: BidsLayout, runs: list[BidsRun]) -> dict[str, pd.Timestamp]:
    """Return each run's start from the scans or sessions files, if they cover all ``runs``."""
    participant_label = runs[0].file.entities["sub"]
    times_by_name: dict[str, str] = {}
    for suffix, key in (("sessions", "session_id"), ("scans", "filename")):
        for file in layout.find_files(participant_label, suffix, ".tsv"):
            table = read_table(file.path, (key, "acq_time"))
            if {key, "acq_time"} <= set(table):
                times_by_name |= dict(zip(table[key], table["acq_time"], strict=True))
    if not times_by_name:
        return {}
    files = [
        (parse_file_name("", re.split(r"[/\\]", name)[-1]), time)
        for name, time in times_by_name.items()
    ]
    rows = [(file, time) for file, time in files if file]
    texts = [_find_scan_time(run, rows) or times_by_name.get(f"ses-{run.session}") for run in runs]
    times = _parse_times(texts)
    sessions = {run.session for run in runs}
    if times.hasnans or times.nunique() < max(len(sessions), 2):
        return {}
    return {run.name: time for run, time in zip(runs, times, strict=True)}


def _find_scan_time(run: BidsRun, rows: list[tuple[BidsFile, str]]) -> str | None:
    """Return the acq_time of the scans.tsv row that matches ``run`` best by its entities.

    The row may have further entities, as an image has ``rec`` where its events file has none.
    """
    required = {(key, value) for key, value in run.file.identity if key != "rec"}
    matching = [
        (len(file.identity ^ run.file.identity), file.suffix != "bold", time)
        for file, time in rows
        if required <= file.identity and time not in BLANK
    ]
    return min(matching)[-1] if matching else None


def _parse_times(texts: list[str | None]) -> pd.DatetimeIndex:
    """Parse ISO 8601 times, or a spreadsheet's dates if day and month order makes no difference."""
    times = pd.to_datetime(texts, errors="coerce", format="ISO8601", utc=True)
    if not times.hasnans or not all(text and _NUMERIC_DATE.match(text) for text in texts):
        return times
    month_first, day_first = (
        pd.to_datetime(texts, errors="coerce", format="mixed", dayfirst=flag, utc=True)
        for flag in (False, True)
    )
    return day_first if (day_first.argsort() == month_first.argsort()).all() else times
