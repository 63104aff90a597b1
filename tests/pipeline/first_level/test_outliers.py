import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from support.imaging import convolve_events

from putamen.pipeline.first_level.outliers import find_spike_volumes
from putamen.pipeline.first_level.single_run import FirstLevel
from putamen.pipeline.first_level.volumes import UnusableRunError, read_run

AFFINE = np.diag([4.0, 4.0, 4.0, 1.0])
SHAPE = (6, 6, 6)
MASK = nib.Nifti1Image(np.ones(SHAPE, np.uint8), AFFINE)


@pytest.fixture
def values():
    return np.random.default_rng(0).normal(1000, 5, (*SHAPE, 80)).astype(np.float32)


def read_values(values, mask=MASK, **options):
    regions = {"all": np.ones(SHAPE, bool)}
    image = nib.Nifti1Image(values, AFFINE)
    return read_run(image, mask, regions, **{"fwhm": 0, "percent": True} | options)


@pytest.mark.parametrize("mask", [MASK, None], ids=["mask", "no_mask"])
@pytest.mark.parametrize("fill_value", [np.nan, np.inf, 0, 1100, 1e6, -1e30])
@pytest.mark.parametrize("volumes", [[0], [40], [79], [20, 21, 22, 23, 60]], ids=str)
def test_read_run_scales_without_corrupt_volumes(values, mask, fill_value, volumes):
    retained = np.delete(values, volumes, axis=3).reshape(216, -1, order="F").astype(float)
    values[..., volumes] = fill_value
    run = read_values(values, mask)
    assert np.flatnonzero(run.outlier_volumes).tolist() == volumes
    expected = 100 * (retained / retained.mean(axis=1, keepdims=True) - 1)
    np.testing.assert_allclose(np.delete(run.data, volumes, axis=1), expected, atol=1e-3)
    assert not run.data[:, volumes].any()
    expected_mean = 100 * (retained.mean(axis=0) / retained.mean() - 1)
    np.testing.assert_allclose(run.regions["all"].drop(volumes), expected_mean, atol=1e-3)


@pytest.mark.parametrize("fill_value", [np.nan, 0, 2000])
def test_read_run_censors_volume_with_corrupt_slice(values, fill_value):
    values[:, :, 2, 30] = fill_value
    run = read_values(values, fwhm=6)
    assert np.flatnonzero(run.outlier_volumes).tolist() == [30]
    assert len(run.voxels) == 216


def test_read_run_keeps_single_nan_out_of_neighbouring_voxels(values):
    values[3, 3, 3, 30] = np.nan
    run = read_values(values, fwhm=6)
    assert not run.outlier_volumes.any()
    assert len(run.voxels) == 215
    assert np.abs(run.data).max() < 2


def test_read_run_ignores_voxels_that_are_always_nan(values):
    values[:2] = np.nan
    run = read_values(values)
    assert not run.outlier_volumes.any()
    assert len(run.voxels) == 144


def test_read_run_without_censor_spikes_censors_only_non_finite_volumes(values):
    values[..., 10] = np.nan
    values[..., 20] = 1100
    run = read_values(values, censor_spikes=False)
    assert np.flatnonzero(run.outlier_volumes).tolist() == [10]


@pytest.mark.parametrize("fill_value", [np.nan, 0, 1000])
def test_read_run_rejects_constant_image(values, fill_value):
    values[:] = fill_value
    with pytest.raises(UnusableRunError, match="no voxel inside the brain mask varies"):
        read_values(values)


@pytest.mark.parametrize("seed", range(10))
def test_find_spike_volumes_ignores_drift_and_strong_responses(seed):
    rng = np.random.default_rng(seed)
    times = 2.0 * np.arange(160)
    series = rng.normal(size=(200, 160)) + 20 * np.exp(-times / 40)
    series[:100] += 20 * convolve_events(times, rng.uniform(0, 300, 12), 1.0, 1.0)
    assert not find_spike_volumes(series).any()


@pytest.mark.parametrize("intensity", [0, 10, 50, 100, 150])
@pytest.mark.parametrize("fwhm", [0, 6])
def test_read_run_drops_dropout_voxels(values, intensity, fwhm):
    values[3:] -= 1000 - intensity
    run = read_values(values, fwhm=fwhm)
    x = run.voxels % 6
    assert (x < 3).sum() == 108
    # From a tenth of the usual intensity, the first plane may be smoothed back to usable.
    assert x.max() <= (2 if intensity < 100 else 3)
    assert run.dropout_count == 216 - len(x)


def test_read_run_keeps_dim_voxels_with_usual_percent_noise(values):
    values[3:] *= 0.2
    assert read_values(values).dropout_count == 0


def test_first_level_censors_spike_as_explicit_regressor_does(values):
    rng = np.random.default_rng(1)
    onsets = 7.0 * np.arange(20) + rng.uniform(0, 3, 20)
    trials = pd.DataFrame({"onset": onsets, "duration": 1.0, "value": rng.normal(size=20)})
    spike = pd.DataFrame({"spike": 1.0 * (np.arange(80) == 33)})
    corrupt = values.copy()
    corrupt[..., 33] = np.nan
    effects = [
        FirstLevel(nib.Nifti1Image(data, AFFINE), trials, tr=2, confounds=confounds, scaling="none")
        .signal_maps()["value"]
        .effect.get_fdata()
        for data, confounds in ((values, spike), (corrupt, None))
    ]
    np.testing.assert_allclose(*effects, atol=2e-3)
