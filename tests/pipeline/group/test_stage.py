import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.group import (
    SPACE,
    create_group_study,
    create_mni_grid,
    create_participants,
    write_maps,
)

from putamen.pipeline.geometry.region_masks import build_region_mask
from putamen.pipeline.group.stage import analyse_group, check_group, find_seed_cluster
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.writers import read_output_table

GRID = create_mni_grid(6)
PUTAMEN = build_region_mask("left putamen", GRID, SPACE)
THALAMUS = build_region_mask("thalamus", GRID, SPACE)
PARTICIPANTS = create_participants(12, 10).assign(
    diagnosis=["Patient", "control", " patient", "Control"] * 5 + ["control", None],
    age=[np.nan, *np.random.default_rng(0).normal(30, 5, 21)],
    value_change=np.random.default_rng(1).normal(size=22),
)
STRIATUM_STUDY = create_group_study(group={"search": "striatum"})


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    true_effects = {
        ("value", "own"): lambda row: (6 * PUTAMEN + 3 * THALAMUS) * row.learner,
        ("value", "average"): lambda row: 3 * PUTAMEN * row.learner,
        ("ppi", "own"): lambda row: -3 * THALAMUS + 3 * row.value_change * PUTAMEN,
    }
    return write_maps(
        tmp_path_factory.mktemp("m"), PARTICIPANTS, GRID, true_effects, np.random.default_rng(0)
    )


def run_stage(directory, maps, study, participants=PARTICIPANTS):
    outputs = OutputPaths(directory, "maze", SPACE)
    return outputs, analyse_group(maps, participants, study, outputs, seed=1)


@pytest.fixture(scope="module")
def outputs(tmp_path_factory, maps):
    return run_stage(tmp_path_factory.mktemp("out"), maps, STRIATUM_STUDY)[0]


def read_volume(outputs, *names):
    return nib.load(outputs.get_group_map_path(*names)).get_fdata()


def test_analyse_group_recovers_each_group_effect_from_its_series(outputs):
    for group, size in {"learners": 6, "learnersVsNonlearners": 3, "nonlearners": 0}.items():
        assert read_volume(outputs, group, "value", "effect")[PUTAMEN].mean() == pytest.approx(
            size, abs=0.2
        )
        significant = read_volume(outputs, group, "value", "significant")
        assert significant[PUTAMEN].mean() == pytest.approx(min(size, 1), abs=0.1)


def test_analyse_group_restricts_only_activation_to_search_region(outputs):
    assert not read_volume(outputs, "learners", "value", "significant")[THALAMUS].any()
    assert read_volume(outputs, "learners", "value", "probability")[THALAMUS].min() > 0.99
    assert (read_volume(outputs, "all", "ppi", "significant")[THALAMUS] == -1).all()


def test_analyse_group_measures_and_labels_clusters(outputs):
    table = read_output_table(outputs.get_group_table_path("clusters"))
    largest = table.query("group == 'learners' and contrast == 'value'").iloc[0]
    assert largest["region"] == "Putamen_L"
    assert largest["regions"] == "Putamen_L 100%"
    assert largest["n"] == 12
    assert largest["volume_mm3"] == pytest.approx(PUTAMEN.sum() * 216, rel=0.05)
    assert largest["x"] < 0
    assert largest["sign"] > 0


def test_analyse_group_regional_tests_match_participant_table(outputs):
    participants = read_output_table(outputs.get_group_table_path("regions_people"))
    condition = "contrast == 'value' and region == 'posterior putamen'"
    effects = participants.query(f"{condition} and series == 'average'")["effect"]
    reference = stats.ttest_ind(effects[:12], effects[12:], equal_var=False)
    table = read_output_table(outputs.get_group_table_path("regions"))
    row = table.query(f"{condition} and group == 'learnersVsNonlearners'").iloc[0]
    expected = [reference.statistic, reference.pvalue, *reference.confidence_interval()]
    np.testing.assert_allclose(row[["t", "p", "lower", "upper"]].to_numpy(float), expected, 1e-5)


def test_find_seed_cluster_matches_written_map_in_any_row_order(outputs, maps):
    cluster = find_seed_cluster(maps[::-1], PARTICIPANTS[::-1], STRIATUM_STUDY, "value", seed=1)
    np.testing.assert_array_equal(
        cluster, read_volume(outputs, "learners", "value", "significant") > 0
    )
    assert not find_seed_cluster(maps, PARTICIPANTS, STRIATUM_STUDY, "absent", seed=1).any()


@pytest.mark.slow
def test_analyse_group_fits_study_groups_covariates_and_correlations(tmp_path, maps):
    group = {"by": "diagnosis", "covariates": ["age"], "correlate": ["value_change"]}
    outputs, record = run_stage(
        tmp_path, maps.query("contrast == 'ppi'"), create_group_study(group=group)
    )
    sizes = {(facts.group, facts.contrast): facts.n for facts in record.facts.maps}
    assert sizes["controlVsPatient", "ppi"] == [11, 9]
    assert read_volume(outputs, "all", "ppiWithValueChange", "significant")[PUTAMEN].mean() > 0.8
    assert read_volume(outputs, "all", "ppiWithValueChange", "r")[PUTAMEN].mean() > 0.7
    assert "sub-01" in " ".join(record.cautions)
    assert "sub-22" in " ".join(record.cautions)


@pytest.mark.slow
def test_analyse_group_cautions_that_published_threshold_marks_noise(tmp_path, maps):
    study = create_group_study(group={"model": "precision_weighted", "correction": "none"})
    outputs, record = run_stage(tmp_path, maps.query("series == 'average'"), study)
    assert np.abs(read_volume(outputs, "nonlearners", "value", "significant")).mean() > 0.12
    assert "uncorrected" in record.cautions[0]


@pytest.mark.slow
def test_analyse_group_skips_groups_with_too_few_participants(tmp_path, maps):
    outputs, record = run_stage(tmp_path, maps, create_group_study(), PARTICIPANTS[11:16])
    assert {"value map of learners", "ppi map of learnersVsNonlearners"} <= set(record.skipped)
    assert any("at least 6 participants" in caution for caution in record.cautions)
    assert read_volume(outputs, "all", "ppi", "effect")[THALAMUS].mean() < -2
    table = read_output_table(outputs.get_group_table_path("clusters"))
    assert table.empty
    assert "region" in table


@pytest.mark.slow
def test_analyse_group_maps_only_all_without_fit_or_atlas(tmp_path, maps):
    unfitted = PARTICIPANTS.assign(learner=pd.array([None] * 22, "boolean"))
    outputs, record = run_stage(
        tmp_path, maps, create_group_study(imaging={"space": "T1w"}), unfitted
    )
    assert {facts.group for facts in record.facts.maps} == {"all"}
    assert not record.skipped
    assert read_output_table(outputs.get_group_table_path("clusters"))["region"].isna().all()
    assert run_stage(tmp_path, maps[:0], create_group_study())[1].skipped


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ({"covariates": ["Age"]}, "Did you mean 'age'"),
        ({"covariates": ["iq"]}, "mixes numbers with text such as 'unknown'"),
        ({"covariates": ["participant_id"]}, "22 different values"),
        ({"correlate": ["diagnosis"]}, "only numbers"),
        ({"by": "age"}, "at most 6 groups"),
        ({"search": "stratum"}, "Did you mean striatum"),
    ],
)
def test_check_group_reports_invalid_setting(group, message):
    participants = PARTICIPANTS.assign(iq=["100", "unknown"] * 11)
    (problem,) = check_group(create_group_study(group=group), participants, GRID)
    assert message in problem


@pytest.mark.parametrize("correction", ["voxel", "tfce"])
@pytest.mark.slow
def test_analyse_group_detects_small_effect_beside_large_effect(tmp_path, correction):
    true_effects = {
        ("value", "own"): lambda row: 30 * PUTAMEN + 3 * THALAMUS,
        ("predictionError", "own"): lambda row: 3 * (PUTAMEN | THALAMUS),
    }
    maps = write_maps(tmp_path, PARTICIPANTS, GRID, true_effects, np.random.default_rng(0))
    group = {"correction": correction, "permutations": 200, "regions": ["left putamen", "thalamus"]}
    outputs, _ = run_stage(tmp_path, maps, create_group_study(group=group))
    for contrast in ("value", "predictionError"):
        assert read_volume(outputs, "all", contrast, "significant")[PUTAMEN | THALAMUS].all()
    table = read_output_table(outputs.get_group_table_path("regions")).query("group == 'all'")
    assert (table["p_corrected"] <= 0.05).tolist() == [True] * 4
