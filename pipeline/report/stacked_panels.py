"""Vertically stacked panels that share an x axis, for the pages of participants.

The margins are computed directly from text widths, because matplotlib's constrained layout draws
the figure to measure it. docs/report.md gives the CPU time that this saves.
"""

from functools import lru_cache

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import LayoutEngine
from matplotlib.textpath import text_to_path

# All lengths are in points.
_PADDING = 4
_TICK_LENGTH = 7
_LINE_HEIGHT = 13
_PANEL_GAP = 14


@lru_cache(1024)
def _measure_text_width(text: str) -> float:
    return text_to_path.get_text_width_height_descent(text, FontProperties(), ismath=False)[0]


def _measure_tick_label_width(axes: Axes) -> float:
    """Return the width of the widest visible label on the y axis."""
    lower, upper = sorted(axes.get_ylim())
    ticks = axes.yaxis.get_majorticklocs()
    labels = axes.yaxis.get_major_formatter().format_ticks(list(ticks))
    visible = (label for label, tick in zip(labels, ticks, strict=True) if lower <= tick <= upper)
    return max(map(_measure_text_width, visible), default=0)


class _StackedLayout(LayoutEngine):
    @property
    def adjust_compatible(self) -> bool:
        return True

    @property
    def colorbar_gridspec(self) -> bool:
        return False

    def execute(self, fig: Figure) -> None:
        width, height = 72 * fig.get_size_inches()
        panels = fig.axes
        tick_width = _TICK_LENGTH + max(map(_measure_tick_label_width, panels)) + _PADDING
        label_line_count = max(len(axes.get_ylabel().splitlines()) for axes in panels)
        left = tick_width + _LINE_HEIGHT * label_line_count
        # The last x tick label may be centred on the end of its axis.
        overhang = _measure_text_width(f"{panels[-1].get_xlim()[1]:.0f}") / 2
        panel_width = width - left - overhang - _PADDING
        legend_height = sum(
            legend.get_window_extent().height * 72 / fig.dpi + _PADDING for legend in fig.legends
        )
        bottom = _TICK_LENGTH + 2 * _LINE_HEIGHT + _PADDING
        row_height = (height - legend_height - bottom) / len(panels)
        panel_height = row_height - _PANEL_GAP
        for index, axes in enumerate(reversed(panels)):
            y = bottom + index * row_height
            axes.set_position(
                (left / width, y / height, panel_width / width, panel_height / height)
            )
            axes.yaxis.set_label_coords(-tick_width / panel_width, 0.5)
            axes.xaxis.set_label_coords(0.5, -(_TICK_LENGTH + _LINE_HEIGHT + 1) / panel_height)


def create_stacked_panels(count: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    """Create a figure of ``width`` by ``height`` inches with ``count`` panels, top first."""
    figure = Figure((width, height), layout=_StackedLayout())
    return figure, list(figure.subplots(count, sharex=True, squeeze=False)[:, 0])
