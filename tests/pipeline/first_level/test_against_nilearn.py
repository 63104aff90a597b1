"""Under equal settings the first level is nilearn's, on simulated and on real runs."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import (
    FirstLevelModel,
    compute_regressor,
    make_first_level_design_matrix,
)
from support.planted_series import TR, create_bandit_run

from putamen.pipeline.first_level.single_run import FirstLevel

pytestmark = pytest.mark.filterwarnings("ignore:.*(mask|null duration)")


def fit_nilearn_series(image, events, tr, mask, fwhm, noise="ols", confounds=None):
    """Effects and variances, voxels by events. nilearn rounds onsets to its oversampled grid."""
    names = [f"t{n:03d}" for n in range(len(events))]
    design = make_first_level_design_matrix(
        tr * np.arange(image.shape[3]),
        events[["onset", "duration"]].assign(trial_type=names),
        hrf_model="spm",
        high_pass=1 / 128,
        add_regs=confounds,
        oversampling=500,
    )
    model = FirstLevelModel(mask_img=mask, smoothing_fwhm=fwhm or None, noise_model=noise)
    model.fit(image, design_matrices=design)
    maps = [model.compute_contrast(name, output_type="all") for name in names]
    inside = mask.get_fdata() > 0
    return [
        np.column_stack([item[stat].get_fdata()[inside] for item in maps])
        for stat in ("effect_size", "effect_variance")
    ]


def compute_nilearn_peak(duration):
    """Return the factor from nilearn's coefficients to the response at its peak."""
    times = np.arange(0, 20, 0.05)
    return compute_regressor(([0], [duration], [1]), "spm", times, oversampling=20)[0].max()


def correlate_maps(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def create_full_mask(image, threshold=-np.inf):
    inside = np.asarray(image.dataobj).min(axis=3) > threshold
    return nib.Nifti1Image(inside.astype(np.uint8), image.affine)


@pytest.fixture(scope="module")
def simulated():
    run = create_bandit_run(np.random.default_rng(0), n_trials=20)
    data = [
        100 + run.simulate_response(1 + run.draw_amplitudes(), 1) + run.draw_noise(0.5)
        for _ in range(6**3)
    ]
    image = nib.Nifti1Image(np.float32(data).reshape(6, 6, 6, -1), np.diag([3.0, 3, 3, 1]))
    return image, run.design.trials.assign(outcome_duration=0.5)


def test_beta_series_matches_nilearn_in_both_periods(simulated):
    image, trials = simulated
    confounds = pd.DataFrame(np.random.default_rng(1).normal(size=(image.shape[3], 6))).add_prefix(
        "c"
    )
    series = FirstLevel(image, trials, tr=TR, confounds=confounds, noise="ols").beta_series()
    events = pd.concat(
        trials.filter(like=f"{period}_").rename(columns=lambda name: name.split("_")[1])
        for period in series
    ).reset_index()
    expected = fit_nilearn_series(
        image, events, TR, create_full_mask(image), 6, confounds=confounds
    )
    peaks = [compute_nilearn_peak(trials[f"{period}_duration"].median()) for period in series]
    scales = np.repeat(peaks, len(trials))
    expected = expected[0] * scales, expected[1] * scales**2
    for stat, theirs in zip(("effect", "variance"), expected, strict=True):
        ours = np.hstack(
            [getattr(series[period], stat).get_fdata().reshape(6**3, -1) for period in series]
        )
        assert correlate_maps(ours, theirs) > 0.9999
        assert np.std(ours) == pytest.approx(np.std(theirs), rel=0.005)


def compare_on_real_run(image, events, tr, fwhm):
    mask = create_full_mask(image, 0.25 * np.percentile(image.dataobj, 98))
    inside = mask.get_fdata() > 0
    for noise, least in (("ols", 0.9999), ("ar1", 0.99)):
        model = FirstLevel(image, events, tr=tr, mask=mask, smoothing=fwhm, noise=noise)
        series = model.beta_series()["choice"]
        # Voxels with signal dropout are left out, which nilearn does not do.
        analysed = series.variance.get_fdata()[inside].all(axis=1)
        assert analysed.mean() > 0.95
        expected = fit_nilearn_series(image, events, tr, mask, fwhm, noise)[0]
        assert (
            correlate_maps(series.effect.get_fdata()[inside][analysed], expected[analysed]) > least
        )


def test_first_level_matches_nilearn_on_whole_brain_run(real_data):
    stem = real_data / "studyforrest-bold/sub-02/func/sub-02_task-oneback_run-1"
    events = pd.read_csv(f"{stem}_events.tsv", sep="\t")
    blocks = events.groupby(
        (events["trial_type"] != events["trial_type"].shift()).cumsum().to_numpy()
    )
    starts = blocks["onset"].min()
    ends = blocks["onset"].max() + blocks["duration"].last()
    image = nib.load(f"{stem}_bold.nii.gz")
    compare_on_real_run(image, pd.DataFrame({"onset": starts, "duration": ends - starts}), 2.0, 6)


@pytest.mark.parametrize("run", [1, 12])
def test_first_level_matches_nilearn_on_single_slice_runs(real_data, run):
    directory = real_data / f"haxby-bold/sub001/BOLD/task001_run{run:03d}"
    events = pd.read_csv(directory / "bold_events.tsv", sep="\t")
    compare_on_real_run(nib.load(directory / "bold_1slice.nii.gz"), events, 2.5, 0)
