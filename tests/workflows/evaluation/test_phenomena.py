import pandas as pd
import pytest

from putamen.pipeline.errors import InputError
from putamen.workflows.evaluation.phenomena.command import PHENOMENA, run_phenomena


def test_phenomena_are_numbered_1_to_42():
    assert list(PHENOMENA) == list(range(1, 43))


@pytest.mark.slow
def test_run_phenomena_results_do_not_depend_on_nprocs(tmp_path):
    results = run_phenomena(tmp_path, only=[15, 2], nprocs=2)
    assert results.equals(run_phenomena(tmp_path, only=[2, 15], nprocs=1))
    table = pd.read_csv(tmp_path / "results.tsv", sep="\t")
    assert table["name"].tolist() == ["2. Specific plasticity", "15. Dopamine speeds responses"]
    assert table["passed"].all()
    assert results["measured"][1] in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_run_phenomena_rejects_unknown_row(tmp_path):
    with pytest.raises(InputError, match="no row 43"):
        run_phenomena(tmp_path, only=[1, 43])


@pytest.mark.parametrize("name", ["report.html", "results.tsv"])
def test_run_phenomena_does_not_overwrite_foreign_files(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="contains other files"):
        run_phenomena(tmp_path, only=[2])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "sample_fraction"),
    [(35, 0.15), (36, 0.15), (37, 0.15), (41, 0.15), (40, 0.04), (38, 0.04)],
)
def test_measure_reproduces_maze_findings(number, sample_fraction):
    measurement = PHENOMENA[number].measure(1, sample_fraction)
    sizes = measurement.table.set_index(["series", "x"])
    # The other halves of these criteria are about small effects, which need the full sample.
    if number == 37:
        assert sizes.loc[("learners", "putamen"), "mean"] >= 0.6
    elif number == 38:
        assert sizes.loc[("cortical seed", "learners"), "lower"] > 0
    else:
        assert measurement.passed, measurement.measured


@pytest.mark.slow
def test_measure_null_circuits_has_low_false_positive_rate():
    assert PHENOMENA[42].measure(1, 0.06).table["mean"].mean() < 0.1
