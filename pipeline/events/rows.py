"""A cohort's rows as column arrays, parsed with error messages that name the file and line."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from putamen.pipeline.arrays import Floats, Ints, Mask
from putamen.pipeline.config.base import Label, Where
from putamen.pipeline.config.error_messages import suggest_name
from putamen.pipeline.config.events import DecisionsSection, Stage
from putamen.pipeline.errors import InputError
from putamen.pipeline.formatting import format_count, format_truncated_list
from putamen.pipeline.io import cells
from putamen.pipeline.io.tables import TextTable, count_rows, normalize_column_name

MAX_ROWS = 5_000_000
_MIN_ROW_BYTES = len("0,1\n")
_MAX_REPORTED_ROWS = 5

# Columns that validation reads although no key names them, with their usual names.
TRIAL_COLUMN = "<trial>"
BLOCK_COLUMN = "<block>"
RESPONSE_TIME_COLUMN = "<response time>"
_NUMBER_SUFFIXES = ("", "number", "num", "no", "nr", "n", "index", "idx")
IMPLICIT_COLUMN_KEYS = {
    TRIAL_COLUMN: [f"trial{suffix}" for suffix in (*_NUMBER_SUFFIXES, "inblock", "block")],
    BLOCK_COLUMN: [
        f"{noun}{suffix}"
        for noun in ("block", "game", "round")
        for suffix in (*_NUMBER_SUFFIXES, "id", "label")
    ],
    RESPONSE_TIME_COLUMN: ["responsetime", "rt", "reactiontime"],
}

Texts = NDArray[np.object_]


def map_unique(function: Callable[[Any], Any], values: Texts, dtype: type = object) -> NDArray[Any]:
    """Apply ``function`` elementwise, calling it once per distinct value."""
    codes, unique_values = pd.factorize(values)
    return np.fromiter(map(function, unique_values), dtype, len(unique_values))[codes]


def find_changes(keys: pd.DataFrame) -> Mask:
    """Return a mask of the first row and of every row that differs from the previous one."""
    return keys.ne(keys.shift()).any(axis=1).to_numpy()


@dataclass(frozen=True)
class RowSource:
    """One table's path and header, and the header's columns that match each requested name."""

    path: Path
    header: list[str]
    matching_columns: Mapping[str, list[str]]


@dataclass(frozen=True)
class EventRows:
    """A selection of rows from many tables.

    Attributes
    ----------
    sources : list of RowSource
    columns : mapping of str to ndarray of shape (n_rows + 1,)
        The cells of all tables, shared by all selections. The last entry is a blank row.
    files, lines : ndarray of shape (n_rows + 1,)
        Each row's index in ``sources``, and its line number.
    index : ndarray of shape (n_selected,)
        The selected rows. -1 selects the blank row, which represents an absent row.
    config : DecisionsSection
        The study file's ``[decisions]``.
    problems : list of str
        Receives a message for each invalid cell that is read.
    parsed_columns : dict
        A shared cache of each column's numbers; None if any cell is not a plain number.
    stage_config : Stage, optional
        The keys of the second stage, if the rows belong to it.
    """

    sources: list[RowSource]
    columns: Mapping[str, Texts]
    files: Ints
    lines: Ints
    index: Ints
    config: DecisionsSection
    problems: list[str] = field(default_factory=list)
    parsed_columns: dict[str, Floats | None] = field(default_factory=dict)
    stage_config: Stage | None = None

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, selection: Mask | Ints) -> EventRows:
        return self.with_index(self.index[selection])

    def with_index(self, index: Ints) -> EventRows:
        """Return the selection of the shared arrays at ``index``."""
        return replace(self, index=index)

    def with_problem_list(self, problems: list[str]) -> EventRows:
        """Return the same rows, with errors appended to ``problems``."""
        return replace(self, problems=problems)

    def mask_rows(self, mask: Mask) -> EventRows:
        """Return a selection of the same length, blank where ``mask`` is false."""
        return self.with_index(np.where(mask, self.index, -1))

    @property
    def stage(self) -> Stage:
        """The keys of the stage that these rows belong to; by default the first."""
        return self.stage_config or self.config

    @property
    def file(self) -> Ints:
        """Each selected row's index in ``sources``; -1 if it is blank."""
        return self.files[self.index]

    @property
    def line(self) -> Ints:
        """Each selected row's line number."""
        return self.lines[self.index]

    @property
    def is_present(self) -> Mask:
        """Whether each selected row is not blank."""
        return self.index >= 0

    def has_column(self, column: str) -> Mask:
        """Return whether each row's file has ``column``."""
        by_file = [bool(source.matching_columns[column]) for source in self.sources]
        return np.array([*by_file, False])[self.file]

    def _is_in_any_file(self, column: str) -> bool:
        return any(source.matching_columns[column] for source in self.sources)

    def get_header_name(self, column: str) -> str:
        """Return the name of ``column`` in the first file that has it."""
        names = (name for source in self.sources for name in source.matching_columns[column])
        return next(names, column)

    def get_location(self, position: int) -> str:
        """Return the file and line of the row at ``position``."""
        row = self.index[position]
        return f"{self.sources[self.files[row]].path}, line {self.lines[row]}"

    def require_column(self, column: str, key: str) -> None:
        """Report the files where ``column``, which ``key`` requires, is absent or ambiguous."""
        sources = [self.sources[index] for index in pd.unique(self.file[self.is_present])]
        if incomplete := [source for source in sources if not source.matching_columns[column]]:
            header = incomplete[0].header
            location = str(incomplete[0].path)
            if len(incomplete) > 1:
                location += f" (and {format_count(len(incomplete) - 1, 'other file')})"
            self.problems.append(
                f"{location}: there is no column {column!r}, which {key} needs."
                f"{suggest_name(column, header)} "
                f"The columns are {format_truncated_list(filter(None, header), 30)}."
            )
        if ambiguous := [source for source in sources if len(source.matching_columns[column]) > 1]:
            self.problems.append(
                f"{ambiguous[0].path}: more than one column could be {column!r} "
                f"({', '.join(ambiguous[0].matching_columns[column])}). Rename the others."
            )

    def add_error(self, is_invalid: Mask, describe_row: Callable[[int], str], fix: str) -> None:
        """Report the first few invalid rows. ``describe_row`` takes a position in the selection."""
        positions = np.flatnonzero(is_invalid & self.is_present)
        for position in positions[:_MAX_REPORTED_ROWS]:
            self.problems.append(f"{self.get_location(position)}: {describe_row(position)}. {fix}")
        if (omitted_count := len(positions) - _MAX_REPORTED_ROWS) > 0:
            self.problems[-1] += f" The same holds for {format_count(omitted_count, 'more row')}."

    def get_cells(self, column: str) -> Texts:
        """Return the unparsed cells of ``column``."""
        return self.columns[column][self.index]

    def read_labels(self, column: str) -> Texts:
        """Return the cells of ``column`` as normalized labels; empty where they are missing."""
        if not self._is_in_any_file(column):
            return self.get_cells(column)
        missing_labels = cells.BLANK | set(map(cells.normalize_label, self.config.missing))

        def parse_label(cell: str) -> str:
            label = cells.normalize_label(cell)
            return "" if label in missing_labels else label

        return map_unique(parse_label, self.get_cells(column))

    def read_numbers(self, column: str, fix: str = "Correct the cell, or write n/a.") -> Floats:
        """Return the cells of ``column`` as numbers; NaN where they are missing or invalid."""
        if not self._is_in_any_file(column):
            return np.full(len(self), np.nan)
        if not self.config.missing and (numbers := self._parse_plain_column(column)) is not None:
            return numbers[self.index]
        texts = self.read_labels(column) if self.config.missing else self.get_cells(column)
        if (numbers := cells.parse_plain_numbers(texts)) is not None:
            return numbers
        codes, unique_texts = pd.factorize(texts)
        values = [cells.parse_number(text.strip()) for text in unique_texts]
        is_invalid = np.array([value is None for value in values], bool)[codes]
        self.add_error(
            is_invalid, lambda index: f"{column} is {texts[index]!r:.40}, not a number", fix
        )
        if "," in "".join(unique_texts):
            self._validate_decimal_marks(column, ~is_invalid)
        return np.array(values, float)[codes]

    def _parse_plain_column(self, column: str) -> Floats | None:
        if column not in self.parsed_columns:
            self.parsed_columns[column] = cells.parse_plain_numbers(self.columns[column])
        return self.parsed_columns[column]

    def _validate_decimal_marks(self, column: str, is_numeric: Mask) -> None:
        """Report numbers such as 1,250, unless their file has an unambiguous decimal comma."""
        texts = map_unique(str.strip, self.get_cells(column))
        has_comma = map_unique(lambda cell: "," in cell, texts, bool) & is_numeric
        is_ambiguous = map_unique(cells.THOUSANDS.fullmatch, texts, bool)
        has_decimal_comma = np.any(
            [
                map_unique(cells.has_decimal_comma, self.columns[name], bool)
                for name in {column, "onset", "duration"} & set(self.columns)
            ],
            axis=0,
        )
        is_in_comma_file = np.isin(self.file, self.files[has_decimal_comma])
        self.add_error(
            is_ambiguous & (has_comma != is_in_comma_file),
            lambda index: (
                f"{column} is {texts[index]!r}, whose mark could be for decimals or thousands"
            ),
            "Save the file with decimal points and no thousands separator.",
        )

    def find_repeats(self, values: Floats) -> Mask:
        """Return whether an earlier row of the same file has each row's value."""
        return pd.DataFrame({"file": self.file, "value": values}).duplicated().to_numpy()

    def reject_missing_codes(self, column: str, values: Floats) -> Floats:
        """Report undeclared missing-value codes such as -99; return ``values`` unchanged."""
        self.add_error(
            cells.find_missing_codes(values),
            lambda index: (
                f"{column} is {values[index]:g}, which looks like a code for a missing value"
            ),
            "List it under decisions.missing, or correct the cell.",
        )
        return values

    def match_labels(self, labels: Texts, patterns: Iterable[Label]) -> Mask:
        """Return whether each label matches any of ``patterns``, which may be globs."""
        pattern_list = list(patterns)
        letter_case = self.config.letter_case

        def is_match(label: str) -> bool:
            return any(cells.match_label(label, pattern, letter_case) for pattern in pattern_list)

        return map_unique(is_match, labels, bool)

    def _read_labels_with_fallback(
        self, column: str, fallback_columns: Mapping[str, Texts] | None
    ) -> tuple[Texts, Mask]:
        """Return the labels of ``column``, and whether each row has the column or a fallback."""
        labels = self.read_labels(column)
        has_column = self.has_column(column)
        if fallback_columns and column in fallback_columns:
            return np.where(has_column, labels, fallback_columns[column]), self.is_present
        return labels, has_column

    def match_where(
        self, where: Where, fallback_columns: Mapping[str, Texts] | None = None
    ) -> Mask:
        """Return whether each row matches every column of ``where``.

        ``fallback_columns`` supplies the labels of columns that a file lacks.
        """
        is_match = self.is_present
        for column, expected in where.items():
            labels, has_column = self._read_labels_with_fallback(column, fallback_columns)
            patterns = expected if isinstance(expected, list) else [expected]
            is_match &= has_column & self.match_labels(labels, patterns)
        return is_match

    def explain_no_match(
        self, where: Where, key: str, fallback_columns: Mapping[str, Texts] | None = None
    ) -> str:
        """Return the message for a ``where`` that matches no row, with its columns' labels."""
        details = []
        for column in where:
            labels, has_column = self._read_labels_with_fallback(column, fallback_columns)
            if has_column.any():
                observed = pd.Series(labels[has_column]).replace("", "n/a").value_counts().index
                details.append(f"{column} holds {format_truncated_list(observed, 12)}.")
            else:
                header = self.sources[self.file.max()].header
                details.append(
                    f"No file has a column {column!r}.{suggest_name(column, header)} "
                    f"The columns are {format_truncated_list(header, 30)}."
                )
        condition = " and ".join(f"{column} = {value!r}" for column, value in where.items())
        return f"{key}: no row has {condition}. {' '.join(details)}"


def validate_row_count(paths: Sequence[Path], limit: int) -> None:
    """Reject more than ``MAX_ROWS`` rows before parsing, which needs about 20 times the file size.

    ``limit`` is the maximum size of one file, in bytes.
    """
    if sum(path.stat().st_size for path in paths if path.is_file()) < _MIN_ROW_BYTES * MAX_ROWS:
        return
    row_count = 0
    for path in paths:
        with suppress(InputError):  # Reading the file will report it.
            row_count += count_rows(path, limit)
        _enforce_row_limit(path, row_count)


def _enforce_row_limit(path: Path, row_count: int) -> None:
    if row_count > MAX_ROWS:
        raise InputError(f"{path}: the task has over {MAX_ROWS:,} rows, which is the limit.")


def gather_rows(
    tables: Iterable[TextTable], names: Iterable[str], config: DecisionsSection
) -> EventRows:
    """Concatenate the columns ``names`` of ``tables``, with empty cells where a table lacks one."""
    columns: dict[str, list[str]] = {name: [] for name in names}
    sources: list[RowSource] = []
    row_counts = []
    lines = []
    for table in tables:
        if sources and sources[-1].header == table.header:
            matching_columns = sources[-1].matching_columns
        else:
            matching_columns = _match_columns(table.header, columns)
        sources.append(RowSource(table.path, table.header, matching_columns))
        row_counts.append(len(table.rows))
        lines += table.lines
        _enforce_row_limit(table.path, len(lines))
        for name, column in columns.items():
            if matching_columns[name]:
                column_index = table.header.index(matching_columns[name][0])
                column += map(itemgetter(column_index), table.rows)
            else:
                column += [""] * len(table.rows)
    return EventRows(
        sources=_drop_conflicting_matches(sources),
        columns={name: np.array([*column, ""], object) for name, column in columns.items()},
        files=np.append(np.repeat(np.arange(len(row_counts)), row_counts), -1),
        lines=np.array([*lines, 0]),
        index=np.arange(len(lines)),
        config=config,
    )


def _match_columns(header: list[str], names: Iterable[str]) -> dict[str, list[str]]:
    """Return each name's exact matches in ``header``, or else its normalized matches."""
    columns_by_key = defaultdict(list)
    for column in header:
        columns_by_key[normalize_column_name(column)].append(column)
    matches = {}
    for name in names:
        keys = IMPLICIT_COLUMN_KEYS.get(name, [normalize_column_name(name)])
        candidates = next((columns_by_key[key] for key in keys if key in columns_by_key), [])
        matches[name] = [name] * header.count(name) or candidates
    return matches


def _drop_conflicting_matches(sources: list[RowSource]) -> list[RowSource]:
    """Drop inexact matches such as Feedback for feedback, if any file has both columns."""
    headers = {frozenset(source.header) for source in sources}
    if len(headers) == 1:
        return sources

    def is_compatible(name: str, column: str) -> bool:
        return column == name or not any({column, name} <= header for header in headers)

    def filter_matches(source: RowSource) -> dict[str, list[str]]:
        return {
            name: [column for column in columns if is_compatible(name, column)]
            for name, columns in source.matching_columns.items()
        }

    return [replace(source, matching_columns=filter_matches(source)) for source in sources]
