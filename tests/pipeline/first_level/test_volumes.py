import nibabel as nib
import numpy as np
import pytest
from nilearn.image import smooth_img
from scipy.ndimage import gaussian_filter

from putamen.pipeline.errors import InputError
from putamen.pipeline.first_level.smoothing import Smoother
from putamen.pipeline.first_level.volumes import check_scaling, read_run
from putamen.pipeline.io.images import Grid

AFFINE = np.diag([-2.0, 3.0, 4.0, 1.0])


@pytest.fixture
def values():
    return 500 + np.random.default_rng(0).normal(0, 5, (9, 8, 7, 37)).astype(np.float32)


def save(path, values, dtype=None, kind=nib.Nifti1Image, endianness="<"):
    header = kind.header_class(endianness=endianness)
    kind(values, AFFINE, header, dtype=dtype or values.dtype).to_filename(path)
    return path


def volume(run, shape):
    full = np.full((np.prod(shape[:3]), shape[3]), np.nan)
    full[run.voxels] = run.data
    return full.reshape(shape, order="F")


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("a.nii.gz", {}),
        ("a.nii", {"dtype": np.int16}),
        ("a.nii.gz", {"dtype": np.float64, "endianness": ">"}),
        ("a.nii.gz", {"dtype": np.uint16, "kind": nib.Nifti2Image}),
    ],
)
def test_read_run_smooths_like_nilearn_for_any_storage(tmp_path, values, name, form, monkeypatch):
    monkeypatch.setattr("putamen.pipeline.io.images._CHUNK_VOXELS", 5 * 9 * 8 * 7)
    inside = np.zeros(values.shape[:3], np.uint8)
    inside[2:7, :5, 3:] = 1
    bold = save(tmp_path / name, values, **form)
    mask = save(tmp_path / "mask.nii.gz", inside)
    smoothed = smooth_img(nib.Nifti1Image(values, AFFINE), 6).get_fdata()
    expected = 100 * (smoothed / smoothed.mean(axis=3, keepdims=True) - 1)
    expected[inside == 0] = np.nan
    for source in (bold, nib.load(bold), nib.Nifti1Image(values, AFFINE)):
        run = read_run(source, mask, {}, fwhm=6, percent=True)
        np.testing.assert_allclose(volume(run, values.shape), expected, atol=2e-4)


@pytest.mark.parametrize("seed", range(20))
def test_smoother_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 7, 40, 45], 3)
    fwhm = rng.choice([0, 0.5, 6, 25])
    values = rng.normal(size=shape[::-1]).astype(np.float32)
    expected = rng.random(shape.prod())
    voxels = np.flatnonzero(expected <= np.quantile(expected, rng.choice([0.001, 0.3, 1])))
    Smoother(Grid(tuple(shape), AFFINE), voxels, fwhm).fill(
        out := np.empty(len(voxels), "f"), values
    )
    expected = gaussian_filter(values, fwhm / np.sqrt(8 * np.log(2)) / np.array([4, 3, 2]))
    np.testing.assert_allclose(out, expected.ravel()[voxels], atol=1e-5)


def test_read_run_averages_unsmoothed_usable_voxels(tmp_path, values):
    values[0, 0, 0, 5] = np.nan
    values[1, 0, 0] = 0
    region, dead = np.zeros((2, *values.shape[:3]), bool)
    region[:4, 0, 0] = dead[:2, 0, 0] = True
    mask = save(tmp_path / "mask.nii", np.ones(values.shape[:3], np.uint8))
    for given in (mask, None):
        run = read_run(
            save(tmp_path / "a.nii", values), given, {"a": region, "b": dead}, fwhm=6, percent=False
        )
        mean = values[2:4, 0, 0].mean(axis=0)
        assert list(run.regions) == ["a"]
        assert run.regions["a"].to_numpy() == pytest.approx(mean - mean.mean(), abs=1e-3)
        assert np.array_equal(np.isnan(volume(run, values.shape)).any(axis=3), dead)


@pytest.mark.parametrize("volumes_at_once", [1, 5])
def test_read_run_validates_voxels_over_all_volumes(tmp_path, values, volumes_at_once, monkeypatch):
    monkeypatch.setattr("putamen.pipeline.io.images._CHUNK_VOXELS", volumes_at_once * 9 * 8 * 7)
    values[:3, 0, 0] = 500
    values[1, 0, 0, -1] = 501
    values[2, 0, 0, 0] = 501
    values[3, 0, 0, -1] = np.inf
    mask = save(tmp_path / "mask.nii.gz", np.ones(values.shape[:3], "u1"), kind=nib.Nifti2Image)
    run = read_run(save(tmp_path / "a.nii", values), mask, {}, fwhm=6, percent=True)
    assert run.voxels[:3].tolist() == [1, 2, 4]
    assert np.isfinite(run.data).all()


def test_read_run_excludes_background_without_mask(tmp_path, values):
    values[:3] = np.abs(values[:3] - 500)
    run = read_run(save(tmp_path / "a.nii", values), None, {}, fwhm=0, percent=True)
    assert len(run.voxels) == values[3:, ..., 0].size


def test_read_run_rejects_percent_scaling_of_centred_series(tmp_path, values):
    centred = save(tmp_path / "centred.nii", values - 500)
    check_scaling(save(tmp_path / "a.nii", values))
    with pytest.raises(InputError, match=r'centred.nii.*scaling = "none"'):
        check_scaling(centred)
    with pytest.raises(InputError, match='scaling = "none"'):
        read_run(centred, None, {}, fwhm=0, percent=True)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_read_run_names_truncated_file(tmp_path, values, name):
    path = save(tmp_path / name, values)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match=f"{name}: .*truncated"):
        read_run(path, None, {}, fwhm=0, percent=True)


def test_read_run_detects_checksum_error(tmp_path, values):
    path = save(tmp_path / "a.nii.gz", values)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0x10
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_run(path, None, {}, fwhm=0, percent=True)
