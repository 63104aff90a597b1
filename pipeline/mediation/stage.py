"""The mediation stage: a summary from each participant, then paths for each group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats
from putamen.pipeline.config.mediation import MediationSection
from putamen.pipeline.config.schema import Study
from putamen.pipeline.first_level.default_specs import RunModel
from putamen.pipeline.geometry.region_masks import format_region_label
from putamen.pipeline.group.contrasts import get_learner_groups, get_study_groups
from putamen.pipeline.io.facts import MediationFacts
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.record import Record
from putamen.pipeline.io.writers import write_table
from putamen.pipeline.mediation import methods_text
from putamen.pipeline.mediation.bayesian import sample_posterior_paths
from putamen.pipeline.mediation.kernels import build_run_blocks, has_coinciding_periods
from putamen.pipeline.mediation.latent import estimate_latent_covariance
from putamen.pipeline.mediation.moments import PATHS
from putamen.pipeline.mediation.multilevel import (
    MIN_PARTICIPANT_COUNT,
    ParticipantCovariance,
    classify_mediation,
    estimate_group_paths,
    estimate_participant_paths,
)
from putamen.pipeline.mediation.observed import estimate_from_beta_series
from putamen.pipeline.stats import mcmc
from putamen.pipeline.stats.covariates import check_covariates, encode_covariates
from putamen.pipeline.stats.permutation import create_named_rng

COLUMNS = ["group", "path", "estimate", "lower", "upper", "p", "n"]


@dataclass(frozen=True)
class ParticipantMediation:
    """One participant's covariance, and whether choices and outcomes were treated as one event."""

    summary: ParticipantCovariance
    periods_coincide: bool


def check_mediation(study: Study, participants: pd.DataFrame) -> list[str]:
    """Return the errors in ``[mediation]``, if the study has that section."""
    if study.mediation is None:
        return []
    errors = check_covariates(participants, _get_moderators(study), "[mediation].covariates")
    if len(set(map(repr, study.mediation.path))) < 3:
        errors.append("[mediation].path must name three different regions.")
    return errors


def summarize_participant(
    runs: Sequence[tuple[RunModel, Floats | pd.DataFrame]], settings: MediationSection
) -> ParticipantMediation | None:
    """Estimate one participant's covariance of x, m and y by ``settings.method``.

    Parameters
    ----------
    runs : sequence of (RunModel, array-like of shape (n_volumes, 3))
        Each run with its series of x, m and y. Runs with non-finite values are omitted.
    settings : MediationSection

    Returns
    -------
    ParticipantMediation or None
        None if no run is usable.
    """
    finite_runs = [(run, np.asarray(series, float)) for run, series in runs]
    finite_runs = [(run, series) for run, series in finite_runs if np.isfinite(series).all()]
    summary: ParticipantCovariance | None
    if settings.method == "beta_series":
        summary = estimate_from_beta_series(finite_runs, settings.period, settings.covariates)
    else:
        only_run = len(finite_runs) == 1
        summary = estimate_latent_covariance(
            (block, series)
            for run, series in finite_runs
            for block in build_run_blocks(run, series, settings.period, only_run=only_run)
        )
    if summary is None:
        return None
    periods_coincide = any(has_coinciding_periods(run.design) for run, _ in finite_runs)
    return ParticipantMediation(summary, periods_coincide)


def analyse_mediation(
    summaries: Mapping[str, ParticipantMediation | None],
    participants: pd.DataFrame,
    study: Study,
    outputs: OutputPaths,
    *,
    seed: int,
) -> Record[MediationFacts]:
    """Write the paths of ``all``, the learner groups and the study's groups, and the record.

    ``summaries`` maps participant IDs to the results of `summarize_participant`.
    """
    settings = study.mediation
    assert settings is not None
    participants_by_id = participants.set_index("participant_id").sort_index()
    complete_ids = participants_by_id[_get_moderators(study)].dropna().index
    included = {name: item for name in complete_ids if (item := summaries.get(name)) is not None}
    covariances = {name: item.summary for name, item in included.items()}
    source, mediator, target = map(format_region_label, settings.path)
    facts = MediationFacts(
        x=source, m=mediator, y=target, method=settings.method, period=settings.period
    )
    record = Record(methods=methods_text.describe_methods(settings), facts=facts)
    if any(item.periods_coincide for item in included.values()):
        record.notes.append("Outcomes follow choices so closely that the paths describe both.")
    tables: dict[str, list[pd.DataFrame]] = {"mediation": [pd.DataFrame(columns=COLUMNS)]}
    groups = get_learner_groups(participants) | get_study_groups(participants, study.group.by)
    for group, member_ids in groups.items():
        rng = create_named_rng(seed, group)
        members = {name: item for name, item in covariances.items() if name in member_ids}
        group_tables = _fit_group(group, members, participants_by_id, study, rng, record)
        for name, rows in group_tables.items():
            tables.setdefault(name, []).append(rows.assign(group=group)[["group", *rows]])
    tables["mediation_people"] = [_build_participant_table(covariances)]
    for name, parts in tables.items():
        table = pd.concat([part for part in parts if len(part)] or parts)
        write_table(outputs.get_group_table_path(name), table)
    omitted_ids = [name for name in participants_by_id.index if name not in included]
    record.cautions[:0] = methods_text.collect_cautions(settings, omitted_ids, facts.unbounded)
    record.write(outputs.root, "mediation")
    return record


def _get_moderators(study: Study) -> list[str]:
    """Return the covariates that are participants columns; the others are trial-wise signals."""
    covariates = study.mediation.covariates if study.mediation else []
    return [name for name in covariates if name not in study.signal_periods]


def _build_participant_table(covariances: dict[str, ParticipantCovariance]) -> pd.DataFrame:
    paths = estimate_participant_paths(list(covariances.values())) if covariances else None
    table = pd.DataFrame(paths, columns=list(PATHS))
    return table.assign(participant_id=list(covariances))[["participant_id", *PATHS]]


def _fit_group(
    group: str,
    members: dict[str, ParticipantCovariance],
    participants: pd.DataFrame,
    study: Study,
    rng: np.random.Generator,
    record: Record[MediationFacts],
) -> dict[str, pd.DataFrame]:
    """Return one group's rows by table name, and add its verdict and cautions to ``record``."""
    assert study.mediation is not None
    covariates = encode_covariates(participants.loc[list(members)], _get_moderators(study))
    covariates = covariates.loc[:, covariates.nunique() > 1]
    covariances = list(members.values())
    min_count = MIN_PARTICIPANT_COUNT + covariates.shape[1]
    if len(members) < min_count:
        reason = f"It needs at least {min_count} participants, and has {len(members)}."
        record.skipped[f"Mediation in {group}"] = reason
        return {}
    rows = estimate_group_paths(covariances, study.mediation.resamples, rng, covariates.to_numpy())
    tables = {"mediation": rows.iloc[: len(PATHS)]}
    record.facts.verdicts[group] = classify_mediation(rows)
    if not np.isfinite(tables["mediation"][["lower", "upper"]]).all(axis=None):
        record.facts.unbounded.append(group)
    if covariates.shape[1]:
        moderation = rows.iloc[len(PATHS) :].assign(covariate=covariates.columns.repeat(len(PATHS)))
        tables["mediation_covariates"] = moderation[["covariate", *rows]]
    if study.mediation.bayesian:
        posterior = sample_posterior_paths(covariances, rng)
        tables["mediation_bayesian"] = posterior
        record.cautions += mcmc.check_convergence(posterior, f"Bayesian mediation model of {group}")
    return tables
