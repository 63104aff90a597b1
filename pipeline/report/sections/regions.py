"""Effects in anatomical regions, the only effect sizes that the report quotes or plots."""

from collections.abc import Sequence
from textwrap import fill

import numpy as np
import pandas as pd

from putamen.pipeline.formatting import split_camel_case
from putamen.pipeline.group.contrasts import get_study_groups
from putamen.pipeline.report import charts, formatting
from putamen.pipeline.report.blocks import Block, Cell, Chart, build_collapsible, build_table
from putamen.pipeline.report.brain.maps import StoredGroupMap
from putamen.pipeline.report.results import Results

_MAX_WRAPPED_LABELS = 10
_MIN_REPORTED_LEAK_SHARE = 0.1


def _get_members(group_map: StoredGroupMap) -> pd.Index:
    results = group_map.results
    participants = results.included_participants
    study_groups = get_study_groups(participants.reset_index(), results.settings.group.by)
    members = {"all": participants.index, **results.groups, **study_groups}.get(group_map.group, ())
    return pd.Index(members).intersection(participants.index).difference(group_map.facts.left_out)


def _get_participant_effects(group_map: StoredGroupMap) -> pd.DataFrame:
    """Return the rows of the participants that the map's regional means average over."""
    rows = group_map.results.get_table(
        "regions_people", contrast=group_map.contrast, series=group_map.facts.series
    )
    return rows[rows["participant_id"].isin(_get_members(group_map))]


def build_region_chart(maps: Sequence[StoredGroupMap]) -> list[Block]:
    """Plot the participants' and the groups' mean effects in each region."""
    means = [
        group_map
        for group_map in maps
        if group_map.facts.kind == "mean" and len(group_map.get_table("regions"))
    ]
    means = (
        [group_map for group_map in means if group_map.group != "all"] if len(means) > 2 else means
    )
    if not means:
        return []
    regions = pd.Index(
        pd.concat(group_map.get_table("regions")["region"] for group_map in means).unique()
    )
    width = charts.FULL_WIDTH if len(regions) > 3 else charts.HALF_WIDTH
    figure, axes = charts.create_plot("", fill(f"Effect ({means[0].unit})", 34), width, 3.7)
    chart_data = []
    for index, group_map in enumerate(means):
        tests = group_map.get_table("regions")
        effects = _get_participant_effects(group_map)
        style = charts.get_series_style(group_map.group, index)
        effects = effects[effects["region"].isin(regions)].sort_values("region", kind="stable")
        offset = charts.compute_dodge_offset(index, len(means))
        x = regions.get_indexer(effects["region"]) + offset
        charts.draw_points(
            axes,
            x + charts.compute_jitter(len(x), 0.5 / len(means)),
            effects["effect"],
            style,
            0.45,
        )
        x = regions.get_indexer(tests["region"]) + offset
        axes.vlines(
            x, tests["lower"], tests["upper"], color=charts.TEXT_COLOUR, linewidth=1.8, zorder=3
        )
        axes.plot(x, tests["effect"], style.marker, color=charts.TEXT_COLOUR, mfc="white", zorder=4)
        chart_data += [effects.assign(group=group_map.group), tests]
    charts.draw_reference_line(axes, y=0)
    names = [formatting.capitalize_word(formatting.format_region_name(name)) for name in regions]
    charts.set_category_ticks(axes, names, wrap=len(names) <= _MAX_WRAPPED_LABELS)
    charts.add_legend(
        figure, charts.get_group_legend_entries([group_map.group for group_map in means])
    )
    caption = (
        "A point is a participant's mean over the region; black marks are the group's mean and "
        "its 95% confidence interval. The regions come from the study file or the atlas, not "
        "from the maps."
    )
    columns = ["group", "region", "participant_id", "effect", "lower", "upper"]
    name = f"regions-{means[0].key}"
    return [Chart(name, "Effects in regions", caption, figure, pd.concat(chart_data)[columns])]


def _join_by_region(maps: Sequence[StoredGroupMap], cells: Sequence[pd.Series]) -> pd.DataFrame:
    columns = {
        formatting.capitalize_word(group_map.sample_label): column
        for group_map, column in zip(maps, cells, strict=True)
    }
    frame = pd.concat(columns, axis=1, sort=False)
    frame.index = frame.index.map(
        lambda name: formatting.capitalize_word(formatting.format_region_name(name))
    )
    return frame.reset_index(names="Region")


def _format_note(test: pd.Series, sample_size: int) -> str:
    note = formatting.format_p_clause(test["p_corrected"])
    if test["n"] != sample_size:
        note += f", n = {test['n']}"
    leak_share = test.get("leak_share", 0)  # Only format version 1 has this column.
    if leak_share >= _MIN_REPORTED_LEAK_SHARE and test["lower"] * test["upper"] > 0:
        note += f"; {leak_share:.0%} could be another signal's leak"
    return note


def _is_conjunction(group_map: StoredGroupMap) -> bool:
    return bool((group_map.get_table("regions")["tested"] != group_map.facts.signal).any())


def build_region_table(maps: Sequence[StoredGroupMap], title: str = "") -> list[Block]:
    """Tabulate each map's regional effects, with their corrected p values."""
    maps = [group_map for group_map in maps if len(group_map.get_table("regions"))]
    if not maps:
        return []
    alpha = maps[0].results.alpha
    cells = []
    for group_map in maps:
        tests = group_map.get_table("regions")
        column = [
            Cell(
                text,
                tone="strong" if is_significant else "",
                note=_format_note(row, sum(group_map.facts.n)),
            )
            for text, is_significant, (_, row) in zip(
                formatting.format_intervals(tests, "effect"),
                tests["p_corrected"] <= alpha,
                tests.iterrows(),
                strict=True,
            )
        ]
        cells.append(pd.Series(column, tests["region"]))
    caption = (
        f"Effects ({maps[0].unit}) with 95% confidence intervals. P values are corrected over the "
        f"regions of a column, and the intervals are not; bold is p ≤ {alpha:g}."
    )
    if any(
        "tested" in group_map.get_table("regions") and _is_conjunction(group_map)
        for group_map in maps
    ):
        caption += " Where several tests must agree, p is that of the weakest."
    blocks = build_table(
        title, _join_by_region(maps, cells), caption=caption, source="group/regions.tsv"
    )
    return [*blocks, *_build_pooled_table(maps)]


def _build_pooled_table(maps: Sequence[StoredGroupMap]) -> list[Block]:
    pooled = {
        group_map: rows
        for group_map in maps
        if len(rows := group_map.get_table("regions_multilevel"))
    }
    if not pooled:
        return []
    cells = [
        pd.Series(formatting.format_intervals(rows, "estimate"), rows["region"])
        for rows in pooled.values()
    ]
    blocks = build_table(
        "",
        _join_by_region(list(pooled), cells),
        caption="Posterior means with 95% credible intervals.",
        source="group/regions_multilevel.tsv",
    )
    return build_collapsible("Regions partially pooled by the multilevel model", blocks)


def get_design_correlations(results: Results, signal: str) -> pd.DataFrame:
    """Return the correlation of ``signal`` with each other variable, by participant."""
    rows = results.get_table("design", signal=signal)
    if rows.empty:
        return rows
    correlations = rows.set_index("participant_id").filter(regex="^r_").drop(columns=f"r_{signal}")
    return correlations.rename(columns=formatting.format_correlate_name).dropna(axis=1, how="all")


def build_design_chart(results: Results, signal: str) -> list[Block]:
    """Plot the correlations of ``signal`` with the design's other variables."""
    correlations = get_design_correlations(results, signal)
    if correlations.empty:
        return []
    figure, axes = charts.create_plot(
        "", f"Correlation with {split_camel_case(signal)} (r)", height=2.9
    )
    for position, name in enumerate(correlations):
        charts.draw_strip_plot(axes, correlations[name], results.groups, position)
    charts.set_category_ticks(axes, [formatting.capitalize_word(name) for name in correlations])
    charts.draw_reference_line(axes, y=0)
    charts.add_legend(figure, charts.get_group_legend_entries(list(results.groups)))
    axes.set(ylim=(-1.08, 1.08), yticks=np.linspace(-1, 1, 5))
    median_vif = results.get_table("design", signal=signal)["variance_inflation"].median()
    caption = (
        "Each participant's own signals, over the decisions of interest within runs. Near ±1, only "
        "timing tells two signals apart. In the median participant, the rest of the model "
        f"inflates this effect's variance {formatting.format_fixed(median_vif, 1)}-fold."
    )
    title = "The design's correlations"
    chart_data = correlations.reset_index()
    return [Chart(f"design-{signal}", title, caption, figure, chart_data)]
