"""The preprocessed runs to analyse, checked against each other from headers and tables alone."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.bids import derivatives
from putamen.pipeline.bids.confounds import is_drift
from putamen.pipeline.bids.coverage import check_onset_units
from putamen.pipeline.bids.dataset import Dataset
from putamen.pipeline.bids.duplicate_scans import find_duplicates
from putamen.pipeline.bids.layout import BidsLayout
from putamen.pipeline.bids.motion import build_motion_table, find_exclusions, summarize_run_motion
from putamen.pipeline.bids.run_reader import RunReader, ValidatedRun, is_same_grid
from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.errors import InputError, raise_problems
from putamen.pipeline.formatting import format_count, format_truncated_list
from putamen.pipeline.io.facts import ScanFacts
from putamen.pipeline.io.images import Grid
from putamen.pipeline.io.record import Record

_MAX_PROBLEMS = 50
_MIN_TASK_VOLUMES = 16


@dataclass(frozen=True, eq=False)
class Scan:
    """A preprocessed run.

    Attributes
    ----------
    participant_id, run : str
    bold : Path
    mask : Path or None
    tr : float
        The repetition time in seconds.
    times : ndarray of shape (n_volumes,)
        Seconds on the clock of the events; ``tr`` apart unless the sidecar has VolumeTiming.
    confounds : DataFrame of shape (n_volumes, n_regressors)
    framewise_displacement : ndarray of shape (n_volumes,) or None
        In millimetres.
    censored : bool ndarray of shape (n_volumes,)
        The volumes with a spike regressor: non-steady-state volumes, motion outliers, and long
        intervals without events.
    """

    participant_id: str
    run: str
    bold: Path
    mask: Path | None
    tr: float
    times: Floats
    confounds: pd.DataFrame
    framewise_displacement: Floats | None
    censored: Mask


@dataclass(frozen=True, eq=False)
class Scans:
    """A study's runs. ``scans`` omits ``excluded`` participants; ``motion`` includes them."""

    scans: list[Scan]
    grid: Grid
    motion: pd.DataFrame
    excluded: dict[str, str]
    record: Record[ScanFacts]


def find_scans(fmriprep: Path, dataset: Dataset) -> Scans:
    """Pair the dataset's runs with their preprocessed images, and validate them.

    Parameters
    ----------
    fmriprep : Path
        The derivatives directory.
    dataset : Dataset

    Returns
    -------
    Scans

    Raises
    ------
    InputError
        With every mismatch between the images, masks, sidecars, confounds and events.
    """
    if dataset.root is None:
        raise InputError(*dataset.imaging_problems)
    imaging = dataset.study.imaging
    record = Record()
    try:
        layout = derivatives.open_derivatives(fmriprep, dataset.study.task)
        reader = RunReader(layout, BidsLayout(dataset.root, dataset.study.task), dataset)
        images = derivatives.pair_images(
            layout, dataset.runs, imaging, reader.header_reader, record
        )
    except InputError as error:
        raise InputError(*dataset.imaging_problems, *error.problems) from error

    results = reader.read_runs(dataset.runs, images)
    validated_runs = [result.validated_run for result in results if result.validated_run]
    problems = dataset.imaging_problems + [text for result in results for text in result.problems]
    grids = {images[result.run].path: result.grid for result in results if result.grid}
    grid = _find_common_grid(grids, imaging.space, problems)
    if imaging.uncovered_volumes is None:
        problems += check_onset_units([run.coverage for run in validated_runs])
    duplicate_problems, shared_motion_runs = find_duplicates(
        [run.fingerprint for run in validated_runs]
    )
    raise_problems(_truncate_problems(problems + duplicate_problems))
    if grid is None:
        raise InputError(f"{fmriprep}: no run has both an image and a decision with an onset.")

    notes = _group_by_remark({result.run: result.notes for result in results})
    cautions = _group_by_remark({result.run: result.cautions for result in results})
    cautions["The motion parameters are a copy of another run's"] = shared_motion_runs
    run_motion = pd.DataFrame(
        [
            summarize_run_motion(run.participant_id, run.name, run.confounds)
            for run in validated_runs
        ]
    )
    motion = build_motion_table(run_motion)
    excluded, unused_runs = find_exclusions(
        run_motion, motion, dataset.participants["participant_id"], imaging
    )
    unused_runs += [run.name for run in validated_runs if not _has_enough_volumes(run)]
    cautions["Too many volumes are censored, so the image is unused"] = unused_runs
    usable_runs = [
        run
        for run in validated_runs
        if run.participant_id not in excluded and run.name not in unused_runs
    ]
    imaged_participants = {run.participant_id for run in usable_runs}
    for participant_id in motion["participant_id"]:
        if participant_id not in imaged_participants:
            excluded.setdefault(participant_id, "too many volumes censored in every run")
    if not usable_runs:
        reasons = (f"{participant_id}: {reason}" for participant_id, reason in excluded.items())
        raise InputError(
            f"Every participant is excluded; {format_truncated_list(reasons, 3)}. "
            "The limits are imaging.exclude_mean_fd and imaging.exclude_censored."
        )
    record.notes += _format_remarks(notes)
    record.cautions += _format_remarks(cautions)
    if excluded:
        record.cautions.append(f"Excluded from imaging: {format_truncated_list(excluded, 50)}.")
    _describe_timing(usable_runs, imaging, record)
    _describe_scans(usable_runs, grid, motion, excluded, imaging, record)
    scans = [_create_scan(run, imaging.onset_shift or 0.0) for run in usable_runs]
    return Scans(scans, grid, motion, excluded, record)


def _create_scan(run: ValidatedRun, onset_shift: float) -> Scan:
    confounds = run.confounds
    return Scan(
        run.participant_id,
        run.name,
        run.fingerprint.bold,
        run.mask,
        run.timing.tr,
        # Moving the volumes back is the same as moving every onset forward.
        run.timing.times - onset_shift,
        confounds.regressors,
        confounds.framewise_displacement,
        confounds.non_steady | confounds.motion_outliers | run.uncovered,
    )


def _has_enough_volumes(run: ValidatedRun) -> bool:
    """Whether censoring the volumes without events leaves enough to fit the task."""
    volume_count, regressor_count = run.confounds.regressors.shape
    return not run.uncovered.any() or volume_count - regressor_count >= _MIN_TASK_VOLUMES


def _group_by_remark(remarks_by_run: Mapping[str, list[str]]) -> dict[str, list[str]]:
    runs_by_remark = defaultdict(list)
    for run_name, remarks in remarks_by_run.items():
        for remark in remarks:
            runs_by_remark[remark].append(run_name)
    return runs_by_remark


def _describe_timing(
    validated_runs: Sequence[ValidatedRun], imaging: ImagingSection, record: Record
) -> None:
    if imaging.onset_shift:
        record.notes.append(f"imaging.onset_shift adds {imaging.onset_shift:g} s to every onset.")
        record.methods.append(f"Every onset was shifted by {imaging.onset_shift:g} s.")
    gaps = [
        f"{run.name} has {run.coverage.describe_gaps()}"
        for run in validated_runs
        if run.uncovered.any()
    ]
    if not gaps:
        return
    remainder = f"; and {len(gaps) - 8} more runs" if len(gaps) > 8 else ""
    text = f"Volumes without events are censored: {'; '.join(gaps[:8])}{remainder}."
    if imaging.uncovered_volumes == "censor":
        record.notes.append(text)
    else:
        record.cautions.append(
            f'{text} Restore any missing rows, or set imaging.uncovered_volumes = "keep" if those '
            "periods are rest."
        )


def _truncate_problems(problems: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(problems))
    if (excess_count := len(distinct) - _MAX_PROBLEMS) <= 0:
        return distinct
    return [*distinct[:_MAX_PROBLEMS], f"There are {excess_count:,} more problems."]


def _format_remarks(runs: Mapping[str, list[str]]) -> list[str]:
    return [
        f"{remark} ({format_count(len(names), 'run')}: {format_truncated_list(names, 4)})."
        for remark, names in runs.items()
        if names
    ]


def _find_common_grid(grids: Mapping[Path, Grid], space: str, problems: list[str]) -> Grid | None:
    """Return the most common of ``grids``, and append to ``problems`` for each other grid."""
    groups: list[list[Path]] = []
    for path, grid in grids.items():
        group = next((paths for paths in groups if is_same_grid(grids[paths[0]], grid)), None)
        if group:
            group.append(path)
        else:
            groups.append([path])
        if len(groups) > _MAX_PROBLEMS:
            break
    if not groups:
        return None
    reference = max(groups, key=len)[0]
    for path, *other_paths in groups:
        if path != reference:
            remainder = f" (and {len(other_paths)} more)" if other_paths else ""
            problems.append(
                f"{path}{remainder}: the image is {grids[path]}, but {reference.name} is "
                f"{grids[reference]}. Group maps need all participants on one grid, which the "
                f"{space} images are not: use one template space and resolution."
            )
    return grids[reference]


def _describe_scans(
    validated_runs: Sequence[ValidatedRun],
    grid: Grid,
    motion: pd.DataFrame,
    excluded: dict[str, str],
    imaging: ImagingSection,
    record: Record[ScanFacts],
) -> None:
    confounds = [run.confounds for run in validated_runs]
    columns = {
        name: None
        for run_confounds in confounds
        for name in run_confounds.regressors.columns.tolist()
    }
    names = [name for name in columns if not (is_drift(name) or name.startswith("spike"))]
    record.facts = ScanFacts(
        n_scans=len(validated_runs),
        n_participants=len({run.participant_id for run in validated_runs}),
        space=imaging.space,
        grid=str(grid),
        repetition_times=sorted({run.timing.tr for run in validated_runs}),
        start_times=sorted({float(run.timing.times[0]) for run in validated_runs}),
        confounds=names,
        n_non_steady=sum(int(run_confounds.non_steady.sum()) for run_confounds in confounds),
        n_moved=sum(int(run_confounds.motion_outliers.sum()) for run_confounds in confounds),
        n_uncovered=sum(int(run.uncovered.sum()) for run in validated_runs),
        excluded=excluded,
    )
    terms = []
    if names:
        terms.append(f"the confounds {format_truncated_list(names, 40)}")
    if not all(run_confounds.has_generated_cosines for run_confounds in confounds):
        terms.append("the preprocessing's cosine drift terms")
    if any(run_confounds.has_generated_cosines for run_confounds in confounds):
        terms.append(f"discrete cosines with a {imaging.high_pass:g} s cut-off")
    if record.facts.n_non_steady:
        terms.append("a spike for each non-steady-state volume")
    if imaging.censor_fd is not None:
        terms.append(f"a spike for each volume displaced by over {imaging.censor_fd:g} mm")
    elif record.facts.n_moved:
        terms.append("a spike for each motion outlier")
    if record.facts.n_uncovered:
        terms.append("a spike for each volume in a long stretch without events")
    record.methods.append(f"Each run's nuisance regressors were {'; '.join(terms)}.")
    if motion["mean_fd"].notna().any():
        record.methods.append(
            f"Participants were excluded for a mean framewise displacement over "
            f"{imaging.exclude_mean_fd:g} mm, or for over {imaging.exclude_censored:.0%} of "
            "volumes censored."
        )
