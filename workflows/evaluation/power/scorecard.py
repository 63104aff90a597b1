"""Power curves as rows of a scorecard."""

import pandas as pd

from putamen.pipeline.config.schema import Study
from putamen.pipeline.formatting import format_count
from putamen.pipeline.geometry.region_masks import format_region_label
from putamen.pipeline.report.scorecard import ScorePlot, ScoreRow
from putamen.workflows.evaluation.power.findings import WRONG_SIGN_COUPLING
from putamen.workflows.evaluation.power.rates import Rate

TARGET_POWER = 0.8

POOLING_METHODS = (
    "Simulated participants are analysed once, as regional series, by the pipeline's estimators. "
    "Cohorts are drawn from that pool, and each 95% interval allows for their overlap."
)
MAP_METHODS = (
    "A cohort's maps are reconstructed from its participants' estimates at probe voxels, with new "
    "noise. A signal is detected if the map's peak is significant and lies where it was simulated, "
    "and a change in coupling if a voxel of the true region is significant with the true sign."
)
CORRECTION_DESCRIPTIONS = {
    "voxel": "family-wise error controlled over voxels",
    "tfce": "family-wise error controlled by threshold-free cluster enhancement",
    "regions": "family-wise error controlled over anatomical regions",
    "none": "no correction",
}


def _format_design(row: pd.Series) -> str:
    rate = Rate(row["power"], row["lower"], row["upper"])
    runs = format_count(int(row["runs"]), "run")
    length = f"{int(row['trials'])} trials, {row['minutes']:.0f} min"
    return f"{int(row['people'])} participants × {runs} ({length}): {rate}"


def describe_smallest_design(curve: pd.DataFrame) -> str:
    """Describe the design in one finding's ``curve`` with 80% power and the least scanner time."""
    designs = curve.assign(cost=curve["people"] * curve["runs"]).sort_values(["cost", "people"])
    above_target = designs[designs["power"] >= TARGET_POWER]
    if above_target.empty:
        best = designs[::-1].sort_values("power", ascending=False, kind="stable").iloc[0]
        return f"No design tried reaches 80%. The best is {_format_design(best)}."
    text = f"{_format_design(above_target.iloc[0])}."
    interval_above_target = designs[designs["lower"] >= TARGET_POWER]
    if interval_above_target.empty:
        return f"{text} No design tried has its whole interval above 80%."
    if interval_above_target.index[0] == above_target.index[0]:
        return text
    conservative_design = _format_design(interval_above_target.iloc[0])
    return f"{text} With the whole interval above 80%, {conservative_design}."


def _tabulate_plot(curve: pd.DataFrame, series_labels: pd.Series, x_column: str) -> pd.DataFrame:
    table = curve.assign(series=series_labels, x=curve[x_column], mean=curve["power"])
    return table[["series", "x", "mean", "lower", "upper"]]


def create_power_rows(table: pd.DataFrame) -> list[ScoreRow]:
    """Return each finding's row of power against participants, then those against trials."""
    participant_rows = []
    trial_rows = []
    curves = table[table["finding"] != WRONG_SIGN_COUPLING].groupby("finding", sort=False)
    for name, curve in curves:
        participant_rows.append(
            ScoreRow(
                str(name),
                describe_smallest_design(curve),
                "The least scanner time with 80% power",
                None,
                section="Power against participants",
                table=_tabulate_plot(curve, curve["trials"].map("{} trials".format), "people"),
                plot=ScorePlot("line", "Participants recruited", "Power", TARGET_POWER, share=True),
            )
        )
        if curve["runs"].nunique() > 1:
            series_labels = curve["people"].map("{} participants".format)
            trial_rows.append(
                ScoreRow(
                    f"{name}, at the largest sample size",
                    describe_smallest_design(curve[curve["people"] == curve["people"].max()]),
                    "The shortest session with 80% power",
                    None,
                    section="Power against trials",
                    table=_tabulate_plot(curve, series_labels, "trials"),
                    plot=ScorePlot(
                        "line", "Trials per participant", "Power", TARGET_POWER, share=True
                    ),
                )
            )
    return participant_rows + trial_rows


def describe_group_test(study: Study, correction: str, *, all_participants: bool = False) -> str:
    """Describe the group, the correction and the search region of the tests."""
    group = "the learners" if study.fits_models and not all_participants else "all participants"
    text = f"Power is that of the maps of {group}, with {CORRECTION_DESCRIPTIONS[correction]}."
    if correction == "regions":
        return text
    search = study.group.search
    search_label = "whole brain" if search is None else format_region_label(search)
    coupling = ", and coupling in the whole brain" if study.connectivity else ""
    return f"{text} Signals are tested in the {search_label}{coupling}."


def list_wrong_sign_warnings(table: pd.DataFrame) -> list[str]:
    """Return a warning if coupling has the wrong sign in significantly over 5% of cohorts."""
    rates = table[(table["finding"] == WRONG_SIGN_COUPLING) & (table["lower"] > 0.05)]["power"]
    if rates.empty:
        return []
    return [
        f"Up to {rates.max():.0%} of cohorts also show coupling with the wrong sign, so much of "
        "this power is due to false positives. Use a correction."
    ]
