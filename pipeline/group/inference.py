"""One group map: the posterior of every voxel, and which voxels are significant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.config.group import GroupSection
from putamen.pipeline.group.conjunction import (
    Component,
    compute_conjunction,
    iterate_variants,
    select_weakest,
)
from putamen.pipeline.group.estimates import MaskedEstimates, compute_nominal_variances
from putamen.pipeline.group.posterior import compute_posterior
from putamen.pipeline.io.facts import VoxelTestFacts
from putamen.pipeline.stats.permutation import compute_min_participant_count, generate_sign_flips
from putamen.pipeline.stats.samples import Comparison, NotEstimableError, find_estimable_voxels
from putamen.pipeline.stats.statistic import compute_studentized_statistic


@dataclass(frozen=True)
class GroupMap:
    """Volumes by the name of their statistic, and facts about the test."""

    volumes: dict[str, NDArray[Any]]
    facts: VoxelTestFacts


def count_voxels(significant: NDArray[Any], tested: Mask) -> VoxelTestFacts:
    """Count the ``tested`` voxels, and the voxels of each sign in ``significant``."""
    return VoxelTestFacts(
        n_tested=int(tested.sum()),
        n_positive=int((significant > 0).sum()),
        n_negative=int((significant < 0).sum()),
    )


def fit_group_map(
    estimates: MaskedEstimates,
    samples: Comparison,
    settings: GroupSection,
    rng: np.random.Generator,
    search: Mask | None = None,
    *,
    correlation: bool = False,
) -> GroupMap:
    """Estimate every voxel that enough participants have, and test those inside ``search``.

    Parameters
    ----------
    estimates : MaskedEstimates
    samples : sequence of GroupSample
    settings : GroupSection
    rng : Generator
        The source of the sign flips.
    search : ndarray of bool, of shape (x, y, z), optional
    correlation : bool, default False
        Whether ``samples`` tests a slope.

    Returns
    -------
    GroupMap
        Its volumes are those that `group_map` documents.

    Raises
    ------
    NotEstimableError
        If no voxel has data from enough participants.
    """
    present = estimates.variances > 0
    estimable = find_estimable_voxels(present, samples)
    if not estimable.any():
        raise NotEstimableError("no voxel has data from enough participants")
    rows = _estimate_voxels(estimates, estimable, samples, settings, correlation)
    counts = _count_participants(present, samples)[estimable]
    volumes = {
        "effect": estimates.build_volume(rows[0], estimable, 0, np.float32),
        "probability": estimates.build_volume(rows[2], estimable, 0.5, np.float32),
        "n": estimates.build_volume(counts, estimable, 0, np.int16),
    }
    if correlation:
        volumes["r"] = estimates.build_volume(rows[3], estimable, 0, np.float32)
    if estimates.is_conjunction:
        volumes["probability"] = _build_conjunction_probability(
            estimates, estimable, samples, settings, correlation
        )
    testable = estimable & _find_testable_voxels(estimates.get_components(), samples, settings)
    tested = testable if search is None else testable & search[estimates.mask]
    if settings.correction == "none":
        test = _threshold_posterior(estimates, testable, tested, samples, settings, correlation)
    else:
        test = run_familywise_test(
            estimates, tested, samples, settings, rng, correlation=correlation
        )
    return GroupMap(volumes | test.volumes, replace(test.facts, n_voxels=int(estimable.sum())))


def run_familywise_test(
    estimates: MaskedEstimates,
    tested: Mask,
    samples: Comparison,
    settings: GroupSection,
    rng: np.random.Generator,
    *,
    correlation: bool = False,
) -> GroupMap:
    """Run the permutation test, with family-wise error control over the ``tested`` voxels.

    Parameters
    ----------
    estimates, samples, settings, rng, correlation
        As in `fit_group_map`.
    tested : ndarray of bool, of shape (n_voxels,)

    Returns
    -------
    GroupMap
        With the volumes ``significant``, ``t`` and ``pCorrected``.
    """
    flips = generate_sign_flips(samples, len(estimates.effects), settings.permutations, rng)
    uses_tfce = settings.correction == "tfce" and tested.any()
    test, _ = compute_conjunction(
        [component.select_voxels(tested) for component in estimates.get_components()],
        samples,
        flips,
        between_participants=correlation or len(samples) > 1,
        tfce_mask=estimates.build_volume(True, tested, False, bool) if uses_tfce else None,
    )
    p = test.p
    signs = np.sign(test.t) * (p <= settings.alpha)
    volumes = {
        "significant": estimates.build_volume(signs, tested, 0, np.int8),
        "t": estimates.build_volume(test.t, tested, 0, np.float32),
        "pCorrected": estimates.build_volume(p, tested, 1, np.float32),
    }
    threshold = float(np.quantile(test.maxima, 1 - settings.alpha))
    facts = count_voxels(volumes["significant"], tested)
    return GroupMap(volumes, replace(facts, permutations=len(flips), threshold=threshold))


def _count_participants(present: Mask, samples: Comparison) -> NDArray[Any]:
    return np.sum([present[sample.rows].sum(axis=0) for sample in samples], axis=0)


def _find_testable_voxels(
    components: Sequence[Component], samples: Comparison, settings: GroupSection
) -> Mask:
    """Find the voxels where every component has enough participants to reach significance."""
    min_count = 0
    if settings.correction != "none":
        min_count = compute_min_participant_count(settings.alpha)
    masks = [
        find_estimable_voxels(present, samples)
        & (_count_participants(present, samples) >= min_count)
        for present in (component.present for component in components)
    ]
    return np.all(masks, axis=0)


def _threshold_posterior(
    estimates: MaskedEstimates,
    testable: Mask,
    tested: Mask,
    samples: Comparison,
    settings: GroupSection,
    correlation: bool,
) -> GroupMap:
    """Mark the ``tested`` voxels by posterior probability, without correction."""
    z, probability = _find_weakest_posterior(estimates, testable, samples, settings, correlation)
    threshold = 1 - settings.correlation_p / 2 if correlation else settings.probability
    signs = (probability > threshold).astype(int) - (probability < 1 - threshold)
    volumes = {
        "significant": estimates.build_volume(signs[tested[testable]], tested, 0, np.int8),
        "t": estimates.build_volume(z, testable, 0, np.float32),
    }
    facts = count_voxels(volumes["significant"], tested)
    return GroupMap(volumes, replace(facts, probability_threshold=threshold))


def _build_conjunction_probability(
    estimates: MaskedEstimates,
    estimable: Mask,
    samples: Comparison,
    settings: GroupSection,
    correlation: bool,
) -> NDArray[Any]:
    """Return the probability volume of the weakest component, ignoring its variants."""
    voxels = estimable.copy()
    components = []
    for component in estimates.components:
        voxels &= find_estimable_voxels(component.present, samples)
        components.append(replace(component, latency_effects={}, signal_sds=None))
    _, probability = _find_weakest_posterior(
        replace(estimates, components=tuple(components)), voxels, samples, settings, correlation
    )
    return estimates.build_volume(probability, voxels, 0.5, np.float32)


def _estimate_voxels(
    estimates: MaskedEstimates,
    voxels: Mask,
    samples: Comparison,
    settings: GroupSection,
    correlation: bool,
) -> Floats:
    """Return rows of the posterior mean, SD and probability and, for a correlation, r."""
    is_hierarchical = settings.model == "hierarchical"
    blocks = [np.empty((4 if correlation else 3, 0))]
    for effects, variances in estimates.iterate_blocks(voxels):
        if correlation and not is_hierarchical:
            variances = compute_nominal_variances(effects, variances > 0)
        posterior = compute_posterior(
            effects, variances, samples, random_effects=is_hierarchical or correlation
        )
        rows = [posterior.mean, posterior.sd, posterior.probability]
        if correlation:
            unweighted = compute_studentized_statistic(
                np.where(variances > 0, effects, np.nan), None, samples
            )
            rows.append(unweighted.t / np.sqrt(unweighted.t**2 + unweighted.df))
        blocks.append(np.stack(rows))
    return np.hstack(blocks)


def _find_weakest_posterior(
    estimates: MaskedEstimates,
    voxels: Mask,
    samples: Comparison,
    settings: GroupSection,
    correlation: bool,
) -> tuple[Floats, Floats]:
    """Return the mean over the SD, and the probability, of each voxel's weakest component."""
    between_participants = correlation or len(samples) > 1
    posteriors = []
    for component in estimates.get_components():
        for variant in iterate_variants(component, between_participants=between_participants):
            assert variant.variances is not None
            variant_estimates = MaskedEstimates(variant.effects, variant.variances, estimates.mask)
            posteriors.append(
                _estimate_voxels(variant_estimates, voxels, samples, settings, correlation)
            )
    means, sds, probabilities = np.swapaxes(posteriors, 0, 1)[:3]
    z = means / sds
    index, signs_agree = select_weakest(z)
    return z[index] * signs_agree, np.where(signs_agree, probabilities[index], 0.5)
