"""The learning models: comparison, parameters and recovery."""

import numpy as np
import pandas as pd

from putamen.pipeline.formatting import split_camel_case
from putamen.pipeline.report import charts, formatting
from putamen.pipeline.report.blocks import (
    Block,
    Chart,
    PageSection,
    Preformatted,
    Text,
    build_collapsible,
    build_table,
    prepend_heading,
)
from putamen.pipeline.report.labels import (
    Q_LEARNING_RULES,
    get_base_model,
    get_parameter_label,
    is_q_learning,
)
from putamen.pipeline.report.results import Results

_ESTIMATORS = {
    "ml": "maximum-likelihood estimates",
    "map": "estimates shrunk towards the group",
    "hierarchical": "posterior means",
}


def build_models_section(results: Results) -> PageSection:
    """Build the section on model comparison, parameters and recovery."""
    if results.get_table("models").empty:
        # A model whose parameters are all given is not fitted or compared.
        return PageSection("models", "Models", _build_equation_blocks(results))
    blocks = [
        *_describe_models(results),
        *_build_comparison_chart(results),
        *_build_best_model_chart(results),
        *_build_comparison_table(results),
        *_build_equation_blocks(results),
        *_build_parameter_chart(results),
        *build_collapsible("Bounds and priors", _build_prior_table(results)),
        *_build_hierarchical_tables(results),
        *prepend_heading(
            "Recovery on this design",
            [*_build_recovery_chart(results), *_build_confusion_chart(results)],
        ),
        *_build_predictive_table(results),
    ]
    return PageSection("models", "Models", blocks)


def _describe_models(results: Results) -> list[Block]:
    rules = results.get_table("models")["model"].map(get_base_model).unique()
    meanings = [f"“{rule}” {Q_LEARNING_RULES[rule]}" for rule in rules if rule in Q_LEARNING_RULES]
    coding_note = (
        " A number in brackets is how no reward was coded."
        if len(results.settings.models.no_reward) > 1
        else ""
    )
    return [Text(f"The model {'; '.join(meanings)}.{coding_note}")] if meanings else []


def _compute_chart_height(models: pd.DataFrame) -> float:
    return max(2.6, 1.2 + 0.32 * len(models))


def _build_comparison_chart(results: Results) -> list[Block]:
    models = results.get_table("models")
    figure, axes = charts.create_plot(
        "Summed score minus the best model's", "", height=_compute_chart_height(models)
    )
    colours = {"AIC": "#3c4654", "BIC": "#aab1bb"}
    for index, (name, colour) in enumerate(colours.items()):
        scores = models[f"delta_{name.lower()}"]
        y = np.arange(len(models)) + charts.compute_dodge_offset(index, 2)
        bars = axes.barh(y, scores, 0.38, color=colour)
        labels = ["best" if score == 0 else formatting.format_number(score) for score in scores]
        axes.bar_label(bars, labels, padding=3, size=8)
    axes.margins(x=0.16)
    charts.set_category_ticks(axes, list(models["model"]), vertical=True)
    charts.add_legend(
        figure, {name: charts.get_bar_legend_style(colour) for name, colour in colours.items()}
    )
    chart_data = models[["model", "delta_aic", "delta_bic"]]
    return [Chart("model-comparison", "Fit to the cohort", "Lower is better.", figure, chart_data)]


def _build_best_model_chart(results: Results) -> list[Block]:
    models = results.get_table("models")
    counts = pd.crosstab(results.participants["best_model"], results.participant_groups)
    counts = counts.reindex(index=models["model"], columns=list(results.groups), fill_value=0)
    figure, axes = charts.create_plot("Participants", "", height=_compute_chart_height(models))
    for group, ends in counts.cumsum(axis=1).items():
        size = counts[group]
        colour = charts.get_series_style(group).color
        axes.barh(range(len(counts)), size, 0.6, ends - size, color=colour, edgecolor="white")
    charts.set_category_ticks(axes, list(counts.index), vertical=True)
    charts.set_integer_ticks(axes.xaxis)
    legend_entries = {
        formatting.capitalize_word(group): charts.get_bar_legend_style(
            charts.get_series_style(group).color
        )
        for group in counts
    }
    charts.add_legend(figure, legend_entries)
    caption = "The model with each participant's lowest AIC."
    if "all" not in results.groups:
        caption += " The learner rule is a separate test."
    return [
        Chart("best-models", "Each participant's best model", caption, figure, counts.reset_index())
    ]


def _build_comparison_table(results: Results) -> list[Block]:
    headers = {
        "model": "Model", "n_params": "Parameters", "log_likelihood": "Log likelihood",
        "delta_aic": "ΔAIC", "delta_bic": "ΔBIC", "n_best": "Best for (n)",
        "frequency": "Expected frequency", "protected_exceedance": "Protected exceedance",
    }  # fmt: skip
    caption = "The last two columns treat the model as a random effect, with AIC as the evidence."
    return build_table(
        "", results.get_table("models"), headers, caption=caption, source="group/models.tsv"
    )


def _build_equation_blocks(results: Results) -> list[Block]:
    if not results.equations:
        return []
    return prepend_heading(
        f"Equations of {results.signal_model.model}", [Preformatted(results.equations)]
    )


def _build_prior_table(results: Results) -> list[Block]:
    headers = {
        "model": "Model", "parameter": "Parameter", "lower": "Lower bound", "upper": "Upper bound",
        "prior": "Prior",
    }  # fmt: skip
    return build_table("", results.get_table("priors"), headers, source="group/priors.tsv")


def _build_predictive_table(results: Results) -> list[Block]:
    headers = {
        "statistic": "Statistic", "observed": "Observed", "predicted": "Predicted",
        "predicted_lower": "2.5%", "predicted_upper": "97.5%",
    }  # fmt: skip
    checks = results.get_table("predictive_checks")
    return build_table("Predictive checks", checks, headers, source="group/predictive_checks.tsv")


def _build_parameter_chart(results: Results) -> list[Block]:
    estimates = results.get_table("parameters")
    if estimates.empty:
        return []
    values = estimates.set_index("participant_id").select_dtypes("number").dropna(axis=1, how="all")
    if values.empty:
        return []
    model, estimator, level = estimates[["model", "estimator", "level"]].iloc[0]
    has_one_rate = "alpha_gain" in values and values["alpha_gain"].equals(values.get("alpha_loss"))
    if has_one_rate and is_q_learning([model]):
        values = values.drop(columns="alpha", errors="ignore")
        values = values.drop(columns="alpha_loss").rename(columns={"alpha_gain": "alpha"})
    is_constant = values.nunique() == 1
    constants = [] if is_constant.all() else list(values.columns[is_constant])
    constant_texts = [
        f"{name} = {formatting.format_number(values[name].max())}" for name in constants
    ]
    values = values.drop(columns=constants)
    figure, panels = charts.create_panels(values.shape[1])
    for axes, name in zip(panels, values, strict=True):
        charts.draw_strip_plot(axes, values[name], results.groups)
        axes.set(xticks=[], xlim=(-0.5, 0.5), ylabel=get_parameter_label(name, model))
    charts.add_legend(figure, charts.get_group_legend_entries(list(results.groups)))
    fixed_names = results.signal_model.known
    caption = f"The trial-wise signals use these {_ESTIMATORS.get(estimator, 'estimates')}. "
    if level == "group":
        caption += "All participants have the group's values. "
    if fixed_names:
        caption += f"Given, not fitted: {', '.join(fixed_names)}. "
    if constants:
        caption += f"The same for everyone: {', '.join(constant_texts)}. "
    caption += "A point is a participant and a bar the median."
    chart_data = values.join(results.participant_groups.rename("group")).reset_index()
    return [Chart("parameters", f"Parameters of {model}", caption, figure, chart_data)]


def _build_hierarchical_tables(results: Results) -> list[Block]:
    loo_headers = {
        "model": "Model", "elpd_loo": "Expected log density", "elpd_difference": "Difference",
        "difference_se": "Its SE", "n_high_pareto_k": "Unreliable points", "r_hat": "R-hat",
        "ess_bulk": "Effective draws", "divergences": "Divergences", "converged": "Converged",
    }  # fmt: skip
    title = "Hierarchical fits, by leave-one-out prediction"
    blocks = build_table(title, results.get_table("loo"), loo_headers, source="group/loo.tsv")
    posterior = results.get_table("posterior")
    if len(posterior):
        frame = posterior[posterior["level"] != "individual"]
        frame = frame.assign(
            parameter=list(
                map(get_parameter_label, frame["parameter"], frame["model"], strict=True)
            ),
            mean=formatting.format_intervals(frame, "mean"),
        )
        headers = {
            "model": "Model", "parameter": "Parameter", "level": "Level",
            "mean": "Mean [95% interval]", "r_hat": "R-hat", "ess_bulk": "Effective draws",
        }  # fmt: skip
        posterior_table = build_table("", frame, headers, source="group/posterior.tsv")
        blocks += build_collapsible("Posteriors of the group's parameters", posterior_table)
    return blocks


def _build_recovery_chart(results: Results) -> list[Block]:
    estimates = results.get_table("recovery_estimates")
    if estimates.empty:
        return []
    signal_estimator = results.signal_model.estimator
    estimator = "ml" if signal_estimator == "ml" else "map"
    summary = results.get_table("recovery", estimator=estimator).set_index("quantity")
    parameters = estimates.groupby("parameter", sort=False)
    figure, panels = charts.create_panels(parameters.ngroups)
    for axes, (name, rows) in zip(panels, parameters, strict=True):
        charts.draw_points(
            axes, rows["simulated"], rows[estimator], charts.get_series_style("all"), 0.45
        )
        ends = rows["simulated"].agg(["min", "max"])
        axes.plot(ends, ends, "--", color=charts.GREY, linewidth=0.9)
        rank = summary["rank_correlation"].get(name, np.nan)
        label = get_parameter_label(str(name), results.signal_model.model)
        title = f"{label}\nρ = {formatting.format_fixed(rank)}"
        axes.set(title=title, xlabel="Simulated")
        axes.locator_params(nbins=4)
    panels[0].set_ylabel("Recovered")
    series = [
        f"{split_camel_case(str(name))} {correlation:.2f}"
        for name, correlation in summary["correlation"].dropna().items()
        if name not in parameters.groups
    ]
    caption = (
        f"A point is a simulated agent, recovered by {_ESTIMATORS[estimator]}; ρ is the rank "
        "correlation with the truth."
    )
    if series:
        caption += f" The median agent's fitted and true series correlate: {', '.join(series)}."
    return [Chart("parameter-recovery", "Parameter recovery", caption, figure, estimates)]


def _build_confusion_chart(results: Results) -> list[Block]:
    shares = results.get_table("confusion")
    if shares.empty:
        return []
    order = shares["simulated"].unique()
    matrix = shares.pivot_table("share_aic", "simulated", "fitted").reindex(order, columns=order)
    height = min(6.0, max(3.0, 1.6 + 0.3 * len(order)))
    figure, axes = charts.create_plot("Best model by AIC", "Simulated model", height=height)
    charts.draw_heatmap(axes, matrix)
    caption = "Shares of simulated agents. The diagonal is how often the true model wins."
    return [Chart("model-recovery", "Model recovery", caption, figure, shares)]
