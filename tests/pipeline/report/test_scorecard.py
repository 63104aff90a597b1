from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from support.report import HOSTILE, Html

from putamen.pipeline.report.scorecard import ScorePlot, ScoreRow, write_scorecard


def create_plot_data(series="intact", x=(1, 2)):
    table = pd.DataFrame({"series": series, "x": list(x), "mean": [0.5, np.nan]})
    return table.assign(lower=table["mean"] - 0.1, upper=table["mean"] + 0.1)


def test_write_scorecard_writes_table_and_lists_failures_first(tmp_path):
    rows = [
        ScoreRow("Rises", "0.9", "above 0.8", np.True_, "0.85", "A source"),
        ScoreRow("Falls", "=0.2", "below 0.1", False, section="Lesions"),
        ScoreRow("Power", "80%", "", None),
    ]
    page = Html(write_scorecard(tmp_path, "Checks", rows, methods=["AIC [@akaike1974]."]))
    results = pd.read_csv(tmp_path / "results.tsv", sep="\t", dtype=str, keep_default_na=False)
    assert list(results)[:4] == ["name", "measured", "criterion", "passed"]
    assert list(results["passed"]) == ["true", "false", "n/a"]
    assert results["measured"][1] == "'=0.2"
    assert "passed 1 of 2" in page.text("header")
    assert page.text("summary").split()[:3] == ["Summary", "Failed:", "Falls"]
    assert "AIC (Akaike, 1974)." in page.text("methods")


def test_write_scorecard_draws_share_from_zero_to_one(tmp_path):
    plot = ScorePlot("line", "Participants", "Power", 0.8, share=True)
    write_scorecard(
        tmp_path,
        "Power",
        [ScoreRow("a", "", "", None, table=create_plot_data(x=(8, 9)), plot=plot)],
    )
    (figure,) = (tmp_path / "figures").glob("*.svg")
    assert {"0.0", "1.0"} <= {node.text for node in ElementTree.parse(figure).findall(".//{*}text")}


def test_write_scorecard_accepts_no_rows(tmp_path):
    assert "0 results" in Html(write_scorecard(tmp_path, "Checks", [])).text()


@pytest.mark.parametrize("kind", ["line", "bar"])
def test_write_scorecard_keeps_labels_as_text_despite_rcparams(tmp_path, kind):
    labels = ["$x^$ <b>&", "_hidden\x01"]
    table = pd.concat(create_plot_data(label, ("$a$", "b")) for label in labels)
    row = ScoreRow(
        f"../{HOSTILE}", "m", "c", True, table=table, plot=ScorePlot(kind, HOSTILE, "y", 0.5)
    )
    with mpl.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        page = Html(write_scorecard(tmp_path, "Checks", [row]))
        assert mpl.rcParams["text.usetex"]
    (figure,) = (tmp_path / "figures").glob("*.svg")
    texts = {node.text.strip() for node in ElementTree.parse(figure).findall(".//{*}text")}
    assert {HOSTILE, "$a$", "$x^$ <b>&", "_hidden"} <= texts
    assert HOSTILE in page.text()
    assert not page.values("img", "onerror")
    saved = pd.read_csv(figure.with_suffix(".tsv"), sep="\t")
    np.testing.assert_allclose(saved["mean"], table["mean"])
