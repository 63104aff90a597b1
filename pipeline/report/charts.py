"""The report's matplotlib style, and the plot elements that its sections share."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from textwrap import fill
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from putamen.pipeline.arrays import Floats
from putamen.pipeline.report import formatting

# Figure widths, in inches.
HALF_WIDTH = 4.9
FULL_WIDTH = 10.0
TEXT_COLOUR = "#1c2430"
GREY = "#6b7480"
# The Okabe-Ito palette, which is distinguishable with the common colour vision deficiencies.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = PALETTE = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9",
)  # fmt: skip
_CHARACTERS_PER_INCH = 14
_MARKERS = "os^DvPX"
_RC_PARAMS: dict[Any, Any] = {
    "axes.edgecolor": GREY,
    "axes.labelcolor": TEXT_COLOUR,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Helvetica", "Arial", "sans-serif"],
    "font.size": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "putamen",
    "text.color": TEXT_COLOUR,
    "text.parse_math": False,
    "xtick.color": GREY,
    "xtick.labelcolor": TEXT_COLOUR,
    "ytick.color": GREY,
    "ytick.labelcolor": TEXT_COLOUR,
}


class SeriesStyle(NamedTuple):
    color: str
    marker: str


_GROUP_STYLES = {
    "learners": SeriesStyle(BLUE, "o"),
    "nonlearners": SeriesStyle(VERMILION, "s"),
    "all": SeriesStyle("#4a5360", "D"),
}


@contextmanager
def use_report_style() -> Iterator[None]:
    """Apply the report's rcParams within the block, overriding the user's matplotlibrc."""
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with mpl.rc_context(defaults | _RC_PARAMS), warnings.catch_warnings():
        # An SVG's text is rendered by the browser, which has the glyphs that matplotlib lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def get_series_style(name: object, index: int = 0) -> SeriesStyle:
    """Return the fixed style of a learner group, or else the style of series number ``index``."""
    default_style = SeriesStyle(PALETTE[index % len(PALETTE)], _MARKERS[index % len(_MARKERS)])
    return _GROUP_STYLES.get(str(name), default_style)


def create_figure(width: float = HALF_WIDTH, height: float = 3.2) -> Figure:
    """Create an empty figure of ``width`` by ``height`` inches."""
    return Figure((width, height), layout="constrained")


def create_plot(
    x_label: str, y_label: str, width: float = HALF_WIDTH, height: float = 3.2
) -> tuple[Figure, Axes]:
    """Create a figure of ``width`` by ``height`` inches with one labelled axes."""
    figure = create_figure(width, height)
    return figure, figure.add_subplot(xlabel=x_label, ylabel=y_label)


def create_panels(
    count: int, max_columns: int = 4, height: float = 2.5
) -> tuple[Figure, list[Axes]]:
    """Create a grid of ``count`` axes. The figure has half width if ``count`` is at most 2."""
    column_count = min(count, max_columns)
    row_count = -(-count // column_count)
    figure = create_figure(HALF_WIDTH if count <= 2 else FULL_WIDTH, row_count * height + 0.4)
    return figure, [
        figure.add_subplot(row_count, column_count, index + 1) for index in range(count)
    ]


def add_legend(figure: Figure, entries: Mapping[str, Mapping[str, Any]]) -> None:
    """Add a legend above the axes. ``entries`` maps each label to its line properties."""
    if not entries:
        return
    labels = [formatting.truncate_label(label, 44) for label in entries]
    max_columns = int(figure.get_figwidth() * _CHARACTERS_PER_INCH / (max(map(len, labels)) + 6))
    handles = [Line2D([], [], **properties) for properties in entries.values()]
    figure.legend(
        handles,
        labels,
        loc="outside upper left",
        ncols=max(1, min(len(labels), max_columns)),
        columnspacing=1.2,
        handlelength=1.6,
        handletextpad=0.5,
    )


def get_bar_legend_style(color: str) -> dict[str, Any]:
    """Return the line properties of a bar's legend entry."""
    return {"color": color, "linewidth": 7, "solid_capstyle": "butt"}


def get_group_legend_entries(groups: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Return the legend entries of ``groups``; none if the only group is ``all``."""
    if list(groups) == ["all"]:
        return {}
    return {
        formatting.capitalize_word(formatting.format_group_name(name)): {
            **get_series_style(name, index)._asdict(),
            "linestyle": "",
        }
        for index, name in enumerate(groups)
    }


def draw_reference_line(axes: Axes, *, x: float | None = None, y: float | None = None) -> None:
    """Draw a dashed vertical line at ``x`` and a horizontal one at ``y``, where not None."""
    for draw, position in ((axes.axvline, x), (axes.axhline, y)):
        if position is not None:
            draw(position, color=GREY, linewidth=0.9, linestyle="--", zorder=0.5)


def set_integer_ticks(axis: Axis) -> None:
    """Restrict the major ticks of ``axis`` to integers."""
    axis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def set_category_ticks(
    axes: Axes, labels: Sequence[object], *, vertical: bool = False, wrap: bool = False
) -> None:
    """Label the positions 0, 1, 2... on the x axis or, if ``vertical``, down the y axis."""
    names = [formatting.truncate_label(label) for label in labels]
    if vertical:
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(len(names) - 0.5, -0.5)
        return
    names = [fill(name, 13, break_long_words=False) if wrap else name for name in names]
    max_length = max((len(line) for name in names for line in name.splitlines()), default=0)
    is_crowded = max_length * len(names) > _CHARACTERS_PER_INCH * (
        axes.figure.bbox.width / axes.figure.dpi - 1.3
    )
    rotation: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(names)), names, **(rotation if is_crowded else {}))
    axes.set_xlim(-0.5, len(names) - 0.5)


def compute_dodge_offset(index: int, count: int, span: float = 0.8) -> float:
    """Return the offset of series ``index`` of ``count`` within a category of width ``span``."""
    return (index - (count - 1) / 2) * span / count


def compute_jitter(count: int, width: float) -> Floats:
    """Return ``count`` deterministic, evenly spread offsets within ``width`` (golden ratio)."""
    return ((np.arange(count) * 0.618034 + 0.5) % 1 - 0.5) * width


def draw_points(
    axes: Axes, x: ArrayLike, y: ArrayLike, style: SeriesStyle, alpha: float = 0.55
) -> None:
    """Draw a scatter plot. Over 600 points are rasterized, to keep the SVG small."""
    is_rasterized = np.size(x) > 600
    axes.plot(
        x,
        y,
        linestyle="",
        markersize=2 if is_rasterized else 4,
        markeredgewidth=0,
        alpha=alpha,
        rasterized=is_rasterized,
        **style._asdict(),
    )


def draw_strip_plot(
    axes: Axes, values: pd.Series, groups: Mapping[str, pd.Index], position: float = 0
) -> None:
    """Draw each group's ``values`` as jittered points near ``position``, with a median bar."""
    for index, (name, members) in enumerate(groups.items()):
        group_values = values[values.index.isin(members)].dropna()
        width = 0.5 / len(groups)
        centre = position + compute_dodge_offset(index, len(groups))
        draw_points(
            axes,
            centre + compute_jitter(len(group_values), width),
            group_values,
            get_series_style(name),
        )
        if len(group_values):
            axes.plot(
                centre + width * np.array([-0.65, 0.65]),
                [group_values.median()] * 2,
                color=TEXT_COLOUR,
            )


def draw_interval_band(axes: Axes, x: ArrayLike, rows: pd.DataFrame, color: str) -> None:
    """Shade between the ``lower`` and ``upper`` columns of ``rows``, if it has them."""
    if {"lower", "upper"} <= set(rows):
        lower, upper = (rows[side].to_numpy(float) for side in ("lower", "upper"))
        axes.fill_between(np.asarray(x), lower, upper, color=color, alpha=0.18, linewidth=0)


def draw_heatmap(axes: Axes, matrix: pd.DataFrame) -> None:
    """Draw a ``matrix`` of proportions, with the values annotated if it has at most 12 rows."""
    values = matrix.to_numpy(float)
    axes.pcolormesh(
        np.arange(values.shape[1] + 1) - 0.5,
        np.arange(values.shape[0] + 1) - 0.5,
        values,
        cmap="Blues",
        vmin=0,
        vmax=1,
        edgecolors="white",
        linewidth=1,
    )
    set_category_ticks(axes, list(matrix.columns))
    set_category_ticks(axes, list(matrix.index), vertical=True)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    if len(values) > 12:
        return
    for (row, column), value in np.ndenumerate(values):
        text = formatting.format_fixed(value)
        color = "white" if value > 0.6 else TEXT_COLOUR
        size = 9 if len(values) <= 7 else 6.5
        axes.text(column, row, text, ha="center", va="center", color=color, size=size)
