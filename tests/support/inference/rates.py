"""The group test at one voxel, for many studies at once, and rows of results."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binom, ttest_1samp, ttest_ind

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.group.conjunction import Component, compute_conjunction, iterate_variants
from putamen.pipeline.stats.permutation import generate_sign_flips
from putamen.pipeline.stats.samples import Comparison
from putamen.pipeline.stats.sign_flip_tables import compute_squared_t
from putamen.pipeline.stats.statistic import compute_studentized_statistic, convert_t_to_z

SAMPLE_SIZES = (25, 50)
ALPHA = 0.05
_FLIP_COUNT = 999


class RejectionRate(NamedTuple):
    """How often a test was significant. ``peer`` is the rate of the textbook method."""

    design: str
    test: str
    truth: str
    is_null: bool
    participants: int
    studies: int
    rate: float
    peer: float = np.nan


def compute_p_values(components: Sequence[Component], samples: Comparison, flips: Floats) -> Floats:
    """Return, for each column, the p that the group stage gives it as the only voxel of a map."""
    between = len(samples) > 1
    test, _ = compute_conjunction(components, samples, flips[:0], between_participants=between)
    counts = []
    for component in components:
        variant = next(iterate_variants(component, between_participants=between))
        statistic = compute_studentized_statistic(variant.effects, variant.variances, samples)
        pairs = zip(samples, statistic.terms, strict=True)
        first, *rest = (flips[:, sample.rows] @ terms for sample, terms in pairs)
        null = convert_t_to_z(
            np.sqrt(compute_squared_t(first, sum(rest), *statistic.inverse_dfs)),
            statistic.design_df,
        )
        counts.append((null >= np.abs(test.z)).sum(axis=0))
    return (1 + np.max(counts, axis=0)) / (1 + len(flips))


def find_significant(
    components: Sequence[Component], samples: Comparison, rng: np.random.Generator
) -> Mask:
    flips = generate_sign_flips(samples, len(components[0].effects), _FLIP_COUNT, rng)
    return compute_p_values(components, samples, flips) <= ALPHA


def find_significant_by_t_test(*groups: Floats) -> Mask:
    """Test one group of participants by studies against zero, or two against each other."""
    result = ttest_ind(*groups, equal_var=False) if len(groups) > 1 else ttest_1samp(groups[0], 0)
    return result.pvalue <= ALPHA


def flag_excess(table: pd.DataFrame) -> pd.Series:
    """Return which nulls are significantly above 5%, with Bonferroni's correction."""
    rejection_counts = (table["rate"] * table["studies"]).round()
    p = binom.sf(rejection_counts - 1, table["studies"], ALPHA)
    return table["is_null"] & (p < 0.05 / max(table["is_null"].sum(), 1))
