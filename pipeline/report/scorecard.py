"""Measured results against their criteria: the page of phenomena, validation and power runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import pandas as pd

from putamen.pipeline.io.writers import write_table


class PlotDescription(Protocol):
    @property
    def kind(self) -> str: ...
    @property
    def x_label(self) -> str: ...
    @property
    def y_label(self) -> str: ...
    @property
    def reference(self) -> float | None: ...


@dataclass(frozen=True)
class ScorePlot:
    """How to draw a row's table.

    ``reference`` is the y value of a dashed line. If ``share``, the y axis spans 0 to 1.
    """

    kind: Literal["line", "bar"]
    x_label: str
    y_label: str
    reference: float | None = None
    share: bool = False


@dataclass(frozen=True)
class ScoreRow:
    """One result. ``passed`` is None if it is only reported.

    ``table`` has the columns ``series, x, mean`` and, optionally, ``lower, upper``.
    """

    name: str
    measured: str
    criterion: str
    passed: bool | None
    published: str = ""
    source: str = ""
    section: str = ""
    table: pd.DataFrame | None = None
    plot: PlotDescription | None = None


def tabulate_results(rows: Sequence[ScoreRow]) -> pd.DataFrame:
    """Return the table for ``results.tsv``, with one row for each of ``rows``."""
    columns = ["name", "measured", "criterion", "passed", "published", "source"]
    table = pd.DataFrame([[getattr(row, name) for name in columns] for row in rows], None, columns)
    return table.astype({"passed": "boolean"}).replace("", None)


def write_scorecard(
    out: Path,
    title: str,
    rows: Sequence[ScoreRow],
    *,
    summary: Sequence[str] = (),
    methods: Sequence[str] = (),
    tables: Mapping[str, pd.DataFrame] | None = None,
) -> Path:
    """Write ``results.tsv``, the figures and ``report.html``.

    Parameters
    ----------
    out : Path
        The output directory.
    title : str
    rows : sequence of ScoreRow
    summary, methods : sequence of str
        Sentences for the first and the last section.
    tables : mapping, optional
        Additional tables, by title.

    Returns
    -------
    Path
        The path of ``report.html``.
    """
    from putamen.pipeline.report.charts import use_report_style
    from putamen.pipeline.report.render import write_page
    from putamen.pipeline.report.sections.scores import build_scorecard_page

    write_table(out / "results.tsv", tabulate_results(rows))
    with use_report_style():
        page = build_scorecard_page(out, title, rows, summary, methods, tables or {})
        return write_page(out / "report.html", page)
