"""One participant's page."""

import pandas as pd
import pytest
from support.report import Html

from putamen.pipeline.report.pages import write_person_page

pytestmark = pytest.mark.slow


def test_write_person_page_needs_no_group_result(output_copy, imaging_output):
    for path in [
        *output_copy.glob("group/*.nii.gz"),
        output_copy / "logs" / "group.json",
        output_copy / "sub-01.html",
    ]:
        path.unlink()
    page = write_person_page(output_copy, "sub-01")
    assert page.read_bytes() == (imaging_output / "sub-01.html").read_bytes()
    assert Html(page).values("section", "id") == ["behaviour", "design", "motion", "brain"]
    assert "value.nii.gz (seed), with 8 of its 8 voxels" in Html(page).text("brain")


def test_build_design_blocks_omits_drift_and_spike_regressors(imaging_output):
    drawn = " ".join(
        pd.read_csv(imaging_output / "figures" / "sub-01" / "design.tsv", sep="\t").columns
    )
    assert "value" in drawn
    assert "trans_x" in drawn
    assert not any(name in drawn for name in ("constant", "cosine", "spike", "derivative"))
