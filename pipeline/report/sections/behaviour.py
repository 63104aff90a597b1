"""The behaviour section: learning curves, learner classification, examples and tests."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from putamen.pipeline.report import charts, formatting
from putamen.pipeline.report.blocks import Block, Chart, PageSection, build_collapsible, build_table
from putamen.pipeline.report.results import Results
from putamen.pipeline.report.sections.trials import build_trials_chart

_HALVES = ("first", "second")


def build_behaviour_section(results: Results) -> PageSection:
    """Build the behaviour section of the group report."""
    blocks = [
        *_build_learning_curves(results),
        *_build_classification_chart(results),
        *_build_measure_halves_chart(results, "accuracy"),
        *_build_measure_halves_chart(results, "time_to_reward"),
        *_build_example_charts(results),
        *build_collapsible("Tests of behaviour", _build_test_table(results)),
    ]
    return PageSection("behaviour", "Behaviour", blocks)


def _build_learning_curves(results: Results) -> list[Block]:
    curves = {name: results.get_table("learning_curves", group=name) for name in results.groups}
    curves = {name: rows for name, rows in curves.items() if len(rows)}
    if not curves:
        return []
    figure, axes = charts.create_plot(
        "Scored decision, from the start of learning", "Share correct"
    )
    for name, rows in curves.items():
        style = charts.get_series_style(name)
        x = rows["decision"]
        predicted = rows.rename(columns=lambda column: column.removeprefix("predicted_"))
        charts.draw_interval_band(axes, x, predicted, style.color)
        axes.plot(x, rows["predicted"], color=style.color, linewidth=1.2)
        errors = rows["observed_se"].fillna(0)
        axes.errorbar(x, rows["observed"], errors, linestyle="", elinewidth=1, **style._asdict())
    axes.set_ylim(min(0.4, axes.get_ylim()[0]), 1.03)
    charts.set_integer_ticks(axes.xaxis)
    charts.add_legend(
        figure, charts.get_group_legend_entries(list(curves)) | {"Model": {"color": charts.GREY}}
    )
    caption = (
        f"Points are observed means ± 1 SE. Lines and bands are the mean and 95% range of cohorts "
        f"simulated from the fitted {results.signal_model.model} model. "
        f"Correct means: {results.behaviour_facts.correct_choice}."
    )
    chart_data = pd.concat(curves.values())
    return [Chart("learning-curves", "Learning curves", caption, figure, chart_data)]


def _build_classification_chart(results: Results) -> list[Block]:
    rule = results.behaviour_facts.learners
    if rule is None:
        return []
    observed = results.participants["aic_advantage"]
    samples = {name: observed[members] for name, members in results.groups.items()}
    simulated = {
        f"simulated {agent}s": rows["aic_advantage"]
        for agent in ("learner", "guesser")
        if len(rows := results.get_table("learner_simulations", agent=agent))
    }
    samples |= simulated
    label = f"AIC advantage of {rule.model} over {rule.against}"
    figure, axes = charts.create_plot(formatting.truncate_label(label, 44), "")
    for row, (name, values) in enumerate(samples.items()):
        if name in results.groups:
            charts.draw_points(
                axes,
                values,
                row + charts.compute_jitter(len(values), 0.6),
                charts.get_series_style(name),
                0.8,
            )
        else:
            low, lower, median, upper, high = values.quantile([0.025, 0.25, 0.5, 0.75, 0.975])
            axes.hlines([row, row], [low, lower], [high, upper], "#8b94a0", linewidth=[1.2, 9])
            axes.plot(median, row, "|", color=charts.TEXT_COLOUR, markersize=13)
    charts.draw_reference_line(axes, x=rule.threshold)
    charts.set_category_ticks(
        axes, [formatting.capitalize_word(name) for name in samples], vertical=True
    )
    is_logarithmic = _apply_log_scale(axes)
    caption = (
        f"A point is a participant; learners lie right of the dashed threshold "
        f"({formatting.format_fixed(rule.threshold)})."
    )
    if simulated:
        caption += " Bars span the middle 50% and 95% of simulated agents."
    if is_logarithmic:
        caption += " The axis is logarithmic beyond ±5."
    chart_data = pd.concat(
        pd.DataFrame({"sample": name, "aic_advantage": values}).assign(
            participant_id=values.index if name in results.groups else None
        )
        for name, values in samples.items()
    )
    return [Chart("learner-split", "Who learned", caption, figure, chart_data)]


def _apply_log_scale(axes: Axes) -> bool:
    """Use a symmetric log x axis if the data lie far from the threshold; return whether so."""
    low, high = axes.dataLim.intervalx
    if high < 60:
        return False
    axes.set_xscale("symlog", linthresh=5, linscale=0.6)
    ticks = [tick for tick in (-100, -20, -5, 0, 5, 20, 100, 500, 5000) if low - 2 <= tick <= high]
    axes.set_xticks(ticks, map(formatting.format_number, ticks))
    axes.set_xlim(min(low, 0) * 1.2 - 1, high * 1.3)
    axes.minorticks_off()
    return True


def build_halves_chart(
    name: str, title: str, label: str, values: pd.DataFrame, results: Results, note: str = ""
) -> list[Block]:
    """Plot ``values``, which has a row per participant and a column per half of learning."""
    values = values.dropna()
    groups = {
        group: values[values.index.isin(members)] for group, members in results.groups.items()
    }
    groups = {group: rows for group, rows in groups.items() if len(rows)}
    if not groups:
        return []
    figure, axes = charts.create_plot("Half of learning", formatting.capitalize_word(label))
    for index, (group, rows) in enumerate(groups.items()):
        style = charts.get_series_style(group)
        x = np.array([2 * index, 2 * index + 1])
        segments = np.stack(np.broadcast_arrays(x, rows.to_numpy(float)), axis=-1)
        opacity = min(0.35, 15 / len(rows))
        axes.add_collection(
            LineCollection(list(segments), color=style.color, alpha=opacity, lw=0.8)
        )
        axes.plot(x, rows.mean(), linewidth=2.6, markersize=7, **style._asdict())
    charts.set_category_ticks(axes, ["First", "Second"] * len(groups))
    charts.add_legend(figure, charts.get_group_legend_entries(list(groups)))
    caption = f"A thin line is a participant, and a thick one the mean.{note}"
    chart_data = values.join(results.participant_groups.rename("group")).reset_index()
    return [Chart(name, title, caption, figure, chart_data)]


def _build_measure_halves_chart(results: Results, measure: str) -> list[Block]:
    values = results.participants.reindex(columns=[f"{measure}_{half}" for half in _HALVES])
    title = f"{formatting.capitalize_word(measure.replace('_', ' '))} in each half"
    name = f"halves-{measure.replace('_', '-')}"
    correct_definition = results.behaviour_facts.correct_choice
    note = (
        f" Correct means: {correct_definition}."
        if correct_definition and measure == "accuracy"
        else ""
    )
    return build_halves_chart(
        name, title, formatting.format_measure_name(measure), values, results, note
    )


def _build_example_charts(results: Results) -> list[Block]:
    """Plot each group's median participant, so that the examples are not selected by eye."""
    blocks = []
    for group, members in results.groups.items():
        if group == "all":
            participant = members[0]
            title = "The first participant"
        else:
            ranked = results.participants.loc[members, "aic_advantage"].sort_values(kind="stable")
            participant = ranked.index[len(ranked) // 2]
            title = f"The median {group[:-1]} by AIC"
        trials = results.read_trials(participant)
        signals = [name for name in results.signals if name in trials][: 2 if group == "all" else 1]
        name = f"example-{group}"
        title = f"{title}: {participant}"
        blocks += build_trials_chart(name, title, trials, signals, group=group, is_wide=False)
    return blocks


def _build_test_table(results: Results) -> list[Block]:
    tests = results.get_table("behaviour_tests")
    if tests.empty:
        return []
    frame = tests.assign(
        group=tests["group"].map(formatting.format_group_name).map(formatting.capitalize_word),
        measure=tests["measure"].astype(str).map(formatting.format_measure_name),
        estimate=formatting.format_intervals(tests, "estimate"),
    )
    headers = {
        "group": "Group", "measure": "Measure", "question": "Question", "test": "Test", "n": "n",
        "estimate": "Estimate [95% CI]", "p": "p",
    }  # fmt: skip
    caption = "P values are two-sided and uncorrected."
    return build_table("", frame, headers, caption=caption, source="group/behaviour_tests.tsv")
