from itertools import product

import nibabel as nib
import numpy as np
import pytest
from nibabel.affines import apply_affine
from support.group import SPACE, create_mni_grid

from putamen.pipeline.config.base import Sphere
from putamen.pipeline.config.group import AtlasSection
from putamen.pipeline.errors import InputError
from putamen.pipeline.geometry.atlases import get_labelling_atlases, is_mni
from putamen.pipeline.geometry.region_masks import (
    build_brain_mask,
    build_region_mask,
    check_region,
    format_region_label,
)
from putamen.pipeline.geometry.region_names import REGIONS, SYNONYMS
from putamen.pipeline.io.images import Grid

GRID = create_mni_grid(2)
BRAIN = create_mni_grid(4, (-88, -120, -68), (88, 88, 96))
TIAN = ("Tian/Tian_Subcortex_S2_3T_1mm.nii.gz", "Tian/Tian_Subcortex_S2_3T_label.txt")
CIT = ("CIT168/CIT168_MNI152NLin2009cAsym.nii.gz", "CIT168/labels.csv")
_SCHAEFER = "Schaefer400-Tian/Schaefer2018_400Parcels_7Networks_order_Tian_Subcortex_S2_"
SCHAEFER = (_SCHAEFER + "MNI152NLin6Asym_2mm.nii.gz", _SCHAEFER + "label.txt")


def compute_centroid(mask, grid=GRID):
    return apply_affine(grid.affine, np.argwhere(mask)).mean(axis=0)


def create_atlas_section(real_data, files):
    image, labels = (str(real_data / "atlases" / name) for name in files)
    return AtlasSection(image=image, labels=labels)


def write_mask(path, values, grid=GRID):
    nib.save(nib.Nifti1Image(values.astype("f4"), grid.affine), path)
    return str(path)


@pytest.mark.slow
def test_build_region_mask_places_builtin_regions_in_brain_and_hemisphere():
    brain = build_brain_mask(BRAIN)
    assert set(SYNONYMS.values()) <= set(REGIONS)
    for name in REGIONS:
        left = build_region_mask(f"left {name}", BRAIN, SPACE)
        assert brain[left].mean() > 0.85, name
        assert compute_centroid(left, BRAIN)[0] < 0, name


def test_build_region_mask_includes_accumbens_in_striatum():
    parts = build_region_mask(["caudate", "putamen", "accumbens"], GRID, SPACE)
    assert build_region_mask("accumbens", GRID, SPACE).any()
    np.testing.assert_array_equal(build_region_mask("striatum", GRID, SPACE), parts)


@pytest.mark.parametrize("name", ["Putamen_L", "putamen-lh", " LEFT  Putamen", "hcpex:putamen_l"])
def test_build_region_mask_ignores_name_spelling(name):
    expected = build_region_mask("left putamen", GRID, SPACE)
    np.testing.assert_array_equal(build_region_mask(name, GRID, SPACE), expected)


def test_build_region_mask_mirrors_mask_on_mirrored_grid():
    affine = GRID.affine.copy()
    affine[0] *= -1
    mirrored = build_region_mask("left putamen", Grid(GRID.shape, affine), SPACE)
    np.testing.assert_array_equal(mirrored[::-1], build_region_mask("left putamen", GRID, SPACE))


@pytest.mark.parametrize(
    ("files", "label", "name"),
    [
        (CIT, "Pu_LH", "left putamen"),
        (CIT, "sth_rh", "right stn"),
        (CIT, "GPi_LH", "left gpi"),
        (TIAN, "left pPUT", "left posterior putamen"),
        (CIT, "NAC_RH", "right accumbens"),
        # Tian's accumbens is a functional parcel that includes the ventral caudate.
        (SCHAEFER, "NAc-*-rh", "right ventral striatum"),
    ],
)
@pytest.mark.slow
def test_build_region_mask_agrees_with_independent_atlases(real_data, files, label, name):
    reference = build_region_mask(label, GRID, SPACE, create_atlas_section(real_data, files))
    assert (
        np.linalg.norm(
            compute_centroid(reference) - compute_centroid(build_region_mask(name, GRID, SPACE))
        )
        < 6
    )


def test_find_region_name_returns_nearest_region():
    (atlas,) = get_labelling_atlases(SPACE, None)
    assert atlas.find_region_name(np.array([-26.0, 2, 2]), 0) == "Putamen_L"
    assert atlas.find_region_name(np.array([-33.0, -15, -2]), 6) == "Putamen_L"
    assert atlas.find_region_name(np.array([500.0, 0, 0]), 6) is None


def test_find_region_name_stays_in_hemisphere():
    (atlas,) = get_labelling_atlases(SPACE, None)
    for x, y, z in product((-3, -1, 1, 3), range(-12, 24, 3), range(-24, 6, 3)):
        name = atlas.find_region_name(np.array([x, y, z], float), 6) or ""
        assert not name.endswith("_L" if x > 0 else "_R"), (x, y, z)
    x = apply_affine(atlas.grid.affine, np.arange(atlas.grid.shape[0])[:, None] * [1, 0, 0])[:, 0]
    for in_hemisphere, opposite_suffix in ((x > 0, "_L"), (x < 0, "_R")):
        present = np.flatnonzero(np.bincount(atlas.labels[in_hemisphere].ravel()))[1:]
        assert not [
            atlas.names[label] for label in present if atlas.names[label].endswith(opposite_suffix)
        ]


def test_build_region_mask_suggests_closest_name():
    with pytest.raises(InputError, match="Did you mean putamen"):
        build_region_mask("putamne", GRID, SPACE)


def test_build_region_mask_rejects_mni_atlas_in_native_space(real_data):
    assert is_mni("MNI152NLin6Asym")
    assert not is_mni("MNIInfant")
    with pytest.raises(InputError, match=r"MNI.*T1w"):
        build_region_mask("putamen", GRID, "T1w")
    for files in (CIT, TIAN):
        with pytest.raises(InputError, match=r"MNI.*T1w"):
            build_region_mask("*", GRID, "T1w", create_atlas_section(real_data, files))


def test_build_region_mask_thresholds_only_probabilistic_masks(tmp_path):
    values = np.zeros(GRID.shape)
    values[3, 3, :3] = [0.1, 0.9, np.nan]
    assert (
        build_region_mask(write_mask(tmp_path / "p.nii", values[..., None]), GRID, "T1w").sum() == 1
    )
    assert build_region_mask(write_mask(tmp_path / "t.nii.gz", 10 * values), GRID, "T1w").sum() == 2


def test_build_region_mask_keeps_sphere_volume_and_small_regions():
    sphere = Sphere(sphere=(10, 4, 0), radius=10)
    assert build_region_mask(sphere, GRID, "T1w").sum() * 8 == pytest.approx(4189, rel=0.03)
    assert format_region_label(sphere) == "10 mm sphere at (10, 4, 0)"
    assert build_region_mask(Sphere(sphere=(1, 1, 1), radius=0.1), GRID, SPACE).sum() == 1
    assert build_region_mask("VTA_L", create_mni_grid(12), SPACE).sum() == 1


def test_check_region_reports_region_outside_grid():
    (problem,) = check_region("sma", GRID, SPACE, None, "[group].search")
    assert problem.startswith("[group].search: sma has no voxel")


def test_build_region_mask_rejects_atlas_with_wrong_labels(real_data):
    with pytest.raises(InputError, match="has no name for"):
        build_region_mask("Pu", GRID, SPACE, create_atlas_section(real_data, (TIAN[0], CIT[1])))
