"""One participant's page: behaviour, model fits, design, motion and coverage."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from putamen.pipeline.report import formatting
from putamen.pipeline.report.blocks import Block, Cell, Page, PageSection, build_table
from putamen.pipeline.report.labels import get_parameter_label
from putamen.pipeline.report.results import Results
from putamen.pipeline.report.sections import scans
from putamen.pipeline.report.sections.coverage import build_coverage_blocks
from putamen.pipeline.report.sections.trials import build_trials_chart

_FIT_HEADERS = {
    "model": "Model", "log_likelihood": "Log likelihood", "aic": "AIC", "bic": "BIC",
}  # fmt: skip
_FLAGS = {"at_bound": "At a bound", "unidentified": "Not identified"}


def build_participant_page(results: Results, participant: str) -> Page:
    """Build the page of ``participant``."""
    trials = results.read_trials(participant)
    group = results.participant_groups[participant]
    names = results.signals
    model = results.behaviour_facts.signals
    if model is not None and not results.run.imaging:
        names = list(dict.fromkeys([*names, *model.names]))
    signals = [name for name in names if name in trials and trials[name].notna().any()]
    chart = build_trials_chart(
        f"{participant}/trials",
        "Behaviour and trial-wise signals",
        trials,
        signals,
        group=str(group),
        is_wide=True,
        response_times=model is not None and model.fits_response_times,
    )
    sections = [
        PageSection("behaviour", "Behaviour", [*_build_fit_table(results, participant), *chart])
    ]
    if results.run.imaging:
        runs = scans.get_scanned_runs(results, trials)
        sections += [
            PageSection("design", "Design", scans.build_design_blocks(results, participant, runs)),
            PageSection("motion", "Motion", scans.build_motion_chart(results, participant, runs)),
            PageSection(
                "brain", "Coverage and maps", build_coverage_blocks(results, participant, signals)
            ),
        ]
    tiles = _build_tiles(results.participants.loc[participant], trials)
    back_link = Cell("Group report", "report.html")
    return Page(participant, f"Task {results.outputs.task}", sections, tiles, back_link)


def _build_tiles(participant_row: pd.Series, trials: pd.DataFrame) -> dict[str, str]:
    values = {
        "learner": participant_row["learner"],
        "AIC advantage": participant_row.get("aic_advantage"),
        "best model": participant_row.get("best_model"),
        "decisions": len(trials),
        "missed": trials["missed"].sum(),
        "mean displacement (mm)": participant_row.get("mean_fd"),
    }
    return {
        label: formatting.format_cell(value) for label, value in values.items() if pd.notna(value)
    }


def _describe_flags(row: Mapping[Any, Any]) -> str:
    flag_names = (name for name in _FLAGS if pd.notna(row.get(name)))
    return " ".join(f"{_FLAGS[name]}: {row[name]}." for name in flag_names)


def _build_fit_table(results: Results, participant: str) -> list[Block]:
    fits = results.get_table("fits", participant_id=participant)
    signal_parameters = results.get_table("parameters", participant_id=participant)
    if signal_parameters.empty:
        return []
    labels = [*fits.get("model", ()), *signal_parameters["model"]]
    signal_parameters = signal_parameters.assign(
        model=[f"{name}, as used" for name in signal_parameters["model"]]
    )
    frame = pd.concat([fits, signal_parameters]).drop(
        columns=["n_choices", "n_params"], errors="ignore"
    )
    frame["model"] = [
        Cell(row["model"], tone="" if index < len(fits) else "strong", note=_describe_flags(row))
        for index, row in enumerate(frame.to_dict("records"))
    ]
    frame = frame.drop(columns=list(_FLAGS), errors="ignore")
    parameters = [name for name in frame.select_dtypes("number") if name not in _FIT_HEADERS]
    names = {name: get_parameter_label(name, *labels) for name in parameters}
    caption = "Maximum-likelihood fits, and then the parameters behind the trial-wise signals."
    if fits.empty:
        return build_table(
            "Given parameters", frame, _FIT_HEADERS | names, source="group/parameters.tsv"
        )
    return build_table(
        "Fits", frame, _FIT_HEADERS | names, caption=caption, source="group/fits.tsv"
    )
