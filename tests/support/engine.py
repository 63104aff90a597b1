"""Workflows of arbitrary steps, without a dataset."""

from putamen.pipeline.io.manifest import ManifestEntry
from putamen.pipeline.io.output_update import OutputUpdate
from putamen.pipeline.io.provenance import DatasetSummary, RunState
from putamen.pipeline.io.superseded import Archive
from putamen.workflows.engine.nodes import build_workflow


def build_test_workflow(steps, out):
    state = RunState(plan_key="key", task="test", dataset=DatasetSummary(path="none"))
    entries = frozenset(ManifestEntry(out, step.name, step.key) for step in steps)
    return build_workflow(steps, OutputUpdate(Archive(out), state, entries, {}), out / "work")
