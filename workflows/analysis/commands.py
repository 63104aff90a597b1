"""The ``run`` and ``fit`` commands, and the factory of their Nipype workflow."""

import logging
from collections.abc import Sequence
from pathlib import Path

from putamen.pipeline.first_level.cohort_quality import read_timing_problem
from putamen.workflows.analysis.inputs import StudySource, get_default_derivatives_path, read_inputs
from putamen.workflows.analysis.model_files import ModelPaths, read_model_files
from putamen.workflows.analysis.workflow import Level, prepare_workflow
from putamen.workflows.engine.execution import execute_workflow
from putamen.workflows.engine.nodes import StepWorkflow
from putamen.workflows.resources import Resources


def _get_absolute_path(path: Path | str | None, default: Path) -> Path:
    """Return ``path`` or ``default``, absolute because jobs may run in another directory."""
    return default if path is None else Path(path).absolute()


def init_putamen_wf(
    bids: Path | str,
    out: Path | str,
    level: Level = None,
    *,
    study: StudySource = None,
    models: ModelPaths = None,
    fmriprep: Path | str | None = None,
    preset: str | None = None,
    participants: Sequence[str] = (),
    work_dir: Path | str | None = None,
    seed: int = 0,
    mem_gb: float | None = None,
    replace_results: bool = False,
) -> StepWorkflow:
    """Validate a study, and build the Nipype workflow of :func:`run`. Nothing is written.

    Parameters
    ----------
    bids : Path or str
        The BIDS dataset, which is only read.
    out : Path or str
        The output directory. Results in it that are still current are reused.
    level : {"participant", "group"}, optional
        The level to analyse. By default both.
    study : Study, Path or str, optional
        The study file, or the result of :func:`read_study`. By default ``code/study.toml`` in the
        dataset.
    models : Path, str or iterable of them, optional
        Python files that define models to add to the comparison. They are executed.
    fmriprep : Path or str, optional
        The directory of preprocessed scans. By default ``bids/derivatives/fmriprep``.
    preset : {"horga2015"}, optional
        Published methods that replace those of the study file.
    participants : sequence of str, optional
        The labels, with or without ``sub-``, whose scans are analysed. By default all. Every
        participant's choices are fitted regardless.
    work_dir : Path or str, optional
        The directory for crash reports and job logs. By default ``out/work``.
    seed : int, default=0
        The seed of every permutation, resample and simulation.
    mem_gb : float, optional
        Refuse the study if any step's estimated memory exceeds this many GiB.
    replace_results : bool, default=False
        Allow the results of missing participants or model files, of another dataset or of a
        larger group to move to ``out/superseded``.

    Returns
    -------
    StepWorkflow
        A ``nipype.Workflow``, whose nodes write to ``out`` under any plugin.

    Raises
    ------
    InputError
        If an input or argument is invalid, or ``out`` holds results that would be lost.
    """
    bids = Path(bids).absolute()
    out = Path(out).absolute()
    derivatives = _get_absolute_path(fmriprep, get_default_derivatives_path(bids))
    inputs = read_inputs(bids, study, derivatives, preset, read_model_files(models))
    work_directory = _get_absolute_path(work_dir, out / "work")
    return prepare_workflow(
        inputs,
        out,
        work_directory,
        level=level,
        labels=participants,
        seed=seed,
        mem_gb=mem_gb,
        replace_results=replace_results,
    )


def run(
    bids: Path | str,
    out: Path | str,
    level: Level = None,
    *,
    study: StudySource = None,
    models: ModelPaths = None,
    fmriprep: Path | str | None = None,
    preset: str | None = None,
    participants: Sequence[str] = (),
    work_dir: Path | str | None = None,
    seed: int = 0,
    nprocs: int | None = None,
    mem_gb: float | None = None,
    slurm: str | None = None,
    replace_results: bool = False,
    progress: bool = False,
) -> Path:
    """Analyse the behaviour and scans of a BIDS study, and write its reports.

    Parameters
    ----------
    bids : Path or str
        The BIDS dataset, which is only read.
    out : Path or str
        The output directory. Results in it that are still current are reused.
    level : {"participant", "group"}, optional
        The level to analyse. By default both.
    study : Study, Path or str, optional
        The study file, or the result of :func:`read_study`. By default ``code/study.toml`` in the
        dataset.
    models : Path, str or iterable of them, optional
        Python files that define models to add to the comparison. They are executed.
    fmriprep : Path or str, optional
        The directory of preprocessed scans. By default ``bids/derivatives/fmriprep``.
    preset : {"horga2015"}, optional
        Published methods that replace those of the study file.
    participants : sequence of str, optional
        The labels, with or without ``sub-``, whose scans are analysed. By default all. Every
        participant's choices are fitted regardless.
    work_dir : Path or str, optional
        The directory for crash reports and job logs. By default ``out/work``.
    seed : int, default=0
        The seed of every permutation, resample and simulation.
    nprocs : int, optional
        The maximum number of concurrent steps, and the hierarchical sampler's thread count. By
        default, one per available CPU. Results do not depend on it.
    mem_gb : float, optional
        The memory limit of all concurrent steps, in GiB. By default 90% of what is available.
    slurm : str, optional
        Submit each step as a Slurm job with these extra ``sbatch`` options, which may be empty.
    replace_results : bool, default=False
        Allow the results of missing participants or model files, of another dataset or of a
        larger group to move to ``out/superseded``.
    progress : bool, default=False
        Whether to draw a progress bar on standard error.

    Returns
    -------
    Path
        The report, ``out/report.html``; or ``out`` at the participant level.

    Raises
    ------
    InputError
        If an input or argument is invalid, or ``out`` holds results that would be lost.
    RunError
        If a step fails for another reason. Finished steps are kept.
    """
    resources = Resources(nprocs, mem_gb, slurm, progress)
    workflow = init_putamen_wf(
        bids,
        out,
        level,
        study=study,
        models=models,
        fmriprep=fmriprep,
        preset=preset,
        participants=participants,
        work_dir=work_dir,
        seed=seed,
        mem_gb=mem_gb,
        replace_results=replace_results,
    )
    monitor = execute_workflow(workflow, resources)
    if level != "participant" and (problem := read_timing_problem(Path(out))):
        monitor.log_message(problem, logging.WARNING)
    report = Path(out).absolute() / "report.html"
    return report if level != "participant" and report.exists() else report.parent


def fit(
    source: Path | str,
    out: Path | str,
    *,
    study: StudySource = None,
    models: ModelPaths = None,
    preset: str | None = None,
    work_dir: Path | str | None = None,
    seed: int = 0,
    nprocs: int | None = None,
    replace_results: bool = False,
    progress: bool = False,
) -> Path:
    """Analyse behaviour alone, and write its reports.

    Parameters
    ----------
    source : Path or str
        A BIDS dataset, a table of choices, or a directory of such tables.
    out : Path or str
        The output directory. Results in it that are still current are reused.
    study : Study, Path or str, optional
        The study file, or the result of :func:`read_study`. By default, the file that :func:`init`
        writes for ``source``.
    models : Path, str or iterable of them, optional
        Python files that define models to add to the comparison. They are executed.
    preset : {"horga2015"}, optional
        Published methods that replace those of the study file.
    work_dir : Path or str, optional
        The directory for crash reports and job logs. By default ``out/work``.
    seed : int, default=0
        The seed of every permutation, resample and simulation.
    nprocs : int, optional
        The maximum number of concurrent steps, and the hierarchical sampler's thread count. By
        default, one per available CPU. Results do not depend on it.
    replace_results : bool, default=False
        Allow the results of missing participants or model files, of another dataset or of a
        larger group to move to ``out/superseded``.
    progress : bool, default=False
        Whether to draw a progress bar on standard error.

    Returns
    -------
    Path
        The report, ``out/report.html``.

    Raises
    ------
    InputError
        If an input or argument is invalid, or ``out`` holds results that would be lost.
    RunError
        If a step fails for another reason. Finished steps are kept.
    """
    out = Path(out).absolute()
    inputs = read_inputs(Path(source).absolute(), study, None, preset, read_model_files(models))
    work_directory = _get_absolute_path(work_dir, out / "work")
    workflow = prepare_workflow(
        inputs, out, work_directory, seed=seed, replace_results=replace_results
    )
    execute_workflow(workflow, Resources(nprocs, progress=progress))
    return out / "report.html"
