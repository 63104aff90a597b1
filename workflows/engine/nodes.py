"""Steps as Nipype nodes.

The output directory's manifest decides whether a step is complete. Nipype's own cache, which
consists of pickles, is never read, so runs that share an output directory share finished work
whichever work directory each has.
"""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from nipype.interfaces.base import (
    DynamicTraitedSpec,
    InterfaceResult,
    SimpleInterface,
    Str,
    TraitedSpec,
)
from nipype.pipeline.engine import Node, Workflow
from nipype.pipeline.engine.utils import save_resultfile

from putamen.pipeline.io.locks import register_run
from putamen.pipeline.io.manifest import ManifestEntry
from putamen.pipeline.io.output_update import OutputUpdate
from putamen.workflows.engine.job import Job
from putamen.workflows.engine.steps import WorkflowStep, compute_fingerprint


class _StepInputs(DynamicTraitedSpec):
    out = Str(mandatory=True, desc="the output directory")
    stage = Str(mandatory=True, desc="the step's name")
    key = Str(mandatory=True, desc="digest of the step's code, arguments and input files")


class _StepOutputs(TraitedSpec):
    key = Str(desc="the key of the finished step")


class StepInterface(SimpleInterface):
    """The input and output fields of a :class:`StepNode`."""

    input_spec = _StepInputs
    output_spec = _StepOutputs


def _get_node_name(step: WorkflowStep) -> str:
    return "step_" + step.name.replace("-", "_").replace("+", "__")


def _create_job(step: WorkflowStep, update: OutputUpdate) -> Job:
    def get_entry(source: WorkflowStep | list[WorkflowStep]) -> Any:
        if isinstance(source, list):
            return list(map(get_entry, source))
        return ManifestEntry(update.output_directory, source.name, source.key)

    uses = {name: get_entry(source) for name, source in step.uses.items()}
    call = partial(step.function, **step.arguments)
    return Job(get_entry(step), call, uses, update.state.plan_key, update.archive)


class StepNode(Node):
    """A node that runs one :class:`Job`.

    Attributes
    ----------
    output_update : OutputUpdate or None
        The preparation of the output directory, if this step has no upstream step.
    multithreaded : bool
        Whether the step runs alone, with every allowed CPU.
    """

    def __init__(self, step: WorkflowStep, update: OutputUpdate) -> None:
        interface = StepInterface(out=str(update.output_directory), stage=step.name, key=step.key)
        super().__init__(interface, name=_get_node_name(step), mem_gb=step.mem_gb)
        self.job = _create_job(step, update)
        self.output_update = None if step.upstream else update
        self.multithreaded = step.multithreaded
        for upstream in step.upstream:
            setattr(self.inputs, _get_node_name(upstream), None)
        if step.imports and not self.job.entry.is_complete():
            for module in step.imports:
                import_module(module)

    @property
    def result(self) -> InterfaceResult:
        """The step's key, as Nipype's result object."""
        outputs = _StepOutputs(key=self.job.entry.key)
        return InterfaceResult(StepInterface, runtime=None, outputs=outputs)

    def is_cached(self, rm_outdated: bool = False) -> tuple[bool, bool]:
        """Report no cache, so that Nipype calls :meth:`run` and reads no earlier result file."""
        return False, False

    def run(self, updatehash: bool = False) -> InterfaceResult:
        """Run the step unless it is complete. Only Nipype's own plugins call this.

        It applies ``output_update``, and saves the result file that those plugins and downstream
        nodes read. putamen's plugins run ``job`` directly.
        """
        if self.output_update is not None:
            with register_run(self.output_update.output_directory, self.job.plan_key):
                self.output_update.apply()
        self.job.run(self.n_procs)
        Path(self.output_dir()).mkdir(parents=True, exist_ok=True)
        save_resultfile(self.result, self.output_dir(), self.name, rebase=False)
        return self.result


class StepWorkflow(Workflow):
    """A Nipype workflow of :class:`StepNode`, with the ``output_update`` that precedes them."""

    def __init__(self, name: str, work_directory: Path, output_update: OutputUpdate) -> None:
        super().__init__(name, base_dir=str(work_directory))
        self.output_update = output_update


def build_workflow(
    steps: Sequence[WorkflowStep], update: OutputUpdate, work_directory: Path
) -> StepWorkflow:
    """Build a Nipype workflow, without writing anything.

    Parameters
    ----------
    steps : sequence of WorkflowStep
        The steps to run, with all their upstream steps.
    update : OutputUpdate
        The preparation of the output directory, which is applied when execution starts.
    work_directory : Path
        The directory for crash reports and job logs.

    Returns
    -------
    StepWorkflow
    """
    # Named for its output directory, so that one work directory can serve several.
    name = f"putamen_{compute_fingerprint(str(update.output_directory.resolve()))[:8]}"
    workflow = StepWorkflow(name, work_directory, update)
    workflow.config["execution"] = {
        "crashdump_dir": str(work_directory / name),
        "crashfile_format": "txt",
        "create_report": "false",
        "poll_sleep_duration": 0.02,
        "remove_node_directories": "false",
        "remove_unnecessary_outputs": "false",
        "stop_on_first_crash": "false",
    }
    nodes = {step: StepNode(step, update) for step in steps}
    workflow.add_nodes(list(nodes.values()))
    workflow.connect(
        [
            (nodes[upstream], nodes[step], [("key", _get_node_name(upstream))])
            for step in steps
            for upstream in step.upstream
        ]
    )
    return workflow
