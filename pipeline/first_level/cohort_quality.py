"""Image quality over the cohort: who is excluded, ``group/quality.tsv`` and the stage's record."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.errors import InputError
from putamen.pipeline.first_level.outliers import OUTLIER_RATIO
from putamen.pipeline.first_level.response_checks import (
    MIN_PARTICIPANTS,
    LagEstimate,
    estimate_cohort_lag,
    score_run_responses,
)
from putamen.pipeline.first_level.response_patterns import LAGS, MAX_LAG
from putamen.pipeline.first_level.run_quality import (
    MAX_MODIFIED_Z,
    build_quality_table,
    find_deviant_rows,
)
from putamen.pipeline.first_level.stage import ParticipantResult
from putamen.pipeline.formatting import format_count
from putamen.pipeline.io.facts import QualityFacts
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.record import Record
from putamen.pipeline.io.writers import write_table

_MAX_NAMED_RUNS = 12
_NOTED_DROPOUT = 0.01
_CAUTIONED_DROPOUT = 0.2


def _build_run_table(results: Sequence[ParticipantResult]) -> pd.DataFrame:
    table = build_quality_table([quality for result in results for quality in result.quality])
    table.insert(0, "participant_id", [r.participant_id for r in results for _ in r.quality])
    return table


def find_excluded_participants(
    results: Sequence[ParticipantResult], imaging: ImagingSection
) -> dict[str, str]:
    """Return the reason for each participant whose images must enter no group analysis.

    Raises
    ------
    InputError
        If no participant has a usable run.
    """
    runs = _build_run_table(results)
    summaries = (
        runs[runs["exclusion_reason"] == ""]
        .groupby("participant_id")
        .agg({"noise_sd": "median", "n_voxels": "max", "has_mask": "all"})
    )
    reasons = {
        str(participant_id): "; ".join(rows["exclusion_reason"].unique())
        for participant_id, rows in runs.groupby("participant_id")
        if participant_id not in summaries.index
    }
    if summaries.empty:
        raise InputError(
            "No participant has a usable run.", *(f"{k}: {v}." for k, v in reasons.items())
        )
    if len(summaries) >= MIN_PARTICIPANTS:
        reasons |= find_deviant_rows(summaries, imaging, "the median participant")
    return {name: f"image quality: {reasons[name]}" for name in sorted(reasons)}


def _format_details(details: Mapping[str, str] | pd.Series) -> str:
    parts = [f"{name} ({detail})" for name, detail in details.items()]
    hidden_count = len(parts) - _MAX_NAMED_RUNS
    remainder = f", and {hidden_count} more in group/quality.tsv" if hidden_count > 0 else ""
    return ", ".join(parts[:_MAX_NAMED_RUNS]) + remainder


def _report_exclusions(runs: pd.DataFrame, excluded: Mapping[str, str], record: Record) -> None:
    if excluded:
        details = {name: text.removeprefix("image quality: ") for name, text in excluded.items()}
        record.cautions.append(f"Excluded for image quality: {_format_details(details)}.")
    reasons = runs.loc[~runs["participant_id"].isin(excluded), "exclusion_reason"]
    if len(reasons := reasons[reasons != ""]):
        record.cautions.append(f"Runs excluded for image quality: {_format_details(reasons)}.")


def _report_censoring(runs: pd.DataFrame, record: Record) -> None:
    counts = runs["n_outliers"].sort_values(ascending=False, kind="stable")
    if len(counts := counts[counts > 0]):
        details = _format_details(counts.map(lambda count: format_count(count, "volume")))
        record.cautions.append(f"Non-finite, blank or spike volumes are censored in {details}.")
    fractions = runs["dropout_fraction"].sort_values(ascending=False, kind="stable")
    if len(fractions := fractions[fractions >= _NOTED_DROPOUT]):
        details = _format_details(fractions.map("{:.0%} of the mask".format))
        remarks = record.cautions if fractions.max() >= _CAUTIONED_DROPOUT else record.notes
        remarks.append(
            f"Voxels with signal dropout are left out of the maps and regional means of {details}."
        )


def _report_lag(
    estimate: LagEstimate | None, imaging: ImagingSection, record: Record[QualityFacts]
) -> None:
    if estimate is None:
        record.notes.append(f"Checking the events' timing needs {MIN_PARTICIPANTS} participants.")
        return
    record.facts.lags = LAGS.tolist()
    record.facts.agreement = estimate.agreement.round(5).tolist()
    if not estimate.has_response:
        record.notes.append(
            f"The images cannot confirm the events' timing: at no lag within {MAX_LAG} s is the "
            "cohort's mean response significant. It is too weak, or the participants too few."
        )
        return
    lag = record.facts.best_lag = estimate.best_lag
    if not estimate.is_shifted:
        return
    finding = (
        f"The cohort's mean response fits best {abs(lag)} s {'before' if lag < 0 else 'after'} the "
        "time that the onsets predict"
    )
    if imaging.onset_shift is not None:
        record.notes.append(f"{finding}. The stated onset_shift = {imaging.onset_shift:g} is used.")
        return
    cause = "count volumes that were discarded" if lag < 0 else "count from a later trigger"
    record.facts.timing_problem = (
        f"{finding}, so no imaging finding is stated. The onsets may {cause}. Check the "
        f"acquisition's records, then set onset_shift = {lag} (or the exact value) under "
        "[imaging], or onset_shift = 0 if the onsets are right."
    )
    record.cautions.insert(0, record.facts.timing_problem)


def _report_absent_responses(scores: pd.DataFrame, record: Record) -> None:
    details = {
        str(run): f"z = {row['response_z']:z.1f}, against {row['expected_z']:.1f} in the median run"
        for run, row in scores[scores["no_response"]].iterrows()
    }
    if details:
        record.cautions.append(
            f"These runs show no response to their events: {_format_details(details)}. Check that "
            "each image is paired with its own events file, and the onsets. They are still "
            "analysed, since selecting runs by their response would bias the group's effects."
        )


def _describe_methods(imaging: ImagingSection) -> str:
    volumes = "Non-finite volumes were censored"
    if imaging.censor_spikes:
        volumes += (
            ", as were blank volumes and those whose deviation from the median volume and whose "
            f"DVARS [@power2012] exceeded {OUTLIER_RATIO:g} times the run's median"
        )
    dropout = " Voxels with signal dropout were left out." if imaging.scaling == "percent" else ""
    return (
        f"{volumes}.{dropout} A run was excluded if its temporal noise differed from that of the "
        f"participant's median run by a factor over {imaging.exclude_noise_ratio:g}, or if it had "
        f"under {imaging.exclude_coverage:.0%} of that run's voxels, provided that its modified "
        f"z-score exceeded {MAX_MODIFIED_Z:g}. Participants were compared with the median "
        "participant by the same rules."
    )


def summarize_quality(
    results: Sequence[ParticipantResult], imaging: ImagingSection, outputs: OutputPaths
) -> Record[QualityFacts]:
    """Check the cohort's images and timing, and write ``group/quality.tsv`` and the record."""
    runs = _build_run_table(results)
    excluded = find_excluded_participants(results, imaging)
    record = Record(methods=[_describe_methods(imaging)], facts=QualityFacts(excluded=excluded))
    _report_exclusions(runs, excluded, record)
    participant_reasons = runs["participant_id"].map(excluded).astype(str)
    reasons = runs.pop("exclusion_reason").replace("", None).fillna(participant_reasons)
    _report_censoring(runs[reasons.isna()], record)
    cohort = [r.responses for r in results if r.responses and r.participant_id not in excluded]
    estimate = estimate_cohort_lag(cohort)
    _report_lag(estimate, imaging, record)
    scores = pd.DataFrame()
    if estimate is not None and not estimate.is_shifted:
        scores = score_run_responses(cohort, (runs["n_volumes"] - runs["n_censored"]).to_dict())
        _report_absent_responses(scores, record)
    table = runs.join(scores.reindex(columns=["response_z", "no_response"]))
    table = table.assign(excluded=reasons.notna(), exclusion_reason=reasons)
    table.insert(1, "run", table.index)
    write_table(outputs.get_group_table_path("quality"), table)
    record.write(outputs.root, "quality")
    return record


def read_timing_problem(out: Path) -> str | None:
    """Return why the results in the output directory ``out`` state no imaging finding, if so."""
    facts: QualityFacts = Record.read(out, "quality").facts or QualityFacts()
    return facts.timing_problem
