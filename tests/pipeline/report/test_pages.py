"""The pages as a whole: their sections, links and escaping."""

import subprocess
import sys
from urllib.parse import unquote
from xml.etree import ElementTree

import pandas as pd
import pytest
from support.imaging import read_group_table
from support.report import HOSTILE, Html

pytestmark = pytest.mark.slow


def test_pages_import_loads_no_library():
    code = "import sys, putamen.pipeline.report.pages; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "jinja2", "pandas", "numpy"} & set(loaded)


def test_write_report_starts_with_findings_and_exclusions(imaging_output):
    page = Html(imaging_output / "report.html")
    assert page.values("section", "id")[:2] == ["findings", "cautions"]
    assert {"behaviour", "models", "map-value", "coupling", "viewer", "mediation"} < set(page.parts)
    participants = read_group_table(imaging_output, "participants").set_index("participant_id")
    assert f"{participants['learner'].sum()} of 9 participants met the learner rule" in page.text(
        "findings"
    )
    assert f"sub-09 {participants.loc['sub-09', 'exclusion_reason']}" in page.text("cautions")


def test_write_report_links_resolve_and_figures_have_data(imaging_output):
    for path in (imaging_output / "report.html", imaging_output / "sub-01.html"):
        page = Html(path)
        anchors = {f"#{attributes['id']}" for _, attributes in page.tags if "id" in attributes}
        for link in page.values("a", "href"):
            assert link in anchors or (imaging_output / unquote(link)).is_file(), link
        images = [link for link in page.values("a", "href") if link.endswith((".svg", ".png"))]
        assert len(set(images)) == len(page.values("img", "src")) > 3
        for image in images:
            assert len(pd.read_csv((imaging_output / image).with_suffix(".tsv"), sep="\t"))
    linked = {
        link for link in Html(imaging_output / "report.html").values("a", "href") if ".html" in link
    }
    assert linked == {f"sub-0{i}.html" for i in range(1, 9)}


def test_write_report_escapes_user_text(imaging_output, behaviour_output):
    assert HOSTILE in Html(imaging_output / "report.html").text("participants")
    for output_directory in (imaging_output, behaviour_output):
        assert not Html(output_directory / "report.html").values("img", "onerror")
        for path in output_directory.glob("figures/**/*.svg"):
            ElementTree.parse(path)
    choices = pd.read_csv(behaviour_output / "figures" / "example-nonlearners.tsv", sep="\t")[
        "choice"
    ]
    assert set(choices) == {HOSTILE, "'=1+1"}


def test_write_report_omits_template_outside_mni_space(native_output):
    page = Html(native_output / "report.html")
    assert "ICBM" not in page.text()
    assert "AAL3" not in page.text()
    assert "no voxel could be tested" in page.text("findings")
    assert "no model was fitted" in page.text("cautions")
    assert "To ask for it, add [connectivity]" in page.text("cautions")
    assert "models" not in page.parts
    assert not list(native_output.glob("figures/striatum-*"))


def test_write_report_handles_one_nonlearner(behaviour_output):
    page = Html(behaviour_output / "report.html")
    assert "0 of 1 participant met the learner rule" in page.text("findings")
    assert "Nobody met the learner rule" in page.text("cautions")
    assert "viewer" not in page.parts
