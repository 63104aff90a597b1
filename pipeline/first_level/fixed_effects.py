"""A participant's runs, combined by their precisions."""

from collections.abc import Iterable

import numpy as np

from putamen.pipeline.arrays import Floats, Ints
from putamen.pipeline.first_level.estimation import ContrastMap


class FixedEffectsAccumulator:
    """Running precision-weighted means over ``voxel_count`` voxels. A run may cover any."""

    def __init__(self, voxel_count: int) -> None:
        self._voxel_count = voxel_count
        self._templates: dict[tuple[str, str], ContrastMap] = {}
        self._sums: dict[tuple[str, str], Floats] = {}

    def add_run(self, maps: Iterable[ContrastMap], voxels: Ints) -> None:
        """Add maps whose values belong to the indices ``voxels``."""
        for glm, contrast, effect, variance, early, late in maps:
            key = contrast.name, contrast.parameter_source
            precision = np.divide(1, variance, out=np.zeros_like(variance), where=variance > 0)
            terms = [precision, *(precision * x for x in (effect, early, late) if x is not None)]
            if key not in self._sums:
                self._templates[key] = ContrastMap(glm, contrast, np.zeros(0), np.zeros(0))
                self._sums[key] = np.zeros((len(terms), self._voxel_count), variance.dtype)
            for total, term in zip(self._sums[key], terms, strict=True):
                total[voxels] += np.where(precision > 0, term, 0)

    def compute_maps(self) -> Iterable[ContrastMap]:
        """Yield each contrast's map, which is zero in voxels that no run had."""
        for key, (precision, *weighted_sums) in self._sums.items():
            variance = np.divide(1, precision, out=np.zeros_like(precision), where=precision > 0)
            effect, *latency_effects = (total * variance for total in weighted_sums)
            glm, contrast, *_ = self._templates[key]
            yield ContrastMap(glm, contrast, effect, variance, *latency_effects)
