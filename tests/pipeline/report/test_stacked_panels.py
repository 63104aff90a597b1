import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from putamen.pipeline.report import charts
from putamen.pipeline.report.stacked_panels import create_stacked_panels


@pytest.mark.parametrize("width", [charts.HALF_WIDTH, charts.FULL_WIDTH])
@pytest.mark.parametrize("size", [1, 0.0007, 90_000, 3e9])
def test_create_stacked_panels_neither_clips_nor_overlaps(width, size):
    with charts.use_report_style():
        figure, panels = create_stacked_panels(2, width, 3.8)
        for axes in panels:
            axes.plot([0, 10_000], [-size, size])
            axes.set(ylabel="Signal", xlim=(0, 10_000))
        panels[-1].set_xlabel("Decision")
        charts.add_legend(figure, {f"The key's entry {n}": {} for n in range(4)})
        FigureCanvasAgg(figure).draw()
        boxes = [figure.legends[0].get_window_extent(), *(axes.get_tightbbox() for axes in panels)]
        assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
        assert not boxes[0].overlaps(boxes[1])
        ticks = [label.get_window_extent() for label in panels[0].get_yticklabels()[1:-1]]
        assert not panels[0].yaxis.label.get_window_extent().count_overlaps(ticks)
