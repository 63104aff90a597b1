"""A plain-text summary of a parsed dataset."""

import re
import textwrap

import pandas as pd

from putamen.pipeline.bids.dataset import Dataset
from putamen.pipeline.bids.scans import Scans
from putamen.pipeline.formatting import format_count, format_truncated_list
from putamen.pipeline.io.cells import get_natural_sort_key
from putamen.pipeline.io.record import Record

_PREVIEW_ROW_COUNT = 8
_NO_SCANS = "Imaging: no scans were read. They are sought in derivatives/fmriprep, or --fmriprep."
_REFUSED_SCANS = "Imaging: the scans are summarised once the problems are fixed."
# Users' labels must not send escape sequences to the terminal.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def describe_dataset(
    dataset: Dataset, scans: Scans | None = None, *, is_refused: bool = False
) -> str:
    """Summarize the task, the first decisions, each participant, and the notes and cautions.

    ``is_refused`` means that there are scans, but that problems prevent their summary.
    """
    imaging_text = ""
    if scans:
        imaging_text = _format_imaging(scans)
    elif dataset.root:
        imaging_text = _REFUSED_SCANS if is_refused else _NO_SCANS
    records: list[Record] = [dataset.record]
    if scans:
        records.append(scans.record)
    first_run = dataset.decisions["run"].iloc[0]
    blocks = [
        _format_overview(dataset),
        f"First decisions of {first_run}\n{_format_table(_build_preview_table(dataset))}",
        f"Participants\n{_format_table(_build_participant_table(dataset, scans))}",
        imaging_text,
        _format_bullets("Notes", [note for record in records for note in record.notes]),
        _format_bullets("Cautions", [caution for record in records for caution in record.cautions]),
        _format_bullets("To fix before imaging", dataset.imaging_problems if dataset.root else []),
    ]
    return _CONTROL_CHARACTERS.sub("?", "\n\n".join(filter(None, blocks))) + "\n"


def _format_table(table: pd.DataFrame) -> str:
    cells = table.astype(object).map(
        lambda value: f"{value:.6g}" if isinstance(value, float) else str(value)
    )
    return textwrap.indent(cells.mask(table.isna(), "n/a").to_string(index=False), "  ")


def _format_bullets(title: str, items: list[str]) -> str:
    return "\n".join([title, *(f"  - {item}" for item in dict.fromkeys(items))]) if items else ""


def _format_fields(title: str, fields: dict[str, str]) -> str:
    return "\n".join([title, *(f"  {name:<12}{text}" for name, text in fields.items() if text)])


def _format_value_counts(values: pd.Series) -> str:
    counts = values.value_counts()
    names = counts.index.map(lambda value: f"{value:g}" if isinstance(value, float) else value)
    pairs = sorted(zip(names, counts, strict=True), key=lambda pair: get_natural_sort_key(pair[0]))
    return format_truncated_list((f"{name} ({count:,})" for name, count in pairs), 14)


def _summarize_numbers(values: pd.Series) -> str:
    if values.nunique() <= 14:
        return _format_value_counts(values)
    return f"{values.min():g} to {values.max():g}, mean {values.mean():.3g}"


def _summarize_second_stage(answered: pd.DataFrame) -> str:
    states = _format_value_counts(answered["second_state"])
    return f"states {states}; choices {_format_value_counts(answered['second_choice'])}"


def _format_overview(dataset: Dataset) -> str:
    study = dataset.study
    decisions = dataset.decisions
    answered = decisions[~decisions["missed"]]
    section = study.decisions
    column = section.reset_column
    reset_text = f"when {column} changes" if column else f"in each {section.reset}"
    carry_text = (
        "carry across all of a participant's runs"
        if section.reset == "never"
        else f"start afresh {reset_text}"
    )
    fitted = f"are fitted, and {carry_text}" if study.fits_learning else "are fitted"
    signals = [f"{name} (at the {period})" for name, period in study.signal_periods.items()]
    interest = f"{answered['of_interest'].sum():,} of {len(answered):,} answered decisions"
    return _format_fields(
        f"Task {study.task}: {format_count(len(dataset.participants), 'participant')}, "
        f"{format_count(decisions['run'].nunique(), 'run')}, "
        f"{format_count(len(decisions), 'decision')}",
        {
            "states": _format_value_counts(answered["state"]) if section.state else "one",
            "choices": _format_value_counts(answered["choice"]) if section.choice else "",
            "responses": _summarize_numbers(answered["response"]) if section.response else "",
            "stage 2": _summarize_second_stage(answered) if section.second_stage else "",
            "outcomes": _summarize_numbers(answered["outcome"]),
            "values": fitted if study.fits_models else "are not fitted",
            "signals": ", ".join(signals),
            "of interest": interest if study.imaging.where else "",
            "nuisance": _format_value_counts(dataset.nuisance_events["name"]),
        },
    )


def _build_preview_table(dataset: Dataset) -> pd.DataFrame:
    decisions = dataset.decisions
    study = dataset.study
    preview = decisions[decisions["run"] == decisions["run"].iloc[0]].head(_PREVIEW_ROW_COUNT)
    preview = preview.assign(
        options=preview["options"].map(lambda options: format_truncated_list(options, 6) or None),
        choice=preview["choice"].replace("", None).mask(preview["missed"], "(missed)"),
    )
    columns = ["line"]
    if study.decisions.state:
        columns.append("state")
    columns += ["options", "choice"]
    columns += [name for name in ("response", "second_state", "second_choice") if name in preview]
    columns.append("outcome")
    for period in study.trial_periods:
        columns += [f"{period}_onset", f"{period}_duration"]
    columns += [name for name in study.supplied_signals if name not in columns]
    if study.imaging.where:
        columns.append("of_interest")
    return preview[columns].dropna(axis="columns", how="all")


def _build_participant_table(dataset: Dataset, scans: Scans | None) -> pd.DataFrame:
    decisions = dataset.decisions
    lacks_outcome = decisions["outcome"].isna() & ~decisions["missed"]
    participants = (
        decisions.assign(lacks_outcome=lacks_outcome)
        .groupby("participant_id", sort=False)
        .agg(
            runs=("run", "nunique"),
            decisions=("run", "size"),
            missed=("missed", "sum"),
            no_outcome=("lacks_outcome", "sum"),
            mean_outcome=("outcome", "mean"),
        )
    )
    if dataset.study.decisions.outcome is None:
        participants = participants.drop(columns=["no_outcome", "mean_outcome"])
    if scans:
        motion = scans.motion.set_index("participant_id").rename(columns={"n_runs": "scans"})
        participants = participants.join(motion).fillna({"scans": 0})
        if scans.excluded:
            participants["excluded"] = [
                scans.excluded.get(participant_id, "") for participant_id in participants.index
            ]
    return participants.round(3).reset_index()


def _format_imaging(scans: Scans) -> str:
    facts = scans.record.facts
    volumes = sorted(len(scan.times) for scan in scans.scans)
    return _format_fields(
        f"Imaging: {format_count(facts.n_scans, 'scan')} of "
        f"{format_count(facts.n_participants, 'participant')} in {facts.space}",
        {
            "first": str(scans.scans[0].bold),
            "grid": facts.grid,
            "volumes": " to ".join(dict.fromkeys(map(str, (volumes[0], volumes[-1])))),
            "TR": f"{format_truncated_list(f'{tr:g}' for tr in facts.repetition_times)} s",
            "start": f"{format_truncated_list(f'{time:g}' for time in facts.start_times)} s",
            "confounds": format_truncated_list(facts.confounds, 30) or "none",
            "spikes": f"{facts.n_non_steady:,} non-steady volumes, {facts.n_moved:,} with motion",
        },
    )
