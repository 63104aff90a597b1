"""The scorecard page."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from putamen.pipeline.formatting import format_count
from putamen.pipeline.io.writers import write_table
from putamen.pipeline.report import charts
from putamen.pipeline.report.blocks import (
    Block,
    Cell,
    Chart,
    Heading,
    Item,
    Items,
    MethodsBlock,
    Page,
    PageSection,
    Text,
    build_table,
)
from putamen.pipeline.report.citations import resolve_citations
from putamen.pipeline.report.scorecard import PlotDescription, ScorePlot, ScoreRow

_VERDICTS = {True: Cell("✓ passed", tone="good"), False: Cell("✗ failed", tone="bad")}


def build_scorecard_page(
    output_directory: Path,
    title: str,
    rows: Sequence[ScoreRow],
    summary: Sequence[str],
    methods: Sequence[str],
    tables: Mapping[str, pd.DataFrame],
) -> Page:
    """Build the page of ``rows``, and write ``tables`` as TSV files under ``figures/``."""
    rows_by_slug = {
        _create_slug(f"{index:02} {row.name}"): row for index, row in enumerate(rows, start=1)
    }
    evaluated_rows = [row for row in rows if row.passed is not None]
    failed_rows = [row for row in evaluated_rows if not row.passed]
    sections = [PageSection("summary", "Summary", _build_summary(rows_by_slug, summary))]
    for index, heading in enumerate(dict.fromkeys(row.section for row in rows)):
        members = {name: row for name, row in rows_by_slug.items() if row.section == heading}
        blocks = [block for name, row in members.items() for block in _build_row_blocks(name, row)]
        sections.append(PageSection(f"part-{index + 1}", heading or "Results", blocks))
    sections.append(PageSection("tables", "Tables", _build_tables(output_directory, tables)))
    if methods:
        paragraphs, references = resolve_citations([" ".join(methods)])
        text = MethodsBlock(paragraphs, [reference.format_in_full() for reference in references])
        sections.append(PageSection("methods", "Methods", [text]))
    tiles = {
        "passed": f"{len(evaluated_rows) - len(failed_rows)} of {len(evaluated_rows)}",
        "failed": str(len(failed_rows)),
    }
    return Page(title, format_count(len(rows), "result"), sections, tiles if evaluated_rows else {})


def _create_slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:60].strip("-")


def _get_verdict_cell(row: ScoreRow) -> Cell | None:
    return None if row.passed is None else _VERDICTS[bool(row.passed)]


def _build_summary(rows: Mapping[str, ScoreRow], sentences: Sequence[str]) -> list[Block]:
    failures = [
        Item(f"Failed: {row.name}", [row.measured], f"#row-{name}")
        for name, row in rows.items()
        if row.passed is not None and not row.passed
    ]
    frame = pd.DataFrame(
        {
            "Verdict": _get_verdict_cell(row),
            "Result": Cell(row.name, f"#row-{name}"),
            "Measured": row.measured,
            "Criterion": row.criterion or None,
        }
        for name, row in rows.items()
    )
    return [
        *map(Text, sentences),
        *([Items(failures, "caution")] if failures else []),
        *build_table("", frame, source="results.tsv"),
    ]


def _build_row_blocks(name: str, row: ScoreRow) -> list[Block]:
    verdict = _get_verdict_cell(row)
    details = {
        "Measured": row.measured,
        "Criterion": row.criterion,
        "Published": row.published,
        "Source": row.source,
    }
    items = [Item(lead, [text]) for lead, text in details.items() if text]
    heading = Heading(row.name, f"row-{name}", verdict)
    if row.table is None or row.plot is None or row.table.empty:
        return [heading, Items(items, "facts")]
    caption = "Means with 95% intervals." if "lower" in row.table else ""
    chart = Chart(name, "", caption, _draw_plot(row.table, row.plot), row.table)
    return [heading, Items(items, "facts"), chart]


def _draw_plot(chart_data: pd.DataFrame, plot: PlotDescription) -> Figure:
    figure, axes = charts.create_plot(plot.x_label, plot.y_label, height=3.4)
    chart_data = chart_data.reindex(columns=["series", "x", "mean", "lower", "upper"])
    chart_data = chart_data.astype(dict.fromkeys(("mean", "lower", "upper"), float))
    position = chart_data["x"]
    if plot.kind == "bar" or not pd.api.types.is_numeric_dtype(position):
        codes, levels = pd.factorize(position, use_na_sentinel=False)
        position = pd.Series(codes, chart_data.index)
        charts.set_category_ticks(axes, [f"{x:g}" if isinstance(x, float) else x for x in levels])
    elif (position == position.round()).all():
        charts.set_integer_ticks(axes.xaxis)
    series = chart_data.assign(x=position).groupby("series", sort=False, dropna=False)
    legend_entries = {}
    for index, (label, rows) in enumerate(series):
        color, marker = charts.get_series_style(label, index)
        x = rows["x"].to_numpy(float)
        if plot.kind == "bar":
            x = x + charts.compute_dodge_offset(index, series.ngroups)
            axes.bar(x, rows["mean"], 0.76 / series.ngroups, color=color)
            axes.vlines(x, rows["lower"], rows["upper"], color=charts.TEXT_COLOUR, linewidth=1.2)
            legend_entries[str(label)] = charts.get_bar_legend_style(color)
        else:
            legend_entries[str(label)] = {"color": color, "marker": marker}
            axes.plot(
                x, rows["mean"], markevery=int(np.ceil(len(x) / 15)), **legend_entries[str(label)]
            )
            charts.draw_interval_band(axes, x, rows, color)
    charts.draw_reference_line(axes, y=plot.reference)
    if isinstance(plot, ScorePlot) and plot.share:
        axes.set_ylim(-0.03, 1.03)
    charts.add_legend(figure, legend_entries if len(legend_entries) > 1 else {})
    return figure


def _build_tables(output_directory: Path, tables: Mapping[str, pd.DataFrame]) -> list[Block]:
    blocks = []
    for index, (title, frame) in enumerate(tables.items(), start=1):
        source = f"figures/{_create_slug(f'table {index} {title}')}.tsv"
        write_table(output_directory / source, frame)
        blocks += build_table(title, frame, source=source)
    return blocks
