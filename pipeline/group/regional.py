"""Effects in regions chosen by anatomy, which are free of selection bias."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.config.base import Region
from putamen.pipeline.config.schema import Study
from putamen.pipeline.geometry.atlases import is_mni
from putamen.pipeline.geometry.region_masks import build_region_mask, format_region_label
from putamen.pipeline.group.conjunction import Component, compute_conjunction
from putamen.pipeline.group.estimates import MaskedEstimates
from putamen.pipeline.io.images import Grid
from putamen.pipeline.stats.permutation import generate_sign_flips
from putamen.pipeline.stats.samples import Comparison, find_estimable_voxels
from putamen.pipeline.stats.statistic import compute_studentized_statistic

DEFAULT_REGIONS: tuple[Region, ...] = (
    *("ventral striatum", "caudate", "anterior putamen", "posterior putamen"),
    *("thalamus", "vmpfc", "sma", "sensorimotor cortex"),
)
PARTICIPANT_COLUMNS = ("participant_id", "contrast", "series", "region", "n_voxels", "effect")
COLUMNS = ("region", "n", "effect", "lower", "upper", "t", "df", "p", "p_corrected", "tested")


def build_study_regions(study: Study, grid: Grid) -> dict[str, Mask]:
    """Return the mask of region ``[group].regions`` entry, or of the defaults in MNI space."""
    space = study.imaging.space
    regions = study.group.regions
    if regions is None:
        regions = list(DEFAULT_REGIONS) if is_mni(space) else []
    return {
        format_region_label(region): build_region_mask(region, grid, space, study.atlas)
        for region in regions
    }


def _average_regions(
    values: Floats, present: Mask, regions: Sequence[Mask]
) -> tuple[Floats, Floats]:
    sums, counts = np.zeros((2, len(values), len(regions)))
    for column, region in enumerate(regions):
        sums[:, column] = values.compress(region, axis=1).sum(axis=1, dtype=float)
        counts[:, column] = present.compress(region, axis=1).sum(axis=1)
    return sums / np.where(counts > 0, counts, np.nan), counts


def compute_regional_means(
    estimates: MaskedEstimates, regions: dict[str, Mask]
) -> tuple[Floats, Floats]:
    """Average each participant's effects over the voxels of each 3D mask in ``regions``.

    Returns
    -------
    means : ndarray of shape (n_participants, n_regions)
        NaN where the participant has no voxel in the region.
    voxel_counts : ndarray of shape (n_participants, n_regions)
    """
    columns = [region[estimates.mask] for region in regions.values()]
    return _average_regions(estimates.effects, estimates.variances > 0, columns)


def average_components(estimates: MaskedEstimates, regions: dict[str, Mask]) -> list[Component]:
    """Return the components of ``estimates`` as unweighted regional means."""
    columns = [region[estimates.mask] for region in regions.values()]
    components = []
    for component in estimates.get_components():
        present = component.present
        effects = _average_regions(component.effects, present, columns)[0]
        latency_effects = {
            latency: _average_regions(values, present, columns)[0]
            for latency, values in component.latency_effects.items()
        }
        components.append(
            replace(component, effects=effects, variances=None, latency_effects=latency_effects)
        )
    return components


def build_participant_table(
    means: Floats, voxel_counts: Floats, participant_ids: list[str], regions: list[str]
) -> pd.DataFrame:
    """Return `compute_regional_means` in long format, without rows that have no voxels."""
    index = pd.MultiIndex.from_product(
        [participant_ids, regions], names=["participant_id", "region"]
    )
    table = pd.DataFrame({"n_voxels": voxel_counts.ravel(), "effect": means.ravel()}, index=index)
    return table.dropna().reset_index()


def run_regional_tests(
    means: Floats,
    regions: list[str],
    samples: Comparison,
    permutations: int,
    rng: np.random.Generator,
    components: Sequence[Component] = (),
    *,
    correlation: bool = False,
) -> pd.DataFrame:
    """Run Student's or Welch's t test in each region, corrected over regions by sign flips.

    Parameters
    ----------
    means : ndarray of shape (n_participants, n_regions)
        NaN marks a missing value.
    regions : list of str
        The names of the columns of ``means``.
    samples : sequence of GroupSample
    permutations : int
    rng : Generator
    components : sequence of Component, optional
        From `average_components`. If given, t and both p values are those of the weakest, which
        the column ``tested`` names.
    correlation : bool, default False
        Whether ``samples`` tests a slope.

    Returns
    -------
    DataFrame
        ``COLUMNS``, with a row for each estimable region. ``effect`` and its 95% interval are
        those of ``means``.
    """
    components = components or [Component("effect", means, None)]
    present = ~np.isnan(means)
    estimable = find_estimable_voxels(present, samples)
    for component in components:
        estimable &= find_estimable_voxels(component.present, samples)
    statistic = compute_studentized_statistic(means[:, estimable], None, samples)
    margin = stdtrit(statistic.df, 0.975) * statistic.standard_error
    test, variant_names = compute_conjunction(
        [component.select_voxels(estimable) for component in components],
        samples,
        generate_sign_flips(samples, len(means), permutations, rng),
        between_participants=correlation or len(samples) > 1,
    )
    p = 2 * stdtr(test.df, -np.abs(test.t))
    return pd.DataFrame(
        {
            "region": np.array(regions, str)[estimable],
            "n": sum(present[sample.rows][:, estimable].sum(axis=0) for sample in samples),
            "effect": statistic.estimate,
            "lower": statistic.estimate - margin,
            "upper": statistic.estimate + margin,
            "t": test.t,
            "df": test.df,
            "p": p,
            "p_corrected": np.maximum(p, test.p),
            "tested": variant_names,
        }
    )
