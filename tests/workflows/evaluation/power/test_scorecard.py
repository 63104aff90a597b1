import pandas as pd

from putamen.workflows.evaluation.power.scorecard import describe_smallest_design


def create_curve(*points):
    table = pd.DataFrame(points, columns=["people", "runs", "power", "lower"])
    return table.assign(upper=1.0, trials=10 * table["runs"], minutes=5.0 * table["runs"])


def test_describe_smallest_design_minimizes_scanner_time():
    curve = create_curve(
        (20, 1, 0.5, 0.3), (60, 1, 0.85, 0.7), (20, 4, 0.95, 0.85), (60, 4, 1, 0.9)
    )
    smallest, conservative = describe_smallest_design(curve).split(" With the whole interval")
    assert smallest.startswith("60 participants × 1 run (10 trials, 5 min): 85.0%")
    assert "20 participants × 4 runs" in conservative


def test_describe_smallest_design_reports_unreached_target():
    text = describe_smallest_design(create_curve((20, 1, 0.1, 0), (60, 1, 0.79, 0.7)))
    assert text.startswith("No design tried reaches 80%. The best is 60 participants")
