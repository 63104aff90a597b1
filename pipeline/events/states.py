"""Parsing of the state of each decision."""

import numpy as np

from putamen.pipeline.events.labels import find_canonical_spellings, zip_columns
from putamen.pipeline.events.rows import EventRows, Texts, map_unique
from putamen.pipeline.io.record import Record

DEFAULT_STATE = "all"


def read_states(rows: EventRows, record: Record) -> Texts:
    """Return the state label of each row. The labels of several columns are joined by a slash."""
    columns = [_read_state_column(rows, column, record) for column in rows.stage.state_columns]
    if not columns:
        return np.full(len(rows), DEFAULT_STATE, object)
    return map_unique(lambda parts: "/".join(parts) if any(parts) else "n/a", zip_columns(columns))


def _read_state_column(rows: EventRows, column: str, record: Record) -> Texts:
    rows.require_column(column, f"{rows.stage.key}.state")
    labels = rows.read_labels(column)
    rows.add_error(
        (labels == "") & rows.has_column(column),
        lambda _: f"the decision has no {column}",
        "Fill it in, or leave such rows out with decisions.where.",
    )
    return map_unique(find_canonical_spellings(rows, zip(labels), "state", record).get, labels)
