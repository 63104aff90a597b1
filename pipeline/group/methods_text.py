"""Methods sentences and cautions for the second level."""

from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from putamen.pipeline.config.group import GroupSection
from putamen.pipeline.config.schema import Study
from putamen.pipeline.formatting import format_list, split_camel_case
from putamen.pipeline.geometry.region_masks import format_region_label
from putamen.pipeline.io.facts import GroupMapFacts
from putamen.pipeline.stats.permutation import compute_min_participant_count


def describe_methods(study: Study, maps: list[GroupMapFacts]) -> list[str]:
    """Return the methods sentences for the group maps that were fitted."""
    settings = study.group
    sentences = [_describe_model(settings), _describe_threshold(settings)]
    specs = [group_map.spec for group_map in maps if group_map.spec]
    if any(len(spec.conjunction) > 1 and spec.kind == "signal" for spec in specs):
        sentences.append(
            "Prediction error was significant only where the outcome and the expectation both "
            "were, with opposite signs, by the minimum statistic [@nichols2005]."
        )
    if study.imaging.method == "joint" and any(group_map.kind != "mean" for group_map in maps):
        sentences.append(
            "Differences and slopes across participants had to be significant both per standard "
            "deviation and per unit of the signal [@lebreton2019], and for both an early and a "
            "late combination of the HRF with its derivative [@steffener2010]."
        )
    if settings.search is not None:
        sentences.append(f"Activation was tested within {format_region_label(settings.search)}.")
    if settings.covariates:
        sentences.append(
            f"Effects were adjusted for {', '.join(settings.covariates)}, "
            "with separate slopes in each group."
        )
    if settings.correlate:
        level = f" at P < {settings.correlation_p:g}, uncorrected"
        sentences.append(
            f"Effects were regressed across participants on {', '.join(settings.correlate)}"
            f"{level if settings.correction == 'none' else ''}."
        )
    if settings.regional_model:
        sentences.append(
            "Regional means were also fitted in PyMC [@abrilpla2023] by a multilevel model with "
            "crossed participant and region effects, which pools the regions partially."
        )
    return sentences


def collect_cautions(
    settings: GroupSection, participants: pd.DataFrame, maps: list[GroupMapFacts]
) -> list[str]:
    """Return cautions about the settings, untested maps and omitted participants."""
    sentences = []
    if settings.correction == "none":
        sentences.append(
            "The threshold is uncorrected: expect marked voxels where nothing happens."
        )
    if settings.model == "precision_weighted":
        sentences.append(
            "Precision weighting ignores between-participant variance, so it overstates evidence."
        )
    if settings.by is not None and (is_missing := participants[settings.by].isna()).any():
        names = format_list(participants.loc[is_missing, "participant_id"])
        sentences.append(f"The groups by {settings.by} leave out {names}, for lack of a value.")
    if untested := [group_map for group_map in maps if not group_map.n_tested]:
        contrasts = format_names(group_map.contrast for group_map in untested)
        groups = format_names(group_map.group for group_map in untested)
        min_count = compute_min_participant_count(settings.alpha)
        sentences.append(
            f"No voxel could be tested in the {contrasts} maps of {groups}: a corrected test needs "
            f"at least {min_count} participants who share a voxel in the search region."
        )
    return sentences + _describe_omitted_participants(maps)


def format_names(names: Iterable[str]) -> str:
    """List distinct group or contrast names in prose, with the group ``all`` as "everyone"."""
    return format_list(
        "everyone" if name == "all" else split_camel_case(name) for name in dict.fromkeys(names)
    )


def _describe_omitted_participants(maps: list[GroupMapFacts]) -> list[str]:
    """Return one sentence for each set of omitted participants, naming all its contrasts."""
    ids_by_contrast: dict[str, set[str]] = defaultdict(set)
    for group_map in maps:
        ids_by_contrast[group_map.contrast].update(group_map.left_out)
    contrasts_by_ids = defaultdict(list)
    for contrast, participant_ids in ids_by_contrast.items():
        if participant_ids:
            contrasts_by_ids[format_list(sorted(participant_ids))].append(contrast)
    return [
        f"The {format_names(contrasts)} maps leave out {formatted_ids}, for lack of a first-level "
        "map or of a value in the participants table."
        for formatted_ids, contrasts in contrasts_by_ids.items()
    ]


def _describe_model(settings: GroupSection) -> str:
    if settings.model == "precision_weighted":
        return (
            "Participants' estimates were combined in proportion to their precisions, with no "
            "between-participant variance [@neumann2003]."
        )
    return (
        "Each voxel was fitted, in the participants who had it, by a hierarchical normal model "
        "with known first-level variances s². The effect had a flat prior, as did log(τ² + s₀²), "
        "where τ² is the between-participant variance and s₀² the harmonic mean of s²; τ² was "
        "integrated out."
    )


def _describe_threshold(settings: GroupSection) -> str:
    if settings.correction == "none":
        return (
            "Voxels were marked where the posterior probability of either sign exceeded "
            f"{settings.probability:g}, with no correction for multiple comparisons."
        )
    enhancement = ""
    if settings.correction == "tfce":
        enhancement = " after threshold-free cluster enhancement [@smith2009]"
    return (
        f"Two-sided family-wise error was held at {settings.alpha:.3g} in each map by the maximum "
        f"of a precision-weighted t statistic{enhancement} "
        f"over up to {settings.permutations:,} sign flips [@winkler2014]. Groups were compared by "
        "Welch's t, with a wild bootstrap of the residuals under the null hypothesis."
    )
