"""Planes through volumes, in millimetres, and the overlays that are drawn on them.

Planes are in neurological convention, whatever the order of the voxels on disk.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from nibabel.affines import apply_affine
from numpy.typing import NDArray
from scipy import ndimage

from putamen.pipeline.arrays import Floats, Ints, Mask
from putamen.pipeline.geometry.atlases import is_mni
from putamen.pipeline.io.images import Grid, read_image

EFFECT_COLORMAP = LinearSegmentedColormap.from_list(
    "effect",
    [(0, "#9ff0ff"), (0.3, "#1c74e0"), (0.4999, "#24309a"), (0.5001, "#961c10"),
     (0.7, "#ea560d"), (1, "#ffe860")],
)  # fmt: skip
FADE_START_Z = 1.0
FADE_END_Z = 4.0
MAX_OPACITY = 0.5
"""A subthreshold voxel's opacity rises from 0 at FADE_START_Z to this value at FADE_END_Z."""

UNCOVERED_OPACITY = 0.6

_TEMPLATE_FILE = "mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
_IN_PLANE_AXES = ((1, 2), (0, 2), (0, 1))


@dataclass(frozen=True, eq=False)
class Volume:
    values: NDArray[Any]
    grid: Grid

    @classmethod
    def read(cls, path: Path) -> Volume:
        return cls(*read_image(path))

    def get_coordinates(self) -> Floats:
        """Return the centres of the non-zero voxels in mm, of shape (n_voxels, 3)."""
        return apply_affine(self.grid.affine, np.argwhere(self.values))

    def get_bounding_slices(self) -> tuple[slice, ...]:
        """Return the smallest slices that contain every non-zero voxel."""
        bounds = ndimage.find_objects((self.values != 0).view(np.uint8))
        return bounds[0] if bounds else tuple(slice(0, n) for n in self.grid.shape)

    def crop(self, window: Sequence[slice]) -> Volume:
        return Volume(self.values[tuple(window)], self.grid.crop(window))

    def compute_bounding_box(self) -> Floats:
        """Return the minimum and maximum coordinates of the grid in mm, of shape (2, 3)."""
        corners = np.indices((2, 2, 2)).reshape(3, -1).T * self.grid.shape - 0.5
        points = apply_affine(self.grid.affine, corners)
        return np.array([points.min(axis=0), points.max(axis=0)])


@cache
def load_template() -> Volume:
    """Load nilearn's ICBM 2009a template, as grey levels from 1 to 255 and 0 outside the brain."""
    # Importing nilearn takes a second; only its file is needed.
    spec = find_spec("nilearn")
    assert spec is not None
    assert spec.origin is not None
    image = Volume.read(Path(spec.origin).parent / "datasets" / "data" / _TEMPLATE_FILE)
    brain = image.crop(image.get_bounding_slices())
    greys = np.ceil(255 * (brain.values.astype(np.float32) / brain.values.max()) ** 1.2)
    return Volume(greys.astype(np.uint8), brain.grid)


@dataclass(frozen=True)
class BackgroundImage:
    """The background of a map: the template in MNI space, or else the analysed voxels in grey."""

    volume: Volume
    box: Floats
    is_anatomical: bool

    @classmethod
    def from_coverage(cls, space: str, coverage: Volume) -> BackgroundImage:
        data = coverage.crop(coverage.get_bounding_slices())
        if not is_mni(space):
            return cls(
                Volume(np.uint8(200) * (data.values != 0), data.grid),
                data.compute_bounding_box(),
                False,
            )
        boxes = np.concatenate(
            [load_template().compute_bounding_box(), data.compute_bounding_box()]
        )
        return cls(load_template(), np.array([boxes.min(axis=0), boxes.max(axis=0)]), True)

    def draw(self, plane: Plane) -> Floats:
        """Return RGB values from 0 to 1, of shape (height, width, 3)."""
        inside = plane.sample(self.volume) > 0
        greys = plane.interpolate(self.volume) if self.is_anatomical else plane.sample(self.volume)
        return np.where(inside, greys / 255, 1).astype(np.float32)[..., None].repeat(3, axis=2)


@dataclass(frozen=True, eq=False)
class Plane:
    """The slice of ``box`` at ``position`` mm on ``axis``, with ``scale`` pixels per mm."""

    axis: int
    position: float
    box: Floats
    scale: float
    _index_cache: dict[Any, tuple[Ints, Mask]] = field(default_factory=dict)

    @staticmethod
    def compute_extent(axis: int, box: Floats) -> Floats:
        """Return the width and height of a slice of ``box``, in mm."""
        return np.ptp(box, axis=0)[list(_IN_PLANE_AXES[axis])]

    @cached_property
    def points(self) -> Floats:
        """The coordinates of the pixels in mm, of shape (3, height, width)."""
        horizontal_axis, vertical_axis = _IN_PLANE_AXES[self.axis]
        width, height = np.maximum(self.compute_extent(self.axis, self.box) * self.scale, 1).astype(
            int
        )
        points = np.full((3, height, width), float(self.position))
        points[horizontal_axis] = (
            self.box[0, horizontal_axis] + (np.arange(width) + 0.5) / self.scale
        )
        points[vertical_axis] = (
            self.box[1, vertical_axis] - (np.arange(height)[:, None] + 0.5) / self.scale
        )
        return points

    def compute_voxel_coordinates(self, grid: Grid) -> Floats:
        """Return the pixels' voxel coordinates in ``grid``, of shape (3, height, width)."""
        inverse = np.linalg.inv(grid.affine)[:3]
        return np.tensordot(inverse[:, :3], self.points, 1) + inverse[:, 3:, None]

    def sample(self, volume: Volume) -> NDArray[Any]:
        """Sample ``volume`` at each pixel's nearest voxel; zero outside the grid."""
        grid = volume.grid
        order: Literal["F", "C"] = "F" if volume.values.flags.f_contiguous else "C"
        if (key := (grid.affine.tobytes(), grid.shape, order)) not in self._index_cache:
            voxels = np.floor(self.compute_voxel_coordinates(grid) + 0.5).astype(np.intp)
            outside = ((voxels < 0) | (voxels >= np.reshape(grid.shape, (3, 1, 1)))).any(axis=0)
            indices = np.ravel_multi_index(tuple(voxels), grid.shape, "clip", order)
            self._index_cache[key] = indices, outside
        indices, outside = self._index_cache[key]
        sampled = volume.values.ravel(order).take(indices)
        sampled[outside] = 0
        return sampled

    def interpolate(self, volume: Volume) -> Floats:
        """Sample ``volume`` at each pixel by trilinear interpolation."""
        return ndimage.map_coordinates(
            volume.values, self.compute_voxel_coordinates(volume.grid), np.float32, order=1
        )


class Overlay(Protocol):
    def apply(self, plane: Plane, pixels: Floats) -> None: ...


def _blend_colour(pixels: Floats, mask: Mask, colour: Any, opacity: Any) -> None:
    flat = pixels.reshape(-1, 3)
    indices = np.flatnonzero(mask)
    background = flat.take(indices, axis=0)
    flat[indices] = background + opacity * (colour - background)


def _find_edges(labels: NDArray[Any]) -> Mask:
    """Return a mask of the pixels that differ from their upper or left neighbour."""
    edges = np.zeros(labels.shape, bool)
    edges[1:] = labels[1:] != labels[:-1]
    edges[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    return edges


@dataclass(frozen=True)
class OutlineOverlay:
    """The borders between a volume's labels, filled with opacity ``fill``."""

    labels: Volume
    colour: str
    fill: float = 0.0

    def apply(self, plane: Plane, pixels: Floats) -> None:
        labels = plane.sample(self.labels)
        colour = np.array(to_rgb(self.colour))
        if self.fill:
            _blend_colour(pixels, labels != 0, colour, self.fill)
        pixels[_find_edges(labels)] = colour


@dataclass(frozen=True)
class CoverageOverlay:
    """Lightens the background outside ``coverage``, to distinguish no data from no effect."""

    coverage: Volume

    def apply(self, plane: Plane, pixels: Floats) -> None:
        _blend_colour(pixels, ~plane.sample(self.coverage), 1, UNCOVERED_OPACITY)


@dataclass(frozen=True)
class EffectOverlay:
    """Maps ``size`` to colour and ``z`` to opacity; suprathreshold voxels are opaque."""

    size: Volume
    z: Volume
    suprathreshold: Volume | None
    limit: float

    def apply(self, plane: Plane, pixels: Floats) -> None:
        evidence = (np.abs(plane.sample(self.z)) - FADE_START_Z) / (FADE_END_Z - FADE_START_Z)
        opacity = MAX_OPACITY * np.clip(evidence, 0, 1)
        suprathreshold = (
            np.zeros(opacity.shape)
            if self.suprathreshold is None
            else plane.sample(self.suprathreshold)
        )
        opacity[suprathreshold != 0] = 1
        is_visible = opacity > 0
        colours = EFFECT_COLORMAP(0.5 + plane.sample(self.size)[is_visible] / self.limit / 2)[:, :3]
        _blend_colour(pixels, is_visible, colours, opacity[is_visible, None])
        pixels[_find_edges(suprathreshold)] = 0
