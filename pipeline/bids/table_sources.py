"""The tables of choices in a file, a workbook, or a directory that is not a BIDS dataset."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from putamen.pipeline.bids.file_names import Entities, infer_entities, match_file_name
from putamen.pipeline.config.events import DecisionsSection
from putamen.pipeline.errors import InputError, raise_problems
from putamen.pipeline.events.rows import validate_row_count
from putamen.pipeline.formatting import format_truncated_list
from putamen.pipeline.io.cells import get_natural_sort_key
from putamen.pipeline.io.record import Record
from putamen.pipeline.io.tables import (
    MAX_TABLE_BYTES,
    TextTable,
    normalize_column_name,
    parse_table,
)
from putamen.pipeline.io.workbooks import WORKBOOK_SUFFIXES, is_workbook, read_workbook

PARTICIPANT_COLUMNS = (
    "participant_id", "participant", "subjID", "subject_id", "subject", "sub", "id",
    "subj", "sub_id", "subj_idx", "subject_nr", "subject_number", "participant_number",
)  # fmt: skip
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
_BIDS_FILE = re.compile(r"task-.*_(?:(?:events|beh)\.tsv|bold\.(?:json|nii|nii\.gz))$")
_IGNORED_NAME = re.compile(r"\.|~\$|(?:participants|readme|changes|license)\b", re.IGNORECASE)
_MAX_DEPTH = 3


def is_table_source(source: Path) -> bool:
    """Return whether ``source`` is a table or a directory of tables, not a BIDS dataset."""
    if not source.is_dir():
        return source.exists()
    if (source / "dataset_description.json").exists():
        return False
    for pattern in ("*", "sub-*/*", "sub-*/*/*", "sub-*/ses-*/*/*"):
        if any(_BIDS_FILE.search(path.name) for path in source.glob(pattern)):
            return False
    return bool(_find_table_files(source))


def _find_table_files(directory: Path) -> list[Path]:
    """Return the tables of the shallowest level that has any, in natural order."""
    for depth in range(1, _MAX_DEPTH + 1):
        paths = [
            path
            for path in directory.glob("/".join("*" * depth))
            if path.suffix.lower() in _TABLE_SUFFIXES
            and not any(map(_IGNORED_NAME.match, path.relative_to(directory).parts))
            and not path.is_dir()
        ]
        if paths:
            return sorted(
                paths, key=lambda path: get_natural_sort_key(path.relative_to(directory).as_posix())
            )
    return []


def read_source_tables(
    source: Path, columns: Collection[str], section: DecisionsSection, record: Record
) -> tuple[list[TextTable], str]:
    """Read the tables of choices at ``source``.

    Parameters
    ----------
    source : Path
        A text table, a workbook, or a directory of them.
    columns : collection of str
        The columns that the study reads, which identify the header.
    section : DecisionsSection
        The study's ``[decisions]`` section.
    record : Record
        Receives the skipped files and the origin of the labels.

    Returns
    -------
    tables : list of TextTable
        With columns for the participant, session and run that their names encode.
    participant_column : str
    """
    expected = [*get_participant_candidates(section), *columns]
    if source.is_dir():
        tables = _read_directory(source, expected, section, record)
    else:
        validate_row_count([source], MAX_TABLE_BYTES)
        sheets = _read_file(source, expected, section)
        tables = {name or source.name: table for name, table in sheets.items() if table.rows}
    if not tables:
        raise InputError(f"{source}: the table has a header and no rows.")
    participant_column = find_participant_column(tables.values(), section)
    if source.is_dir() or len(tables) > 1 or section.file_name:
        tables = _add_name_columns(tables, participant_column, section, record)
    return list(tables.values()), participant_column


def get_participant_candidates(section: DecisionsSection) -> tuple[str, ...]:
    """Return the names that the participant column may have, the likeliest first."""
    return (section.participant,) if section.participant else PARTICIPANT_COLUMNS


def find_participant_column(tables: Iterable[TextTable], section: DecisionsSection) -> str:
    """Return the first candidate for the participant column that any of ``tables`` has."""
    keys = {normalize_column_name(name) for table in tables for name in table.header}
    candidates = get_participant_candidates(section)
    return next((name for name in candidates if normalize_column_name(name) in keys), candidates[0])


def _read_file(
    path: Path, expected: Collection[str], section: DecisionsSection
) -> dict[str, TextTable]:
    """Return the tables by sheet name, which is empty if the file has only one."""
    if not is_workbook(path):
        repeating = [*get_participant_candidates(section), "session", "run", "choice"]
        return {"": parse_table(path, expected, repeating=repeating)}
    sheets = read_workbook(path, expected, section.sheet)
    return sheets if len(sheets) > 1 else {"": sheets.popitem()[1]}


def _read_directory(
    directory: Path, expected: Collection[str], section: DecisionsSection, record: Record
) -> dict[str, TextTable]:
    """Return the tables by their path relative to ``directory``."""
    paths = {path.relative_to(directory).as_posix(): path for path in _find_table_files(directory)}
    file_names = list(paths)
    if pattern := section.file_name:
        paths = {name: path for name, path in paths.items() if match_file_name(name, pattern)}
        if not paths:
            raise InputError(
                f"{directory}: no table matches decisions.file_name = {pattern!r}. The tables are "
                f"{format_truncated_list(file_names)}."
            )
    validate_row_count(list(paths.values()), MAX_TABLE_BYTES)
    tables = {}
    errors = {}
    for name, path in paths.items():
        try:
            sheets = _read_file(path, expected, section)
        except InputError as error:
            errors[path] = error
            continue
        for sheet, table in sheets.items():
            tables[f"{name}/{sheet}" if sheet else name] = table
    tables = _select_choice_tables(tables, expected, section)
    # Beside tables of another type, a .txt file that does not parse is a note.
    has_text_tables = not tables or any(name.lower().endswith(".txt") for name in tables)
    raise_problems(
        problem
        for path, error in errors.items()
        if has_text_tables or path.suffix.lower() != ".txt"
        for problem in error.problems
    )
    used_names = {*tables, *(name.rpartition("/")[0] for name in tables)}
    if skipped := [name for name in file_names if name not in used_names]:
        reason = "match decisions.file_name and " if section.file_name else ""
        record.cautions.append(
            f"Skipped the files that do not {reason}have rows under the study's columns: "
            f"{format_truncated_list(skipped, 20)}."
        )
    return tables


def _select_choice_tables(
    tables: dict[str, TextTable], expected: Collection[str], section: DecisionsSection
) -> dict[str, TextTable]:
    """Drop tables without rows and, if any has a column of the study, those that have none."""
    keys = set(map(normalize_column_name, expected)) - set(
        map(normalize_column_name, get_participant_candidates(section))
    )
    tables = {name: table for name, table in tables.items() if table.rows}
    selected = {
        name: table
        for name, table in tables.items()
        if keys & set(map(normalize_column_name, table.header))
    }
    return selected or tables


def _add_name_columns(
    tables: dict[str, TextTable], participant_column: str, section: DecisionsSection, record: Record
) -> dict[str, TextTable]:
    """Add the entities in each table's name as columns. Only configured ones replace a column."""
    extensions = "|".join(map(re.escape, _TABLE_SUFFIXES))
    stems = [re.sub(rf"(?i)(?:{extensions})(?=/|$)", "", name) for name in tables]
    labelled_tables = {}
    examples = []
    for (name, table), inferred in zip(tables.items(), infer_entities(stems), strict=True):
        column_names = {"participant": participant_column, "session": "session", "run": "run"}
        keys = set(map(normalize_column_name, table.header))
        entities: Entities = {
            entity: value
            for entity, value in inferred.items()
            if normalize_column_name(column_names[entity]) not in keys
        }
        if section.file_name:
            entities = _match_configured_name(name, table, section.file_name)
        if "participant" not in entities and normalize_column_name(participant_column) not in keys:
            raise InputError(
                f"{table.path}: there is no column {participant_column!r}, and the name does not "
                "identify the participant. Name the column as decisions.participant, or give a "
                'pattern such as decisions.file_name = "{participant}_bandit_{run}*".'
            )
        values = {column_names[entity]: value for entity, value in entities.items()}
        labelled_tables[name] = _set_constant_columns(table, values)
        if entities:
            examples.append(f"{name} is {', '.join(map(' '.join, entities.items()))}")
    if examples:
        record.notes.append(f"Labels were read from the tables' names: {examples[0]}.")
    return labelled_tables


def _match_configured_name(name: str, table: TextTable, pattern: str) -> Entities:
    entities = match_file_name(name, pattern) or match_file_name(name.rpartition("/")[0], pattern)
    if not entities:
        raise InputError(
            f"{table.path}: the name does not match decisions.file_name = {pattern!r}."
        )
    return entities


def _set_constant_columns(table: TextTable, values: dict[str, str]) -> TextTable:
    if not values:
        return table
    keys = set(map(normalize_column_name, values))
    header = ["" if normalize_column_name(name) in keys else name for name in table.header]
    constants = list(values.values())
    return TextTable(
        table.path, [*header, *values], [row + constants for row in table.rows], table.lines
    )
