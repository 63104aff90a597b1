"""``putamen phenomena``: the circuits' published results, compared with our measurements."""

from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path

import pandas as pd

from putamen.pipeline.errors import InputError
from putamen.pipeline.report.scorecard import ScoreRow, tabulate_results, write_scorecard
from putamen.simulate.phenomena import conflict, dopamine, efference, maze, pbwm, selection, song
from putamen.workflows.evaluation.output_directory import prepare_scorecard_directory
from putamen.workflows.evaluation.phenomena.null_circuits import measure_null_circuits
from putamen.workflows.evaluation.phenomena.reference_findings import PHENOMENA_BY_SAMPLE
from putamen.workflows.jobs import run_jobs
from putamen.workflows.resources import Resources

_INDEPENDENT_MODULES = (pbwm, selection, dopamine, conflict, song, efference)
_BATCHES = (
    (measure_null_circuits,),
    *PHENOMENA_BY_SAMPLE,
    *((phenomenon,) for module in _INDEPENDENT_MODULES for phenomenon in module.PHENOMENA),
    maze.PHENOMENA,
)
"""The phenomena of each job. Those in one batch share cached simulations."""

PHENOMENA = dict(
    sorted((phenomenon.number, phenomenon) for batch in _BATCHES for phenomenon in batch)
)

_SECTIONS_BY_LAST_NUMBER = {
    10: "Learning by efference copy",
    19: "Action selection, conflict and dopamine",
    31: "Working memory",
    42: "The radial maze",
}
_METHODS = (
    "Each row is an experiment on the running circuit. It has 50 independent replicates unless it "
    "says otherwise, and 400 participants per group in the maze. The criteria are ours. An "
    "inequality holds if its 95% bootstrap interval excludes zero; the figures show those "
    "intervals.",
)


def _get_section(number: int) -> str:
    return next(title for last, title in _SECTIONS_BY_LAST_NUMBER.items() if number <= last)


def _measure_phenomena(seed: int, numbers: Iterable[int]) -> dict[int, ScoreRow]:
    rows = {}
    for number in numbers:
        phenomenon = PHENOMENA[number]
        measurement = phenomenon.measure(seed)
        rows[number] = ScoreRow(
            f"{number}. {phenomenon.name}",
            measurement.measured,
            phenomenon.criterion,
            bool(measurement.passed),
            published=phenomenon.published,
            source=phenomenon.source,
            section=_get_section(number),
            table=measurement.table,
            plot=measurement.plot,
        )
    return rows


def run_phenomena(
    out: str | Path,
    only: Collection[int] | None = None,
    seed: int = 0,
    nprocs: int | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Reproduce the circuits' published results, and score each against its criterion.

    It writes ``report.html`` and ``results.tsv``.

    Parameters
    ----------
    out : str or Path
        The output directory: new, empty, or containing an earlier scorecard.
    only : collection of int, optional
        The numbers of the rows to measure, from 1 to 42. Default: all.
    seed : int, default 0
        The random seed.
    nprocs : int, optional
        The number of worker processes, which does not affect the results. Default: the available
        CPUs.
    progress : bool, default False
        Whether to show progress.

    Returns
    -------
    DataFrame
        The content of ``results.tsv``, in the order of the row numbers.

    Raises
    ------
    InputError
        If ``only`` has an unknown number, or ``out`` contains other files.
    """
    requested_numbers = set(only or PHENOMENA)
    if unknown_numbers := sorted(requested_numbers - PHENOMENA.keys()):
        raise InputError(
            f"only: there is no row {unknown_numbers[0]}. Give numbers from 1 to {len(PHENOMENA)}."
        )
    prepare_scorecard_directory(Path(out))
    jobs = []
    for batch in _BATCHES:
        numbers = [
            phenomenon.number for phenomenon in batch if phenomenon.number in requested_numbers
        ]
        if numbers:
            jobs.append(partial(_measure_phenomena, seed, numbers))
    rows_by_number: dict[int, ScoreRow] = {}
    for batch_rows in run_jobs(jobs, "measuring", Resources(nprocs, progress=progress)):
        rows_by_number |= batch_rows
    rows = [rows_by_number[number] for number in sorted(rows_by_number)]
    methods = (*_METHODS, f"The random seed was {seed}.")
    write_scorecard(Path(out), "The circuits' published results", rows, methods=methods)
    return tabulate_results(rows)
