"""``putamen validate``: recovery and false positives of the whole analysis, against known truth."""

from collections.abc import Callable, Collection
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from putamen.pipeline.errors import raise_problems
from putamen.pipeline.report.scorecard import ScoreRow, tabulate_results, write_scorecard
from putamen.workflows.evaluation.output_directory import prepare_scorecard_directory
from putamen.workflows.evaluation.power.findings import PREDICTION_ERROR, VALUE
from putamen.workflows.evaluation.power.scorecard import MAP_METHODS, POOLING_METHODS
from putamen.workflows.evaluation.validation.false_positives import (
    ALL_STRESSES,
    DIRECT_LINK,
    FROZEN_WEIGHTS,
    NO_DOPAMINE,
    WRONG_REGION,
    score_false_positives,
)
from putamen.workflows.evaluation.validation.images import SLAB, score_workflow
from putamen.workflows.evaluation.validation.recovery import score_recovery
from putamen.workflows.jobs import run_jobs
from putamen.workflows.resources import Resources
from putamen.workflows.simulation.designs import DESIGNS, StudyDesign

_RECOVERY_COHORT_COUNT = 200
_NULL_COHORT_COUNT = 8000
_MEDIATION_COHORT_COUNT = 1200
_MAX_EFFORT = 8
_WORKFLOW_DESIGN = StudyDesign(
    task="bandit", subjects=20, runs=2, voxel_size=(5, 5, 5), field_of_view=SLAB
)

_SUMMARY = (
    "Cohorts are simulated from the circuit, analysed by the pipeline and scored against the "
    "ground truth. Only the default methods are scored; those that Horga et al. published are "
    "reported for comparison. Brackets give 95% intervals.",
    "The published maps are uncorrected, so some voxel of a large region is significant by chance. "
    "Compare their recovery of coupling with how often they find it with the wrong sign.",
)
_METHODS = (
    POOLING_METHODS,
    MAP_METHODS,
    "The default maps control family-wise error at 5%, over the striatum for signals and over the "
    "whole brain for coupling. The published maps [@horga2015] are thresholded at a posterior "
    "probability of 0.95 in either direction, uncorrected, and their seed is centred on the "
    "putamen's voxel of highest signal-to-noise ratio.",
    "False positives are counted without correction, in the mean of the region where a finding "
    "would be, in cohorts of 20. A rate is significantly above 5% if its whole interval is.",
    "The stresses are three times the usual head motion, a haemodynamic response that peaks over a "
    "second early, and 0.3% of noise that all voxels share.",
)


def _score_temporary_workflow(seed: int) -> list[ScoreRow]:
    findings = [PREDICTION_ERROR.name, VALUE.name]
    with TemporaryDirectory(prefix="putamen-") as directory:
        return score_workflow(
            _WORKFLOW_DESIGN, Path(directory), seed=seed, scored_findings=findings
        )


def create_validation_jobs(seed: int, effort: int) -> dict[str, Callable[[], list[ScoreRow]]]:
    """Return the job of each independent part of the validation, in the order of the report."""
    long_design = DESIGNS["long"]
    reference_design = DESIGNS["reference"]
    run_recovery = partial(score_recovery, cohort_count=effort * _RECOVERY_COHORT_COUNT, seed=seed)
    run_null = partial(score_false_positives, cohort_count=effort * _NULL_COHORT_COUNT, seed=seed)
    return {
        "long": partial(
            run_recovery, "Long design", long_design, 3 * effort * long_design.subjects, scored=True
        ),
        "stress": partial(
            run_recovery,
            "Under stress",
            long_design,
            2 * effort * long_design.subjects,
            scored=False,
            scanner_settings=ALL_STRESSES,
        ),
        "frozen": partial(run_null, FROZEN_WEIGHTS, 480 * effort),
        "direct": partial(
            run_null, DIRECT_LINK, 160 * effort, cohort_count=effort * _MEDIATION_COHORT_COUNT
        ),
        "dopamine": partial(run_null, NO_DOPAMINE, 600 * effort),
        "place": partial(run_null, WRONG_REGION, 200 * effort),
        "workflow": partial(_score_temporary_workflow, seed),
        "reference": partial(
            run_recovery,
            "Reference design",
            reference_design,
            10 * effort * reference_design.subjects,
            scored=False,
        ),
    }


def validate(
    out: str | Path,
    *,
    only: Collection[str] | None = None,
    effort: int = 1,
    seed: int = 0,
    nprocs: int | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Score the analysis's recovery and false positive rates against simulated ground truth.

    It writes ``report.html`` and ``results.tsv``.

    Parameters
    ----------
    out : str or Path
        The output directory: new, empty, or containing an earlier scorecard.
    only : str or collection of str, optional
        The parts to run: ``long``, ``stress``, ``frozen``, ``direct``, ``dopamine``, ``place``,
        ``workflow`` or ``reference``. Default: all.
    effort : int, default 1
        From 1 to 8. It multiplies the participant and cohort counts, which narrows the intervals.
    seed : int, default 0
        The random seed.
    nprocs : int, optional
        The number of worker processes. Default: the available CPUs.
    progress : bool, default False
        Whether to show progress.

    Returns
    -------
    DataFrame
        The content of ``results.tsv``. ``passed`` is missing in rows that are only reported.

    Raises
    ------
    InputError
        If ``only`` or ``effort`` is invalid, or ``out`` contains other files.
    """
    resources = Resources(nprocs, progress=progress)
    jobs = create_validation_jobs(seed, effort)
    if isinstance(only, str):
        only = [only]
    requested_parts = [name.strip().lower() for name in only or jobs]
    problems = [
        f"only: there is no part {name!r}. Choose from {', '.join(jobs)}."
        for name in requested_parts
        if name not in jobs
    ]
    if effort not in range(1, _MAX_EFFORT + 1):
        problems.append(f"effort = {effort!r}: give a whole number from 1 to {_MAX_EFFORT}.")
    raise_problems(problems)
    prepare_scorecard_directory(Path(out))
    requested_jobs = [job for name, job in jobs.items() if name in requested_parts]
    rows = list(chain.from_iterable(run_jobs(requested_jobs, "validating", resources)))
    methods = (*_METHODS, f"The random seed was {seed}.")
    write_scorecard(Path(out), "Validation", rows, summary=_SUMMARY, methods=methods)
    return tabulate_results(rows)
