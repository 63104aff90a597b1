"""Corrupt images and mistimed events, through the whole command."""

import re

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from support.bids import AFFINE, write_nifti
from support.imaging import create_bandit_dataset, read_group_map, read_group_table

from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.errors import InputError
from putamen.pipeline.first_level.cohort_quality import find_excluded_participants
from putamen.pipeline.first_level.run_quality import RunQuality
from putamen.pipeline.first_level.stage import ParticipantResult
from putamen.pipeline.io.record import Record
from putamen.pipeline.report.group_page import build_group_page
from putamen.pipeline.report.results import Results
from putamen.pipeline.report.sections.cohort import get_exclusion_reasons
from putamen.workflows.cli import main

SECTIONS = """
[connectivity]
seed = { peak = "predictionError", within = "error.nii.gz" }

[mediation]
path = ["value.nii.gz", "relay.nii.gz", "end.nii.gz"]

[group]
regions = ["error.nii.gz", "value.nii.gz"]
"""


def run_study(root, out):
    assert main(["run", str(root), str(out), "--nprocs", "1"]) == 0
    return out


def edit_images(root, pattern, transform):
    for path in root.glob(f"derivatives/fmriprep/*/func/{pattern}.nii.gz"):
        write_nifti(path, np.float32(transform(nib.load(path).get_fdata())), affine=AFFINE, tr=2.0)


def create_result(participant_id, noise_sd=1.0, voxel_count=1000, has_mask=True, reason=""):
    quality = RunQuality(
        f"{participant_id}_run-1",
        has_mask,
        n_volumes=100,
        n_censored=0,
        n_voxels=voxel_count,
        noise_sd=noise_sd,
        exclusion_reason=reason,
    )
    return ParticipantResult(participant_id, quality=[quality])


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"noise_sd": 2.9}, None),
        ({"noise_sd": 4}, "temporal SNR 25.0, against 100.0"),
        ({"noise_sd": 0.1}, "temporal SNR 1000.0, against 100.0"),
        ({"voxel_count": 500}, None),
        ({"voxel_count": 8}, "coverage of 8 voxels, against 1,000"),
        ({"voxel_count": 400, "has_mask": False}, None),
        ({"reason": "no voxel varies"}, "no voxel varies"),
    ],
    ids=str,
)
def test_find_excluded_participants_applies_limits(fault, reason):
    results = [create_result("sub-a"), create_result("sub-b"), create_result("sub-c", **fault)]
    reasons = find_excluded_participants(results, ImagingSection())
    assert list(reasons) == ([] if reason is None else ["sub-c"])
    if reason is not None:
        assert reason in reasons["sub-c"]


def test_find_excluded_participants_keeps_cohort_of_varied_coverage():
    counts = [100, 230, 350, 450, 540, 600, 700, 800, 940]
    results = [create_result(f"sub-{count}", voxel_count=count) for count in counts]
    assert find_excluded_participants(results, ImagingSection()) == {}


def test_find_excluded_participants_rejects_cohort_without_usable_run():
    with pytest.raises(InputError, match="sub-a: no voxel varies"):
        find_excluded_participants(
            [create_result("sub-a", reason="no voxel varies")], ImagingSection()
        )


@pytest.mark.slow
def test_run_excludes_unusable_runs_and_participants_from_all_results(
    tmp_path, skip_page_rendering
):
    root = create_bandit_dataset(tmp_path / "bids", participant_count=12, runs=2, extra=SECTIONS)
    rng = np.random.default_rng(0)
    for pattern in ("sub-02_*bold", "sub-03_*run-2*bold"):
        edit_images(root, pattern, lambda values: values + rng.normal(0, 100, values.shape))
    edit_images(root, "sub-04_*run-1*bold", lambda values: values * np.nan)
    edit_images(root, "sub-04_*run-2*bold", lambda values: values * (np.arange(132) < 40))
    edit_images(root, "sub-05_*run-1*bold", lambda x: np.where(np.arange(132) == 50, np.nan, x))
    out = run_study(root, tmp_path / "out")

    quality = read_group_table(out, "quality").set_index("run")
    assert quality.index[quality["excluded"]].str.replace("_task-bandit", "").tolist() == [
        *("sub-02_run-1", "sub-02_run-2", "sub-03_run-2", "sub-04_run-1", "sub-04_run-2")
    ]
    assert quality.loc["sub-02_task-bandit_run-1", "tsnr"] == pytest.approx(10, rel=0.03)
    assert quality.loc["sub-05_task-bandit_run-1", "n_outliers"] == 1
    assert quality.loc[~quality["excluded"], "n_outliers"].sum() == 1
    reasons = get_exclusion_reasons(Results(out))
    assert reasons.index.tolist() == ["sub-02", "sub-04"]
    assert re.search(r"temporal SNR \d+\.\d, against", reasons["sub-02"])
    cautions = " ".join(Record.read(out, "quality").cautions)
    assert "sub-03_task-bandit_run-2 (temporal SNR" in cautions
    assert "sub-05_task-bandit_run-1 (1 volume)" in cautions
    assert "no response" not in cautions
    for name in ("regions_people", "mediation_people", "seed_peaks", "design"):
        participants = set(read_group_table(out, name)["participant_id"])
        assert participants == {f"sub-{number:02d}" for number in (1, 3, *range(5, 13))}
    assert read_group_map(out, "all", "predictionError", "n").get_fdata().max() == 10
    betas = read_group_table(out, "beta_series").set_index("participant_id")["betas"]
    assert betas["sub-03"] == betas["sub-01"] / 2


@pytest.mark.slow
def test_run_withholds_findings_for_shifted_onsets_until_onset_shift_is_set(
    tmp_path, skip_page_rendering, capsys
):
    root = create_bandit_dataset(tmp_path / "bids", participant_count=8, extra="")
    for path in root.glob("sub-*/func/*_events.tsv"):
        events = pd.read_csv(path, sep="\t")
        events[["onset", "outcome_onset"]] += 8
        events.to_csv(path, sep="\t", index=False)
    out = run_study(root, tmp_path / "out")
    assert "onset_shift = -8" in capsys.readouterr().err
    sections = build_group_page(Results(out)).sections
    assert "fits best 8 s before" in str(sections[0])
    assert "#map-" not in str(sections[0])
    assert "Viewer" not in [section.title for section in sections]

    study_path = root / "code" / "study.toml"
    study_text = study_path.read_text()
    for onset_shift, best_lag in ((0, -8), (-8, 0)):
        study_path.write_text(f"{study_text}\n[imaging]\nonset_shift = {onset_shift}\n")
        record = Record.read(run_study(root, out), "quality")
        assert record.facts.best_lag == best_lag
        assert record.cautions == []
        assert record.facts.timing_problem is None
        assert "onset_shift" not in capsys.readouterr().err
