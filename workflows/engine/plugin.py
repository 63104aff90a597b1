"""The dependency tracking that the local and Slurm plugins share.

It uses only Nipype's public plugin interface, ``PluginBase.run``. Nipype's own MultiProc plugin
blocks indefinitely when a worker is killed.
"""

from abc import ABC, abstractmethod
from collections import deque
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from nipype.pipeline.plugins.base import PluginBase
from nipype.pipeline.plugins.tools import report_crash

from putamen.workflows.engine.monitor import RunMonitor
from putamen.workflows.engine.nodes import StepNode


class StepPlugin(PluginBase, ABC):
    """Base class of the plugins that run a graph of :class:`StepNode`.

    Attributes
    ----------
    monitor : RunMonitor
        The receiver of each step's status.
    ready_nodes : deque of StepNode
        The incomplete nodes whose upstream nodes have succeeded, and that are not yet submitted.
    """

    def __init__(self, monitor: RunMonitor) -> None:
        super().__init__()
        self.monitor = monitor
        self.ready_nodes: deque[StepNode] = deque()

    def run(self, graph: Any, config: Any, updatehash: bool = False) -> None:
        """Run every node whose upstream nodes succeed. Failures are reported to ``monitor``."""
        self._sorter = TopologicalSorter({node: list(graph.predecessors(node)) for node in graph})
        self._sorter.prepare()
        self.monitor.step_count = len(graph)
        self.run_nodes(Path(config["execution"]["crashdump_dir"]))

    @abstractmethod
    def run_nodes(self, work_directory: Path) -> None:
        """Submit nodes until none is ready or running."""

    def collect_ready_nodes(self) -> None:
        """Extend ``ready_nodes``, skipping the steps that the manifest shows to be complete."""
        while nodes := self._sorter.get_ready():
            for node in nodes:
                if node.job.entry.is_complete():
                    self._sorter.done(node)
                    self.monitor.record_skip(node.job.entry.stage)
                else:
                    self.ready_nodes.append(node)

    def finish_node(self, node: StepNode, failure: str | None = None) -> None:
        """Release the downstream nodes of ``node``, or write a crash report with ``failure``."""
        self.monitor.record_end(node.job.entry.stage, failure)
        if failure is None:
            self._sorter.done(node)
            return
        try:
            report_crash(node, traceback=[failure])
        except OSError as error:
            self.monitor.log_message(f"{node.job.entry.stage}: no crash report: {error}")
