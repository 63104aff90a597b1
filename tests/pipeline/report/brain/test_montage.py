import nibabel as nib
import numpy as np
import pytest
from nibabel.affines import apply_affine
from nibabel.orientations import axcodes2ornt
from PIL.ImageDraw import ImageDraw

from putamen.pipeline.io.images import Grid
from putamen.pipeline.report.brain.montage import ColourScale, SliceCut, choose_cuts, draw_montage
from putamen.pipeline.report.brain.slices import (
    EFFECT_COLORMAP,
    BackgroundImage,
    CoverageOverlay,
    EffectOverlay,
    Plane,
    Volume,
    load_template,
)

AFFINE = np.array([[4.0, 0, 0, -40], [0, 4, 0, -40], [0, 0, 4, -40], [0, 0, 0, 1]])
BOX = np.array([[-42.0] * 3, [42.0] * 3])


def create_reoriented_volume(values, axes):
    image = nib.Nifti1Image(values, AFFINE).as_reoriented(axcodes2ornt(axes))
    return Volume(np.asarray(image.dataobj), Grid.from_image(image))


@pytest.mark.parametrize("axes", ["RAS", "LAS", "PIL"])
def test_draw_montage_puts_left_anterior_voxel_top_left(axes, monkeypatch):
    values = np.zeros((21, 21, 21), np.float32)
    values[3, 17, 10] = 1  # (-28, 28, 0) mm
    spot = create_reoriented_volume(values, axes)
    coverage = create_reoriented_volume(np.ones_like(values), axes)
    rows = {"row": [EffectOverlay(spot, spot, spot, 1.0)]}
    text_positions = {}
    monkeypatch.setattr(
        ImageDraw, "text", lambda _, position, text, *style: text_positions.update({text: position})
    )
    image = draw_montage(
        BackgroundImage.from_coverage("T1w", coverage), [SliceCut(2, 0)], rows, dpi=100
    )
    pixels = np.asarray(image, int)
    brain = np.argwhere(pixels[..., 2] < 250)
    yellow = np.argwhere(pixels[..., 0] - pixels[..., 2] > 100).mean(axis=0)
    relative_position = (yellow - brain.min(axis=0)) / np.ptp(brain, axis=0)
    np.testing.assert_allclose(relative_position, [14 / 84, 14 / 84], atol=0.02)
    assert text_positions["L"][0] < text_positions["R"][0]


@pytest.mark.parametrize("limit", [5.0, 0.3, 0.00074, 1234.0])
def test_draw_montage_aligns_colour_bar_ticks(limit, monkeypatch):
    text_positions = {}
    monkeypatch.setattr(
        ImageDraw, "text", lambda _, position, text, *style: text_positions.update({text: position})
    )
    coverage = create_reoriented_volume(np.ones((21, 21, 21), np.float32), "RAS")
    image = draw_montage(
        BackgroundImage.from_coverage("T1w", coverage),
        [SliceCut(2, 0)],
        {},
        ColourScale(limit, "unit"),
        dpi=100,
    )
    ticks = {
        text: position for text, position in text_positions.items() if text.lstrip("−")[0].isdigit()
    }
    assert len(ticks) >= 3
    assert ticks.pop("0")
    for text, (x, y) in ticks.items():
        expected = EFFECT_COLORMAP(0.5 + float(text.replace("−", "-")) / limit / 2, bytes=True)[:3]
        np.testing.assert_allclose(image.getpixel((x, y - 19)), expected, atol=4)


@pytest.mark.parametrize("axis", range(3))
def test_plane_sample_matches_voxel_lookup_on_oblique_grid(axis):
    rng = np.random.default_rng(axis)
    affine = AFFINE.copy()
    affine[:3, :3] += rng.normal(0, 0.4, (3, 3))
    volume = Volume(rng.normal(size=(15, 16, 17)), Grid((15, 16, 17), affine))
    plane = Plane(axis, 3.0, BOX, 0.3)
    sampled = plane.sample(volume)
    for pixel in np.ndindex(sampled.shape):
        voxel = np.rint(apply_affine(np.linalg.inv(affine), plane.points[:, *pixel])).astype(int)
        inside = ((voxel >= 0) & (voxel < volume.values.shape)).all()
        assert sampled[pixel] == (volume.values[*voxel] if inside else 0)


def test_load_template_matches_nilearn():
    from nilearn.datasets import load_mni152_template

    image = load_mni152_template()
    reference = Volume(image.get_fdata(), Grid.from_image(image))
    plane = Plane(2, 4.0, BOX, 1.0)
    pair = [plane.interpolate(volume).ravel() for volume in (load_template(), reference)]
    assert np.corrcoef(pair)[0, 1] > 0.995


def test_coverage_overlay_lightens_uncovered_pixels():
    values = np.ones((21, 21, 21), np.uint8)
    values[11:] = 0
    pixels = np.full((84, 84, 3), 0.5)
    CoverageOverlay(Volume(values > 0, Grid(values.shape, AFFINE))).apply(
        Plane(2, 0, BOX, 1), pixels
    )
    assert (pixels[:, :40] == 0.5).all()
    assert (pixels[:, 48:] > 0.7).all()


def test_choose_cuts_passes_through_peaks_within_slab():
    slab = np.array([(x, 0, z) for x in range(9) for z in (-8, -4, 0)], float)
    cuts = choose_cuts(slab, np.array([[7.0, 0, -4]]))
    assert cuts == [
        SliceCut(0, 7),
        SliceCut(1, 0),
        SliceCut(2, -8),
        SliceCut(2, -4),
        SliceCut(2, 0),
    ]
    assert len(choose_cuts(slab[:1], np.zeros((0, 3)))) == 3
