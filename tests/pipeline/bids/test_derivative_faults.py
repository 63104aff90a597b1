"""Copied images, unusable motion parameters, and the names and layouts of other versions."""

import json
import shutil

import nibabel as nib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.bids import (
    AFFINE,
    MOTION,
    create_confounds_table,
    parse_test_study,
    write_events,
    write_tsv,
)
from support.scans import VOLUME_COUNT, create_events

from putamen.pipeline.bids.dataset import read_dataset
from putamen.pipeline.bids.summary_text import describe_dataset
from putamen.pipeline.errors import InputError

DEGREES = np.repeat([1, 180 / np.pi], 3)


@pytest.fixture
def motion():
    steps = np.random.default_rng(0).normal(0, np.repeat([0.02, 0.0004], 3), (VOLUME_COUNT, 6))
    table = create_confounds_table(np.random.default_rng(0), VOLUME_COUNT)[MOTION]
    table[MOTION] = steps.cumsum(axis=0)
    return table


def compute_expected_displacement(motion):
    return motion[MOTION].diff().abs() @ np.repeat([1, 50], 3)


@pytest.mark.parametrize("extension", [".nii.gz", ".nii"])
def test_find_scans_rejects_copied_image(scan_dataset, extension):
    paths = [scan_dataset.add_run(number, extension=extension) for number in (1, 2, 3)]
    assert scan_dataset.read_scans().record.cautions == []
    shutil.copyfile(paths[0], paths[2])
    with pytest.raises(InputError, match=r"sub-01[^:]*: the image has the same data as sub-03"):
        scan_dataset.read_scans()


def test_find_scans_rejects_recompressed_copy(scan_dataset, motion):
    data = nib.load(scan_dataset.add_run(1, confounds=motion)).get_fdata()
    scan_dataset.add_run(2, data=data, confounds=motion, extension=".nii")
    with pytest.raises(InputError, match="same data as sub-02"):
        scan_dataset.read_scans()


def test_find_scans_warns_of_copied_motion_parameters(scan_dataset, motion):
    scan_dataset.add_run(1, confounds=motion)
    scan_dataset.add_run(2)
    scan_dataset.add_run(3, confounds=motion)
    (caution,) = scan_dataset.read_scans().record.cautions
    assert "copy of another run's (2 runs: sub-01_task-bandit, sub-03_task-bandit)" in caution


@pytest.mark.parametrize("extra_columns", [{}, {"framewise_displacement": 0.0}])
def test_find_scans_treats_zero_motion_as_unknown(scan_dataset, motion, extra_columns):
    scan_dataset.add_run(1)
    scan_dataset.add_run(2, confounds=(0 * motion).assign(**extra_columns))
    scans = scan_dataset.read_scans("censor_fd = 0.5")
    (caution,) = scans.record.cautions
    assert "all six motion parameters is 0 (1 run: sub-02_task-bandit)" in caution
    assert scans.scans[1].framewise_displacement is None
    assert scans.motion["mean_fd"].isna().tolist() == [False, True]


@pytest.mark.parametrize("placeholder", [0.0, np.nan])
def test_find_scans_recomputes_placeholder_displacement(scan_dataset, motion, placeholder):
    scan_dataset.add_run(confounds=motion.assign(framewise_displacement=placeholder))
    (scan,) = scan_dataset.read_scans("confounds = []").scans
    assert_allclose(scan.framewise_displacement, compute_expected_displacement(motion))


@pytest.mark.parametrize("units", ["deg", "Degrees", "°"])
def test_find_scans_applies_rotation_units(scan_dataset, motion, units):
    scan_dataset.add_run(confounds=motion * DEGREES)
    scan_dataset.write_confounds_sidecar({name: {"Units": units} for name in MOTION[3:]})
    (scan,) = scan_dataset.read_scans().scans
    assert_allclose(scan.framewise_displacement, compute_expected_displacement(motion))


def test_find_scans_inherits_translation_units(scan_dataset, motion):
    scan_dataset.add_run(confounds=motion * DEGREES / np.repeat([1000, 1], 3))
    units = {name: {"Units": "deg" if "rot" in name else "m"} for name in MOTION}
    (scan_dataset.derivatives / "desc-confounds_timeseries.json").write_text(json.dumps(units))
    (scan,) = scan_dataset.read_scans().scans
    assert_allclose(scan.framewise_displacement, compute_expected_displacement(motion))


@pytest.mark.parametrize(
    ("sidecar", "message"),
    [({}, "may be in degrees.*Units"), ({"rot_x": {"Units": "turn"}}, "Units of rot_x are 'turn'")],
)
def test_find_scans_rejects_ambiguous_rotation_units(scan_dataset, motion, sidecar, message):
    scan_dataset.add_run(confounds=motion * DEGREES)
    scan_dataset.write_confounds_sidecar(sidecar)
    with pytest.raises(InputError, match=message):
        scan_dataset.read_scans()


def test_find_scans_rejects_acompcor_of_unknown_mask(scan_dataset, motion):
    values = np.random.default_rng(1).random((12, VOLUME_COUNT))
    components = {f"a_comp_cor_{index:02}": row for index, row in enumerate(values)}
    scan_dataset.add_run(confounds=motion.assign(**components))
    with pytest.raises(InputError, match=r"timeseries\.json is missing.*imaging\.confounds"):
        scan_dataset.read_scans('confounds = ["acompcor"]')
    (scan,) = scan_dataset.read_scans('confounds = ["a_comp_cor_0[6-9]"]').scans
    assert_allclose(scan.confounds.filter(like="comp"), values[6:10].T)
    scan_dataset.add_run(confounds=motion.assign(**components, c_comp_cor_00=values[0]))
    (scan,) = scan_dataset.read_scans('confounds = ["acompcor"]').scans
    assert_allclose(scan.confounds.filter(like="comp"), values[:6].T)


@pytest.mark.parametrize("entities", ["MNIPediatricAsym+2", "MNIPediatricAsym_cohort-2"])
@pytest.mark.parametrize("space", ["MNIPediatricAsym+2", "MNIPediatricAsym"])
def test_find_scans_matches_cohort_in_either_spelling(scan_dataset, entities, space):
    scan_dataset.add_run(space=f"_space-{entities}")
    (scan,) = scan_dataset.read_scans(f'space = "{space}"').scans
    assert entities in scan.mask.name


def test_find_scans_rejects_mixed_cohorts(scan_dataset):
    for cohort in (1, 2):
        scan_dataset.add_run(cohort, space=f"_space-MNIInfant_cohort-{cohort}")
    with pytest.raises(InputError, match=r"images are in MNIInfant\+1, MNIInfant\+2"):
        scan_dataset.read_scans('space = "MNIInfant"')


@pytest.mark.parametrize("space", ["native", "run"])
def test_find_scans_pairs_native_image_with_run_space_mask(scan_dataset, space):
    bold = scan_dataset.add_run(space="")
    mask = bold.with_name("sub-01_task-bandit_space-run_desc-brain_mask.nii.gz")
    bold.with_name("sub-01_task-bandit_desc-brain_mask.nii.gz").rename(mask)
    assert scan_dataset.read_scans(f'space = "{space}"').scans[0].mask == mask


@pytest.mark.parametrize("pattern", ["*_bold.nii.gz", "*_mask.nii.gz", "*_timeseries.tsv"])
@pytest.mark.parametrize("is_link", [True, False])
def test_find_scans_rejects_unfetched_file(scan_dataset, pattern, is_link):
    (path,) = scan_dataset.add_run().parent.glob(pattern)
    path.unlink()
    if is_link:
        path.symlink_to("../../.git/annex/objects/MD5E-s1")
    else:
        path.write_text("/annex/objects/MD5E-s1\n")
    with pytest.raises(InputError, match="has not been fetched"):
        scan_dataset.read_scans()


def test_find_scans_distinguishes_similar_grids(scan_dataset):
    scan_dataset.add_run(1)
    scan_dataset.add_run(2, affine=AFFINE + np.diag([0.002, 0, 0, 0]))
    with pytest.raises(InputError, match=r"4\.002 x 4 x 4 mm.* 4 x 4 x 4 mm"):
        scan_dataset.read_scans()


def test_describe_dataset_does_not_report_rejected_scans_as_absent(scan_dataset):
    scan_dataset.add_run()
    text = describe_dataset(read_dataset(scan_dataset.root, parse_test_study()), is_refused=True)
    assert "no scans were read" not in text
    assert "once the problems are fixed" in text


@pytest.mark.parametrize(
    ("filename", "times"),
    [
        ("func/sub-01_task-bandit_rec-norm_run-{}_bold.nii.gz", None),
        ("func/sub-01_task-bandit_acq-mb_dir-AP_run-0{}_echo-1_bold.nii.gz", None),
        ("func\\sub-01_task-bandit_run-{}_bold.nii", ("2/1/2020 10:30", "2/1/2020 9:20")),
    ],
)
def test_read_dataset_orders_runs_by_acq_time(tmp_path, filename, times):
    for run in (1, 2):
        write_events(tmp_path, f"sub-01_task-bandit_run-{run}", create_events(run + 3))
    scans = {
        "filename": [filename.format(run) for run in (1, 2)],
        "acq_time": times or ("2020-01-01T10:30:00", "2020-01-01T10:20:00"),
    }
    write_tsv(tmp_path / "sub-01" / "sub-01_scans.tsv", scans)
    runs = read_dataset(tmp_path, parse_test_study()).runs
    assert [run.file.keys["run"] for run in runs] == ["2", "1"]
