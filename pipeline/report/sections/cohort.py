"""Sections on the cohort: demographics, motion, exclusions, cautions and the participant list."""

import re
from urllib.parse import quote

import pandas as pd

from putamen.pipeline.formatting import format_count, format_list, split_camel_case
from putamen.pipeline.report import charts, formatting
from putamen.pipeline.report.blocks import (
    Block,
    Cell,
    Chart,
    Item,
    Items,
    PageSection,
    Text,
    build_bullet_list,
    build_table,
    prepend_heading,
)
from putamen.pipeline.report.results import STAGES, Results

_MAX_LEVELS = 6
_RESULT_COLUMNS = (
    "best_model|learner|excluded|exclusion_reason|aic_advantage|value_change|"
    "(accuracy|time_to_reward)_(first|second|change|chance)"
)


def get_exclusion_reasons(results: Results) -> pd.Series:
    """Return the reason why each excluded participant is omitted from the imaging."""
    participants = results.participants
    return participants.loc[participants["excluded"].astype(bool), "exclusion_reason"].astype(str)


def build_cautions_section(results: Results) -> PageSection:
    """Build the section of exclusions, cautions, skipped analyses and notes."""
    records = [results.get_record(stage) for stage in STAGES]
    skipped: dict[str, list[str]] = {}
    for record in records:
        for analysis, reason in record.skipped.items():
            skipped.setdefault(reason, []).append(analysis)
    skipped_items = [
        Item(f"{formatting.capitalize_word(_format_analyses(analyses))}.", [reason])
        for reason, analyses in skipped.items()
    ]
    cautions = [sentence for record in records for sentence in record.cautions]
    blocks = [
        *_build_exclusion_blocks(results),
        *prepend_heading(
            "Cautions", build_bullet_list(cautions, caution=True) or [Text("No step raised one.")]
        ),
        *prepend_heading("Not run", [Items(skipped_items)] if skipped_items else []),
        *prepend_heading(
            "Notes", build_bullet_list([note for record in records for note in record.notes])
        ),
    ]
    return PageSection("cautions", "Exclusions and cautions", blocks)


def _format_analyses(names: list[str]) -> str:
    """List the analyses in ``names``, merging the maps that are missing for the same groups."""
    groups: dict[str, list[str]] = {}
    for name in names:
        contrast, _, group = _format_analysis_name(name).partition(" map of ")
        groups.setdefault(contrast, []).append("everyone" if group == "all" else group)
    contrasts: dict[str, list[str]] = {}
    for contrast, group_names in groups.items():
        contrasts.setdefault(format_list(group_names), []).append(contrast)
    phrases = []
    for group_list, contrast_names in contrasts.items():
        phrase = format_list(contrast_names)
        if group_list:
            noun = "maps" if len(contrast_names) > 1 else "map"
            phrase += f" {noun} of {group_list}"
        phrases.append(phrase)
    return "; ".join(phrases)


def _format_analysis_name(name: str) -> str:
    name = split_camel_case(name.replace("valueTime", "time-controlled value"))
    return re.sub(r"\bppi\b", "PPI", name).replace(" vs ", " against ")


def _build_exclusion_blocks(results: Results) -> list[Block]:
    reasons = get_exclusion_reasons(results)
    if reasons.empty:
        return (
            [Text("No participant was excluded from the imaging.")] if results.run.imaging else []
        )
    count_text = format_count(len(reasons), "participant")
    text = f"The imaging leaves out {count_text}, whose choices still count."
    frame = reasons.reset_index().set_axis(["Participant", "Reason"], axis=1)
    return [Text(text), *build_table("", frame)]


def build_cohort_section(results: Results) -> PageSection:
    """Build the section of demographics and head motion."""
    return PageSection(
        "participants",
        "The cohort",
        [*_build_demographics_table(results), *_build_motion_chart(results)],
    )


def _summarize_values(values: pd.Series, is_numeric: bool) -> str | None:
    values = values.dropna()
    if values.empty:
        return None
    if is_numeric:
        sd_text = f" ({formatting.format_number(values.std())})" if len(values) > 1 else ""
        return formatting.format_number(values.mean()) + sd_text
    counts = values.map(formatting.format_cell).value_counts().sort_index()
    return ", ".join(f"{level}: {count}" for level, count in counts.items())


def _build_demographics_table(results: Results) -> list[Block]:
    participants = results.participants
    tests = results.get_table("behaviour_tests", question="learners minus nonlearners")
    tests_by_measure = {
        str(row["measure"]).partition(" (share ")[0]: row for row in tests.to_dict("records")
    }
    headers = {
        name: formatting.capitalize_word(formatting.format_group_name(name))
        + f" (n = {len(members)})"
        for name, members in results.groups.items()
    }
    rows = []
    for column in participants.columns[~participants.columns.str.fullmatch(_RESULT_COLUMNS)]:
        values = participants[column]
        test = tests_by_measure.get(column, {})
        is_numeric = values.dtype.kind in "iuf"
        if values.notna().any() and (is_numeric or values.nunique() <= _MAX_LEVELS):
            row = {
                name: _summarize_values(values[members], is_numeric)
                for name, members in results.groups.items()
            }
            label = formatting.capitalize_word(formatting.format_measure_name(column))
            rows.append({"measure": label, **row, "test": test.get("test"), "p": test.get("p")})
    return build_table(
        "",
        pd.DataFrame(rows),
        {"measure": "Measure", **headers, "test": "Test", "p": "p, uncorrected"},
        caption="Means (SD) or counts, over all participants with choices.",
        source="group/participants.tsv",
    )


def _build_motion_chart(results: Results) -> list[Block]:
    participants = results.participants
    if "mean_fd" not in participants or participants["mean_fd"].isna().all():
        return []
    imaging = results.settings.imaging
    limits = {"mean_fd": imaging.exclude_mean_fd, "censored_fraction": imaging.exclude_censored}
    columns = list(limits)
    figure, panels = charts.create_panels(2)
    for axes, column in zip(panels, columns, strict=True):
        charts.draw_strip_plot(axes, participants[column], results.groups)
        charts.draw_reference_line(axes, y=limits[column])
        axes.set(
            xticks=[],
            xlim=(-0.5, 0.5),
            ylabel=formatting.capitalize_word(formatting.format_measure_name(column)),
        )
        axes.set_ylim(bottom=0)
    charts.add_legend(figure, charts.get_group_legend_entries(list(results.groups)))
    caption = "Points are participants and bars medians. Points above a dashed line are excluded."
    chart_data = participants[["learner", "excluded", *columns]].reset_index()
    return [Chart("motion", "Head motion", caption, figure, chart_data)]


def _build_participant_link(results: Results, participant: str) -> Cell:
    page = f"{participant}.html"
    return Cell(participant, quote(page) if (results.output_directory / page).exists() else "")


def build_participants_section(results: Results) -> PageSection:
    """Build the table of participants, with links to their pages."""
    frame = results.participants.reset_index()
    frame["participant_id"] = [
        _build_participant_link(results, name) for name in frame["participant_id"]
    ]
    headers = {
        "participant_id": "Participant",
        "learner": "Learner",
        "aic_advantage": "AIC advantage",
        "best_model": "Best model",
        "n_choices": "Choices",
        "accuracy_second": "Share correct, second half",
        "mean_fd": "Mean displacement (mm)",
        "exclusion_reason": "Excluded for",
    }
    caption = "A name links to that participant's page."
    blocks = build_table("", frame, headers, caption=caption, source="group/participants.tsv")
    return PageSection("people", "Participants", blocks)
