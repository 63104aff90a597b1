"""The command line on public data."""

import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from support.bids import create_confounds_table, write_events, write_scan
from support.imaging import (
    REGIONS,
    SECTIONS,
    plant_effects,
    read_group_map,
    read_group_table,
    write_masks,
)

from putamen.pipeline.geometry.region_masks import build_region_mask
from putamen.pipeline.io.images import Grid
from putamen.workflows.cli import main

pytestmark = pytest.mark.slow

SELECTION = """
task = "RLlearningphase"

[decisions]
options = { column = "Pair", split = "" }
choice = "Choice"
outcome = { column = "Balance", map = { "1" = 1, "-1" = 0 } }

[periods.choice]
duration = "RT"

[periods.outcome]
onset = "Feedback_Onset"
duration = 0
"""
AUTHORS = """
[models]
bias = false
parameters = { alpha_gain = "alpha_gain", alpha_loss = "alpha_loss", beta = "Beta_Q" }
"""
SOCIAL = """
task = "sit"

[periods.outcome]
offset = 21.71
duration = 0

[signals]
value = "vself"
predictionError = "error"

[imaging]
scaling = "none"
confounds = []
"""
GAMBLES = """
task = "mixedgamblestask"

[decisions]
choice = "respcat"
missed = -1

[signals]
gain = "gain"
loss = "loss"
"""


def run_command(*arguments):
    assert main([*map(str, arguments), "--nprocs", "1"]) == 0


def read_selection_events(root):
    paths = sorted(root.glob("sub-*/func/*RLlearningphase*_events.tsv"))
    return {path.name.removesuffix("_events.tsv"): pd.read_csv(path, sep="\t") for path in paths}


def test_fit_matches_the_authors_signals_and_likelihood(real_data, tmp_path):
    (tmp_path / "study.toml").write_text(SELECTION + AUTHORS)
    run_command(
        "fit", real_data / "ds002543-pst", tmp_path / "out", "--study", tmp_path / "study.toml"
    )
    events = pd.concat(read_selection_events(real_data / "ds002543-pst"), names=["run"]).dropna(
        subset="Choice"
    )
    fits = (
        read_group_table(tmp_path / "out", "fits")
        .query("model == 'double'")
        .set_index("participant_id")
    )
    assert len(fits) == 45
    for participant_id, expected in events.groupby(events.index.get_level_values("run").str[:7]):
        (path,) = (tmp_path / "out" / participant_id / "func").glob("*_trials.tsv")
        actual = pd.read_csv(path, sep="\t").query("~missed")
        assert actual["value"].to_numpy() == pytest.approx(
            expected["Q_chosen"].to_numpy(), abs=0.002
        )
        assert actual["predictionError"].to_numpy() == pytest.approx(
            expected["RPE"].to_numpy(), abs=0.002
        )
        assert (
            fits.loc[participant_id, "log_likelihood"]
            >= np.log(actual["choiceProbability"]).sum() - 1e-6
        )


def test_run_finds_the_real_reward_response_in_the_ventral_striatum(real_data, tmp_path):
    bids = tmp_path / "bids"
    out = tmp_path / "out"
    voxel_data = {
        path.parent.name: np.load(path) for path in real_data.glob("sit-bold/*/*_voxels.npz")
    }
    points = np.vstack(
        [data[key] for data in voxel_data.values() for key in data if key.endswith("xyz")]
    )
    corner = points.min(axis=0)
    affine = nib.affines.from_matvec(2 * np.eye(3), corner)
    shape = tuple((points.max(axis=0) - corner) // 2 + 1)
    for participant_id, data in voxel_data.items():
        events = pd.read_csv(
            real_data / f"sit-bold/{participant_id}/{participant_id}_task-sit_events.tsv", sep="\t"
        )
        write_events(
            bids,
            f"{participant_id}_task-sit",
            events.assign(error=events["reward"] - events["vself"]),
        )
        regions = [key for key in data if not key.endswith("xyz")]
        bold = np.zeros((*shape, len(data[regions[0]])), np.float32, order="F")
        for region in regions:
            bold[tuple(((data[f"{region}_xyz"] - corner) // 2).T)] = data[region].T
        run = f"{participant_id}_task-sit"
        write_scan(
            bids / "derivatives/fmriprep", run, bold, tr=2.51, affine=affine, mask=bold.any(axis=3)
        )
    (tmp_path / "study.toml").write_text(SOCIAL)
    run_command("run", bids, out, "--study", tmp_path / "study.toml")

    ventral = build_region_mask("ventral striatum", Grid(shape, affine), "MNI152NLin2009cAsym")
    significant, sample_sizes = (
        read_group_map(out, "all", "outcome", s).get_fdata() for s in ("significant", "n")
    )
    peak = read_group_table(out, "clusters").query("contrast == 'outcome'").iloc[0]
    peak_index = (peak[["x", "y", "z"]].to_numpy(int) - corner) // 2
    assert ventral[tuple(peak_index)]
    assert peak["sign"] == 1
    assert "N_Acc_L" in peak["regions"]
    assert (significant[ventral] == 1).sum() >= 20
    assert not (significant[ventral] == -1).any()
    assert sample_sizes.max() < len(voxel_data)
    assert not list(out.glob("group/*group-learners*"))
    regions = read_group_table(out, "regions").set_index(["contrast", "region"])
    assert regions.loc[("value", "vmpfc"), "p_corrected"] <= 0.05
    assert regions.loc[("value", "vmpfc"), "t"] > 0


def test_run_finds_the_mean_response_to_gambles_in_real_fmriprep_data(real_data, tmp_path):
    source = real_data / "ds000005-gambles"
    bids = tmp_path / "bids"
    out = tmp_path / "out"
    ignored = shutil.ignore_patterns("bold-sub-01")
    shutil.copytree(source, bids, ignore=ignored, copy_function=shutil.copyfile)
    derivatives = tmp_path / "fmriprep" / "sub-01" / "func"
    shutil.copytree(source / "bold-sub-01", derivatives, copy_function=shutil.copyfile)
    (study := tmp_path / "study.toml").write_text(GAMBLES)
    run_command("run", bids, out, "--study", study, "--fmriprep", tmp_path / "fmriprep")

    def read_t_values(contrast):
        effect, variance = (
            nib.load(next(out.glob(f"sub-01/func/*-{contrast}_stat-{name}_*.nii.gz"))).get_fdata()
            for name in ("effect", "variance")
        )
        return effect[variance > 0] / np.sqrt(variance[variance > 0])

    # The data set's README gives a peak t of about 15 for the task.
    assert read_t_values("choiceMean").max() > 10
    for signal in ("gain", "loss"):
        assert len(read_t_values(signal)) > 6000
        assert read_t_values(signal).std() == pytest.approx(1, abs=0.3)
    assert (out / "sub-01.html").exists()


def test_run_finds_planted_regions_from_real_choices(real_data, tmp_path, skip_page_rendering):
    bids = tmp_path / "bids"
    out = tmp_path / "out"
    rng = np.random.default_rng(0)
    shutil.copytree(real_data / "ds002543-pst", bids, copy_function=shutil.copyfile)
    runs = {
        run: table.dropna(subset="Choice") for run, table in read_selection_events(bids).items()
    }
    for run, events in runs.items():
        participant_events = pd.concat(table for name, table in runs.items() if name[:7] == run[:7])
        value, error = (
            (events[n] - participant_events[n].mean()) / participant_events[n].std()
            for n in ("Q_chosen", "RPE")
        )
        times = 2.0 * np.arange(350)
        periods = (events["onset"], events["RT"]), (events["Feedback_Onset"], 0)
        bold = np.float32(1000 + 10 * plant_effects(times, *periods, value, error, rng))
        write_scan(
            tmp_path / "fmriprep", run, bold, confounds=create_confounds_table(rng, len(times))
        )
    write_masks(tmp_path)
    (tmp_path / "study.toml").write_text(SELECTION + SECTIONS)
    run_command(
        "run", bids, out, "--study", tmp_path / "study.toml", "--fmriprep", tmp_path / "fmriprep"
    )

    for group in ("all", "learners"):
        maps = {
            contrast: read_group_map(out, group, contrast).get_fdata()
            for contrast in ("value", "predictionError", "outcome", "ppi")
        }
        assert (maps["value"][REGIONS["value"]] == 1).all()
        # Outcome and error correlate at 0.96 here, so the outcome is all that the design can state.
        assert (maps["outcome"][REGIONS["error"]] == 1).all()
        assert (maps["ppi"][REGIONS["coupled"]] == 1).all()
        assert not maps["value"][REGIONS["error"]].any()
        assert not maps["predictionError"][REGIONS["value"]].any()
        assert not maps["ppi"][REGIONS["relay"] | REGIONS["end"]].any()
    paths = read_group_table(out, "mediation").query("group == 'all'").set_index("path")
    assert paths.loc["ab", "lower"] > 0
    assert paths.loc["c'", "lower"] < 0 < paths.loc["c'", "upper"]
