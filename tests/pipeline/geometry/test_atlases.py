"""The default regions fit the template in use."""

import nibabel as nib
import numpy as np
import pytest
from pydantic import ValidationError
from support.group import SPACE, create_mni_grid

from putamen.pipeline.config.group import AtlasSection
from putamen.pipeline.config.presets import apply_preset
from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import InputError
from putamen.pipeline.geometry.atlases import get_labelling_atlases
from putamen.pipeline.geometry.region_masks import build_region_mask

GRID = create_mni_grid(2, (-50, -50, -40), (50, 40, 40))


def compute_dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.mark.parametrize("space", ["MNI152NLin2009cAsym", "MNI152NLin6Asym"])
@pytest.mark.slow
def test_default_atlas_nuclei_overlap_cit168(real_data, space):
    directory = real_data / "atlases" / "CIT168"
    image = directory / f"CIT168_{space}.nii.gz"
    reference = AtlasSection(image=str(image), labels=str(directory / "labels.csv"))
    for name, label in {"putamen": "Pu", "caudate": "Ca", "accumbens": "NAC"}.items():
        expected = build_region_mask(label, GRID, space, reference)
        assert compute_dice(build_region_mask(name, GRID, space), expected) > 0.75


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("putamen", "Putamen"),
        ("caudate", "Caudate"),
        ("N_Acc_L", "Nucleus_Accumbens_L"),
        ("pallidum", "Globus_pallidus_*"),
        ("amygdala", "Amygdala"),
        ("substantia nigra", "Substantia_nigra_*"),
        ("thalamus", "Thal_*"),
    ],
)
def test_default_atlas_nuclei_equal_hcpex(name, labels):
    expected = build_region_mask(f"HCPEx:{labels}", GRID, SPACE)
    np.testing.assert_array_equal(build_region_mask(name, GRID, SPACE), expected)


def test_default_atlas_is_aal3_for_colin27_or_on_request():
    expected = build_region_mask("AAL3:Putamen", GRID, SPACE)
    assert compute_dice(build_region_mask("putamen", GRID, SPACE), expected) < 0.8
    np.testing.assert_array_equal(build_region_mask("putamen", GRID, "MNIColin27"), expected)
    requested = build_region_mask("putamen", GRID, SPACE, AtlasSection(subcortex="AAL3"))
    np.testing.assert_array_equal(requested, expected)


def test_apply_preset_selects_aal3():
    study = Study.model_validate({"task": "t", "decisions": {"choice": "c", "outcome": "o"}})
    preset = apply_preset(study, "horga2015", binary_outcomes=True, imaged=lambda _: True)
    expected = build_region_mask(["AAL3:Caudate", "AAL3:Putamen", "AAL3:N_Acc"], GRID, SPACE)
    search = build_region_mask(preset.group.search, GRID, SPACE, preset.atlas)
    np.testing.assert_array_equal(search, expected)


def test_get_labels_agrees_with_region_masks():
    (atlas,) = get_labelling_atlases(SPACE, None)
    voxels = np.argwhere(build_region_mask("left accumbens", GRID, SPACE))
    labels = atlas.get_labels(nib.affines.apply_affine(GRID.affine, voxels))
    assert {atlas.names[label] for label in labels.tolist()} == {"N_Acc_L"}


def test_atlas_section_requires_labels_with_image():
    with pytest.raises(ValidationError, match="both image and labels"):
        AtlasSection(image="atlas.nii")


@pytest.mark.parametrize(
    ("entities", "space", "is_accepted"),
    [
        ("space-MNIPediatricAsym+2", "MNIPediatricAsym+2", True),
        ("space-MNIPediatricAsym_cohort-2", "MNIPediatricAsym+2", True),
        ("space-MNIPediatricAsym+2", "MNIPediatricAsym", True),
        ("desc-seed", "MNIPediatricAsym+2", True),
        ("space-MNIPediatricAsym+3", "MNIPediatricAsym+2", False),
        ("space-MNI152NLin6Asym", "MNIPediatricAsym+2", False),
    ],
)
def test_read_volume_requires_matching_cohort(tmp_path, entities, space, is_accepted):
    image = nib.Nifti1Image(np.ones(GRID.shape, "u1"), GRID.affine)
    image.set_sform(GRID.affine, "mni")
    path = tmp_path / f"{entities}_mask.nii"
    image.to_filename(path)
    if is_accepted:
        assert build_region_mask(str(path), GRID, space).all()
    else:
        with pytest.raises(InputError, match="but the images are in"):
            build_region_mask(str(path), GRID, space)
