"""Running independent simulation jobs in a process pool."""

import gc
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from typing import Any

from threadpoolctl import threadpool_limits

from putamen.models.fitting.threads import SAMPLER_THREADS
from putamen.workflows.progress import show_progress_bar
from putamen.workflows.resources import WORKER_CONTEXT, Resources, count_available_cpus

_LOGGER = logging.getLogger(__name__)
_JOBS: list[Callable[[], Any]] = []
"""In a worker, every job. A forked worker inherits them, which avoids pickling large ones."""


def _initialize_worker(jobs: Sequence[Callable[[], Any]]) -> None:
    _JOBS[:] = jobs
    # Garbage collection would traverse the inherited objects, and so copy their memory.
    gc.freeze()


def _run_single_threaded[Result](job: Callable[[], Result]) -> Result:
    with threadpool_limits(1), SAMPLER_THREADS.set(1):
        return job()


def _run_job(index: int) -> Any:
    return _run_single_threaded(_JOBS[index])


def run_jobs[Result](
    jobs: Sequence[Callable[[], Result]], title: str, resources: Resources
) -> list[Result]:
    """Run each job on one thread.

    Parameters
    ----------
    jobs : sequence of callable
        Functions without arguments. They start in this order, so the longest should come first.
    title : str
        The label of the progress bar and of the log records.
    resources : Resources
        The number of workers, and whether to draw the bar.

    Returns
    -------
    list
        The results, in the order of ``jobs``.
    """
    worker_count = min(resources.nprocs or count_available_cpus(), len(jobs))
    with show_progress_bar(title, resources.progress) as update_progress:

        def report_progress(completed_count: int) -> None:
            _LOGGER.info("%s: %d of %d jobs finished", title, completed_count, len(jobs))
            update_progress(completed_count, len(jobs))

        report_progress(0)
        if worker_count == 1:
            results = []
            for job in jobs:
                results.append(_run_single_threaded(job))
                report_progress(len(results))
            return results
        with ProcessPoolExecutor(worker_count, WORKER_CONTEXT, _initialize_worker, (jobs,)) as pool:
            futures = [pool.submit(_run_job, index) for index in range(len(jobs))]
            try:
                for completed_count, future in enumerate(as_completed(futures), 1):
                    future.result()
                    report_progress(completed_count)
            finally:
                pool.shutdown(cancel_futures=True)
        return [future.result() for future in futures]
