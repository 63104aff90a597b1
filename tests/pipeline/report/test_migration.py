"""Redrawing outputs of format version 1."""

import json

import pytest
from support.imaging import read_group_table
from support.report import Html
from support.report_outputs import edit_record

from putamen.pipeline.io.writers import write_json, write_table
from putamen.pipeline.report.pages import write_report

pytestmark = pytest.mark.slow


def test_write_report_redraws_format_version_1(output_copy):
    """Version 1 recorded no ``spec``, had fewer maps, and gave each region's ``leak_share``."""
    contrasts = ["value", "valueTime", "predictionError", "ppi"]

    def downgrade(facts):
        facts["maps"] = [
            map_facts for map_facts in facts["maps"] if map_facts["contrast"] in contrasts
        ]
        for map_facts in facts["maps"]:
            del map_facts["spec"]

    edit_record(output_copy, "group", downgrade)
    description = output_copy / "dataset_description.json"
    write_json(description, json.loads(description.read_text()) | {"PutamenFormatVersion": 1})
    regions = read_group_table(output_copy, "regions").drop(columns="tested").assign(leak_share=0.5)
    write_table(output_copy / "group" / "regions.tsv", regions[regions["contrast"].isin(contrasts)])
    text = Html(write_report(output_copy)).text()
    assert "50% could be another signal" in text
    assert "rose with value in value.nii.gz" in text
    assert "rose with prediction error or the outcome in error.nii.gz" in text
    assert "With time in the model" in text
    assert "(% signal per SD of seed × SD of value" in text
    assert "at the peak per SD" not in text
