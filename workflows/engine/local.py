"""A Nipype plugin that runs steps in a local process pool, and survives a killed worker."""

import math
import multiprocessing
import os
import statistics
import threading
import traceback
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from putamen.workflows.engine.job import Job
from putamen.workflows.engine.monitor import RunMonitor
from putamen.workflows.engine.nodes import StepNode
from putamen.workflows.engine.plugin import StepPlugin
from putamen.workflows.logs import copy_warnings_to_log
from putamen.workflows.resources import WORKER_CONTEXT

_IDLE_WORKER_GB = 0.3
"""The memory that a worker retains between steps. A new worker retains none."""
_KILLED_WORKER_MESSAGE = (
    "a worker was killed while this step was running, most often because memory ran out. "
    "Lower --nprocs, or set --mem-gb to the free memory"
)


def _exit_with_parent() -> None:
    """Exit when the parent does: an orphaned worker would keep writing outputs, and then block."""

    def watch_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch_parent, daemon=True).start()


def _run_job(job: Job, thread_count: int, log_path: Path) -> str | None:
    """Run ``job`` in a worker, and return its traceback if it fails."""
    try:
        with copy_warnings_to_log(log_path, job.entry.stage):
            job.run(thread_count)
    except BaseException:  # A user's model may raise SystemExit.
        return traceback.format_exc()
    return None


def _get_failure(future: Future[str | None]) -> str | None:
    error = future.exception()
    if error is None:
        return future.result()
    return _KILLED_WORKER_MESSAGE if isinstance(error, BrokenProcessPool) else repr(error)


class LocalPlugin(StepPlugin):
    """Runs steps concurrently, within limits on CPUs and estimated memory.

    When a worker is killed, the steps that are running fail, and the others run in a new pool.

    Parameters
    ----------
    monitor : RunMonitor
    cpu_count : int
        The maximum number of workers, and the thread count of a multithreaded step.
    memory_gb : float
        The limit on the summed estimates of the running steps. A larger step runs alone.
    """

    def __init__(self, monitor: RunMonitor, cpu_count: int, memory_gb: float) -> None:
        super().__init__(monitor)
        self._cpu_count = cpu_count
        self._memory_gb = memory_gb
        self._running_nodes: dict[Future[str | None], StepNode] = {}

    def run(self, graph: Any, config: Any, updatehash: bool = False) -> None:
        """Size the pool for ``graph``, and run it."""
        # Every used worker retains memory, so start no more than can run at once.
        capacity = max(1, self._memory_gb / statistics.median(node.mem_gb for node in graph))
        self._worker_count = int(min(self._cpu_count, len(graph), capacity))
        super().run(graph, config, updatehash)

    def run_nodes(self, work_directory: Path) -> None:
        """Prepare the output directory, and submit nodes until none is ready or running."""
        with self.monitor.prepare_output_directory():
            work_directory.parent.mkdir(parents=True, exist_ok=True)
        self._pool = self._create_pool()
        try:
            self._submit_ready_nodes()
            while self._running_nodes:
                for future in wait(self._running_nodes, return_when=FIRST_COMPLETED).done:
                    self.finish_node(self._running_nodes.pop(future), _get_failure(future))
                self._submit_ready_nodes()
        finally:
            # After an interrupt, return without waiting for the running steps.
            self._pool.shutdown(wait=not self._running_nodes, cancel_futures=True)

    def _create_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(self._worker_count, WORKER_CONTEXT, _exit_with_parent)

    def _restart_pool(self) -> None:
        self._pool.shutdown()
        self._pool = self._create_pool()

    def _submit_ready_nodes(self) -> None:
        self.collect_ready_nodes()
        for node in list(self.ready_nodes):
            if self._has_capacity_for(node):
                self.ready_nodes.remove(node)
                self._submit_node(node)

    def _has_capacity_for(self, node: StepNode) -> bool:
        if not self._running_nodes:
            return True
        nodes = [*self._running_nodes.values(), node]
        return (
            len(nodes) <= self._worker_count
            and not any(other.multithreaded for other in nodes)
            and math.fsum(other.mem_gb for other in nodes) <= self._memory_gb
        )

    def _submit_node(self, node: StepNode) -> None:
        idle_gb = _IDLE_WORKER_GB * (self._worker_count - 1)
        # Allow for two steps of this size: the group and mediation steps start together.
        needs_idle_memory = idle_gb > 0 and idle_gb + 2 * node.mem_gb > self._memory_gb
        if needs_idle_memory and not self._running_nodes:
            self._restart_pool()
        thread_count = self._cpu_count if node.multithreaded else 1
        arguments = (node.job, thread_count, self.monitor.log_path)
        self.monitor.record_start(node.job.entry.stage)
        try:
            future = self._pool.submit(_run_job, *arguments)
        except BrokenProcessPool:
            self._restart_pool()
            future = self._pool.submit(_run_job, *arguments)
        self._running_nodes[future] = node
