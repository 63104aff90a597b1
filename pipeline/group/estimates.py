"""Participants' contrast images, read into arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.errors import InputError
from putamen.pipeline.first_level.contrast_sources import ContrastSource
from putamen.pipeline.group.conjunction import Component, select_majority_conjunction
from putamen.pipeline.io.images import Grid, ImageSource, get_image_path, read_image
from putamen.pipeline.stats.samples import VOXEL_BLOCK_SIZE, iterate_slices


@dataclass(frozen=True)
class MaskedEstimates:
    """Participants' first-level estimates at the voxels of ``mask``.

    Attributes
    ----------
    effects, variances : ndarray of shape (n_participants, n_voxels)
        Both are 0 where a participant has no data.
    mask : ndarray of bool, of shape (x, y, z)
        The voxels that the columns belong to, in C order.
    components : tuple of Component
        The contrasts that must all be significant. If empty, ``effects`` itself is tested.
    """

    effects: Floats
    variances: Floats
    mask: Mask
    components: tuple[Component, ...] = ()

    @property
    def is_conjunction(self) -> bool:
        """Whether the test is of other contrasts than ``effects``."""
        return any(component.effects is not self.effects for component in self.components)

    def get_components(self) -> tuple[Component, ...]:
        return self.components or (Component("effect", self.effects, self.variances),)

    def iterate_blocks(self, voxels: Mask) -> Iterator[tuple[Floats, Floats]]:
        """Yield effects and variances of ``voxels`` in blocks, to avoid copying them all."""
        columns = np.flatnonzero(voxels)
        for block in iterate_slices(len(columns), 8 * VOXEL_BLOCK_SIZE):
            yield (
                self.effects.take(columns[block], axis=1),
                self.variances.take(columns[block], axis=1),
            )

    def build_volume(
        self, values: Any, voxels: Mask, fill_value: float, dtype: type
    ) -> NDArray[Any]:
        """Return a 3D array with ``values`` at the columns ``voxels``, else ``fill_value``."""
        volume: NDArray[Any] = np.full(self.mask.shape, fill_value, dtype)
        volume.flat[np.flatnonzero(self.mask)[voxels]] = values
        return volume


def compute_nominal_variances(effects: Floats, present: Mask) -> Floats:
    """Return equal and negligible first-level variances, under which the model is least squares.

    All arrays have shape (n_participants, n_voxels). The result is 0 where ``present`` is false.
    """
    magnitudes = np.abs(np.where(present, effects, 0)).max(axis=0).astype(float)
    return present * (1e-5 * np.where(magnitudes > 0, magnitudes, 1)) ** 2


def get_conjunction(sources: Sequence[ContrastSource]) -> dict[str, int]:
    """Return the sign of each component that at least half of the sources' specs name."""
    return select_majority_conjunction([source.spec for source in sources if source.spec])


def read_masked_estimates(sources: Sequence[ContrastSource]) -> tuple[MaskedEstimates, Grid]:
    """Read one contrast of every participant, with the components that its test needs."""
    estimates, grid = _read_effects_and_variances(sources)
    components = [
        _read_component(name, sign, sources, estimates, grid)
        for name, sign in get_conjunction(sources).items()
    ]
    if not components:
        name = sources[0].spec.name if sources[0].spec else "effect"
        component = Component(name, estimates.effects, estimates.variances)
        components = [_add_variants(component, sources, estimates, grid)]
    return replace(estimates, components=tuple(components)), grid


def _read_volume(source: ImageSource, expected_grid: Grid | None) -> tuple[NDArray[Any], Grid]:
    values, grid = read_image(source)
    name = get_image_path(source) or "An image"
    if values.size != np.prod(grid.shape):
        raise InputError(f"{name} must be one participant's 3D map, but has shape {values.shape}.")
    if expected_grid is not None and not grid.matches(expected_grid):
        raise InputError(f"{name} has {grid}, but the first map has {expected_grid}. Resample it.")
    return values.reshape(grid.shape), grid


def _read_effects_and_variances(sources: Sequence[ContrastSource]) -> tuple[MaskedEstimates, Grid]:
    """Read the union of the participants' voxels, holding each image only where it has data."""
    packed_images = []
    grid = None
    mask = np.array(False)
    for source in sources:
        effect, grid = _read_volume(source.effect, grid)
        effect = np.ascontiguousarray(effect)
        variance = effect != 0
        if source.variance is not None:
            variance = np.ascontiguousarray(_read_volume(source.variance, grid)[0])
        present = np.isfinite(effect) & np.isfinite(variance) & (variance > 0)
        packed_images.append((np.packbits(present), effect[present], variance[present]))
        mask = mask | present
    assert grid is not None
    voxels = np.flatnonzero(mask)
    effects, variances = np.zeros((2, len(sources), len(voxels)), np.float32)
    # Each image is freed as its row is filled, so the group is never in memory twice.
    for row in reversed(range(len(sources))):
        present_bits, effect, variance = packed_images.pop()
        columns = np.unpackbits(present_bits).view(bool)[voxels]
        effects[row][columns] = effect
        variances[row][columns] = variance
    if sources[0].variance is None:
        variances = compute_nominal_variances(effects, variances > 0)
    return MaskedEstimates(effects, variances, mask), grid


def _read_rows(
    images: Sequence[ImageSource | None], estimates: MaskedEstimates, grid: Grid
) -> Floats:
    """Read ``images`` where ``estimates`` has data. The row of a missing image is zero."""
    rows = np.zeros(estimates.effects.shape, np.float32)
    indices = np.ravel_multi_index(np.nonzero(estimates.mask), grid.shape, order="F")
    for row, image, variances in zip(rows, images, estimates.variances, strict=True):
        if image is not None:
            row[:] = _read_volume(image, grid)[0].ravel(order="F").take(indices) * (variances > 0)
    return rows


def _add_variants(
    component: Component,
    sources: Sequence[ContrastSource | None],
    estimates: MaskedEstimates,
    grid: Grid,
) -> Component:
    """Add the latency effects and signal SDs, if every participant's source has them."""
    available_sources = [source for source in sources if source is not None]
    if all(source.early is not None for source in available_sources):
        latency_effects = {}
        for latency in ("early", "late"):
            images = [getattr(source, latency) if source else None for source in sources]
            latency_effects[latency] = _read_rows(images, estimates, grid)
        component = replace(component, latency_effects=latency_effects)
    if all(source.spec and source.spec.signal_sd for source in available_sources):
        sds = [source.spec.signal_sd if source and source.spec else 1.0 for source in sources]
        component = replace(component, signal_sds=np.array(sds))
    return component


def _read_component(
    name: str, sign: int, sources: Sequence[ContrastSource], estimates: MaskedEstimates, grid: Grid
) -> Component:
    component_sources = [source.components.get(name) for source in sources]
    effect_images = [source.effect if source else None for source in component_sources]
    effects = _read_rows(effect_images, estimates, grid)
    if sources[0].variance is None:
        variances = compute_nominal_variances(effects, effects != 0)
    else:
        variance_images = [source.variance if source else None for source in component_sources]
        variances = _read_rows(variance_images, estimates, grid)
    component = Component(name, effects, variances)
    component = _add_variants(component, component_sources, estimates, grid)
    for values in (component.effects, *component.latency_effects.values()):
        values *= sign
    return component
