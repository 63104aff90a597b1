import gzip
import pickle
import shutil

import nibabel as nib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import bids
from support.bids import AFFINE, SPACE, STUDY, get_run_path, write_events, write_nifti, write_scan

from putamen.pipeline.bids.dataset import read_dataset
from putamen.pipeline.bids.scans import find_scans
from putamen.pipeline.bids.summary_text import describe_dataset
from putamen.pipeline.errors import InputError

RUN = "sub-01_task-bandit_run-1"
VOLUME_COUNT = 60
DATA = np.ones((3, 3, 3, VOLUME_COUNT), np.float32)
EVENTS = bids.simulate_bandit_events(np.random.default_rng(0))


@pytest.fixture
def derivatives(tmp_path):
    write_events(tmp_path, RUN, EVENTS)
    return tmp_path / "derivatives"


def read_scans(derivatives, imaging=""):
    return find_scans(
        derivatives,
        read_dataset(derivatives.parent, bids.parse_test_study(f"{STUDY}[imaging]\n{imaging}")),
    )


def add_run(derivatives, run, data=DATA, fd=0.1, **options):
    write_events(derivatives.parent, run, EVENTS)
    confounds = bids.create_confounds_table(np.random.default_rng(0), data.shape[-1], fd=fd)
    return write_scan(derivatives, run, data, **{"confounds": confounds, **options})


def write_image_only(derivatives, data=DATA, **header):
    return write_nifti(
        get_run_path(derivatives, f"{RUN}_space-{SPACE}", "desc-preproc_bold.nii"), data, **header
    )


def test_find_scans_pairs_runs_by_entities(derivatives):
    starts = {"sub-01_ses-1_task-bandit_run-0": 0.9, "sub-01_ses-2_task-bandit_run-0": 0.4}
    shutil.rmtree(derivatives.parent / "sub-01")
    for run, start in starts.items():
        write_events(derivatives.parent, run + "1", EVENTS)
        image_run = run.replace("_run-0", "_acq-mb_run-1")
        write_scan(
            derivatives, image_run, DATA, sidecar={"SliceTimingCorrected": True, "StartTime": start}
        )
        write_scan(derivatives, image_run, DATA[:2], space="_space-T1w")
    scans = pickle.loads(pickle.dumps(read_scans(derivatives)))
    assert [scan.run for scan in scans.scans] == [run + "1" for run in starts]
    for scan, start in zip(scans.scans, starts.values(), strict=True):
        assert_allclose(scan.times, start + 2 * np.arange(VOLUME_COUNT))
        assert scan.mask.name == scan.bold.name.replace("preproc_bold", "brain_mask")
    assert scans.grid.shape == (3, 3, 3)
    assert read_scans(derivatives, 'space = "T1w"').grid.shape == (2, 3, 3)


def test_find_scans_defaults_to_coarsest_resolution(derivatives):
    add_run(derivatives, RUN, space=f"_space-{SPACE}_res-1", affine=np.eye(4))
    add_run(derivatives, RUN, space=f"_space-{SPACE}_res-02")
    assert "res-02" in read_scans(derivatives).scans[0].mask.name
    assert_allclose(read_scans(derivatives, "resolution = 1").grid.voxel_size, 1)
    with pytest.raises(InputError, match=r"resolution is '3', but .* 1, 2|2, 1"):
        read_scans(derivatives, "resolution = 3")


def test_find_scans_accepts_image_without_mask_or_confounds(derivatives):
    write_image_only(derivatives)
    (derivatives.parent / "task-bandit_bold.json").write_text('{"RepetitionTime": 2.5}')
    scans = read_scans(derivatives)
    (scan,) = scans.scans
    assert (scan.tr, scan.mask, scan.framewise_displacement) == (2.5, None, None)
    assert scan.confounds.columns.tolist() == ["cosine00", "cosine01"]
    remarks = " ".join(scans.record.notes + scans.record.cautions)
    assert "no brain mask" in remarks
    assert "no confounds table" in remarks
    assert "raw data's sidecar" in remarks


def test_find_scans_reads_nested_directory_of_other_preprocessor(derivatives):
    write_nifti(
        get_run_path(derivatives / "fmriprep", RUN, "bold.nii"), DATA.astype(np.int16), tr=2
    )
    assert read_scans(derivatives, 'space = "native"').scans[0].tr == 2


@pytest.mark.parametrize(("tr", "unit"), [(2.2, "sec"), (2200, "msec"), (2.2, "unknown")])
def test_find_scans_reads_tr_from_header(derivatives, tr, unit):
    write_image_only(derivatives, tr=tr, unit=unit)
    assert read_scans(derivatives).scans[0].tr == 2.2


def test_find_scans_excludes_missing_runs_and_high_motion(derivatives):
    add_run(derivatives, RUN, fd=np.where(np.arange(VOLUME_COUNT) % 10 == 5, 1.0, 0.1))
    add_run(
        derivatives,
        "sub-01_task-bandit_run-2",
        fd=np.where(np.arange(VOLUME_COUNT) < 40, 0.51, 0.1),
    )
    write_events(derivatives.parent, "sub-01_task-bandit_run-3", EVENTS)
    add_run(derivatives, "sub-02_task-bandit", fd=0.6)
    add_run(derivatives, "sub-03_task-bandit", fd=0.52)
    write_events(derivatives.parent, "sub-04_task-bandit", EVENTS)
    assert list(read_scans(derivatives).excluded) == ["sub-02", "sub-04"]

    scans = read_scans(derivatives, "censor_fd = 0.5")
    assert [scan.run for scan in scans.scans] == [RUN]
    assert np.flatnonzero(scans.scans[0].censored).tolist() == [5, 15, 25, 35, 45, 55]
    assert scans.excluded == {
        "sub-02": "motion: mean framewise displacement 0.6 mm, over 0.55 mm",
        "sub-03": "motion: 98% of volumes censored, over 50%",
        "sub-04": "no preprocessed image to analyse",
    }
    mean = (6 * 1.0 + 53 * 0.1 + 39 * 0.51 + 20 * 0.1) / 118
    assert scans.motion.iloc[0].tolist() == ["sub-01", 2, pytest.approx(mean), 45 / 120]
    cautions = " ".join(scans.record.cautions)
    assert "bandit_run-2" in cautions
    assert "bandit_run-3" in cautions
    with pytest.raises(InputError, match="Every participant is excluded"):
        read_scans(derivatives, "exclude_mean_fd = 0.01")


def test_find_scans_accepts_last_outcome_after_scan(derivatives):
    assert EVENTS["onset"].iloc[-1] < 92 < EVENTS["outcome_onset"].iloc[-1]
    add_run(derivatives, RUN, DATA[..., :46])
    assert any("last outcome" in note for note in read_scans(derivatives).record.notes)


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:-20])


def write_oversized_image(derivatives):
    header = nib.Nifti1Header()
    header.set_data_shape((1000, 1000, 1000, 500))
    add_run(derivatives, RUN).write_bytes(gzip.compress(header.binaryblock + bytes(4)))


def write_raw_sidecar(derivatives, content):
    (derivatives.parent / "task-bandit_bold.json").write_text(content)


NOISE = np.random.default_rng(0).normal(size=DATA.shape).astype(np.float32)
FAULTS = {
    "RepetitionTime is 3 s, but 2 s in the header": lambda derivatives: add_run(
        derivatives, RUN, sidecar={"RepetitionTime": 3}
    ),
    "is 2 s, but 2.5 s in .*task-bandit_bold.json": lambda derivatives: (
        add_run(derivatives, RUN),
        write_raw_sidecar(derivatives, '{"RepetitionTime": 2.5}'),
    ),
    "is 2 s, but 1 s in the header": lambda derivatives: (
        write_image_only(derivatives, tr=1),
        write_raw_sidecar(derivatives, '{"RepetitionTime": 2}'),
    ),
    "is 2000. Give it in seconds": lambda derivatives: (
        write_image_only(derivatives),
        write_raw_sidecar(derivatives, '{"RepetitionTime": 2000}'),
    ),
    "neither the header nor a sidecar": write_image_only,
    "bold.json: this is not valid JSON": lambda derivatives: (
        write_image_only(derivatives),
        write_raw_sidecar(derivatives, "{TR: 2}"),
    ),
    "mask is 2 x 3 x 3.* is 3 x 3 x 3": lambda derivatives: add_run(
        derivatives, RUN, mask=np.ones((2, 3, 3))
    ),
    r"starts at 9\d.* ends at 60 s": lambda derivatives: add_run(derivatives, RUN, DATA[..., :30]),
    r"sub-02.*origin \(-6,.*origin \(-8,": lambda derivatives: (
        add_run(derivatives, RUN),
        add_run(derivatives, "sub-02_task-bandit", affine=AFFINE + 2 * np.eye(4, k=3)),
    ),
    "bold.nii.gz: .*truncated": lambda derivatives: truncate_file(add_run(derivatives, RUN, NOISE)),
    "bold.nii: .*truncated.* 6,812 bytes .* 6,832": lambda derivatives: truncate_file(
        write_image_only(derivatives, tr=2)
    ),
    "bold.nii.gz: .*not been fetched": lambda derivatives: add_run(derivatives, RUN).write_text(
        "/annex/objects/MD5E"
    ),
    "bold.nii.gz: .*damaged": lambda derivatives: add_run(derivatives, RUN).write_text("text"),
    "bold.nii: .*damaged": lambda derivatives: write_image_only(derivatives).write_bytes(b""),
    "1000 x 1000 x 1000 x 500. The limits": write_oversized_image,
    "single volume": lambda derivatives: write_image_only(derivatives, DATA[..., 0]),
    f"space is '{SPACE}', but the images are in T1w": lambda derivatives: add_run(
        derivatives, RUN, space="_space-T1w"
    ),
    "more than one image": lambda derivatives: [
        write_scan(derivatives, f"{RUN}_echo-{echo}", DATA) for echo in (1, 2)
    ],
    "no image belongs to a run": lambda derivatives: write_scan(
        derivatives, "sub-01_task-bandit_run-2", DATA
    ),
    "no such directory.*--fmriprep": lambda derivatives: None,
}


@pytest.mark.parametrize("message", FAULTS)
def test_find_scans_rejects_mismatch_with_both_values(derivatives, message):
    FAULTS[message](derivatives)
    with pytest.raises(InputError, match=message):
        read_scans(derivatives)


def test_find_scans_reports_all_mismatches(derivatives):
    add_run(derivatives, RUN, DATA[..., :30], mask=np.ones((2, 2, 2)))
    add_run(derivatives, "sub-02_task-bandit", confounds={"csf": range(7)})
    with pytest.raises(InputError) as error:
        read_scans(derivatives, "where = { cue = 1 }")
    for part in ("no column 'cue'", "the mask is", "past the end", "7 rows"):
        assert part in str(error.value)


def test_describe_dataset_shows_trials_counts_and_imaging(derivatives):
    add_run(derivatives, RUN)
    add_run(derivatives, "sub-02_task-bandit", fd=1)
    write_events(derivatives.parent, RUN, EVENTS.assign(choice=["n/a", "\x1b[2J", *["A", "B"] * 5]))
    dataset = read_dataset(derivatives.parent, bids.parse_test_study())
    text = describe_dataset(dataset, find_scans(derivatives, dataset))
    rows = [line.split() for line in text.splitlines()]
    assert "Task bandit: 2 participants, 2 runs, 24 decisions" in text
    assert ["2", "n/a", "(missed)"] in [row[:3] for row in rows]
    assert ["sub-01", "1", "12", "1", "0"] in [row[:5] for row in rows]
    assert "displacement 1 mm" in text
    assert "3 x 3 x 3 voxels" in text
    assert "\x1b" not in text
    untimed = read_dataset(
        derivatives.parent, bids.parse_test_study(STUDY + '[periods.choice]\nonset = "t"')
    )
    assert "To fix before imaging" in describe_dataset(untimed)
