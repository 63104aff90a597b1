"""The results of the group maps as sentences. Every effect size is an anatomical region's."""

from collections.abc import Sequence

import pandas as pd

from putamen.pipeline.formatting import format_count, format_list, split_camel_case
from putamen.pipeline.report import formatting
from putamen.pipeline.report.blocks import Item
from putamen.pipeline.report.brain.maps import (
    LEARNER_DIFFERENCE,
    MEDIATOR,
    STANDARD_GROUPS,
    StoredGroupMap,
)
from putamen.pipeline.report.results import select_rows
from putamen.pipeline.report.sections.design_limits import (
    describe_collinearity,
    describe_prediction_error_test,
)
from putamen.pipeline.report.sections.imaging import Contrasts, get_anchor
from putamen.pipeline.report.sections.maps import format_coordinates
from putamen.pipeline.report.sections.regions import get_design_correlations

_MAX_NAMED_REGIONS = 4
_MAX_NAMED_MAPS = 6


def describe_maps(contrasts: Contrasts) -> list[Item]:
    """Return a finding for each main contrast, and summaries of group differences and slopes."""
    maps = [group_map for maps in contrasts.values() for group_map in maps]
    differences = [
        group_map
        for group_map in maps
        if group_map.facts.kind == "difference" and group_map.group not in STANDARD_GROUPS
    ]
    slopes = [group_map for group_map in maps if group_map.facts.predictor is not None]
    return [
        *(item for name in contrasts for item in _describe_contrast(contrasts, name)),
        *_summarize_maps(differences, "differences between the study's own groups", ""),
        *_summarize_maps(slopes, "slopes across participants", "#correlations"),
    ]


def describe_mediator_search(contrasts: Contrasts) -> list[Item]:
    """Return the finding of the search for mediators, if it ran."""
    if not (maps := contrasts.get(MEDIATOR)):
        return []
    outcome = (
        "found candidates"
        if any(group_map.suprathreshold_count for group_map in maps)
        else "found none"
    )
    sentences = " ".join(
        f"In {group_map.sample_label}: {_describe_voxels(group_map)}." for group_map in maps
    )
    lead = f"The search for mediators {outcome}."
    return [Item(lead, [sentences], f"#{get_anchor(MEDIATOR)}")]


def _describe_contrast(contrasts: Contrasts, name: str) -> list[Item]:
    maps = {group_map.group: group_map for group_map in contrasts[name]}
    candidates = [maps[group] for group in ("learners", "all") if group in maps]
    main_map = max(candidates, key=lambda group_map: group_map.facts.n_tested > 0, default=None)
    if (
        main_map is None
        or main_map.facts.predictor is not None
        or not _is_finding(main_map, contrasts)
    ):
        return []
    other_maps = [
        maps[group] for group in STANDARD_GROUPS if group in maps and group != main_map.group
    ]
    lead = _format_headline(main_map)
    sentences = [
        _describe_effect_sizes(main_map),
        f"Voxel by voxel ({main_map.test_label}): {_describe_voxels(main_map)}.",
        _describe_other_groups(other_maps if len(main_map.results.groups) > 1 else []),
    ]
    if name == "predictionError":
        sentences.append(describe_prediction_error_test(main_map))
    if name == "value":
        controls = [
            group_map
            for group_map in contrasts.get("valueTime", ())
            if group_map.group == main_map.group
        ]
        control_sentences = [_describe_time_control(main_map, control) for control in controls]
        sentences.append(" ".join(control_sentences + _describe_design(main_map)))
        if (
            _has_significant_result(main_map)
            and controls
            and not _survives_control(main_map, controls[0])
        ):
            lead += " That effect could not be told apart from time."
    return [Item(lead, [text for text in sentences if text], f"#{get_anchor(name)}")]


def _is_finding(main_map: StoredGroupMap, contrasts: Contrasts) -> bool:
    """Return whether to state ``main``: a signal or PPI always, others only if significant."""
    kind = main_map.spec.kind
    if kind == "ppi" or (kind == "signal" and main_map.contrast in main_map.results.signals):
        return True
    error_maps = contrasts.get("predictionError")
    if error_maps and list(error_maps[0].spec.conjunction) == [main_map.contrast]:
        return False
    return kind in ("signal", "either_period", "covariance") and _has_significant_result(main_map)


def _sort_by_p(tests: pd.DataFrame) -> pd.DataFrame:
    return tests.sort_values("p", kind="stable")


def _get_significant_regions(group_map: StoredGroupMap) -> pd.DataFrame:
    tests = group_map.get_table("regions")
    return _sort_by_p(tests[tests["p_corrected"] <= group_map.results.alpha])


def _has_significant_result(group_map: StoredGroupMap) -> bool:
    """Return whether any region or voxel passed a corrected test."""
    return bool(
        len(_get_significant_regions(group_map))
        or (group_map.suprathreshold_count and group_map.is_corrected)
    )


def _survives_control(main_map: StoredGroupMap, control: StoredGroupMap) -> bool:
    """Return whether a region or voxel passes a corrected test in both maps, with one sign."""
    shared_regions = _get_significant_regions(main_map).merge(
        _get_significant_regions(control), on="region"
    )
    has_shared_voxel = (
        main_map.is_corrected
        and (main_map.suprathreshold.values * control.suprathreshold.values > 0).any()
    )
    return bool(has_shared_voxel or (shared_regions["t_x"] * shared_regions["t_y"] > 0).any())


def _format_region_list(parts: list[str]) -> str:
    if len(parts) > _MAX_NAMED_REGIONS:
        parts[_MAX_NAMED_REGIONS - 1 :] = [f"{len(parts) - _MAX_NAMED_REGIONS + 1} more regions"]
    return format_list(parts)


def _format_effects(tests: pd.DataFrame) -> str:
    sizes = formatting.format_intervals(tests, "effect")
    regions = map(formatting.format_region_name, tests["region"])
    parts = [f"{size} in {region}" for size, region in zip(sizes, regions, strict=True)]
    omitted_count = len(parts) - _MAX_NAMED_REGIONS
    text = format_list(parts[:_MAX_NAMED_REGIONS])
    if omitted_count > 0:
        text += f" ({omitted_count} more in the table)"
    return text


def _format_headline(group_map: StoredGroupMap) -> str:
    significant = _get_significant_regions(group_map)
    group_label = group_map.group_label
    subject = "activity"
    signal = group_map.name
    if group_map.spec.seed:
        subject = signal
        signal = split_camel_case(str(group_map.spec.signal))
    elif group_map.contrast == "predictionError" and not group_map.spec.conjunction:
        signal += " or the outcome"
    opening = (
        formatting.capitalize_word(subject)
        if group_map.group == "all"
        else f"In {group_label}, {subject}"
    )
    if len(significant):
        subsets = {
            "rose": significant[significant["t"] > 0],
            "fell": significant[significant["t"] < 0],
        }
        parts = [
            f"{verb} with {signal} in "
            + _format_region_list(list(map(formatting.format_region_name, tests["region"])))
            for verb, tests in subsets.items()
            if len(tests)
        ]
        return f"{opening} {', and '.join(parts)}."
    if group_map.suprathreshold_count and group_map.is_corrected:
        voxels = format_count(group_map.suprathreshold_count, "voxel")
        return f"{opening} changed with {signal} in {voxels}."
    if group_map.suprathreshold_count:
        return f"{opening} changed with {signal} only at an uncorrected threshold."
    if not group_map.facts.n_tested:
        return f"{opening} could not be tested against {signal} voxel by voxel."
    if reason := describe_collinearity(group_map):
        return f"The effect of {signal} is not estimable in this design: {reason}."
    return f"{opening} showed no significant change with {signal}."


def _describe_effect_sizes(group_map: StoredGroupMap) -> str:
    tests = group_map.get_table("regions")
    significant = _get_significant_regions(group_map)
    unit = f"({group_map.unit}; n = {group_map.facts.n[0]})"
    if len(significant):
        return f"The effect was {_format_effects(significant)} {unit}."
    if len(tests):
        nearest = _format_effects(_sort_by_p(tests).head(1))
        # Two of the 2**n sign flips are always as extreme as the data.
        if 2.0 ** (1 - group_map.facts.n[0]) > group_map.results.alpha:
            return (
                "With so few participants no corrected test can pass; the clearest regional effect "
                f"was {nearest} {unit}."
            )
        return f"No region was significant after correction; the nearest was {nearest} {unit}."
    return ""


def _describe_voxels(group_map: StoredGroupMap) -> str:
    clusters = group_map.get_table("clusters")
    if clusters.empty:
        return group_map.result_label
    largest = clusters.iloc[0]
    region = "" if pd.isna(largest["region"]) else f" in {largest['region']}"
    cluster_text = (
        f"the largest of {len(clusters)} clusters" if len(clusters) > 1 else "the one cluster"
    )
    sign = "positive" if largest["sign"] > 0 else "negative"
    peak = format_coordinates(largest)
    return f"{group_map.result_label}; {cluster_text} is {sign} and peaks{region} at ({peak}) mm"


def _summarize_map(group_map: StoredGroupMap) -> str:
    """Summarize the significant regions and voxels, with effect sizes unless the map is a mean."""
    significant = _get_significant_regions(group_map)
    parts = [group_map.result_label] if group_map.suprathreshold_count else []
    if len(significant) and group_map.facts.kind == "mean":
        signs = ["" if t > 0 else " (negative)" for t in significant["t"]]
        names = [
            formatting.format_region_name(region) + sign
            for region, sign in zip(significant["region"], signs, strict=True)
        ]
        parts.insert(0, f"significant in {_format_region_list(names)}")
    elif len(significant):
        parts.insert(0, _format_effects(significant))
    return "; ".join(parts) or (
        "nothing significant" if group_map.facts.n_tested else group_map.result_label
    )


def _describe_other_groups(maps: Sequence[StoredGroupMap]) -> str:
    sentences = []
    for group_map in maps:
        label = formatting.capitalize_word(group_map.group_label)
        if group_map.group == LEARNER_DIFFERENCE and group_map.facts.series == "average":
            label += ", in tracking the average learner's signal"
        sentences.append(f"{label}: {_summarize_map(group_map)}.")
    return " ".join(sentences)


def _describe_time_control(main_map: StoredGroupMap, control: StoredGroupMap) -> str:
    """Describe the time ``control`` in the regions where ``main`` is significant."""
    tests = control.get_table("regions")
    regions = _get_significant_regions(main_map)["region"][:_MAX_NAMED_REGIONS]
    control_tests = pd.concat(
        [tests.head(0), *(select_rows(tests, region=name) for name in regions)]
    )
    is_significant = control_tests["region"].isin(_get_significant_regions(control)["region"])
    subsets = {
        "still significant": control_tests[is_significant],
        "not significant": control_tests[~is_significant],
    }
    sizes = [
        f"{_format_effects(rows)} ({verdict})" for verdict, rows in subsets.items() if len(rows)
    ]
    text = "; ".join([*sizes, control.result_label]) if sizes else _summarize_map(control)
    return f"With time in the model: {text}."


def _describe_design(main_map: StoredGroupMap) -> list[str]:
    correlations = get_design_correlations(main_map.results, "value")
    if "expectation" not in main_map.results.signals:  # Expectation is value, at the outcome.
        correlations = correlations.drop(columns="expectation", errors="ignore")
    if main_map.group == "learners":
        correlations = correlations[correlations.index.isin(main_map.results.groups["learners"])]
    medians = correlations.median().dropna() if len(correlations) else {}
    parts = [f"with {name} at r = {formatting.format_fixed(r)}" for name, r in medians.items()]
    if not parts:
        return []
    return [f"In the median participant, value correlates {format_list(parts)}."]


def _summarize_maps(maps: Sequence[StoredGroupMap], description: str, href: str) -> list[Item]:
    """Count ``maps``, and name those that passed a corrected test."""
    if not maps:
        return []
    significant_maps = list(filter(_has_significant_result, maps))
    count_text = format_count(len(maps), "map")
    passed_count = len(significant_maps) or "none"
    lead = f"Of {count_text} of {description}, {passed_count} passed a corrected test."
    sentences = [
        f"{formatting.capitalize_word(group_map.name)}; {group_map.group_label}: "
        f"{_summarize_map(group_map)}."
        for group_map in significant_maps[:_MAX_NAMED_MAPS]
    ]
    if uncorrected_count := sum(
        group_map.suprathreshold_count > 0 and not group_map.is_corrected for group_map in maps
    ):
        count_text = format_count(uncorrected_count, "map")
        sentences.append(f"Voxels passed an uncorrected threshold in {count_text}.")
    return [Item(lead, sentences, href)]
