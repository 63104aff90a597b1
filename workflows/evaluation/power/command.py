"""``putamen power``: the statistical power of a planned study."""

from collections.abc import Iterable, Iterator
from math import ceil
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import InputError, raise_problems
from putamen.pipeline.io.output_directory import validate_disjoint_paths
from putamen.pipeline.io.writers import write_table
from putamen.pipeline.report.scorecard import tabulate_results, write_scorecard
from putamen.simulate.session import Paradigm
from putamen.workflows.analysis.model_files import ModelPaths
from putamen.workflows.evaluation.output_directory import prepare_scorecard_directory
from putamen.workflows.evaluation.power import scorecard
from putamen.workflows.evaluation.power.agent import apply_pilot, create_agent_scenario
from putamen.workflows.evaluation.power.curves import compute_power_curves, compute_run_minutes
from putamen.workflows.evaluation.power.pilot import create_pilot_scenario
from putamen.workflows.evaluation.power.scenario import PowerScenario, apply_simulated_preset
from putamen.workflows.resources import WORKER_CONTEXT, Resources
from putamen.workflows.simulation.agent.planting import Numbers, SignalRequest
from putamen.workflows.simulation.agent.settings import AgentOptions, read_agent_settings
from putamen.workflows.simulation.designs import (
    TIMING_SETTINGS,
    StudyDesign,
    convert_to_list,
    find_design,
    select_design_settings,
)
from putamen.workflows.simulation.plan import find_paradigm

_DEFAULT_COHORT_SIZES = (15, 30, 45, 60, 80, 100)
_MAX_SESSION_MINUTES = 60
_COUNT_BOUNDS = {"subjects": (3, 500), "runs": (1, 100), "cohorts": (80, 10_000)}


def power(
    out: str | Path,
    *,
    task: str | Paradigm | None = None,
    design: str | StudyDesign | None = None,
    subjects: int | Iterable[int] | None = None,
    runs: int | Iterable[int] | None = None,
    correction: str | None = None,
    preset: str | None = None,
    cohorts: int = 200,
    pilot: str | Path | None = None,
    study: str | Path | None = None,
    fmriprep: str | Path | None = None,
    agent: str | Path | None = None,
    models: ModelPaths = None,
    signals: SignalRequest = None,
    effect_size: Numbers = None,
    effect_sd: Numbers = None,
    learners: float | None = None,
    trials: int | None = None,
    window: float | None = None,
    delay: Numbers = None,
    interval: Numbers = None,
    dopamine: str | Iterable[str] | None = None,
    lesions: str | Iterable[str] | None = None,
    null: str | Iterable[str] | None = None,
    rule: str | None = None,
    tr: float | None = None,
    te: float | None = None,
    voxel_size: Numbers = None,
    field_of_view: Iterable[float] | None = None,
    noise: float | None = None,
    motion: float | None = None,
    shared_noise: float | None = None,
    response: str | None = None,
    seed: int = 0,
    nprocs: int | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Estimate a planned study's statistical power, by participant count and run count.

    It writes ``report.html``, ``results.tsv`` and ``power.tsv``. A simulation setting that is
    omitted or None takes its value from ``pilot`` where that provides one, else from ``design``,
    else the default that :func:`simulate` documents.

    Parameters
    ----------
    out : str or Path
        The output directory: new, empty, or containing an earlier scorecard.
    task : str or Paradigm, optional
        A built-in task's name, or a custom paradigm. Default: ``"maze"``.
    design : str or StudyDesign, optional
        The base design: ``"reference"``, ``"long"``, ``"demo"`` or ``"example"``.
    subjects : int or iterable of int, optional
        The numbers of participants recruited, 3 to 500. Default: that of ``design`` if it is
        given without ``pilot``, else 15, 30, 45, 60, 80 and 100.
    runs : int or iterable of int, optional
        The numbers of runs per participant, 1 to 100. Default: that of ``design`` if it is given
        without ``pilot``, else several that last up to about an hour.
    correction : {"voxel", "tfce", "regions", "none"}, optional
        The multiple-comparison correction. Default: the study file's.
    preset : str, optional
        The name of published methods that replace the defaults. It excludes ``correction``.
    cohorts : int, default 200
        The number of cohorts drawn for each combination, 80 to 10,000.
    pilot : str or Path, optional
        A BIDS dataset that supplies the trials, learning rates, methods and noise. With
        ``task``, its trials and learning rates are not used.
    study, fmriprep : str or Path, optional
        The study file and fMRIPrep directory of ``pilot``, if not in their default locations.
    agent : str or Path, optional
        A behavioural model that replaces the circuit: the output directory of a fit, or a
        model's name.
    models : str, Path or iterable of these, optional
        The Python files that define custom models for ``agent``.
    signals : str, iterable of str or mapping, optional
        The signals of ``agent`` that drive BOLD, each ``NAME`` or ``NAME=REGION``.
    effect_size, effect_sd : float or iterable of float, optional
        The mean and the between-participant SD of the peak percent signal change per SD of the
        signal.
    learners : float, optional
        The proportion of participants who learn from reward.
    trials : int, optional
        Trials per run.
    window : float, optional
        The minimum duration of the choice period, in seconds.
    delay, interval : float or pair of floats, optional
        Seconds from the response to the outcome, and between trials, or the limits of a jitter.
    dopamine, lesions, null : str or iterable of str, optional
        The circuit's dopamine states, silenced parts and removed effects.
    rule : {"additive", "multiplicative"}, optional
        The circuit's plasticity rule.
    tr, te : float, optional
        The repetition and echo times, in seconds.
    voxel_size : float or 3 floats, optional
        In millimetres.
    field_of_view : 6 floats, optional
        The lower and upper limits of x, y and z, in MNI millimetres.
    noise, motion : float, optional
        Multiples of the default scanner noise and head motion.
    shared_noise : float, optional
        The SD, in percent signal change, of a series that is added to every voxel.
    response : {"standard", "fast"}, optional
        The haemodynamic response.
    seed : int, default 0
        The random seed.
    nprocs : int, optional
        The number of worker processes. Default: the available CPUs.
    progress : bool, default False
        Whether to show progress.

    Returns
    -------
    DataFrame
        The content of ``results.tsv``: the smallest design with 80% power for each finding.

    Raises
    ------
    InputError
        If an option is invalid, or ``out`` contains other files.
    """
    settings = select_design_settings(locals(), "subjects", "runs")
    if (
        nprocs is None
        and isinstance(task, Paradigm)
        and WORKER_CONTEXT.get_start_method() != "fork"
    ):
        nprocs = 1  # A new interpreter cannot import a task that a notebook defines.
    resources = Resources(nprocs, progress=progress)
    cohort_sizes = _list_counts(subjects)
    run_counts = _list_counts(runs)
    counts = {"subjects": cohort_sizes, "runs": run_counts, "cohorts": [cohorts]}
    raise_problems([*_check_counts(counts), *_check_methods(correction, preset)])
    agent_options = AgentOptions(agent, models, signals, effect_size, effect_sd)
    agent_options.validate(settings)
    input_paths = [None if path is None else Path(path) for path in (pilot, study, fmriprep)]
    validate_disjoint_paths(Path(out), [path for path in input_paths if path])

    scenario = _create_scenario(task, design, settings, agent_options, seed, *input_paths)
    if correction not in (None, "regions"):
        scenario = scenario.replace_correction(str(correction))
    sample_plan = scenario.create_plan(8, 1, seed)
    simulated_study = apply_simulated_preset(scenario.create_study(sample_plan), preset)
    if not scenario.create_layout(sample_plan, simulated_study).true_regions:
        raise InputError("task: none of this study's signals has a known region in the circuit.")
    prepare_scorecard_directory(Path(out))

    if design is not None and pilot is None:
        cohort_sizes = cohort_sizes or [scenario.design.subjects]
        run_counts = run_counts or [scenario.design.runs]
    table = compute_power_curves(
        scenario,
        run_counts or _choose_run_counts(scenario.design.runs, compute_run_minutes(sample_plan)),
        cohort_sizes or _DEFAULT_COHORT_SIZES,
        resources,
        cohorts=cohorts,
        seed=seed,
        preset=preset,
        regional=correction == "regions",
    ).round(4)
    correction = correction or simulated_study.group.correction
    return _write_results(Path(out), table, scenario, simulated_study, correction, cohorts, seed)


def _write_results(
    out: Path,
    table: pd.DataFrame,
    scenario: PowerScenario,
    study: Study,
    correction: str,
    cohort_count: int,
    seed: int,
) -> pd.DataFrame:
    """Write the scorecard and ``power.tsv``, and return the scorecard's results."""
    rows = scorecard.create_power_rows(table)
    summary = [
        scorecard.describe_group_test(
            study, correction, all_participants=scenario.agent is not None
        ),
        *scorecard.list_wrong_sign_warnings(table),
        *scenario.notes,
        _describe_effects(scenario, seed),
    ]
    methods = [scorecard.POOLING_METHODS]
    if correction != "regions":
        methods.append(scorecard.MAP_METHODS)
    methods.append(f"Each point is based on {cohort_count} cohorts. The random seed was {seed}.")
    write_scorecard(out, f"Power in the task {study.task}", rows, summary=summary, methods=methods)
    write_table(out / "power.tsv", table)
    return tabulate_results(rows)


def _describe_effects(scenario: PowerScenario, seed: int) -> str:
    if scenario.agent is not None:
        return scenario.agent.describe()
    cohort = scenario.create_plan(100, 1, seed).cohort
    learner_proportion = np.mean([participant.traits.learner for participant in cohort])
    return (
        f"{learner_proportion:.0%} of those recruited learn. The effects are the circuit's; a real "
        "brain's may be smaller."
    )


def _list_counts(counts: int | Iterable[int] | None) -> list[Any]:
    """Return the distinct ``counts`` in ascending order; none for None."""
    if counts is None:
        return []
    values = convert_to_list(counts)
    return sorted(set(values)) if len(values) > 1 else values


def _check_counts(counts: dict[str, list[Any]]) -> Iterator[str]:
    """Yield an error message for each count that is not an integer within its bounds."""
    for name, (minimum, maximum) in _COUNT_BOUNDS.items():
        for count in counts[name]:
            if not isinstance(count, Integral) or not minimum <= int(count) <= maximum:
                yield f"{name} = {count!r}: give a whole number from {minimum} to {maximum}."


def _check_methods(correction: str | None, preset: str | None) -> Iterator[str]:
    """Yield an error message if ``correction`` is unknown or conflicts with ``preset``."""
    corrections = scorecard.CORRECTION_DESCRIPTIONS
    if correction not in (None, *corrections):
        yield f"correction: there is no {correction!r}. Choose from {', '.join(corrections)}."
    if correction is not None and preset is not None:
        yield "correction: the preset determines this. Omit correction or preset."


def _choose_run_counts(design_run_count: int, run_minutes: float) -> list[int]:
    """Return ``design_run_count``, and the run counts that fill 1/8, 1/4, 1/2 and 1 hour."""
    max_run_count = int(np.clip(_MAX_SESSION_MINUTES // run_minutes, *_COUNT_BOUNDS["runs"]))
    return sorted({design_run_count, *(ceil(max_run_count / divisor) for divisor in (8, 4, 2, 1))})


def _create_scenario(
    task: str | Paradigm | None,
    design: str | StudyDesign | None,
    settings: dict[str, Any],
    agent_options: AgentOptions,
    seed: int,
    pilot: Path | None = None,
    study_file: Path | None = None,
    fmriprep: Path | None = None,
) -> PowerScenario:
    custom_paradigm = task if isinstance(task, Paradigm) else None
    task_name = custom_paradigm.name if custom_paradigm else task
    design = find_design(design).replace_settings(task=task_name, **settings)
    if pilot is None:
        raise_problems(
            f"{name}: it describes a pilot study, so name that with pilot."
            for name, path in (("study", study_file), ("fmriprep", fmriprep))
            if path is not None
        )
    paradigm = custom_paradigm or (None if task is None else find_paradigm(design.task))
    if agent_options.agent is not None:
        agent = read_agent_settings(agent_options, paradigm, pilot, study_file, settings)
        scenario = create_agent_scenario(agent, design)
        if pilot is None:
            return scenario
        return apply_pilot(scenario, pilot, study_file, fmriprep, settings, seed)
    if pilot is None:
        return PowerScenario(design, custom_paradigm)
    raise_problems(
        f"{name}: the events of {pilot} determine this. Omit it."
        for name in ("trials", *TIMING_SETTINGS)
        if name in settings
    )
    return create_pilot_scenario(pilot, study_file, fmriprep, design, paradigm, settings, seed)
