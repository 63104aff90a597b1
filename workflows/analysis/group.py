"""The steps that combine participants."""

from collections.abc import Sequence

import pandas as pd

from putamen.pipeline.arrays import Mask
from putamen.pipeline.config.schema import Study
from putamen.pipeline.connectivity.seeds import get_peak_seeds
from putamen.pipeline.first_level.cohort_quality import (
    find_excluded_participants,
    summarize_quality,
)
from putamen.pipeline.first_level.stage import ParticipantResult, get_moments_path
from putamen.pipeline.first_level.summary import build_map_table, summarize_participants
from putamen.pipeline.group.stage import analyse_group, find_seed_cluster
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.record import Record
from putamen.pipeline.mediation.search import search_mediators
from putamen.pipeline.mediation.stage import analyse_mediation


def _drop_excluded(
    participants: pd.DataFrame, results: Sequence[ParticipantResult], study: Study
) -> tuple[pd.DataFrame, list[ParticipantResult]]:
    """Return ``participants`` and ``results`` without those excluded for image quality."""
    excluded = find_excluded_participants(results, study.imaging)
    return (
        participants[~participants["participant_id"].isin(excluded)].reset_index(drop=True),
        [result for result in results if result.participant_id not in excluded],
    )


def find_seed_clusters(
    participants: pd.DataFrame,
    results: Sequence[ParticipantResult],
    study: Study,
    outputs: OutputPaths,
    seed: int,
) -> dict[str, Mask]:
    """Return the significant voxels of each map in which a peak seed is searched for."""
    participants, results = _drop_excluded(participants, results, study)
    maps = build_map_table(results, outputs)
    return {
        peak.peak: find_seed_cluster(maps, participants, study, peak.peak, seed=seed)
        for peak in get_peak_seeds(study).values()
    }


def run_group_level(
    participants: pd.DataFrame,
    results: Sequence[ParticipantResult],
    study: Study,
    outputs: OutputPaths,
    seed: int,
) -> None:
    """Write the quality and design tables, and the group maps."""
    summarize_quality(results, study.imaging, outputs)
    participants, results = _drop_excluded(participants, results, study)
    summarize_participants(results, participants, study, outputs)
    analyse_group(build_map_table(results, outputs), participants, study, outputs, seed=seed)


def run_mediation(
    participants: pd.DataFrame,
    results: Sequence[ParticipantResult],
    study: Study,
    outputs: OutputPaths,
    seed: int,
) -> None:
    """Write the mediation's results, or record that the study has no ``[mediation]``."""
    if study.mediation is None:
        reason = 'To ask for it, add [mediation] with path = ["seed", "thalamus", "sma"], say.'
        Record(skipped={"mediation": reason}).write(outputs.root, "mediation")
        return
    participants, results = _drop_excluded(participants, results, study)
    summaries = {
        result.participant_id: result.mediation
        for result in results
        if result.mediation is not None
    }
    analyse_mediation(summaries, participants, study, outputs, seed=seed)
    if study.mediation.search:
        moment_paths = {
            result.participant_id: get_moments_path(outputs, result.participant_id)
            for result in results
            if result.has_mediator_moments
        }
        search_mediators(moment_paths, participants, study, outputs, seed=seed)
