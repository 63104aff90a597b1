import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.scans import CORRECTED, VOLUME_COUNT

from putamen.pipeline.errors import InputError

STARTS = 2.0 * np.arange(VOLUME_COUNT)
PAUSED_STARTS = (STARTS + 30 * (STARTS >= 20)).tolist()
UNCORRECTED = {"SliceTimingCorrected": False}


def add_variable_run(scan_dataset, volume_timing, **keys):
    sidecar = {"VolumeTiming": volume_timing, "FrameAcquisitionDuration": 1.5, **keys}
    bold = scan_dataset.add_run()
    bold.with_name(bold.name.replace(".nii.gz", ".json")).write_text(json.dumps(sidecar))


@pytest.mark.parametrize("header_tr", [1, 2000, 0.002])
def test_resolve_volume_timing_prefers_sidecar_to_known_wrong_header_tr(scan_dataset, header_tr):
    scan_dataset.add_run(tr=header_tr, sidecar=CORRECTED | {"RepetitionTime": 2})
    scans = scan_dataset.read_scans()
    assert_allclose(scans.scans[0].times, 1 + STARTS)
    assert f"header gives a repetition time of {header_tr:g} s" in scans.record.notes[0]
    assert scans.record.cautions == []


def test_resolve_volume_timing_prefers_raw_sidecar_only_to_impossible_header_tr(scan_dataset):
    scan_dataset.write_raw_sidecar({"RepetitionTime": 2})
    scan_dataset.add_run(tr=2000, sidecar=False)
    assert scan_dataset.read_scans().scans[0].tr == 2
    scan_dataset.add_run(tr=1, sidecar=False)
    with pytest.raises(InputError, match="put RepetitionTime in the image's own sidecar"):
        scan_dataset.read_scans()


@pytest.mark.parametrize(
    ("sidecar", "raw_sidecar", "expected"),
    [
        (UNCORRECTED, {}, 1),
        ({}, {}, 1),
        (UNCORRECTED, {"SliceTiming": [0, 1, 0.5, 1.5]}, 0.75),
        (UNCORRECTED | {"SliceTiming": [0, 0.5]}, {"SliceTiming": [0, 1.5]}, 0.25),
        (UNCORRECTED, {"SliceTiming": [0, 1500]}, 1),
        (UNCORRECTED, {"SliceTiming": []}, 1),
        (UNCORRECTED, {"SliceTiming": None}, 1),
        (UNCORRECTED | {"StartTime": 0.3}, {"SliceTiming": [0, 1.5]}, 0.3),
        (UNCORRECTED | {"DelayTime": 1.2}, {}, 0.4),
        (UNCORRECTED, {"DelayTime": 0.5, "AcquisitionDuration": 320}, 0.75),
        ({"SliceTimingCorrected": True}, {"SliceTiming": [0, 1.5]}, 0.75),
        ({"SliceTimingCorrected": True}, {"DelayTime": 1}, 0.5),
        ({"SliceTimingCorrected": True, "StartTime": 0, "DelayTime": 1}, {}, 0),
    ],
)
def test_resolve_volume_timing_uses_start_time_or_mid_acquisition(
    scan_dataset, sidecar, raw_sidecar, expected
):
    scan_dataset.add_run(sidecar=sidecar)
    scan_dataset.write_raw_sidecar(raw_sidecar)
    assert_allclose(scan_dataset.read_scans().scans[0].times, expected + STARTS)


@pytest.mark.parametrize(
    ("sidecar", "message"),
    [
        ({"DelayTime": 500}, "DelayTime is 500, .* less than the repetition time of 2 s"),
        ({"DelayTime": -1}, "DelayTime is -1"),
        ({"DelayTime": "short"}, "DelayTime is 'short', not a number"),
        ({"StartTime": 1000}, "StartTime is 1000. Give it in seconds"),
        ({"SliceTiming": "interleaved"}, "SliceTiming is 'interleaved', not a list"),
    ],
)
def test_resolve_volume_timing_rejects_invalid_key(scan_dataset, sidecar, message):
    scan_dataset.add_run(sidecar=sidecar)
    with pytest.raises(InputError, match=rf"bold\.json: {message}"):
        scan_dataset.read_scans()


@pytest.mark.parametrize("keys", [{}, {"RepetitionTime": 2}])
def test_resolve_volume_timing_uses_variable_times(scan_dataset, keys):
    add_variable_run(scan_dataset, PAUSED_STARTS, **keys)
    (scan,) = scan_dataset.read_scans().scans
    assert_allclose(scan.times, np.add(PAUSED_STARTS, 0.75))
    assert scan.tr == 2
    slowest_cosine = np.cos(np.pi * np.add(PAUSED_STARTS, 1) / 350)
    assert np.corrcoef(scan.confounds["cosine00"], slowest_cosine)[0, 1] == pytest.approx(1)


def test_resolve_volume_timing_requires_onset_shift_for_nonzero_origin(scan_dataset):
    add_variable_run(scan_dataset, (STARTS + 3).tolist())
    with pytest.raises(InputError, match=r"starts at 3 s.*onset_shift = 0 .* or -3"):
        scan_dataset.read_scans()
    assert scan_dataset.read_scans("onset_shift = 0").scans[0].times[0] == 0.75
    assert scan_dataset.read_scans("onset_shift = -3").scans[0].times[0] == 3.75


@pytest.mark.parametrize(
    ("volume_timing", "keys", "message"),
    [
        (PAUSED_STARTS[:-1], {}, "has 159 entries, but .* has 160 volumes"),
        (PAUSED_STARTS[::-1], {}, "must increase, but entry 2"),
        ((1000 * STARTS).tolist(), {}, "steps of 2000. Give it in seconds"),
        ([None] * VOLUME_COUNT, {}, "not a list of seconds"),
        (PAUSED_STARTS, {"RepetitionTime": 3}, "in .* rises in steps of 2 s"),
        (PAUSED_STARTS, {"FrameAcquisitionDuration": None}, "needs SliceTiming or Frame"),
    ],
)
def test_resolve_volume_timing_rejects_invalid_variable_times(
    scan_dataset, volume_timing, keys, message
):
    add_variable_run(scan_dataset, volume_timing, **keys)
    with pytest.raises(InputError, match=f"VolumeTiming.*{message}"):
        scan_dataset.read_scans()
