"""What the participant level did and could not do, over the whole cohort."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from putamen.pipeline.config.schema import Study
from putamen.pipeline.connectivity.split_half_correlation import compare_halves
from putamen.pipeline.first_level.methods_text import describe_methods
from putamen.pipeline.first_level.run_outputs import COLLINEAR_INFLATION
from putamen.pipeline.first_level.specs import CONNECTIVITY_KINDS
from putamen.pipeline.first_level.stage import ParticipantResult
from putamen.pipeline.formatting import format_truncated_list, split_camel_case
from putamen.pipeline.group.contrasts import get_learner_groups
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.record import Record
from putamen.pipeline.io.writers import write_table

INSEPARABLE_INFLATION = 5.0
"""Above this median variance inflation of value, it is also mapped over both periods together."""


def _is_value_separable(results: Sequence[ParticipantResult]) -> bool:
    design = _concatenate_tables(results).get("design")
    if design is None:
        return True
    inflation = design.loc[design["signal"] == "value", "variance_inflation"]
    return not inflation.median() > INSEPARABLE_INFLATION


def build_map_table(results: Sequence[ParticipantResult], outputs: OutputPaths) -> pd.DataFrame:
    """List the maps that get a group map. The search region never applies to connectivity."""
    skipped_kinds = {"explained_variance"}
    if _is_value_separable(results):
        skipped_kinds.add("either_period")
    rows = []
    for result in results:
        for contrast in result.contrasts:
            if contrast.kind not in skipped_kinds:
                key = result.participant_id, contrast.name, contrast.parameter_source
                paths = [
                    outputs.get_participant_map_path(*key, stat) for stat in ("effect", "variance")
                ]
                rows.append((*key, *paths, contrast.kind not in CONNECTIVITY_KINDS))
    columns = ["participant_id", "contrast", "series", "effect", "variance", "search"]
    return pd.DataFrame(rows, columns=columns)


def _concatenate_tables(results: Sequence[ParticipantResult]) -> dict[str, pd.DataFrame]:
    parts: dict[str, dict[str, pd.DataFrame]] = defaultdict(dict)
    for result in results:
        for name, table in result.tables.items():
            if len(table):
                parts[name][result.participant_id] = table
    return {
        name: pd.concat(tables, names=["participant_id"]).reset_index(level=0)
        for name, tables in parts.items()
    }


def _report_missing(results: Sequence[ParticipantResult], record: Record) -> None:
    mapped_contrasts = {contrast.name for result in results for contrast in result.contrasts}
    participants_by_reason = defaultdict(list)
    for result in results:
        for contrast, reason in result.missing.items():
            participants_by_reason[contrast, reason].append(result.participant_id)
    for (contrast, reason), participants in participants_by_reason.items():
        if contrast in mapped_contrasts:
            record.cautions.append(
                f"No {split_camel_case(contrast)} map for {format_truncated_list(participants)}: "
                f"{reason}."
            )
        else:
            record.skipped[contrast] = f"Nobody has this map: {reason}."


def _report_series(counts: pd.Series, record: Record) -> None:
    total = counts["betas"]
    if lost := total - counts["estimable"]:
        record.cautions.append(
            f"{lost} of {total} single-trial betas cannot be identified, because their runs have "
            "too few volumes for their events. They are NaN in the beta series."
        )
    if collinear := counts["collinear"] - lost:
        record.notes.append(
            f"{collinear} of {total} single-trial betas have a variance inflation above "
            f"{COLLINEAR_INFLATION:g}. Each series' index marks them."
        )


def summarize_participants(
    results: Sequence[ParticipantResult],
    participants: pd.DataFrame,
    study: Study,
    outputs: OutputPaths,
) -> Record:
    """Write the cohort's design, beta-series and seed tables, and the stage's record."""
    contrasts = [contrast for result in results for contrast in result.contrasts]
    term_names = {name for result in results for name in result.term_names}
    record = Record(methods=describe_methods(study, contrasts, term_names))
    tables = _concatenate_tables(results)
    _report_missing(results, record)
    if "beta_series" in tables:
        _report_series(tables["beta_series"].drop(columns="participant_id").sum(), record)
    if "seed_correlations" in tables:
        groups = {"all": participants["participant_id"], **get_learner_groups(participants)}
        tables["seed_halves"] = compare_halves(tables["seed_correlations"], groups)
    if study.connectivity is None:
        record.skipped["ppi"] = 'To ask for it, add [connectivity] with seed = "putamen", say.'
    for name, table in tables.items():
        if len(table):
            write_table(outputs.get_group_table_path(name), table)
    record.write(outputs.root, "firstlevel")
    return record
