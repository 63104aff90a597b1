"""The report's statements about mediation."""

import pytest
from support.report import Html
from support.report_outputs import edit_record, read_findings

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("verdict", ["none", "indirect", "partial", "full"])
def test_describe_mediation_follows_recorded_verdict(output_copy, verdict):
    edit_record(output_copy, "mediation", lambda facts: facts.update(verdicts={"all": verdict}))
    assert ("full" in read_findings(output_copy)["#mediation"]) == (verdict == "full")


def test_write_report_includes_mediator_search(imaging_output):
    page = Html(imaging_output / "report.html")
    assert "The search for mediators found" in page.text("findings")
    assert "for paths a and b" in page.text("map-mediator")
    assert "tried as the mediator" in page.text("methods")
