"""The sentences that state the results of the group maps."""

import nibabel as nib
import numpy as np
import pytest
from support.imaging import read_group_table
from support.report import Html
from support.report_outputs import edit_record, read_findings

from putamen.pipeline.io.writers import write_table
from putamen.pipeline.report import formatting
from putamen.pipeline.report.brain.maps import LEARNER_DIFFERENCE

pytestmark = pytest.mark.slow


def edit_design_table(output_directory, signal, **columns):
    design = read_group_table(output_directory, "design")
    design.loc[design["signal"] == signal, list(columns)] = list(columns.values())
    write_table(output_directory / "group" / "design.tsv", design)


def set_conjunction(output_directory, conjunction):
    def edit_facts(facts):
        for map_facts in facts["maps"]:
            if map_facts["contrast"] == "predictionError":
                map_facts["spec"]["conjunction"] = conjunction

    edit_record(output_directory, "group", edit_facts)


def test_describe_maps_quotes_regional_effect_sizes(imaging_output):
    main = "learners" if "In learners" in read_findings(imaging_output)["#map-value"] else "all"
    query = f"group == '{main}' and contrast == 'value'"
    region = (
        read_group_table(imaging_output, "regions")
        .query(query)
        .set_index("region")
        .loc["value.nii.gz"]
    )
    size = formatting.format_interval(*region[["effect", "lower", "upper"]])
    assert "rose with value in value.nii.gz" in read_findings(imaging_output)["#map-value"]
    assert f"{size} in value.nii.gz" in read_findings(imaging_output)["#map-value"]


def test_describe_maps_names_tested_parts_of_prediction_error(output_copy):
    both = "Both the outcome and, with the opposite sign, the expectation had to be significant"
    assert both in read_findings(output_copy)["#map-predictionError"]
    set_conjunction(output_copy, {"expectation": -1, "outcome": 1})
    assert both in read_findings(output_copy)["#map-predictionError"]
    set_conjunction(output_copy, {"expectation": -1})
    assert "The outcome does not vary" in read_findings(output_copy)["#map-predictionError"]
    assert "#map-expectation" not in read_findings(output_copy)


def test_describe_maps_states_correlation_with_outcome(output_copy):
    assert "hardly tell them apart" not in read_findings(output_copy)["#map-predictionError"]
    edit_design_table(output_copy, "predictionError", r_outcome=0.96)
    text = read_findings(output_copy)["#map-predictionError"]
    assert "correlate at r = 0.96, so this design can hardly tell them apart" in text


@pytest.mark.parametrize(
    ("contrast", "term", "inflation", "expected"),
    [
        ("value", "value", 2, "no significant change with value"),
        ("value", "value", 40, "not estimable in this design: other terms inflate its variance 40"),
        ("value", "value", np.inf, "not estimable in this design: it is collinear"),
        ("predictionError", "expectation", 40, "prediction error is not estimable"),
    ],
)
def test_describe_maps_calls_collinear_null_result_not_estimable(
    output_copy, contrast, term, inflation, expected
):
    def clear_counts(facts):
        for map_facts in facts["maps"]:
            map_facts.update(n_positive=0, n_negative=0)

    edit_record(output_copy, "group", clear_counts)
    regions = read_group_table(output_copy, "regions")
    write_table(output_copy / "group" / "regions.tsv", regions.assign(p_corrected=0.5))
    write_table(
        output_copy / "group" / "clusters.tsv", read_group_table(output_copy, "clusters").head(0)
    )
    for path in output_copy.glob("group/*stat-significant*"):
        image = nib.load(path)
        nib.Nifti1Image(np.zeros(image.shape, np.int8), image.affine).to_filename(path)
    edit_design_table(output_copy, term, variance_inflation=inflation)
    assert expected in read_findings(output_copy)[f"#map-{contrast}"]


def test_describe_maps_explains_average_learner_difference(output_copy):
    def add_difference(facts):
        (value,) = (
            map_facts
            for map_facts in facts["maps"]
            if (map_facts["group"], map_facts["contrast"]) == ("all", "value")
        )
        facts["maps"].append(
            value | {"group": LEARNER_DIFFERENCE, "kind": "difference", "n": [4, 4]}
        )

    edit_record(output_copy, "group", add_difference)
    for path in list(output_copy.glob("group/*_group-all_contrast-value_*")):
        path.copy(path.with_name(path.name.replace("group-all", f"group-{LEARNER_DIFFERENCE}")))
    participants = read_group_table(output_copy, "participants")
    write_table(
        output_copy / "group" / "participants.tsv", participants.assign(learner=np.arange(9) < 4)
    )
    assert "in tracking the average learner's signal" in read_findings(output_copy)["#map-value"]
    assert "not in the strength of neural coding" in Html(output_copy / "report.html").text(
        "map-value"
    )


def test_describe_maps_states_time_control_of_value(output_copy):
    text = read_findings(output_copy)["#map-value"]
    assert "With time in the model" in text
    assert "with time at r = " in text
    assert "told apart from time" not in text
    regions = read_group_table(output_copy, "regions")
    regions.loc[regions["contrast"] == "valueTime", "p_corrected"] = 0.5
    write_table(output_copy / "group" / "regions.tsv", regions)
    for path in output_copy.glob("group/*contrast-valueTime_stat-significant*"):
        image = nib.load(path)
        nib.Nifti1Image(np.zeros(image.shape, np.int8), image.affine).to_filename(path)
    assert "could not be told apart from time" in read_findings(output_copy)["#map-value"]


def test_describe_maps_never_calls_uncorrected_result_significant(output_copy):
    def remove_correction(facts):
        for map_facts in facts["maps"]:
            map_facts["probability_threshold"] = 0.95

    edit_record(output_copy, "group", remove_correction)
    write_table(
        output_copy / "group" / "regions.tsv", read_group_table(output_copy, "regions").head(0)
    )
    text = read_findings(output_copy)["#map-ppi"]
    assert "only at an uncorrected threshold" in text
    assert "significant" not in text
    assert "family-wise" not in text


def test_describe_maps_states_that_sample_is_too_small(output_copy):
    edit_record(output_copy, "group", lambda facts: facts.update(alpha=0.001))
    assert "With so few participants no corrected test can pass" in " ".join(
        read_findings(output_copy).values()
    )
