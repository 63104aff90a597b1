"""``FirstLevel`` and ``group_map`` reproduce the maps and the tests of ``run``."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.bids import MOTION, create_dataset, write_tsv
from support.imaging import (
    REGIONS,
    SHAPE,
    convolve_events,
    read_group_map,
    read_group_table,
    write_masks,
)

from putamen.pipeline.report import group_page, participant_page
from putamen.pipeline.report.blocks import Page
from putamen.workflows import api

pytestmark = pytest.mark.slow

ERROR_REGION = REGIONS["error"]
OUTCOME_REGION = REGIONS["end"]
MISSED_TRIALS = [3, 17, 40]
STUDY = """
[signals]
value = "q"
predictionError = "error"

[imaging]
smoothing = 0

[group]
regions = ["error.nii.gz", "end.nii.gz"]
by = "site"
"""


def plant_responses(events, times, rng):
    data = np.zeros((*SHAPE, len(times)))
    data[ERROR_REGION] = convolve_events(times, events["outcome_onset"], 0, 100 * events["error"])
    data[OUTCOME_REGION] = convolve_events(
        times, events["outcome_onset"], 0, 100 * events["reward"]
    )
    return data


@pytest.fixture(scope="module")
def bids(tmp_path_factory):
    """Nothing in the regions responds at the choice, so missed choices leave the outcome intact."""
    root = tmp_path_factory.mktemp("bids")
    sizes = {"participant_count": 10, "runs": 1, "n_trials": 60, "shape": SHAPE}
    create_dataset(root, **sizes, signal=plant_responses, extra=STUDY)
    write_masks(root / "code")
    participants = pd.read_csv(root / "participants.tsv", sep="\t")
    write_tsv(root / "participants.tsv", participants.assign(site=["lyon", "oslo"] * 5))
    for path in root.glob("sub-*/func/*_events.tsv"):
        events = pd.read_csv(path, sep="\t")
        events.loc[MISSED_TRIALS, ["choice", "reward", "outcome_onset", "q", "error"]] = np.nan
        events.loc[MISSED_TRIALS[0], "duration"] = 0
        write_tsv(path, events)
    return root


@pytest.fixture(scope="module")
def output_directory(bids, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for module, name in (
            (group_page, "build_group_page"),
            (participant_page, "build_participant_page"),
        ):
            patch.setattr(module, name, lambda *_: Page("", "", []))
        return api.run(bids, tmp_path_factory.mktemp("out"), nprocs=1).parent


def estimate_signal_maps(bids, participant_id):
    (events_path,) = bids.glob(f"{participant_id}/func/*_events.tsv")
    directory = bids / "derivatives" / "fmriprep" / participant_id / "func"
    bold, mask, confounds = (
        next(directory.glob(pattern)) for pattern in ("*_bold.nii.gz", "*_mask.nii.gz", "*.tsv")
    )
    names = {"q": "value", "error": "predictionError", "reward": "outcome"}
    trials = pd.read_csv(events_path, sep="\t").rename(columns=names)
    trials["missed"] = trials["choice"].isna()
    confounds = pd.read_csv(confounds, sep="\t")[MOTION]
    model = api.FirstLevel(bold, trials, tr=2, mask=mask, confounds=confounds, smoothing=0)
    return model.signal_maps()


@pytest.fixture(scope="module")
def signal_maps(bids):
    return [estimate_signal_maps(bids, path.name) for path in sorted(bids.glob("sub-*"))]


@pytest.fixture(params=["FirstLevel", "paths"])
def error_images(request, signal_maps, output_directory):
    """All participants' effect and variance images of prediction error."""
    if request.param == "FirstLevel":
        pairs = [maps["predictionError"] for maps in signal_maps]
        return [pair.effect for pair in pairs], [pair.variance for pair in pairs]
    pattern = "sub-*/func/*contrast-predictionError_stat-{}_statmap.nii.gz"
    return [sorted(output_directory.glob(pattern.format(x))) for x in ("effect", "variance")]


def test_first_level_models_missed_trials_as_run_does(signal_maps, output_directory):
    assert {"value", "predictionError", "expectation", "choiceMean"} < set(signal_maps[0])
    for name, images in signal_maps[0].items():
        (path,) = output_directory.glob(f"sub-01/func/*contrast-{name}_stat-effect_*.nii.gz")
        expected = nib.load(path).get_fdata()
        np.testing.assert_allclose(images.effect.get_fdata(), expected, atol=1e-5, err_msg=name)


def test_group_map_matches_the_conjunction_of_run(error_images, output_directory):
    maps = api.group_map(*error_images)
    expected = read_group_map(output_directory, "all", "predictionError", "t").get_fdata()
    np.testing.assert_allclose(maps["t"].get_fdata(), expected, rtol=1e-3, atol=1e-3)
    assert (maps["significant"].get_fdata()[ERROR_REGION] == 1).all()
    assert not maps["significant"].get_fdata()[OUTCOME_REGION].any()


def test_group_map_matches_the_group_difference_of_run(error_images, output_directory):
    t = api.group_map(*error_images, groups=[True, False] * 5)["t"].get_fdata()
    expected = read_group_map(output_directory, "lyonVsOslo", "predictionError", "t").get_fdata()
    np.testing.assert_allclose(t, expected, rtol=1e-3, atol=1e-3)


def test_run_reports_an_outcome_only_region_as_outcome(output_directory):
    errors, outcomes = (
        read_group_map(output_directory, "all", name).get_fdata()
        for name in ("predictionError", "outcome")
    )
    assert (errors[ERROR_REGION] == 1).all()
    assert not errors[OUTCOME_REGION].any()
    assert (outcomes[OUTCOME_REGION] == 1).all()
    table = read_group_table(output_directory, "regions")
    rows = table.query("group == 'all' and contrast == 'predictionError'")
    assert rows.loc[rows["p_corrected"] <= 0.05, "region"].tolist() == ["error.nii.gz"]


def test_run_writes_t_values_that_agree_with_p_values(output_directory):
    table = read_group_table(output_directory, "regions")
    np.testing.assert_allclose(table["p"], 2 * stats.t.sf(table["t"].abs(), table["df"]), rtol=1e-4)
    for group, contrast in table[["group", "contrast"]].drop_duplicates().to_numpy():
        t, p = (
            read_group_map(output_directory, group, contrast, statistic).get_fdata().ravel()
            for statistic in ("t", "pCorrected")
        )
        assert (np.diff(p[np.lexsort([-p, np.abs(t)])]) <= 0).all(), (group, contrast)


def test_group_map_rejects_an_effect_image_without_its_components(output_directory, tmp_path):
    for path in output_directory.glob("sub-*/func/*contrast-predictionError_*"):
        path.copy_into(tmp_path)
    with pytest.raises(api.InputError, match="the test of predictionError needs"):
        api.group_map(sorted(tmp_path.glob("*stat-effect*.nii.gz")))
