"""One participant's design matrices and head motion."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from putamen.pipeline.formatting import split_camel_case
from putamen.pipeline.report import charts, formatting
from putamen.pipeline.report.blocks import Block, Chart, build_table
from putamen.pipeline.report.results import Results, read_optional_table
from putamen.pipeline.report.sections.trials import draw_run_boundaries
from putamen.pipeline.report.stacked_panels import create_stacked_panels

_OMITTED_REGRESSORS = r"nuisance_(constant|cosine_?\d+|spike\d+)|.*_derivative"
_MAX_REGRESSORS = 24


def get_scanned_runs(results: Results, trials: pd.DataFrame) -> list[str]:
    """Return the runs in ``trials`` that have a design matrix."""
    runs = trials["run"].unique()
    return [
        run for run in runs if results.outputs.get_run_table_path(run, "joint", "design").exists()
    ]


def _concatenate_runs(
    results: Results, runs: Sequence[str], desc: str, suffix: str
) -> pd.DataFrame:
    """Concatenate the tables of ``runs``, indexed by run and by volume within the run."""
    tables = {
        run: read_optional_table(results.outputs.get_run_table_path(run, desc, suffix))
        for run in runs
    }
    return pd.concat(tables, names=["run", "volume"])


def _format_volume_axis(axes: Axes, table: pd.DataFrame) -> None:
    draw_run_boundaries(axes, np.flatnonzero(table.index.get_level_values("volume") == 0)[1:] - 0.5)
    axes.set(xlabel="Volume, with the runs end to end", xlim=(-0.5, len(table) - 0.5))


def build_design_blocks(results: Results, participant: str, runs: Sequence[str]) -> list[Block]:
    """Build the design matrix's chart, and the tables of correlations and single-trial betas."""
    if not runs:
        return []
    matrix = _concatenate_runs(results, runs, "joint", "design")
    regressors = matrix.loc[:, ~matrix.columns.str.fullmatch(_OMITTED_REGRESSORS)].iloc[
        :, :_MAX_REGRESSORS
    ]
    values = regressors.fillna(0).to_numpy(float).T
    values = values / np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e-300)
    figure, (axes,) = create_stacked_panels(1, charts.FULL_WIDTH, 0.8 + 0.19 * len(values))
    axes.imshow(values, "RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="none")
    charts.set_category_ticks(
        axes, list(regressors.columns.str.removeprefix("nuisance_")), vertical=True
    )
    _format_volume_axis(axes, matrix)
    caption = (
        "Red is positive and blue negative, each regressor on its own scale. The constant, drifts, "
        f"derivatives and spikes are among the {matrix.shape[1] - len(values)} that are not drawn."
    )
    chart = Chart(f"{participant}/design", "Regressors", caption, figure, regressors.reset_index())
    return [
        chart,
        *_build_correlation_table(results, participant),
        *_build_beta_series_table(results, runs),
    ]


def _build_correlation_table(results: Results, participant: str) -> list[Block]:
    path = results.outputs.get_participant_table_path(participant, "design", "diagnostics")
    frame = read_optional_table(path)
    if frame.empty:
        return []
    correlation_headers = {
        name: f"r with {formatting.format_correlate_name(name)}"
        for name in frame.filter(regex="^r_")
    }
    return build_table(
        "Correlations",
        frame.assign(signal=frame["signal"].map(split_camel_case).map(formatting.capitalize_word)),
        {"signal": "Signal", **correlation_headers, "variance_inflation": "Variance inflation"},
        caption="Over the decisions of interest, within runs. Variance inflation is that of the "
        "signal's regressor by the rest of the model, in the median run.",
        source=path.relative_to(results.output_directory).as_posix(),
    )


def _build_beta_series_table(results: Results, runs: Sequence[str]) -> list[Block]:
    rows = []
    for period in ("choice", "outcome"):
        index = _concatenate_runs(results, runs, period, "betaindex")
        if len(index):
            counts = index[["estimable", "collinear", "moved"]].sum()
            rows.append({"period": period.capitalize(), "trials": len(index), **counts.to_dict()})
    headers = {
        "period": "Period", "trials": "Trials", "estimable": "Estimable", "collinear": "Collinear",
        "moved": "During motion",
    }  # fmt: skip
    return build_table("Single-trial betas", pd.DataFrame(rows), headers)


def build_motion_chart(results: Results, participant: str, runs: Sequence[str]) -> list[Block]:
    """Plot the framewise displacement and the censored volumes of ``runs``."""
    series = _concatenate_runs(results, runs, "motion", "timeseries") if runs else pd.DataFrame()
    if series.empty or series["framewise_displacement"].isna().all():
        return []
    displacement = series["framewise_displacement"].to_numpy(float)
    censored = np.flatnonzero(series["censored"])
    figure, (axes,) = create_stacked_panels(1, charts.FULL_WIDTH, 2.4)
    axes.plot(displacement, color=charts.get_series_style("all").color, linewidth=0.9)
    axes.plot(censored, np.nan_to_num(displacement[censored]), "x", color=charts.VERMILION)
    limit = results.settings.imaging.censor_fd
    charts.draw_reference_line(axes, y=limit)
    axes.set(ylabel="Displacement (mm)", ylim=(0, max(0.6, axes.get_ylim()[1])))
    _format_volume_axis(axes, series)
    caption = f"Crosses are censored volumes: {len(censored)} of {len(series)}."
    if limit is not None:
        caption += " The dashed line is the limit for censoring."
    title = "Framewise displacement"
    return [Chart(f"{participant}/motion", title, caption, figure, series.reset_index())]
