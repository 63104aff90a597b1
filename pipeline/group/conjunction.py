"""Findings that need several tests to agree, by the minimum statistic (Nichols et al. 2005).

A contrast such as prediction error has several components. A difference or a slope across
participants also has variants of each component, in two units and at two latencies.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.first_level.specs import ContrastSpec
from putamen.pipeline.stats.permutation import (
    PermutationResult,
    run_max_statistic_test,
    run_tfce_test,
)
from putamen.pipeline.stats.samples import Comparison


@dataclass(frozen=True)
class Component:
    """One contrast's estimates, signed so that they are positive where the finding is.

    Attributes
    ----------
    effects, variances : ndarray of shape (n_participants, n_voxels)
        A variance of 0 marks missing data. Without variances, an effect of NaN does.
    latency_effects : mapping of str to ndarray of shape (n_participants, n_voxels)
        The early and the late amplitude, where the contrast has them.
    signal_sds : ndarray of shape (n_participants,) or None
        Each participant's standard deviation of the signal, in the signal's own unit.
    """

    name: str
    effects: Floats
    variances: Floats | None
    latency_effects: Mapping[str, Floats] = field(default_factory=dict)
    signal_sds: Floats | None = None

    @property
    def present(self) -> Mask:
        return ~np.isnan(self.effects) if self.variances is None else self.variances > 0

    def select_voxels(self, voxels: Mask) -> Component:
        if voxels.all():
            return self
        variances = None if self.variances is None else self.variances.compress(voxels, axis=1)
        latency_effects = {
            latency: values.compress(voxels, axis=1)
            for latency, values in self.latency_effects.items()
        }
        effects = self.effects.compress(voxels, axis=1)
        return Component(self.name, effects, variances, latency_effects, self.signal_sds)


def select_majority_conjunction(specs: Sequence[ContrastSpec]) -> dict[str, int]:
    """Return the components, with their signs, that at least half of the participants have."""
    counts = Counter(item for spec in specs for item in spec.conjunction.items())
    return dict(item for item, count in counts.items() if 2 * count >= len(specs))


def _iterate_latencies(component: Component) -> Iterator[Component]:
    if not component.latency_effects:
        yield component
    for latency, effects in component.latency_effects.items():
        yield replace(component, name=f"{component.name}, {latency}", effects=effects)


def iterate_variants(component: Component, *, between_participants: bool) -> Iterator[Component]:
    """Yield the forms in which ``component`` must be significant, one at a time."""
    if not between_participants:
        yield component
        return
    for variant in _iterate_latencies(component):
        if variant.signal_sds is None:
            yield variant
            continue
        yield replace(variant, name=f"{variant.name}, per SD")
        scales = (np.median(variant.signal_sds) / variant.signal_sds)[:, None]
        scales = scales.astype(variant.effects.dtype)
        variances = None if variant.variances is None else variant.variances * scales**2
        yield Component(f"{variant.name}, per unit", variant.effects * scales, variances)


def select_weakest(scores: Floats) -> tuple[tuple[np.ndarray, np.ndarray], Mask]:
    """Index the row of ``scores`` nearest zero in each column, and mark where all signs agree."""
    index = (np.abs(scores).argmin(axis=0), np.arange(scores.shape[1]))
    return index, (scores > 0).all(axis=0) | (scores < 0).all(axis=0)


def compute_conjunction(
    components: Sequence[Component],
    samples: Comparison,
    flips: Floats,
    *,
    between_participants: bool = False,
    tfce_mask: Mask | None = None,
) -> tuple[PermutationResult, np.ndarray]:
    """Test each voxel by its weakest component and variant, or as t = 0 if their signs differ.

    The null distribution is, at each quantile, the largest of the components'. A component's
    variants share its distribution.

    Parameters
    ----------
    components : sequence of Component
    samples : sequence of GroupSample
    flips : ndarray of shape (n_flips, n_participants)
    between_participants : bool
        Whether ``samples`` tests a difference or a slope.
    tfce_mask : ndarray of bool, optional
        The volume whose voxels the columns are, to use threshold-free cluster enhancement.

    Returns
    -------
    test : PermutationResult
    variant_names : ndarray of str, of shape (n_voxels,)
        The name of the variant that each voxel's t belongs to.
    """
    tests = []
    names = []
    for component in components:
        variants = iterate_variants(component, between_participants=between_participants)
        for variant_index, variant in enumerate(variants):
            arguments = (variant.effects, variant.variances, samples)
            if variant_index > 0:
                tests.append(run_max_statistic_test(*arguments, flips[:0]))
            elif tfce_mask is None:
                tests.append(run_max_statistic_test(*arguments, flips))
            else:
                tests.append(run_tfce_test(*arguments, flips, tfce_mask))
            names.append(variant.name)
    index, signs_agree = select_weakest(np.array([test.z for test in tests]))
    null_maxima = [np.sort(test.maxima) for test in tests if len(test.maxima) == len(flips)]
    conjunction = replace(
        tests[0],
        t=np.array([test.t for test in tests])[index] * signs_agree,
        df=np.array([test.df for test in tests])[index],
        design_df=np.array([test.design_df for test in tests])[index],
        maxima=np.array(null_maxima, float).max(axis=0),
    )
    return conjunction, np.array(names, object)[index[0]]
