"""The sections that show group maps and regional effects."""

import numpy as np
import pandas as pd
import pytest
from support.imaging import read_group_table
from support.report import Html
from support.report_outputs import edit_record

from putamen.pipeline.io.writers import write_table
from putamen.pipeline.report.pages import write_report

pytestmark = pytest.mark.slow


def test_build_cluster_table_omits_peak_effect(output_copy, imaging_output):
    clusters = read_group_table(output_copy, "clusters")
    assert len(clusters)
    write_table(output_copy / "group" / "clusters.tsv", clusters.assign(effect=777.0))
    assert write_report(output_copy).read_bytes() == (imaging_output / "report.html").read_bytes()


def test_build_imaging_sections_shows_either_period_without_value_map(output_copy):
    def keep_either_period(facts):
        facts["maps"] = [
            map_facts for map_facts in facts["maps"] if map_facts["contrast"] == "valueEitherPeriod"
        ]

    edit_record(output_copy, "group", keep_either_period)
    assert "This contrast adds the two effects" in Html(write_report(output_copy)).text("map-value")


def test_build_imaging_sections_shows_time_control_of_study_group(output_copy):
    def regroup(facts):
        control = next(
            map_facts for map_facts in facts["maps"] if map_facts["contrast"] == "valueTime"
        )
        for path in output_copy.glob(f"group/*_group-{control['group']}_contrast-valueTime_*"):
            path.rename(path.with_name(path.name.replace(f"group-{control['group']}", "group-old")))
        others = [map_facts for map_facts in facts["maps"] if map_facts["contrast"] != "valueTime"]
        facts["maps"] = [*others, control | {"group": "old"}]

    edit_record(output_copy, "group", regroup)
    write_report(output_copy)
    assert (output_copy / "figures" / "map-valueTime-old.png").is_file()


def test_build_region_chart_points_average_to_tested_means(imaging_output):
    paths = list(imaging_output.glob("figures/regions-*.tsv"))
    assert len(paths) == 3
    for path in paths:
        chart_data = pd.read_csv(path, sep="\t").set_index(["group", "region"])
        is_participant = chart_data["participant_id"].notna()
        means = chart_data.loc[is_participant, "effect"].groupby(["group", "region"]).mean()
        np.testing.assert_allclose(
            means, chart_data.loc[~is_participant, "effect"][means.index], atol=1e-6
        )
        assert "sub-09" not in set(chart_data["participant_id"])
