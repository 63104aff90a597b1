import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.scans import create_events

from putamen.pipeline.errors import InputError


def test_find_scans_does_not_censor_covered_run(scan_dataset):
    scan_dataset.add_run(events=create_events(33))
    scans = scan_dataset.read_scans()
    assert scans.record.cautions == []
    assert not scans.scans[0].censored.any()


@pytest.mark.parametrize(("offset", "count"), [(-160, 40), (-40, 10), (-24, 6)])
def test_find_scans_rejects_onsets_long_before_scan(scan_dataset, offset, count):
    scan_dataset.add_run(events=create_events(offset=offset))
    with pytest.raises(InputError, match=rf"events\.tsv: {count} of 76 onsets are negative.*shift"):
        scan_dataset.read_scans()


@pytest.mark.parametrize(("offset", "imaging"), [(-12, ""), (-24, "onset_shift = 0")])
def test_find_scans_accepts_onsets_during_discarded_volumes(scan_dataset, offset, imaging):
    scan_dataset.add_run(events=create_events(offset=offset))
    record = scan_dataset.read_scans(imaging).record
    assert "precedes the first stored volume" in record.notes[0]
    assert record.cautions == []


@pytest.mark.parametrize("offset", [-160, 8, 1000])
def test_find_scans_applies_onset_shift(scan_dataset, offset):
    scan_dataset.add_run(events=create_events(offset=offset))
    scans = scan_dataset.read_scans(f"onset_shift = {-offset}")
    assert_allclose(scans.scans[0].times - offset, 1 + 2 * np.arange(160))
    assert scans.record.facts.start_times == [1]
    assert f"Every onset was shifted by {-offset} s." in scans.record.methods
    assert scans.record.cautions == []


@pytest.mark.parametrize(
    ("shift", "message"), [(-60, "negative"), (60, "past the end of the scan")]
)
def test_find_scans_rejects_onset_shift_outside_scan(scan_dataset, shift, message):
    scan_dataset.add_run()
    with pytest.raises(InputError, match=f"{message} after imaging.onset_shift = {shift}"):
        scan_dataset.read_scans(f"onset_shift = {shift}")


@pytest.mark.parametrize(("tr", "trial_count"), [(2, 38), (3, 57), (1.5, 29)])
def test_find_scans_rejects_onsets_in_volumes(scan_dataset, tr, trial_count):
    scan_dataset.add_run(events=create_events(trial_count, scale=1 / tr), tr=tr)
    with pytest.raises(InputError, match=rf"may be in volumes.*scale = {tr:g} .*uncovered_volumes"):
        scan_dataset.read_scans()


@pytest.mark.parametrize("scale", [1 / 2, 1 / 60])
def test_find_scans_rejects_single_run_in_another_unit(scan_dataset, scale):
    scan_dataset.add_run(1)
    scan_dataset.add_run(2, create_events(scale=scale).assign(duration=0))
    scan_dataset.add_run(3)
    with pytest.raises(InputError, match=r"sub-02.*cover under half") as error:
        scan_dataset.read_scans()
    assert len(error.value.problems) == 1


@pytest.mark.parametrize(
    ("rows", "gap", "first_censored", "last_censored"),
    [
        (np.r_[:12], "95 to 320 s", 109, 319),
        (np.r_[26:38], "0 to 212 s", 1, 211),
        (np.r_[:10, 25:38], "79 to 204 s", 93, 203),
    ],
)
def test_find_scans_censors_volumes_without_events(
    scan_dataset, rows, gap, first_censored, last_censored
):
    scan_dataset.add_run(1)
    scan_dataset.add_run(2, create_events().iloc[rows])
    scans = scan_dataset.read_scans()
    scan = scans.scans[1]
    expected = (scan.times >= first_censored) & (scan.times <= last_censored)
    assert_array_equal(scan.censored, expected)
    assert_array_equal(scan.confounds.filter(like="spike").sum(axis=1), expected)
    (caution,) = scans.record.cautions
    assert f"sub-02_task-bandit has no events from {gap} of its 320 s scan" in caution
    assert scans.motion["censored_fraction"].tolist() == [0, 0]


@pytest.mark.parametrize(("setting", "censored_count"), [("keep", 0), ("censor", 106)])
def test_find_scans_applies_uncovered_volumes_setting(scan_dataset, setting, censored_count):
    scan_dataset.add_run(events=create_events(12))
    scans = scan_dataset.read_scans(f'uncovered_volumes = "{setting}"')
    assert scans.scans[0].censored.sum() == censored_count
    assert scans.record.cautions == []


def test_find_scans_does_not_censor_slow_design(scan_dataset):
    scan_dataset.add_run(
        events=create_events(4, scale=11).assign(outcome_onset=lambda table: table.onset)
    )
    assert not scan_dataset.read_scans().scans[0].censored.any()


def test_find_scans_drops_run_with_too_few_covered_volumes(scan_dataset):
    scan_dataset.add_run(1)
    scan_dataset.add_run(2, create_events(2))
    scans = scan_dataset.read_scans()
    assert [scan.participant_id for scan in scans.scans] == ["sub-01"]
    assert scans.excluded == {"sub-02": "too many volumes censored in every run"}
