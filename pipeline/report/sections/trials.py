"""One participant's choices and signals, plotted by decision."""

from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from putamen.pipeline.config.schema import get_average_name
from putamen.pipeline.formatting import split_camel_case
from putamen.pipeline.report import charts, formatting
from putamen.pipeline.report.blocks import Block, Chart
from putamen.pipeline.report.stacked_panels import create_stacked_panels

_MIN_WINDOW = 7
_MAX_BOUNDARIES = 40
_MAX_OPTIONS = 8
_LABEL_WIDTH = 18
_COLUMNS = ("run", "state", "choice", "outcome", "of_interest", "correct", "predictedCorrect")
_OBSERVATION_LABELS = {
    "choice": "Choice",
    "second_choice": "Second choice",
    "response": "Response",
    "response_time": "Response time (s)",
}

LegendEntries = dict[str, dict[str, Any]]


def build_trials_chart(
    name: str,
    title: str,
    trials: pd.DataFrame,
    signals: Sequence[str],
    *,
    group: str,
    is_wide: bool,
    response_times: bool = False,
) -> list[Block]:
    """Plot a panel for each kind of observed behaviour, and one for each of ``signals``."""
    is_scored = "correct" in trials and bool(trials["correct"].notna().any())
    observed = _select_observations(trials, is_scored, response_times)
    panel_count = is_scored + len(observed) + len(signals)
    if not panel_count:
        return []
    trials = trials.set_axis(pd.RangeIndex(1, len(trials) + 1, name="decision"))
    figure, panels = create_stacked_panels(
        panel_count, charts.FULL_WIDTH if is_wide else charts.HALF_WIDTH, 1.0 + 1.4 * panel_count
    )
    style = charts.get_series_style(group)
    window = max(_MIN_WINDOW, len(trials) // max(1, trials["reset"].sum()) // 15 | 1)
    legend_entries = _draw_accuracy(panels[0], trials, style, window) if is_scored else {}
    for axes, column in zip(panels[is_scored:], observed, strict=False):
        _draw_observations(axes, trials[column].dropna(), style)
    for axes, signal in zip(panels[is_scored + len(observed) :], signals, strict=True):
        legend_entries |= _draw_signal(axes, trials, signal, style, with_average=is_wide)
    run_starts = trials.index[trials["run"] != trials["run"].shift()][1:]
    for axes in panels:
        draw_run_boundaries(axes, run_starts - 0.5)
    panels[-1].set_xlabel("Decision")
    charts.set_integer_ticks(panels[-1].xaxis)
    charts.add_legend(figure, legend_entries)
    caption = "Signals are in their own units, before z-scoring. "
    if is_scored:
        caption = (
            "Ticks are correct (1) and incorrect (0) choices, and lines are means over "
            f"{window} of them. {caption}"
        )
    if 0 < len(run_starts) <= _MAX_BOUNDARIES:
        caption += "Vertical lines separate the runs."
    columns = dict.fromkeys([*_COLUMNS, *observed, *signals, *map(get_average_name, signals)])
    return [Chart(name, title, caption, figure, trials.filter(list(columns)).reset_index())]


def _select_observations(trials: pd.DataFrame, is_scored: bool, response_times: bool) -> list[str]:
    """Return the columns of behaviour to draw. Scored choices have a panel of their own."""
    choice_columns = ["second_choice"] if is_scored else ["choice", "second_choice"]
    columns = [
        column
        for column in choice_columns
        if column in trials and 1 < trials[column].nunique() <= _MAX_OPTIONS
    ]
    numeric_columns = ["response", "response_time"] if response_times else ["response"]
    return columns + [name for name in numeric_columns if name in trials and trials[name].count()]


def _draw_observations(axes: Axes, values: pd.Series, style: charts.SeriesStyle) -> None:
    """Draw numbers as points, and labels as a row of ticks for each option."""
    axes.set_ylabel(_OBSERVATION_LABELS[str(values.name)])
    if values.dtype.kind in "iuf":
        charts.draw_points(axes, values.index, values, style, 0.9)
        return
    codes, labels = pd.factorize(values, sort=True)
    axes.plot(values.index, codes, "|", color=style.color, markersize=6)
    charts.set_category_ticks(
        axes, [formatting.truncate_label(label, 14) for label in labels], vertical=True
    )


def draw_run_boundaries(axes: Axes, positions: Any) -> None:
    """Draw a vertical line at each run boundary in ``positions``, unless there are too many."""
    if 0 < len(positions) <= _MAX_BOUNDARIES:
        span = axes.get_xaxis_transform()
        axes.vlines(positions, 0, 1, "#c5cad2", transform=span, linewidth=0.8, zorder=0.5)


def _compute_running_mean(
    trials: pd.DataFrame, column: str, window: int
) -> tuple[pd.Index, pd.Series]:
    """Return the x and y of a moving average within blocks, with NaN at each reset."""
    values = trials[column].astype(float).dropna()
    blocks = trials["reset"].cumsum()[values.index]
    means = values.groupby(blocks).rolling(window, min_periods=1, center=True).mean().droplevel(0)
    gaps = pd.Series(np.nan, trials.index[trials["reset"]] - 0.5)
    line = pd.concat([means, gaps]).sort_index()
    return line.index, line


def _draw_accuracy(
    axes: Axes, trials: pd.DataFrame, style: charts.SeriesStyle, window: int
) -> LegendEntries:
    correct = trials["correct"].astype(float).dropna()
    axes.plot(correct.index, 1.16 * correct - 0.08, "|", color=style.color, markersize=4)
    legend_entries: LegendEntries = {"Choices": {"color": style.color}}
    axes.plot(*_compute_running_mean(trials, "correct", window), **legend_entries["Choices"])
    if "predictedCorrect" in trials and trials["predictedCorrect"].notna().any():
        legend_entries["Model"] = {"color": charts.TEXT_COLOUR, "linestyle": "--", "linewidth": 1.1}
        axes.plot(
            *_compute_running_mean(trials, "predictedCorrect", window), **legend_entries["Model"]
        )
    axes.set(ylabel="Share correct", ylim=(-0.16, 1.16), yticks=[0, 0.5, 1])
    return legend_entries


def _draw_signal(
    axes: Axes, trials: pd.DataFrame, signal: str, style: charts.SeriesStyle, *, with_average: bool
) -> LegendEntries:
    is_of_interest = trials["of_interest"].astype(bool)
    legend_entries = {}
    if not is_of_interest.all():
        background_style = charts.SeriesStyle("#aab1bb", ".")
        charts.draw_points(
            axes,
            trials.index[~is_of_interest],
            trials[signal][~is_of_interest],
            background_style,
            0.9,
        )
        legend_entries["Of no interest"] = {**background_style._asdict(), "linestyle": ""}
    charts.draw_points(
        axes, trials.index[is_of_interest], trials[signal][is_of_interest], style, 0.9
    )
    if with_average and (average := get_average_name(signal)) in trials:
        legend_entries["Average learner"] = {
            "color": charts.TEXT_COLOUR,
            "marker": "_",
            "linestyle": "",
        }
        axes.plot(
            trials[average][is_of_interest], markersize=4, **legend_entries["Average learner"]
        )
    label = formatting.truncate_label(
        formatting.capitalize_word(split_camel_case(signal)), 2 * _LABEL_WIDTH
    )
    axes.set_ylabel(fill(label, _LABEL_WIDTH))
    return legend_entries
