"""Images are read as nibabel reads them."""

import nibabel as nib
import numpy as np
import pytest
from numpy.testing import assert_allclose

from putamen.pipeline.errors import InputError
from putamen.pipeline.io.images import Grid, read_image, stream_volumes

AFFINE = np.diag([2.0, 3, 4, 1])
DATA = np.random.default_rng(0).normal(1000, 10, (3, 4, 5, 6)).astype(np.float32)


def assert_reads_as(source, expected):
    values, grid = read_image(source)
    assert_allclose(values, expected, rtol=1e-6)
    assert values.dtype.isnative
    assert_allclose(grid.voxel_size, [2, 3, 4])
    streamed = np.concatenate(list(stream_volumes(source))).T
    assert_allclose(streamed, expected.reshape(DATA.shape), rtol=1e-6)


@pytest.mark.parametrize(
    "extension", [".nii", ".nii.gz", ".NII.GZ", ".nii.bz2", ".img", ".hdr", ".img.gz", ".mgz"]
)
def test_read_image_supports_every_volume_format(tmp_path, extension):
    path = tmp_path / f"image{extension}"
    nib.save(nib.Nifti1Image(DATA, AFFINE), path)
    assert_reads_as(path, DATA)
    assert_reads_as(nib.load(path), DATA)


@pytest.mark.parametrize(
    "image",
    [
        nib.Nifti2Image(DATA, AFFINE),
        nib.Nifti1Image(DATA[..., None], AFFINE),
        nib.Nifti1Image(DATA, AFFINE, nib.Nifti1Header(endianness=">")),
    ],
    ids=["nifti2", "five dimensions", "big-endian"],
)
def test_read_image_supports_unusual_nifti_layouts(tmp_path, image):
    assert_reads_as(image, np.asarray(image.dataobj))
    image.to_filename(tmp_path / "image.nii.gz")
    assert_reads_as(tmp_path / "image.nii.gz", np.asarray(image.dataobj))


@pytest.mark.parametrize("target_name", ["original.nii.gz", "copy.nii.gz"])
def test_read_image_reads_image_resaved_with_another_data_type(tmp_path, target_name):
    nib.Nifti1Image(DATA, AFFINE).to_filename(tmp_path / "original.nii.gz")
    image = nib.load(tmp_path / "original.nii.gz")
    image.set_data_dtype(np.int16)
    image.to_filename(tmp_path / target_name)
    assert_reads_as(image, nib.load(tmp_path / "original.nii.gz").get_fdata())


def test_read_image_returns_current_values_of_array_image(tmp_path):
    image = nib.Nifti1Image(DATA.copy(), AFFINE)
    image.to_filename(tmp_path / "image.nii")
    image.dataobj[...] += 1
    assert_reads_as(image, DATA + 1)


@pytest.mark.parametrize("extension", [".nii.gz", ".nii.bz2", ".mgz", ".img"])
def test_read_image_rejects_truncated_file(tmp_path, extension):
    path = tmp_path / f"image{extension}"
    nib.save(nib.Nifti1Image(DATA, AFFINE), path)
    path.write_bytes(path.read_bytes()[:700])
    with pytest.raises(InputError, match="truncated"):
        read_image(path)


def test_read_image_rejects_missing_file_and_array(tmp_path):
    with pytest.raises(InputError, match="cannot be opened"):
        read_image(tmp_path / "absent.nii.gz")
    with pytest.raises(InputError, match="not ndarray"):
        read_image(DATA)


def test_grid_str_distinguishes_rotations():
    rotations = [nib.eulerangles.euler2mat(z=angle) for angle in (0, 0.01, 0.02)]
    grids = [Grid((3, 4, 5), nib.affines.from_matvec(2 * matrix)) for matrix in rotations]
    assert len({str(grid) for grid in grids}) == 3
