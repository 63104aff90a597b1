"""Simulated and real group studies without an effect, and their family-wise error rate."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from putamen.pipeline.config.group import GroupSection
from putamen.pipeline.group.estimates import MaskedEstimates
from putamen.pipeline.group.inference import fit_group_map, run_familywise_test
from putamen.pipeline.group.maps import read_images
from putamen.pipeline.stats.samples import Comparison, build_comparison, find_estimable_voxels

NullGenerator = Callable[[np.random.Generator], tuple[MaskedEstimates, Comparison]]
SHAPE = (10, 10, 10)


def simulate_null_study(
    rng: np.random.Generator,
    group_sizes: tuple[int, ...],
    noise_scales: tuple[float, ...],
    *,
    covariate_count: int = 0,
    has_slope: bool = False,
    missing_rate: float = 0.0,
    tail_df: float = 1000,
) -> tuple[MaskedEstimates, Comparison]:
    """Return smooth maps without an effect of interest; compared groups share a large mean.

    Each group's noise is multiplied by its entry in ``noise_scales``. First-level variances differ
    about fourfold between participants, and are estimated on 30 degrees of freedom.
    """
    participant_count = sum(group_sizes)
    noise = gaussian_filter(
        rng.normal(size=(participant_count, *SHAPE)), (0, 0.7, 0.7, 0.7), mode="wrap"
    )
    noise = noise.reshape(participant_count, -1) / noise.std()
    noise /= np.sqrt(rng.chisquare(tail_df, (participant_count, 1)) / tail_df)
    between_variance = np.repeat(noise_scales, group_sizes)[:, None] ** 2
    within_variance = between_variance * rng.lognormal(0, 0.5, (participant_count, 1))
    columns = rng.normal(size=(participant_count, covariate_count))
    effects = noise * np.sqrt(within_variance + between_variance) + 2 * (
        has_slope or len(group_sizes) > 1
    )
    effects += (columns - columns.mean(axis=0)).sum(axis=1, keepdims=True)
    variances = within_variance * rng.chisquare(30, noise.shape) / 30
    is_present = rng.random(noise.shape) >= missing_rate * rng.uniform(0, 2, noise.shape[1])
    groups = np.split(np.arange(participant_count), np.cumsum(group_sizes)[:-1])
    comparison = build_comparison(
        groups, columns, rng.exponential(size=participant_count) if has_slope else None
    )
    return MaskedEstimates(
        effects * is_present, variances * is_present, np.ones(SHAPE, bool)
    ), comparison


@cache
def load_canlab_contrasts(data: Path) -> MaskedEstimates:
    """Return the 30 reappraisal contrasts of Wager et al. (2008), at voxels that all cover."""
    estimates, _ = read_images(data / "canlab-mediation" / "wager2008_contrasts.nii.gz")
    is_complete = (estimates.variances > 0).all(axis=0)
    return MaskedEstimates(
        estimates.effects[:, is_complete],
        estimates.variances[:, is_complete],
        estimates.build_volume(True, is_complete, False, bool),
    )


def split_sample(
    rng: np.random.Generator, data: Path, first: int
) -> tuple[MaskedEstimates, Comparison]:
    """Split the real contrasts at random into two groups, of which one has size ``first``."""
    return load_canlab_contrasts(data), build_comparison(np.split(rng.permutation(30), [first]))


def flip_signs(rng: np.random.Generator, data: Path) -> tuple[MaskedEstimates, Comparison]:
    """Return the real contrasts with a random sign for each participant."""
    estimates = load_canlab_contrasts(data)
    effects = estimates.effects * rng.choice([-1, 1], (30, 1))
    return MaskedEstimates(effects, estimates.variances, estimates.mask), build_comparison(
        [np.arange(30)]
    )


def measure_false_positive_rate(
    null: NullGenerator, settings: GroupSection, study_count: int, rng: np.random.Generator
) -> float:
    """Return the proportion of ``study_count`` null studies with any significant voxel."""
    rejection_count = 0
    for _ in range(study_count):
        estimates, comparison = null(rng)
        if settings.correction == "none":
            result = fit_group_map(estimates, comparison, settings, rng)
        else:
            is_present = estimates.variances > 0
            is_tested = find_estimable_voxels(is_present, comparison) & (
                is_present.sum(axis=0) >= 6
            )
            result = run_familywise_test(estimates, is_tested, comparison, settings, rng)
        rejection_count += result.volumes["significant"].any()
    return rejection_count / study_count


def _create_null(
    group_sizes: tuple[int, ...], noise_scales: tuple[float, ...], **options: float
) -> NullGenerator:
    return partial(
        simulate_null_study, group_sizes=group_sizes, noise_scales=noise_scales, **options
    )


NULLS = {
    "15 participants": _create_null((15,), (1,)),
    "12 participants, 2 covariates": _create_null((12,), (1,), covariate_count=2),
    "26 participants, half missing": _create_null((26,), (1,), missing_rate=0.5),
    "correlation, 20 participants": _create_null((20,), (1,), has_slope=True),
    "15 v 39": _create_null((15, 39), (1, 1)),
    "15 v 39, SD 3:1": _create_null((15, 39), (3, 1)),
    "15 v 39, SD 1:3": _create_null((15, 39), (1, 3)),
    "5 v 25, SD 3:1": _create_null((5, 25), (3, 1)),
    "10 v 20, SD 2:1, heavy tails": _create_null((10, 20), (2, 1), tail_df=4),
    "10 v 20, SD 2:1, 2 covariates": _create_null((10, 20), (2, 1), covariate_count=2),
    "10 v 20, SD 2:1, 30% missing": _create_null((10, 20), (2, 1), missing_rate=0.3),
}
