"""Parsing of the options that the study file lists for each decision."""

from collections.abc import Iterable

import numpy as np

from putamen.pipeline.arrays import Mask
from putamen.pipeline.config.events import SplitOptions
from putamen.pipeline.errors import InputError
from putamen.pipeline.events.labels import zip_columns
from putamen.pipeline.events.rows import EventRows, Texts, map_unique
from putamen.pipeline.formatting import format_truncated_list
from putamen.pipeline.io import cells

MAX_OPTIONS = 64


def read_options(rows: EventRows) -> Texts:
    """Return a tuple of option labels per row; empty if the stage has no ``options`` key."""
    source = rows.stage.options
    if isinstance(source, SplitOptions):
        return map_unique(
            lambda cell: _split_options(cell, source.split), rows.read_labels(source.column)
        )
    if isinstance(source, list):
        option_cells = zip_columns([rows.read_labels(column) for column in source])
        return map_unique(lambda labels: tuple(filter(None, labels)), option_cells)
    labels = source.labels if source else []
    if len(labels) > MAX_OPTIONS:
        raise InputError(
            *rows.problems,
            f"{rows.stage.key}.options lists {len(labels):,} labels, and the limit at one decision "
            f"is {MAX_OPTIONS}. If only a few are shown at a time, name the columns that hold "
            "them.",
        )
    return repeat_options(map(cells.normalize_label, labels), len(rows))


def _split_options(cell: str, separator: str) -> tuple[str, ...]:
    labels = map(cells.normalize_label, cell.split(separator) if separator else cell)
    return tuple(label for label in labels if label not in cells.BLANK)


def repeat_options(labels: Iterable[str], row_count: int) -> Texts:
    """Return an object array that holds the tuple of ``labels`` ``row_count`` times."""
    options = np.empty(row_count, object)
    options.fill(tuple(labels))
    return options


def is_offered(choices: Texts, options: Texts) -> Mask:
    """Return whether each choice is in the tuple of ``options`` of its row."""
    return map_unique(lambda pair: pair[0] in pair[1], zip_columns([choices, options]), bool)


def require_option_columns(rows: EventRows) -> None:
    """Report the option columns that a file lacks."""
    stage = rows.stage
    for column in stage.option_columns:
        rows.require_column(column, f"{stage.key}.options")
    if isinstance(stage.options, list) and not any(
        rows.has_column(column).any() for column in stage.options
    ):
        rows.problems.append(
            f"{stage.key}.options lists columns. To list the options themselves, write "
            "options = { labels = [...] }."
        )


def validate_options(rows: EventRows, options: Texts) -> None:
    """Report the rows with duplicate options, or with more than ``MAX_OPTIONS``."""

    def is_invalid(labels: tuple[str, ...]) -> bool:
        return len(set(labels)) < len(labels) or len(labels) > MAX_OPTIONS

    def describe_options(index: int) -> str:
        labels = options[index]
        if len(labels) <= MAX_OPTIONS:
            return f"the options are {', '.join(labels):.80}"
        return f"there are {len(labels):,} options ({format_truncated_list(labels, 4)})"

    rows.add_error(
        map_unique(is_invalid, options, bool),
        describe_options,
        f"They must differ from each other, and the limit is {MAX_OPTIONS}.",
    )
