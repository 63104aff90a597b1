"""The group stage: every group contrast of the study, fitted to every first-level contrast."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Mask
from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import InputError, raise_problems
from putamen.pipeline.geometry.atlases import read_study_atlas
from putamen.pipeline.geometry.region_masks import check_region, format_region_label
from putamen.pipeline.group import clusters, methods_text, regional
from putamen.pipeline.group.cohort import Cohort, ContrastMaps
from putamen.pipeline.group.contrasts import GroupContrast, check_columns, get_learner_groups
from putamen.pipeline.group.inference import GroupMap
from putamen.pipeline.group.multilevel import fit_regional_model
from putamen.pipeline.io.facts import ContrastFacts, GroupFacts, GroupMapFacts, serialize_facts
from putamen.pipeline.io.images import Grid, open_image
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.record import Record
from putamen.pipeline.io.writers import create_nifti, write_image, write_json, write_table
from putamen.pipeline.stats import mcmc
from putamen.pipeline.stats.samples import Comparison, NotEstimableError

_TABLE_COLUMNS = {
    "clusters": ("group", "contrast", *clusters.COLUMNS),
    "regions": ("group", "contrast", *regional.COLUMNS),
    "regions_people": regional.PARTICIPANT_COLUMNS,
}


def check_group(study: Study, participants: pd.DataFrame, grid: Grid) -> list[str]:
    """Return the errors in ``[group]``; ``participants`` must have its behavioural columns."""
    settings = study.group
    space = study.imaging.space
    problems = check_columns(participants, settings)
    if study.atlas is not None:
        try:
            read_study_atlas(study.atlas, space)
        except InputError as error:
            return [*problems, *(f"[atlas]: {problem}" for problem in error.problems)]
    if settings.search is not None:
        problems += check_region(settings.search, grid, space, study.atlas, "[group].search")
    for region in settings.regions or []:
        problems += check_region(region, grid, space, study.atlas, "[group].regions")
    labels = [format_region_label(region) for region in settings.regions or []]
    if len(set(labels)) < len(labels):
        problems.append("[group].regions: two regions have the same name; rename or remove one.")
    return problems


def analyse_group(
    maps: pd.DataFrame, participants: pd.DataFrame, study: Study, outputs: OutputPaths, *, seed: int
) -> Record[GroupFacts]:
    """Write the group maps, their tables and the record.

    Parameters
    ----------
    maps : DataFrame
        A row for each first-level map: ``participant_id``, ``contrast``, ``series``, the paths
        ``effect`` and ``variance``, and ``search`` (whether ``[group].search`` applies).
    participants : DataFrame
        The participants to include, with the columns that ``[group]`` names.
    study : Study
    outputs : OutputPaths
    seed : int

    Returns
    -------
    Record
    """
    raise_problems(check_columns(participants, study.group))
    cohort = Cohort(maps, participants, study, seed)
    record = Record(facts=_create_group_facts(study))
    tables: dict[str, list[pd.DataFrame]] = defaultdict(list)
    if cohort.maps.empty:
        record.skipped["Group maps"] = "No participant has a first-level map."
    for contrast in cohort.maps["contrast"].unique():
        for source in cohort.list_parameter_sources(contrast):
            contrast_maps = cohort.read_maps(contrast, source)
            for name, table in _analyse_contrast(cohort, contrast_maps, outputs, record):
                tables[name].append(table)
            del contrast_maps  # Free it before the next is read, to halve peak memory.
    for name in {*_TABLE_COLUMNS, *tables}:
        parts = [table for table in tables[name] if len(table)] or [pd.DataFrame()]
        table = pd.concat(parts).reindex(columns=_TABLE_COLUMNS.get(name))
        write_table(outputs.get_group_table_path(name), table)
    record.methods = methods_text.describe_methods(study, record.facts.maps)
    record.cautions[:0] = methods_text.collect_cautions(
        study.group, participants, record.facts.maps
    )
    record.write(outputs.root, "group")
    return record


def find_seed_cluster(
    maps: pd.DataFrame, participants: pd.DataFrame, study: Study, contrast: str, *, seed: int
) -> Mask:
    """Return the significant positive voxels of ``learners`` or, if not estimable, of ``all``."""
    cohort = Cohort(maps, participants, study, seed)
    groups = get_learner_groups(participants)
    if (cohort.maps["contrast"] == contrast).any():
        for name in ("learners", "all"):
            if name not in groups:
                continue
            group_contrast = GroupContrast(name, (groups[name],))
            source = cohort.select_parameter_source(group_contrast, contrast)
            try:
                _, result = cohort.fit_contrast(group_contrast, cohort.read_maps(contrast, source))
                return result.volumes["significant"] > 0
            except NotEstimableError:
                continue
    return np.zeros(Grid.from_image(open_image(maps["effect"].iloc[0])).shape, bool)


def _analyse_contrast(
    cohort: Cohort, maps: ContrastMaps, outputs: OutputPaths, record: Record[GroupFacts]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Write each group map of ``maps``, add it to ``record``, and yield (table name, rows)."""
    settings = cohort.study.group
    regions = list(cohort.regions)
    means, voxel_counts = regional.compute_regional_means(maps.estimates, cohort.regions)
    components = regional.average_components(maps.estimates, cohort.regions)
    participant_rows = regional.build_participant_table(
        means, voxel_counts, list(maps.participants.index), regions
    )
    yield (
        "regions_people",
        participant_rows.assign(contrast=maps.contrast, series=maps.parameter_source),
    )
    for group_contrast in cohort.get_contrasts(maps):
        map_name = group_contrast.get_map_name(maps.contrast)
        labels = {"group": group_contrast.group, "contrast": map_name}
        title = f"{map_name} map of {group_contrast.group}"
        try:
            samples, result = cohort.fit_contrast(group_contrast, maps)
        except NotEstimableError as error:
            record.skipped[title] = f"{str(error).capitalize()}."
            continue
        facts = _create_map_facts(cohort.study, maps, group_contrast, samples, result)
        record.facts.maps.append(facts)
        _write_group_map(result, facts, cohort.grid, outputs)
        cluster_rows = clusters.find_clusters(result, cohort.grid, cohort.atlases)
        yield "clusters", pd.DataFrame(cluster_rows).assign(**labels)
        rng = cohort.create_rng(group_contrast, maps)
        is_slope = group_contrast.predictor is not None
        tests = regional.run_regional_tests(
            means, regions, samples, settings.permutations, rng, components, correlation=is_slope
        )
        yield "regions", tests.assign(**labels)
        if settings.regional_model and len(tests) > 1:
            tested_means = means[:, np.isin(regions, tests["region"])]
            posterior = fit_regional_model(tested_means, list(tests["region"]), samples, rng)
            record.cautions += mcmc.check_convergence(posterior, f"regional model for the {title}")
            yield "regions_multilevel", posterior.assign(**labels)[[*labels, *posterior]]


def _write_group_map(
    result: GroupMap, facts: GroupMapFacts, grid: Grid, outputs: OutputPaths
) -> None:
    for statistic, volume in result.volumes.items():
        path = outputs.get_group_map_path(facts.group, facts.contrast, statistic)
        write_image(path, create_nifti(volume, grid))
    write_json(outputs.get_group_sidecar_path(facts.group, facts.contrast), serialize_facts(facts))


def _create_map_facts(
    study: Study,
    maps: ContrastMaps,
    group_contrast: GroupContrast,
    samples: Comparison,
    result: GroupMap,
) -> GroupMapFacts:
    search = study.group.search if maps.uses_search_mask else None
    spec = maps.spec
    included_ids = {name for sample in samples for name in maps.participants.index[sample.rows]}
    kind = "difference" if len(samples) > 1 else "mean"
    if group_contrast.predictor:
        kind = "correlation"
    return GroupMapFacts(
        **vars(result.facts),
        group=group_contrast.group,
        contrast=group_contrast.get_map_name(maps.contrast),
        kind=kind,
        signal=maps.contrast,
        spec=ContrastFacts(
            kind=spec.kind, signal=spec.signal, seed=spec.seed, conjunction=dict(spec.conjunction)
        ),
        predictor=group_contrast.predictor,
        series=maps.parameter_source,
        n=[len(sample.rows) for sample in samples],
        left_out=sorted(set().union(*group_contrast.members) - included_ids),
        search=None if search is None else format_region_label(search),
    )


def _create_group_facts(study: Study) -> GroupFacts:
    settings = study.group
    return GroupFacts(
        by=settings.by,
        covariates=settings.covariates,
        model=settings.model,
        correction=settings.correction,
        alpha=settings.alpha,
    )
