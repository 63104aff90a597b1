"""The mediation's finding, path diagrams and tables."""

from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch

from putamen.pipeline.formatting import format_list
from putamen.pipeline.report import charts, formatting
from putamen.pipeline.report.blocks import (
    Block,
    Chart,
    Item,
    PageSection,
    Text,
    build_collapsible,
    build_table,
)
from putamen.pipeline.report.labels import get_seed_label
from putamen.pipeline.report.results import LEARNER_GROUPS, Results

_ALPHA = 0.05
_VERDICTS = {
    "none": "no indirect effect was shown",
    "indirect": "there was an indirect effect, and the direct path is undecided",
    "partial": "mediation was partial: both the indirect and the direct path are significant",
    "full": "mediation was full: there was an indirect effect, and any direct path is small",
}
_PATH_LABELS = {
    "a": "a: source to mediator",
    "b": "b: mediator to target",
    "c": "c: total",
    "c'": "c′: direct",
    "ab": "ab: indirect",
}
_CENTRES = {"x": (1.6, 1.9), "m": (5.0, 5.2), "y": (8.4, 1.9)}
_BOX_SIZE = (2.8, 1.2)
# Each path's tail and head, and the position and alignment of its label.
_ARROWS = {
    "a": ((2.2, 2.65), (4.2, 4.38), (2.9, 3.9), "right"),
    "b": ((5.7, 4.45), (7.7, 2.72), (7.1, 3.9), "left"),
    "c'": ((3.15, 1.9), (6.72, 1.9), (5.0, 2.5), "center"),
}


def _get_region_labels(results: Results) -> list[str]:
    facts = results.mediation_facts
    assert facts is not None
    return [get_seed_label(results, name) for name in (facts.x, facts.m, facts.y)]


def _get_verdicts(results: Results) -> dict[str, str]:
    """Return each group's verdict, learners first; empty if the mediation did not run."""
    verdicts = results.mediation_facts.verdicts if results.mediation_facts else {}
    return {group: verdicts[group] for group in (*LEARNER_GROUPS, *verdicts) if group in verdicts}


def _get_paths(results: Results, group: str) -> pd.DataFrame:
    return results.get_table("mediation", group=group).set_index("path")


def _format_estimate(path: Any) -> str:
    if not np.isfinite(path["estimate"]):
        return "not estimable"
    if np.isinf(path["lower"]) and np.isinf(path["upper"]):
        return f"{formatting.format_number(path['estimate'])} [unbounded]"
    return formatting.format_interval(path["estimate"], path["lower"], path["upper"])


def _format_test(path: Any) -> str:
    text = _format_estimate(path)
    if np.isfinite(path["estimate"]):
        text += f", {formatting.format_p_clause(path['p'])}"
    return text


def _describe_verdict(paths: pd.DataFrame, verdict: str) -> str:
    is_unbounded = not np.isfinite(
        paths.loc["ab"][["estimate", "lower", "upper"]].astype(float)
    ).all()
    if verdict == "none" and is_unbounded:
        return "the data were too noisy to show or rule out an indirect effect"
    return _VERDICTS[verdict]


def describe_mediation(results: Results) -> list[Item]:
    """Return the finding of the mediation analysis, if it ran."""
    verdicts = _get_verdicts(results)
    if not verdicts:
        return []
    main_group = next(
        (group for group in ("learners", "all") if group in verdicts), next(iter(verdicts))
    )
    conclusions = {
        group: _describe_verdict(_get_paths(results, group), verdict)
        for group, verdict in verdicts.items()
    }
    paths = _get_paths(results, main_group)
    (source, mediator, target) = _get_region_labels(results)
    labels = {
        group: formatting.format_group_name(group, results.group_labels) for group in verdicts
    }
    lead = f"From {source} through {mediator} to {target}: "
    lead += f"in {labels[main_group]}, {conclusions.pop(main_group)}."
    direct = _format_estimate(paths.loc["c'"])
    sizes = (
        f"Indirect path: {_format_test(paths.loc['ab'])}. Direct path: {direct}. "
        f"Total: {_format_estimate(paths.loc['c'])} "
        f"(regression slopes; n = {int(paths['n'].iloc[0])})."
    )
    others = [
        f"In {format_list(labels[group] for group in conclusions if conclusions[group] == text)}, "
        f"{text}."
        for text in dict.fromkeys(conclusions.values())
    ]
    return [Item(lead, [sizes, " ".join(others)], "#mediation")]


def build_mediation_section(results: Results) -> PageSection:
    """Build the section with each group's path diagram, and the tables of paths."""
    verdicts = _get_verdicts(results)
    if not verdicts:
        return PageSection("mediation", "Mediation", [])
    blocks: list[Block] = [
        Text(
            "Paths are regression slopes with 95% bootstrap intervals; a solid arrow has "
            f"p ≤ {_ALPHA}. The arrows' direction is the study's hypothesis, and is not tested."
        )
    ]
    for group, verdict in verdicts.items():
        paths = _get_paths(results, group)
        label = formatting.format_group_name(group, results.group_labels)
        title = f"{formatting.capitalize_word(label)} (n = {int(paths['n'].iloc[0])})"
        figure = _draw_path_diagram(
            _get_region_labels(results), paths, charts.get_series_style(group).color
        )
        caption = f"{formatting.capitalize_word(_describe_verdict(paths, verdict))}."
        blocks.append(Chart(f"mediation-{group}", title, caption, figure, paths.reset_index()))
    for name, title in (
        ("mediation", "All paths"),
        ("mediation_covariates", "Change in each path per SD of a covariate"),
        ("mediation_bayesian", "The Bayesian model's paths, with credible intervals"),
    ):
        blocks += build_collapsible(title, _build_path_table(results, name))
    return PageSection("mediation", "Mediation", blocks)


def _draw_path_diagram(regions: list[str], paths: pd.DataFrame, colour: str) -> Figure:
    figure = Figure((charts.HALF_WIDTH, 3.0))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 10), ylim=(0, 6.1))
    axes.set_axis_off()
    for (x, y), name in zip(_CENTRES.values(), regions, strict=True):
        corner = (x - _BOX_SIZE[0] / 2, y - _BOX_SIZE[1] / 2)
        shape = "round,pad=0.05,rounding_size=0.2"
        axes.add_patch(FancyBboxPatch(corner, *_BOX_SIZE, shape, fc="#f5f7fa", ec=colour, lw=1.4))
        label = fill(formatting.capitalize_word(name), 18, max_lines=3, placeholder="…")
        axes.text(x, y, label, ha="center", va="center")
    for name, (tail, head, label_position, align) in _ARROWS.items():
        is_significant = paths.loc[name, "p"] <= _ALPHA
        line: dict[str, Any] = {
            "color": charts.TEXT_COLOUR if is_significant else "#8b94a0",
            "lw": 1.5,
        }
        axes.plot(
            *np.transpose([tail, head]), linestyle="-" if is_significant else (0, (3, 3)), **line
        )
        tip = np.add(head, 0.05 * np.subtract(head, tail))
        axes.add_patch(
            FancyArrowPatch(
                head, tuple(tip), arrowstyle="-|>", mutation_scale=13, shrinkA=0, shrinkB=0, **line
            )
        )
        label = f"{_PATH_LABELS[name].partition(':')[0]}\n{_format_estimate(paths.loc[name])}"
        axes.text(*label_position, label, ha=align, va="center", size=8.5)
    summary = f"Indirect, ab: {_format_test(paths.loc['ab'])}"
    axes.text(5, 0.75, summary, ha="center", va="center", weight="bold", size=8.5)
    axes.text(
        5, 0.28, f"Total, c: {_format_estimate(paths.loc['c'])}", ha="center", va="center", size=8.5
    )
    return figure


def _build_path_table(results: Results, name: str) -> list[Block]:
    paths = results.get_table(name)
    if paths.empty:
        return []
    frame = paths.assign(
        group=paths["group"].map(formatting.format_group_name).map(formatting.capitalize_word),
        path=paths["path"].map(_PATH_LABELS),
        estimate=[_format_estimate(row) for row in paths.to_dict("records")],
    )
    headers = {
        "group": "Group", "covariate": "Covariate", "path": "Path",
        "estimate": "Estimate [95% interval]", "p": "p", "probability": "Probability positive",
        "r_hat": "R-hat", "n": "n",
    }  # fmt: skip
    return build_table("", frame, headers, source=f"group/{name}.tsv")
