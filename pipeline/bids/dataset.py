"""A study's behaviour, read from a BIDS dataset or from tables of choices."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import pandas as pd

from putamen.pipeline.bids.choice_table import DEFAULT_COLUMNS, create_default_study, split_runs
from putamen.pipeline.bids.layout import BidsLayout
from putamen.pipeline.bids.participants import read_participants
from putamen.pipeline.bids.runs import BidsRun, find_runs, order_runs
from putamen.pipeline.bids.table_sources import read_source_tables
from putamen.pipeline.config.events import DecisionsSection
from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import InputError, raise_problems
from putamen.pipeline.events.consistency import validate_consistency
from putamen.pipeline.events.decisions import ParsedEvents, list_used_columns, read_decisions
from putamen.pipeline.events.rows import gather_rows, validate_row_count
from putamen.pipeline.events.trials import sort_by_onset
from putamen.pipeline.formatting import format_count, format_truncated_list
from putamen.pipeline.io.facts import EventFacts
from putamen.pipeline.io.record import Record
from putamen.pipeline.io.tables import TextTable, parse_table

MAX_EVENTS_BYTES = 2**24


@dataclass(frozen=True)
class Dataset:
    """A study's behavioural data.

    Attributes
    ----------
    study : Study
    decisions : DataFrame
        One row for each decision, by participant and in chronological order.
    nuisance_events : DataFrame
        The events of no interest, with ``name``, and ``onset`` and ``duration`` in seconds.
    participants : DataFrame
        One row for each participant with an answered decision.
    record : Record
    imaging_problems : list of str
        Problems that do not affect the behavioural fit, and that ``find_scans`` raises.
    root : Path or None
        The BIDS directory.
    runs : list of BidsRun
        Its runs that have decisions.
    """

    study: Study
    decisions: pd.DataFrame
    nuisance_events: pd.DataFrame
    participants: pd.DataFrame
    record: Record[EventFacts]
    imaging_problems: list[str] = field(default_factory=list)
    root: Path | None = None
    runs: list[BidsRun] = field(default_factory=list)


def read_dataset(bids: Path, study: Study) -> Dataset:
    """Read the events files of the study's task.

    Parameters
    ----------
    bids : Path
        The root directory of a BIDS dataset.
    study : Study

    Returns
    -------
    Dataset

    Raises
    ------
    InputError
        With every problem in the behavioural data.
    """
    layout = BidsLayout(bids, study.task)
    unsorted_runs, without_events = find_runs(layout, study.task, study.decisions.files)
    runs = []
    order_problems = []
    for _, participant_runs in groupby(unsorted_runs, key=lambda run: run.participant_id):
        ordered, problems = order_runs(layout, list(participant_runs), study.decisions)
        runs += ordered
        order_problems += problems
    read_problems: list[str] = []
    paths = [run.events for run in runs]
    validate_row_count(paths, MAX_EVENTS_BYTES)
    tables = read_events_tables(paths, read_problems)
    rows = gather_rows(tables, list_used_columns(study), study.decisions)
    if not len(rows):
        raise_problems(read_problems)
        raise InputError(describe_empty_runs(runs))
    rows.problems.extend(read_problems)
    if study.fits_learning:
        rows.problems.extend(order_problems[:1])

    record = Record()
    names = [(run.participant_id, run.session, run.name) for run in runs]
    run_labels = pd.DataFrame(names, columns=["participant_id", "session", "run"])
    skipped_events = [file.name for file in layout.skipped_events if "task" in file.keys]
    if skipped_events:
        record.notes.append(
            f"Skipped, as they are not in func/ or beh/: {format_truncated_list(skipped_events)}."
        )
    parsed_events = read_decisions(
        sort_by_onset(rows, study), run_labels, study, record, unread_files=skipped_events
    )
    validate_consistency(parsed_events, study, record)
    record.facts.runs_without_events = without_events
    if without_events:
        record.cautions.append(
            f"No events file for {format_count(len(without_events), 'run')}: "
            f"{format_truncated_list(without_events)}. Whatever was learned there is not in the "
            "model."
        )
    decisions, nuisance_events = _select_responding_participants(
        parsed_events, run_labels["participant_id"], record
    )
    participant_ids = decisions["participant_id"].unique().tolist()
    participants = read_participants(bids / "participants.tsv", participant_ids, study, record)
    run_names = set(decisions["run"].unique())
    return Dataset(
        study,
        decisions,
        nuisance_events,
        participants,
        record,
        parsed_events.imaging_problems,
        bids,
        [run for run in runs if run.name in run_names],
    )


def read_choice_table(path: Path, study: Study | None = None) -> Dataset:
    """Read choices from a text table, a workbook, or a directory of them.

    Parameters
    ----------
    path : Path
    study : Study, optional
        Without it, the columns must have their default names.

    Returns
    -------
    Dataset
    """
    record = Record()
    columns = list_used_columns(study) if study else DEFAULT_COLUMNS
    section = study.decisions if study else DecisionsSection()
    tables, participant_column = read_source_tables(path, columns, section, record)
    study = study or create_default_study(tables[0], participant_column)
    parsed_events, runs = read_table_decisions(tables, participant_column, study, record)
    return create_table_dataset(path, parsed_events, runs, study, record)


def read_table_decisions(
    tables: Sequence[TextTable], participant_column: str, study: Study, record: Record[EventFacts]
) -> tuple[ParsedEvents, pd.DataFrame]:
    """Return the validated decisions in ``tables``, and the labels of their runs."""
    rows, runs = split_runs(tables, participant_column, study, record)
    parsed_events = read_decisions(rows, runs, study, record, has_timing=False)
    validate_consistency(parsed_events, study, record, tables)
    return parsed_events, runs


def create_table_dataset(
    source: Path,
    parsed_events: ParsedEvents,
    runs: pd.DataFrame,
    study: Study,
    record: Record[EventFacts],
) -> Dataset:
    """Return the dataset of the participants in ``parsed_events`` who answered at least once."""
    decisions, nuisance_events = _select_responding_participants(
        parsed_events, runs["participant_id"], record
    )
    participants = runs[["participant_id", "source_id"]].drop_duplicates("participant_id")
    responding = decisions["participant_id"].unique()
    participants = participants[participants["participant_id"].isin(responding)]
    participants = participants.reset_index(drop=True)
    if participants["participant_id"].equals(participants["source_id"]):
        participants = participants[["participant_id"]]
    problem = f"{source}: imaging needs a BIDS dataset, not a table."
    return Dataset(study, decisions, nuisance_events, participants, record, [problem])


def read_events_tables(paths: Iterable[Path], problems: list[str]) -> Iterator[TextTable]:
    """Yield each file's table; for an unreadable file, yield an empty one and add a problem."""
    for path in paths:
        try:
            yield parse_table(path, ["onset"], MAX_EVENTS_BYTES)
        except InputError as error:
            problems += error.problems
            yield TextTable(path, [], [], [])


def describe_empty_runs(runs: list[BidsRun]) -> str:
    """Return the error message for a task whose events files all have no rows."""
    return (
        f"{runs[0].events}: the file has a header and no rows, like every events file of the task "
        f"({len(runs):,} in all), so there are no choices to fit. Add a row for each decision."
    )


def _select_responding_participants(
    parsed_events: ParsedEvents, participant_ids: pd.Series, record: Record[EventFacts]
) -> list[pd.DataFrame]:
    """Return the decisions and nuisance events of the participants who answered at least once."""
    responding = set(
        parsed_events.decisions.loc[~parsed_events.decisions["missed"], "participant_id"].unique()
    )
    non_responding = [
        participant_id
        for participant_id in participant_ids.unique()
        if participant_id not in responding
    ]
    record.facts.n_participants = len(responding)
    record.facts.participants_without_decisions = non_responding
    if non_responding:
        record.cautions.append(
            "Left out, as they have no answered decision: "
            f"{format_truncated_list(non_responding, 50)}."
        )
    tables = parsed_events.decisions, parsed_events.nuisance_events
    return [
        table[table["participant_id"].isin(responding)].reset_index(drop=True) for table in tables
    ]
