"""Real fMRIPrep directories, with small stub images in place of those that they omit."""

import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.bids import (
    SPACE,
    create_confounds_table,
    parse_test_study,
    write_events,
    write_nifti,
    write_tsv,
)

from putamen.pipeline.bids.dataset import read_dataset
from putamen.pipeline.bids.scans import find_scans
from putamen.pipeline.errors import InputError

WEATHER = """task = "probabilisticclassification"
[decisions]
where = { trial_type = "feedback" }
choice = "Response"
missed = ["-"]
outcome = { equal = ["Response", "Feedback"] }
"""


def copy_with_stub_images(source, target, n_volumes):
    shutil.copytree(source, target, copy_function=shutil.copyfile, ignore=lambda *_: ["anat"])
    for name in (source / "ABSENT_FILES.txt").read_text().splitlines():
        path = target / name
        if "/func/" not in name:
            continue
        if name.endswith("bold.nii.gz"):
            write_nifti(path, np.ones((2, 2, 2, n_volumes), np.int16))
        elif name.endswith("mask.nii.gz"):
            write_nifti(path, np.ones((2, 2, 2), np.uint8))
        elif name.endswith("confounds_timeseries.tsv"):
            write_tsv(path, create_confounds_table(np.random.default_rng(0), n_volumes))
        else:
            path.touch()
    return target


@pytest.mark.slow
def test_find_scans_reads_fmriprep_21_with_several_spaces(real_data, tmp_path):
    directory = copy_with_stub_images(real_data / "fmriprep-21-ds000002", tmp_path / "prep", 180)
    scans = find_scans(
        directory, read_dataset(real_data / "ds000002-weather", parse_test_study(WEATHER))
    )
    assert len(scans.scans) == 4
    assert len(scans.excluded) == 15
    for scan in scans.scans:
        stem = f"{scan.run.replace('run-0', 'run-')}_space-{SPACE}_res-2_desc"
        assert scan.bold.name == f"{stem}-preproc_bold.nii.gz"
        assert scan.mask.name == f"{stem}-brain_mask.nii.gz"
        assert scan.times[:2].tolist() == [1, 3]  # Not slice-time corrected
        assert "rot_z" in scan.confounds


@pytest.mark.slow
def test_find_scans_reads_legacy_t1w_without_session_directories(real_data, tmp_path):
    root = copy_with_stub_images(real_data / "fmriprep-ds004283", tmp_path / "raw", 738)
    text = 'task = "lokicat"\n[signals]\nvalue = "onset"\n[imaging]\n'
    with pytest.raises(InputError, match=f"'{SPACE}', but the images are in T1w"):
        find_scans(root / "derivatives", read_dataset(root, parse_test_study(text)))

    text += 'space = "T1w"\nconfounds = ["motion24", "acompcor"]'
    scans = find_scans(root / "derivatives", read_dataset(root, parse_test_study(text)))
    assert len(scans.scans) == 10
    for scan in scans.scans:
        table = pd.read_csv(
            scan.bold.with_name(f"{scan.run}_desc-confounds_regressors.tsv"), sep="\t"
        )
        shared_columns = [name for name in scan.confounds if name in table]
        assert len(shared_columns) == 12 + table.filter(like="cosine").shape[1]
        assert_allclose(scan.confounds[shared_columns], table[shared_columns])
        assert_allclose(scan.censored, table.filter(like="non_steady").sum(axis=1))
        assert_allclose(np.diff(scan.times), 0.75)


def test_find_scans_rejects_minimal_level(real_data, tmp_path):
    directory = copy_with_stub_images(real_data / "fmriprep-23-ds003752", tmp_path / "prep", 10)
    run = "sub-01_ses-LFContrast22p5_task-LFContrast_dir-AP_run-01"
    write_events(tmp_path, run, "onset duration q\n0 1 1\n5 1 2")
    dataset = read_dataset(
        tmp_path, parse_test_study('task = "LFContrast"\n[signals]\nvalue = "q"')
    )
    with pytest.raises(InputError, match=r"no preprocessed BOLD.*--level minimal"):
        find_scans(directory, dataset)
