import pickle

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from support.group import SPACE, create_group_study, create_mni_grid, create_participants
from support.mediation_studies import SCHEDULES, TruePaths, build_run_model, simulate_participant

from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.writers import read_output_table
from putamen.pipeline.mediation.search import MediatorAccumulator, search_mediators
from putamen.pipeline.mediation.stage import (
    analyse_mediation,
    check_mediation,
    summarize_participant,
)

FOUR_RUNS = SCHEDULES["four short"]
PATH = ["putamen", "thalamus", "sma"]
PARTICIPANTS = create_participants(20, 4).assign(age=np.tile([20.0, 40.0], 12))


def simulate_runs(truth, rng):
    return [
        (build_run_model(FOUR_RUNS, design_index), pd.DataFrame(series, columns=["x", "m", "y"]))
        for design_index, series in simulate_participant(truth, FOUR_RUNS, rng)
    ]


def run_stage(directory, get_true_paths, **section):
    study = create_group_study(mediation={"path": PATH, **section})
    rng = np.random.default_rng(0)
    summaries = {
        row.participant_id: summarize_participant(
            simulate_runs(get_true_paths(row), rng), study.mediation
        )
        for row in PARTICIPANTS[:-1].itertuples()
    }
    outputs = OutputPaths(directory, "maze", SPACE)
    restored = pickle.loads(pickle.dumps(summaries))
    return outputs, analyse_mediation(restored, PARTICIPANTS, study, outputs, seed=0)


@pytest.mark.parametrize("method", ["latent", "beta_series"])
@pytest.mark.slow
def test_analyse_mediation_detects_chain_and_names_omitted_participants(tmp_path, method):
    outputs, record = run_stage(
        tmp_path, lambda _: TruePaths(0.8, 0.8, noise=(0.2,) * 3), method=method
    )
    table = read_output_table(outputs.get_group_table_path("mediation"))
    assert list(table["path"][:5]) == ["a", "b", "c", "c'", "ab"]
    assert table.groupby("group")["n"].max().to_dict() == {"all": 23, "learners": 20}
    assert record.facts.verdicts["all"] != "none"
    assert list(record.skipped) == ["Mediation in nonlearners"]
    assert "sub-24" in str(record.cautions)
    assert len(read_output_table(outputs.get_group_table_path("mediation_people"))) == 23


@pytest.mark.slow
def test_analyse_mediation_estimates_moderation_by_covariate(tmp_path):
    outputs, _ = run_stage(
        tmp_path,
        lambda row: TruePaths(row.age / 20 - 1, noise=(0.2,) * 3),
        covariates=["age", "value"],
    )
    first = read_output_table(outputs.get_group_table_path("mediation_covariates")).iloc[0]
    assert first["covariate"] == "age"
    assert first["path"] == "a"
    assert 0 < first["lower"] < 0.5
    assert first["upper"] > 0.5


@pytest.mark.parametrize("method", ["latent", "beta_series"])
def test_summarize_participant_returns_none_for_constant_region(method):
    runs = [
        (run, series.assign(m=0.0))
        for run, series in simulate_runs(TruePaths(), np.random.default_rng(0))
    ]
    settings = create_group_study(mediation={"path": PATH, "method": method}).mediation
    assert summarize_participant(runs, settings) is None


def test_check_mediation_reports_unknown_covariate_and_repeated_region():
    study = create_group_study(
        mediation={"path": ["sma", "sma", "putamen"], "covariates": ["value", "agee"]}
    )
    column_error, path_error = check_mediation(study, PARTICIPANTS)
    assert "Did you mean 'age'" in column_error
    assert "three different" in path_error


@pytest.mark.slow
def test_search_mediators_marks_only_true_mediator(tmp_path):
    grid = create_mni_grid(12)
    rng = np.random.default_rng(0)
    files = {}
    voxels = np.arange(np.prod(grid.shape))
    xy_mask = (voxels == 0).reshape(grid.shape, order="F")
    participants = create_participants(30, 0)
    for name in participants["participant_id"]:
        accumulator = MediatorAccumulator(grid, "choice", FOUR_RUNS.runs)
        for run, series in simulate_runs(TruePaths(0.8, 0.8, noise=(0.15,) * 3), rng):
            data = rng.normal(0, 0.3, (len(voxels), len(series)))
            # A copy of y inside the end regions, the mediator, and voxels that only follow x.
            data[0] = series["y"]
            data[100] = series["m"]
            data[101:120] += series["x"].to_numpy()
            accumulator.add(run, series, data.astype("f4"), voxels)
        files[name] = accumulator.write(tmp_path / f"{name}.nii.gz", xy_mask, fwhm=6)
    outputs = OutputPaths(tmp_path, "maze", SPACE)
    search_mediators(files, participants, create_group_study(), outputs, seed=0)
    significant, effect = (
        nib.load(outputs.get_group_map_path("all", "mediator", statistic))
        .get_fdata()
        .ravel(order="F")
        for statistic in ("significant", "effect")
    )
    assert np.flatnonzero(significant).tolist() == [100]
    assert effect[100] == pytest.approx(0.64, abs=0.15)
    assert len(read_output_table(outputs.get_group_table_path("mediator_clusters"))) == 2
