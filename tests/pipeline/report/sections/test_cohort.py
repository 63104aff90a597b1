"""The section of exclusions and cautions."""

import pytest

from putamen.pipeline.io.record import Record
from putamen.pipeline.report.results import Results
from putamen.pipeline.report.sections.cohort import build_cautions_section

pytestmark = pytest.mark.slow


def test_build_cautions_section_merges_skipped_maps(output_copy):
    record = Record.read(output_copy, "group")
    record.skipped.clear()
    for name in ("value map of all", "value map of old", "ppi map of all", "ppi map of old"):
        record.skipped[name] = "Too few."
    record.write(output_copy, "group")
    (items,) = (
        block.items
        for block in build_cautions_section(Results(output_copy)).blocks
        if any(item.sentences == ["Too few."] for item in getattr(block, "items", ()))
    )
    assert "Value and PPI maps of everyone and old." in [item.lead for item in items]
