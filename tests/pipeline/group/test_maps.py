import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.group import SPACE, create_mni_grid

from putamen.pipeline.errors import InputError
from putamen.pipeline.first_level.hrf import compute_event_regressors
from putamen.pipeline.geometry.atlases import find_voxel_indices
from putamen.pipeline.geometry.region_masks import build_region_mask
from putamen.pipeline.group.maps import group_map
from putamen.pipeline.io.writers import create_nifti


def create_images(values):
    return [nib.Nifti1Image(volume, np.eye(4)) for volume in values]


@pytest.mark.slow
def test_group_map_matches_one_sample_t_on_4d_file_with_missing_voxels(real_data):
    path = real_data / "canlab-mediation" / "wager2008_contrasts.nii.gz"
    maps = group_map(path, permutations=200)
    expected = stats.ttest_1samp(nib.load(path).dataobj[27, 46, 21], 0).statistic
    assert maps["t"].dataobj[27, 46, 21] == pytest.approx(expected, rel=1e-4)
    assert all(np.isfinite(image.dataobj).all() for image in maps.values())
    assert (maps["significant"].dataobj == 1).sum() > 50


def test_group_map_adjusts_difference_for_covariate():
    rng = np.random.default_rng(0)
    is_older = np.arange(40) < 20
    age = rng.normal(2 * is_older, 1)
    maps = create_images(rng.normal(size=(40, 3, 3, 3)) + 3 * age[:, None, None, None])
    assert group_map(maps, groups=is_older)["significant"].dataobj.all()
    adjusted = group_map(maps, groups=is_older, covariates=pd.DataFrame({"age": age}))
    assert not adjusted["significant"].dataobj.any()


def test_group_map_uncorrected_correlation_matches_pearson():
    rng = np.random.default_rng(1)
    score = rng.normal(size=18)
    values = rng.normal(size=(18, 5, 5, 5)) + 0.6 * score[:, None, None, None]
    published_settings = {"model": "precision_weighted", "correction": "none"}
    maps = group_map(
        create_images(values), create_images(values**2), predictor=score, **published_settings
    )
    expected = stats.pearsonr(values, score[:, None, None, None], axis=0)
    np.testing.assert_allclose(maps["r"].dataobj, expected.statistic, atol=1e-5)
    np.testing.assert_array_equal(maps["significant"].dataobj != 0, expected.pvalue < 0.01)


def test_group_map_rejects_mismatched_input():
    maps = create_images(np.random.default_rng(2).normal(size=(8, 3, 3, 3)))
    with pytest.raises(InputError, match=r"4 x 3 x 3.*3 x 3 x 3"):
        group_map([*maps, *create_images(np.ones((1, 4, 3, 3)))])
    with pytest.raises(InputError, match="each of the 8 participants"):
        group_map(maps, predictor=[1, 2, 3])
    with pytest.raises(InputError, match="at least 3 participants"):
        group_map(maps, groups=np.arange(8) < 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"correction": "fdr"}, "correction: .*'tfce'"),
        ({"alpha": 2}, "alpha"),
        ({"seed": -1}, "seed must be"),
        ({"covariates": np.arange(8)}, "covariates must be a DataFrame"),
    ],
)
def test_group_map_rejects_invalid_argument(arguments, message):
    with pytest.raises(InputError, match=message):
        group_map(create_images(np.random.default_rng(2).normal(size=(8, 3, 3, 3))), **arguments)


def test_group_map_rejects_unknown_keyword():
    with pytest.raises(TypeError, match="corection"):
        group_map(create_images(np.ones((8, 3, 3, 3))), corection="tfce")


def estimate_reward_response(directory, grid):
    """Return the effect and variance images of one participant's reward regressor."""
    events = pd.read_csv(next(directory.glob("*events.tsv")), sep="\t")
    with np.load(next(directory.glob("*voxels.npz"))) as arrays:
        regions = [name for name in arrays if not name.endswith("xyz")]
        series = np.hstack([arrays[region] for region in regions]).astype(float)
        coordinates = np.vstack([arrays[f"{region}_xyz"] for region in regions])
    voxels = tuple(find_voxel_indices(coordinates, grid).T)
    times = np.arange(len(series)) * 2.51
    onsets = events["onset"].to_numpy()
    cue = compute_event_regressors(times, onsets, np.zeros_like(onsets))
    outcome = compute_event_regressors(times, onsets + 21.71, np.zeros_like(onsets))
    design = np.c_[outcome @ events["reward"], outcome.sum(1), cue.sum(1), np.ones(len(times))]
    betas, sums_of_squares, *_ = np.linalg.lstsq(design, series)
    effect, variance = np.zeros((2, *grid.shape), "f4")
    effect[voxels] = betas[0]
    variance[voxels] = sums_of_squares / len(times) * np.linalg.inv(design.T @ design)[0, 0]
    return create_nifti(effect, grid), create_nifti(variance, grid)


@pytest.mark.slow
def test_group_map_detects_real_reward_response_with_unequal_coverage(real_data):
    grid = create_mni_grid(2, (-50, -40, -30), (40, 70, 60))
    directories = sorted((real_data / "sit-bold").glob("sub-*"))
    image_pairs = [estimate_reward_response(directory, grid) for directory in directories]
    maps = group_map(*zip(*image_pairs, strict=True))
    significant = maps["significant"].dataobj > 0
    counts = maps["n"].dataobj
    assert significant[build_region_mask("left ventral striatum", grid, SPACE)].sum() >= 20
    assert counts[significant].min() < counts.max() / 1.5
    assert counts[counts > 0].min() == 3
